"""A message names an option as a keyword in Python, and as a flag on the command line."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import typer

import hideleaf
from hideleaf.cli import app
from hideleaf.cli._remedies import KEYWORD, with_flags

SOURCE = Path(hideleaf.__file__).parent


def library_texts():
    """Yield each string of the library that is no docstring. The demo shows whole commands."""
    for path in SOURCE.rglob("*.py"):
        if not {"cli", "_demo", "tour"} & set(path.relative_to(SOURCE).parts):
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            parts = {p for node in nodes if isinstance(node, ast.JoinedStr) for p in node.values}
            for node in set(nodes) - docstrings - parts:
                if isinstance(node, ast.JoinedStr):
                    yield "".join(
                        part.value if isinstance(part, ast.Constant) else "N"
                        for part in node.values
                    )
                elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield node.value


def flags_of(command):
    own = {flag for each in command.params for flag in [*each.opts, *each.secondary_opts]}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def keywords():
    homes = [hideleaf, *(getattr(hideleaf, name) for name in ("catalog", "guard", "joint", "pir"))]
    for home in [*homes, hideleaf.ocean]:
        for function in filter(inspect.isfunction, (getattr(home, n) for n in home.__all__)):
            for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
                unpacked = parameter.kind == parameter.VAR_KEYWORD
                yield from parameter.annotation.__args__[0].__annotations__ if unpacked else [name]


def test_every_option_that_a_message_names_exists_in_both_forms():
    named = {match[0] for text in library_texts() for match in KEYWORD.finditer(text)}
    assert len(named) > 50
    assert {KEYWORD.match(each)[1] for each in named} <= set(keywords())
    # An estimator can be given only from Python.
    flags = {with_flags(each).split()[0] for each in named - {"`classifier=`"}}
    assert flags <= flags_of(typer.main.get_command(app))


def test_the_library_names_a_flag_only_within_a_whole_command():
    sentences = (re.sub("`[^`]*`", "", text) for text in library_texts() if " " in text)
    assert [text for text in sentences if re.search(r"(?<!run) --[a-z]", text)] == []


@pytest.mark.parametrize(
    ("keyword", "flag"),
    [
        ("`min_support=0.5`", "--min-support 0.5"),
        ("`model='tree'`", "--model tree"),
        ("`day_first=True` or `day_first=False`", "--day-first or --month-first"),
        ("`k=` and `bits=`", "-k and --bits"),
        ("`other = true`", "`other = true`"),
    ],
)
def test_keywords_become_flags(keyword, flag):
    assert with_flags(keyword) == flag


def test_one_fault_is_worded_for_each_caller(cli, tmp_path):
    table = tmp_path / "dates.csv"
    table.write_text("when,y\n" + "01/02/2024,a\n03/04/2024,b\n" * 5)
    with pytest.raises(hideleaf.TableError, match="`day_first=True` or `day_first=False`"):
        hideleaf.plan(table)
    assert "--day-first or --month-first" in cli("plan", table, "-o", tmp_path / "p", status=2).err
