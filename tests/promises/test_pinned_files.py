"""Each release's stored files still mean what they meant. Never mend a failure by pinning again."""

import pytest

from promises import pinned
from promises.readings import read


def differences(expected, found, path=""):
    """Yield where `found` departs from `expected`. It may have more keys."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for key, each in expected.items():
            yield from differences(each, found.get(key, "no such key"), f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for place, pair in enumerate(zip(expected, found, strict=True)):
            yield from differences(*pair, f"{path}[{place}]")
    # Weights are 32-bit floats, which processors sum in different orders.
    elif found != (pytest.approx(expected, 1e-4, 1e-6) if type(expected) is float else expected):
        yield f"{path} was {expected!r}, and is {found!r}"


@pytest.mark.parametrize(("release", "name", "expected"), pinned("readings.json"))
def test_a_stored_file_reads_the_same(release, name, expected):
    assert list(differences(expected, read(release, name))) == []
