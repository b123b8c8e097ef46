import json
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import settings
from samples import SECRET, customers, write_csv
from typer.testing import CliRunner

import hideleaf
from hideleaf.cli import app
from hideleaf.spec.keys import Key

# No deadline, because the first example waits for numba.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Keep a file's content out of a test's id. It may vary, and all workers must see one id."""
    if isinstance(val, bytes) or (isinstance(val, str) and ("\n" in val or len(val) > 100)):
        return argname
    return None


def pytest_terminal_summary(terminalreporter):
    """End the run with what was skipped, and what to install for it."""
    skipped = Counter()
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if missing := re.match(r"could not import '(\w+)", reason):
            reason = f'needs {missing[1]}; run pip install -e ".[test]"'
        skipped[reason, report.nodeid.partition("::")[0]] += 1
    if skipped:
        terminalreporter.section("skipped", yellow=True)
    for (reason, file), count in sorted(skipped.items()):
        terminalreporter.line(f"{count:3} in {file}: {reason}")


@pytest.fixture(autouse=True)
def no_key_in_the_environment(monkeypatch):
    monkeypatch.delenv("HIDELEAF_KEY_FILE", raising=False)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The files of the main job, on generated customers. Tests only read them."""
    folder = tmp_path_factory.mktemp("shop")
    files = SimpleNamespace(
        key=folder / "owner.key",
        table=write_csv(folder / "customers.csv", customers(4000, seed=1)),
        test_table=write_csv(folder / "later.csv", customers(2000, seed=2)),
        plan=folder / "plan.toml",
        release=folder / "release.parquet",
        test_release=folder / "test.parquet",
        model=folder / "model.safetensors",
    )
    files.key.write_bytes(Key(SECRET).file_content())
    hideleaf.plan(files.table, label="churned", output=files.plan)
    hideleaf.protect(files.table, plan=files.plan, key=files.key, output=files.release)
    hideleaf.protect(files.test_table, plan=files.plan, key=files.key, output=files.test_release)
    hideleaf.train(files.release, output=files.model)
    return files


@pytest.fixture
def cli():
    """Run the command line in this process. `--json` output arrives parsed, as `.json`."""

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin)
        assert result.exit_code == status, result.stderr
        parsed = json.loads(result.stdout) if "--json" in arguments and result.stdout else None
        return SimpleNamespace(out=result.stdout, err=result.stderr, json=parsed)

    return run
