"""Commands that forward their arguments by name must name them as their functions do."""

import inspect

import pytest

import hideleaf
from hideleaf.cli import _catalog, _joint, _pir

COMMANDS = [
    pytest.param(module.app.info.name, each.callback, id=each.callback.__name__)
    for module in (_catalog, _joint, _pir)
    for each in module.app.registered_commands
]


@pytest.mark.parametrize(("package", "command"), COMMANDS)
def test_each_argument_is_a_parameter_of_the_function(package, command):
    function = getattr(getattr(hideleaf, package), command.__name__)
    own = inspect.signature(inspect.unwrap(command)).parameters.keys() - {"as_json"}
    assert own <= inspect.signature(function).parameters.keys()
