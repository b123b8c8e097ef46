"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import dataclasses
import inspect
import typing
from collections import Counter
from pathlib import Path

import pytest

import hideleaf
from hideleaf.core.methods import METHODS

SOURCE = Path(hideleaf.__file__).parent
TREES = {path: ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}
PUBLIC = [hideleaf, hideleaf.catalog, hideleaf.guard, hideleaf.joint, hideleaf.ocean, hideleaf.pir]


def test_each_file_of_the_api_is_one_public_function():
    for path in (SOURCE / "api").glob("_[!_]*.py"):
        defined = (ast.FunctionDef, ast.ClassDef)
        assert {n.name for n in TREES[path].body if isinstance(n, defined)} == {path.stem[1:]}


def test_no_code_outside_the_methods_asks_for_a_columns_type():
    kinds = {base.__name__ for each in METHODS.values() for base in each.public_type().__mro__}
    kinds = kinds - {"object", "BaseModel", "Settings"} | {
        each.__name__ for each in METHODS.values()
    }
    asking = [
        path.name
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
        if kinds & set(ast.unparse(node.args[1]).split())
    ]
    assert asking == []


def test_only_public_classes_share_a_name():
    names = Counter(n.name for t in TREES.values() for n in t.body if isinstance(n, ast.ClassDef))
    public = Counter(name for module in [*PUBLIC, hideleaf.edge] for name in module.__all__)
    assert [name for name, count in names.items() if count > max(1, public[name])] == []


@pytest.mark.parametrize("module", PUBLIC, ids=lambda module: module.__name__)
def test_every_type_within_a_result_is_exported(module):
    exported = {getattr(home, name) for home in (hideleaf, module) for name in home.__all__}

    def types_in(hint):
        yield from [hint] * (inspect.isclass(hint) and dataclasses.is_dataclass(hint))
        for part in typing.get_args(hint):
            yield from types_in(part)

    for result in filter(dataclasses.is_dataclass, exported):
        for field in dataclasses.fields(result):
            assert set(types_in(field.type)) <= exported
