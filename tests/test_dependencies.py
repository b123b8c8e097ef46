"""pyproject.toml declares what src imports, and constraints.txt pins what it declares."""

import ast
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = EXTRAS.keys() - {"test", "lint", "benchmarks"}
DISTRIBUTIONS = {
    "Crypto": "pycryptodome",
    "google": "protobuf",
    "private_set_intersection": "openmined-psi",
    "sklearn": "scikit-learn",
}
"""The modules whose distribution has another name."""


def requirements(*extras):
    """What pip is asked for with these extras, by name."""
    found = {}
    lines = PROJECT["dependencies"] + [line for extra in extras for line in EXTRAS[extra]]
    for requirement in map(Requirement, lines):
        if requirement.name == "hideleaf":
            found |= requirements(*requirement.extras)
        else:
            found[canonicalize_name(requirement.name)] = requirement
    return found


def imported_distributions(path):
    modules = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, "hideleaf"}
    return {canonicalize_name(DISTRIBUTIONS.get(module, module)) for module in modules}


def test_every_import_is_declared():
    declared = requirements(*FOR_USERS).keys()
    undeclared = {
        name: path.relative_to(ROOT)
        for path in (ROOT / "src").rglob("*.py")
        for name in imported_distributions(path) - declared
    }
    assert undeclared == {}


def test_every_requirement_is_pinned_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().split()
    pins = {canonicalize_name(name): pin for name, pin in (line.split("==") for line in lines)}
    for name, requirement in requirements(*EXTRAS).items():
        assert pins[name] in requirement.specifier, name


def test_all_and_test_leave_out_only_openmined_psi():
    left_out = requirements(*FOR_USERS).keys() - requirements("all").keys()
    assert left_out == {"openmined-psi", "protobuf"}
    assert "openmined-psi" not in requirements("test", "lint")


@pytest.mark.parametrize(
    ("python", "system", "machine", "has_wheel"),
    [
        ("3.11", "linux", "x86_64", True),
        ("3.13", "darwin", "arm64", True),
        ("3.14", "linux", "x86_64", False),
        ("3.14", "darwin", "arm64", False),
        ("3.12", "darwin", "x86_64", False),
        ("3.12", "linux", "aarch64", False),
        ("3.12", "win32", "AMD64", False),
    ],
)
def test_openmined_psi_is_asked_for_where_it_has_a_wheel(python, system, machine, has_wheel):
    platform = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    assert requirements("joint")["openmined-psi"].marker.evaluate(platform) == has_wheel
