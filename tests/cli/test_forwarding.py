"""Commands that forward their arguments by name must name them as their functions do."""

import ast
import inspect
import pkgutil

import pytest

from hideleaf.cli import app

COMMANDS = [
    pytest.param(
        inspect.unwrap(each.callback), id=f"{each.callback.__module__}.{each.callback.__name__}"
    )
    for group in app.registered_groups
    for each in group.typer_instance.registered_commands
]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_argument_is_a_parameter_of_the_function(command):
    nodes = ast.walk(ast.parse(inspect.getsource(command)))
    (call,) = [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) == "call"]
    function = pkgutil.resolve_name(ast.unparse(call.args[0]).replace(".", ":", 1))
    accepted = set()
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        unpacked = parameter.kind == parameter.VAR_KEYWORD
        accepted.update(parameter.annotation.__args__[0].__annotations__ if unpacked else [name])
    changed = {each.arg: ast.unparse(each.value) for each in call.keywords}
    withheld = {name for name, value in changed.items() if value == "None"}
    own = inspect.signature(command).parameters.keys() - {"as_json", "reading"}
    assert (own | changed.keys()) - withheld <= accepted
