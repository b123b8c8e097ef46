# Each target builds what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-slow lint constraints

demo: .venv/has-product
	$(BIN)/hideleaf demo -o hideleaf-demo

test: .venv/has-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 -m "not slow"

test-slow: .venv/has-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 -m slow

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

# Pin the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet ".[test,joint,lint,benchmarks]"
	build/pins/bin/python -m pip list --format freeze \
		--exclude hideleaf --exclude pip --exclude setuptools > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/has-test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[test]"
	$(INSTALL) -e ".[joint]" || echo "Going on without openmined-psi: the tests of joint mine will skip."
	touch $@

.venv/has-lint: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[test,lint]"
	touch $@
