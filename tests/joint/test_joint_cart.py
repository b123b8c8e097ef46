"""`joint tree` under method = "cart": splits on numbers, and probabilities at the leaves."""

import functools
import importlib.util
import json
from pathlib import Path

import numpy as np
import pytest
from joint_parties import NAMES, agree, cart_openings, pooled_cart, pooled_edges, together
from samples import read_rows
from sklearn.tree import DecisionTreeClassifier

import hideleaf
from hideleaf import PlanError, TableError
from hideleaf.joint._agreement import join
from hideleaf.joint._edges import bands
from hideleaf.joint._id3 import MAX_ROWS
from hideleaf.joint._process import run_in_child

COLUMNS = ["colour", "year", "size", "twin"]
TERMS = f"""[tree]
method = "cart"
label = "kind"
columns = {COLUMNS}
numbers = ["year", "size", "twin"]
edges = {{ size = [-0.5, 0, 0.5], twin = [0] }}
min_rows = 5
share_values = true
"""
FROZEN = Path(__file__).parents[1] / "frozen/joint-2"
needs_mpyc = pytest.mark.skipif(
    not importlib.util.find_spec("mpyc"), reason='needs mpyc; run pip install -e ".[test]"'
)


def things(count):
    """Rows with missing numbers, an exact tie between columns, and a pure branch."""
    generator, rows = np.random.default_rng(1), []
    for colour, year, luck in generator.integers([0, 2001, 0], [3, 2007, 6], (count, 3)).tolist():
        size = "" if luck == 1 else round(generator.normal(), 2)
        kind = (
            "a"
            if size == "" or size < 0
            else "abc"[((year > 2003) + colour // 2 + (luck == 0)) % 3]
        )
        rows.append(
            {"colour": f"c{colour}", "year": year, "size": size, "twin": size, "kind": kind}
        )
    return rows


@needs_mpyc
def test_the_tree_equals_the_pooled_one(tmp_path, cli):
    rows = sorted(things(120), key=lambda row: row["year"])
    agreement, saved = agree(tmp_path, TERMS), tmp_path / "tree.json"
    grow = functools.partial(hideleaf.joint.tree, agreement=agreement)
    results = together(
        lambda: grow(rows[:50], key=tmp_path / "north.key", output=saved),
        lambda: grow(rows[50:], key=tmp_path / "south.key"),
        lambda: cli("joint", "tree", "--agreement", agreement, "--key", tmp_path / "notary.key"),
    )
    edges = {"year": pooled_edges(rows, "year"), "size": [-0.5, 0, 0.5], "twin": [0]}
    assert results[0].tree == results[1].tree == pooled_cart(rows, COLUMNS, "kind", 3, edges, 5)
    assert "size < 0: a (99.3%)" in results[2].out
    assert json.loads(saved.read_text())["format"] == 2
    hideleaf.joint.predict(saved, rows, id="kind", output=tmp_path / "out.csv")
    scored = read_rows(tmp_path / "out.csv")
    assert np.mean([float(row[f"p_{row['kind']}"]) for row in scored]) > 0.75


@pytest.mark.slow
@needs_mpyc
def test_only_the_tests_and_the_percents_are_opened_even_at_the_row_limit(tmp_path):
    agreement = agree(tmp_path, TERMS)
    parties = [join(agreement, "tree", tmp_path / f"{name}.key", None, 60) for name in NAMES]
    runs = (
        functools.partial(run_in_child, cart_openings, p.roster, MAX_ROWS // 8) for p in parties
    )
    for tree, opened in together(*runs):
        assert (tree["column"], tree["yes"]["class"], tree["no"]["class"]) == ("good", "n", "y")
        test, *digits = opened
        assert test == [2]
        percents = sum((1 - np.array(each)) << (6 - place) for place, each in enumerate(digits))
        assert percents.tolist() == [75, 25, 25, 75]


def test_the_plain_tree_agrees_with_scikit_learn():
    generator = np.random.default_rng(0)
    inputs = generator.integers(0, 9, (3000, 3))
    labels = (inputs @ [1, -2, 0.5] + generator.normal(0, 3, 3000) > -2).astype(int)
    rows = [
        dict(zip("abcy", [*x, str(y)], strict=True)) for x, y in zip(inputs, labels, strict=True)
    ]
    ours = pooled_cart(rows, [*"abc"], "y", 3, dict.fromkeys("abc", range(9)), 200)
    theirs = DecisionTreeClassifier(max_depth=3, min_samples_leaf=200).fit(inputs, labels)
    for row, chances in zip(rows[:300], theirs.predict_proba(inputs[:300]), strict=True):
        node = ours
        while "column" in node:
            node = node["yes" if row[node["column"]] < node["below"] else "no"]
        assert node["probabilities"]["1"] == pytest.approx(chances[1], abs=0.0051)


def test_an_owner_tells_only_the_leading_digits():
    numbers = np.array([0.29, 0.299, 0, np.nan, -0.0, -1.01, 51234, 51999, 1000, 99.9, 5.1])
    assert bands(numbers, 2) == [-1.1, 0, 0.29, 5.1, 99, 1000, 51000]
    assert bands(np.zeros(0), 2) == []


@needs_mpyc
@pytest.mark.parametrize(
    ("old", "new", "error", "cause"),
    [
        ('method = "cart"', "", PlanError, 'goes with method = "cart"'),
        ('"year", "size", "twin"]', '"kind", "size", "twin"]', PlanError, "not in `columns`"),
        ("[-0.5, 0, 0.5]", "[1, 0]", PlanError, "rise strictly"),
        ("share_values = true", 'values.colour = ["c0"]', PlanError, "`edges` of 'year'"),
        ('["year",', '["colour", "year",', TableError, "not a number"),
    ],
)
def test_faults_are_found_before_connecting(tmp_path, old, new, error, cause):
    agreement = agree(tmp_path, TERMS.replace(old, new))
    with pytest.raises(error, match=cause):
        hideleaf.joint.tree(things(9), agreement=agreement, key=tmp_path / "north.key")


def test_the_frozen_tree_still_predicts(tmp_path, caplog):
    rows = {"Sky": ["RAIN", "clear", "fog", "clear", "clear"], "wind": [1, 19.9, 20, "", "x"]}
    output = tmp_path / "out.csv"
    result = hideleaf.joint.predict(FROZEN / "tree.json", rows, output=output, skip_bad_rows=True)
    assert output.read_text().split() == [
        '"prediction","p_no","p_yes"',
        *('"no",0.905,0.095', '"yes",0.205,0.795', '"no",0.605,0.395', '"yes",0.205,0.795', '"",,'),
    ]
    assert result.unanswered == 1
    assert "'sky' has values that equal none" in caplog.text
