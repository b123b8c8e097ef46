import functools
import importlib.util
import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest
from joint_parties import NAMES, agree, openings, pooled_id3, together
from samples import read_rows

import hideleaf
from hideleaf import HideleafError, PlanError, StoredFileError, TableError
from hideleaf.joint._agreement import join
from hideleaf.joint._id3 import FRACTION_BITS, MAX_ROWS, TIE_MARGIN, log_factors
from hideleaf.joint._process import run_in_child
from hideleaf.joint._tree import _require_one_form

COLUMNS = ["noise", "size", "twin", "colour"]
TERMS = f'[tree]\nlabel = "kind"\ncolumns = {COLUMNS}\ndepth = 3\nshare_values = true\n'
FROZEN = Path(__file__).parents[1] / "frozen/joint-1"


@pytest.fixture(autouse=True)
def with_mpyc():
    # Importing it would rewrite sys.argv.
    if not importlib.util.find_spec("mpyc"):
        pytest.skip('needs mpyc; run pip install -e ".[test]"')


def things(count):
    """Rows with exact ties between columns, pure nodes and empty branches."""
    rows = []
    for noise, size, colour, luck in np.random.default_rng(3).integers(0, [2, 3, 4, 5], (count, 4)):
        kind = "a" if size == 0 else "abc"[(colour + (luck == 0)) % 3]
        cells = f"n{noise}", f"s{size}", f"t{2 - size}", f"c{colour}", kind
        rows.append(dict(zip([*COLUMNS, "kind"], cells, strict=True)))
    return rows


def test_the_tree_equals_the_pooled_one(tmp_path, cli):
    rows = sorted(things(70), key=lambda row: row["colour"])
    agreement, argv = agree(tmp_path, TERMS), list(sys.argv)
    grow = functools.partial(hideleaf.joint.tree, agreement=agreement)
    results = together(
        lambda: grow(rows[:30], key=tmp_path / "north.key", output=tmp_path / "tree.json"),
        lambda: grow(rows[30:], key=tmp_path / "south.key"),
        lambda: cli("joint", "tree", "--agreement", agreement, "--key", tmp_path / "notary.key"),
    )
    assert results[0].tree == results[1].tree == pooled_id3(rows, COLUMNS, "kind", 3)
    assert "size = s0: a" in results[2].out
    assert sys.argv == argv
    assert "mpyc" not in sys.modules
    hideleaf.joint.predict(tmp_path / "tree.json", rows, id="kind", output=tmp_path / "out.csv")
    assert np.mean([r["kind"] == r["prediction"] for r in read_rows(tmp_path / "out.csv")]) > 0.8


def test_no_product_of_shares_is_opened_unmasked(tmp_path):
    # MPyC masks the squares that it opens to make random bits.
    agreement = agree(tmp_path, TERMS)
    parties = [join(agreement, "tree", tmp_path / f"{name}.key", None, 60) for name in NAMES]
    results = together(*(functools.partial(run_in_child, openings, p.roster) for p in parties))
    assert results == [(1, {"np_random_bits"})] * 3


def test_logarithms_are_far_finer_than_a_tie():
    a, b = np.exp(np.random.default_rng(0).uniform(-2, math.log(MAX_ROWS), (2, 3000))).astype(int)
    a, b = np.r_[a, 0, MAX_ROWS], np.r_[b + 1, 1, MAX_ROWS]
    products = (log_factors(a).astype(object) * log_factors(b)).sum(axis=1)
    assert np.ptp(products / 4**FRACTION_BITS + np.log(a + b)) < TIE_MARGIN / 20


def test_two_parties_alone_are_refused(tmp_path):
    agreement = agree(tmp_path, TERMS, NAMES[:2])
    with pytest.raises(PlanError, match="no privacy at all"):
        hideleaf.joint.tree(things(9), agreement=agreement, key=tmp_path / "north.key")


@pytest.mark.parametrize(
    ("terms", "party", "error", "cause"),
    [
        (TERMS.replace("true", "false"), "north", PlanError, "share_values"),
        (TERMS + 'values.size = ["s0"]', "north", TableError, "not in the agreement"),
        (TERMS, "notary", HideleafError, "give no table"),
        ("[mine]\nmin_support = 0.1", "north", PlanError, r"no \[tree\]"),
    ],
)
def test_faults_are_found_before_connecting(tmp_path, terms, party, error, cause):
    agreement = agree(tmp_path, terms)
    with pytest.raises(error, match=cause):
        hideleaf.joint.tree(things(9), agreement=agreement, key=tmp_path / f"{party}.key")


def test_the_frozen_tree_still_predicts(tmp_path):
    rows = {"Sky": ["CLEAR", "rain", "fog"]}
    result = hideleaf.joint.predict(FROZEN / "tree.json", rows, output=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ['"prediction"', '"yes"', '"no"', '""']
    assert result.unanswered == 1
    text = (FROZEN / "tree.json").read_text()
    newer = json.dumps({**json.loads(text), "format": 3})
    for changed in (text[:-9], text.replace("yes", "no"), newer):
        (tmp_path / "tree.json").write_text(changed)
        with pytest.raises(StoredFileError):
            hideleaf.joint.predict(tmp_path / "tree.json", rows, output=tmp_path / "out.csv")


def test_values_that_the_owners_saved_in_two_forms_are_not_two_categories():
    with pytest.raises(HideleafError, match="'size' in different forms"):
        _require_one_form("size", {"1.00": "", "s": ""}, {"1": "", "s": ""})
    _require_one_form("size", {"007": "", "7": ""}, {"7": "", "8": ""})
