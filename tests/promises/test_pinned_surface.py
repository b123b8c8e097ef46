"""Nothing public disappears: names, parameters, fields, commands, flags, JSON keys or routes."""

import pytest

from promises import pinned
from promises.surface import broken, observe, parameters


@pytest.mark.parametrize(("release", "name", "expected"), pinned("surface.json"))
def test_nothing_public_is_gone(release, name, expected):
    assert broken(expected, observe(release, name)) == []


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        pytest.param(lambda a, b=1, *, c=1, d=1: 0, False, id="a-new-option"),
        pytest.param(lambda a=1, b=1, c=1: 0, False, id="fewer-demands"),
        pytest.param(lambda a, b=1: 0, True, id="dropped"),
        pytest.param(lambda a, b=1, *, c=1, d: 0, True, id="a-new-demand"),
        pytest.param(lambda a, b, *, c=1: 0, True, id="a-lost-default"),
        pytest.param(lambda a, *, b=1, c=1: 0, True, id="keyword-only"),
        pytest.param(lambda a, c=1, b=1: 0, True, id="reordered"),
    ],
)
def test_only_a_change_that_breaks_a_caller_counts(later, breaks):
    before = ["f", *parameters("f", lambda a, b=1, *, c=1: 0)]
    assert bool(broken(before, ["f", *parameters("f", later)])) == breaks
