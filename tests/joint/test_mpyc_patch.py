"""joint/_sharing.py replaces MPyC's zero test. test_joint_tree.py shows that the patch holds."""

import asyncio
import functools
import importlib.metadata
import importlib.util
import tomllib
from pathlib import Path

import pytest
from joint_parties import NAMES, agree, openings, together
from packaging.requirements import Requirement

from hideleaf import HideleafError
from hideleaf.joint._agreement import join
from hideleaf.joint._process import run_in_child
from hideleaf.joint._sharing import MPYC_SERIES, compute


@pytest.mark.slow
@pytest.mark.skipif(
    not importlib.util.find_spec("mpyc"), reason='needs mpyc; run pip install -e ".[test]"'
)
def test_without_the_patch_a_product_of_shares_is_opened(tmp_path):
    agreement = agree(tmp_path, '[tree]\nlabel = "y"\ncolumns = ["x"]\nshare_values = true')
    parties = [join(agreement, "tree", tmp_path / f"{name}.key", None, 60) for name in NAMES]
    runs = (functools.partial(run_in_child, openings, party.roster, False) for party in parties)
    assert together(*runs) == [(1, {"np_random_bits", "np_is_zero_public"})] * 3


@pytest.mark.parametrize("version", ["0.10", "0.12", "0.110"])
def test_another_release_is_refused(monkeypatch, version):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: version)
    with pytest.raises(HideleafError, match=f"needs MPyC {MPYC_SERIES}"):
        asyncio.run(compute({}, 0, None))


@pytest.mark.parametrize("extra", ["joint", "all"])
def test_pip_installs_only_the_patched_series(extra):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    declared = map(Requirement, project["optional-dependencies"][extra])
    (mpyc,) = (requirement for requirement in declared if requirement.name == "mpyc")
    releases = [f"{major}.{minor}" for major in range(2) for minor in range(30)]
    assert list(mpyc.specifier.filter(releases)) == [MPYC_SERIES]
