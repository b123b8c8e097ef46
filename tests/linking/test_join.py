"""`join` against a join of the clear rows, and what it refuses."""

import json
import stat
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
from linked_owners import HASH, KEEP, LINK_KEY, people, randomized, release, rows_of
from samples import write_csv

import hideleaf
from hideleaf import HideleafError, MismatchError
from hideleaf.analyst.joining.engine import JoinEngine
from hideleaf.core.mechanisms.randomness import _seeded

BANK = {"default": KEEP, "account": KEEP}
PETS = [f"animal-{n}" for n in range(5)]


def side(owner, ids, **options):
    """A release whose kept column, named for its owner, numbers its rows."""
    rows = {"email": ids, owner: [str(n) for n in range(len(ids))]}
    return release(owner, rows, {owner: KEEP}, **options)


def pairs(*releases, **options):
    result = hideleaf.join(releases, output="both.parquet", **options)
    rows = [tuple(row[owner.name] for owner in result.owners) for row in rows_of("both.parquet")]
    assert result.rows == len(rows)
    return rows, [owner.matched for owner in result.owners]


def test_exactly_the_shared_ids_match_in_the_labelled_releases_order():
    everyone = people(500)
    shoppers = [everyone[n] for n in np.random.default_rng(0).permutation(range(100, 500))]
    shoppers = [{"Mail": f" {p['email'].upper()}", "tag": p["account"]} for p in shoppers]
    shop = release("shop", shoppers, {"tag": KEEP}, link='mail = "text"', output="shop/")
    bank = release("bank", everyone[:400], BANK)
    result = hideleaf.join([shop, bank], output="both.parquet")
    expected = [
        {"account": p["account"], "tag": p["account"], "default": p["default"]}
        for p in everyone[100:400]
    ]
    assert rows_of("both.parquet") == expected
    assert [(o.name, o.rows, o.matched) for o in result.owners] == [
        ("bank", 400, 300),
        ("shop", 400, 300),
    ]
    assert (result.rows, result.privacy) == (300, None)


def test_an_empty_id_matches_nobody():
    ids = ["", "a", " ", "N/A", "n/a", "b"]
    assert pairs(side("x", ids), side("y", ids)) == ([("1", "1"), ("5", "5")], [2, 2])


def test_three_owners():
    releases = side("x", [*"abcd"]), side("y", [*"cbae"]), side("z", [*"dcb"])
    assert pairs(*releases) == ([("1", "1", "2"), ("2", "0", "1")], [2, 2, 2])
    everyone = [("0", "2", ""), ("1", "1", "2"), ("2", "0", "1"), ("3", "", "0")]
    assert pairs(*releases, keep_unmatched=True) == (everyone, [2, 3, 3])


@pytest.mark.parametrize(
    ("repeats", "expected"),
    [
        ("first", [("0", "0"), ("1", "1"), ("3", "3")]),
        ("last", [("1", "2"), ("2", "0"), ("3", "3")]),
        ("drop", [("3", "3")]),
        ("all", [("0", "0"), ("1", "1"), ("1", "2"), ("2", "0"), ("3", "3")]),
    ],
)
def test_repeated_ids_are_treated_as_told(repeats, expected):
    assert pairs(side("x", [*"abAc"]), side("y", [*"abbc"]), repeats=repeats)[0] == expected


def test_repeated_ids_stop_the_join_otherwise():
    releases = side("x", [*"aab"]), side("y", [*"aab"])
    with pytest.raises(HideleafError, match=r"x.parquet, 2 rows share 1 id.*`repeats=`"):
        pairs(*releases)
    with pytest.raises(HideleafError, match="repeat in both"):
        pairs(*releases, repeats="all")
    assert not Path("both.parquet").exists()


def test_few_or_no_matches_name_the_likely_causes(caplog):
    plain, padded = ([form.format(n) for n in range(1, 111)] for form in ("{}", "{:03}"))
    assert len(pairs(side("x", plain), side("y", padded))[0]) == 11
    assert "few ids in common, 10% of the smaller" in caplog.text
    with pytest.raises(MismatchError, match=r"no id in common.*007 and 7"):
        pairs(side("x", plain[:99]), side("y", padded[:99]))
    caplog.clear()
    assert len(pairs(side("x", plain), side("y", padded, link='email = "code"'))[0]) == 110
    assert "as text and as code" in caplog.text


def test_releases_that_cannot_be_joined_are_refused_by_name(shop):
    x, y, two = side("x", ["a"]), side("y", ["a"]), 'email = "text"\nz = "text"'
    hideleaf.join([x, y], output="joined.parquet")
    bank = release("bank", people(9), BANK)
    for releases, cause in [
        ([x, side("w", ["a"], link_key=LINK_KEY[::-1])], "x.parquet and w.parquet .* link keys"),
        ([x, side("z", ["a"], link=two)], "1 and 2 column"),
        ([x, shop.release], "has no link column"),
        ([x, shop.table], "is not a release"),
        ([x, "joined.parquet"], "joined already"),
        ([x], "two or more owners"),
        ([x, side("x", ["a"], name="again")], "two or more owners"),
        ([bank, release("lender", people(9), BANK)], "only one release may"),
    ]:
        with pytest.raises(HideleafError, match=cause):
            hideleaf.join(releases, output="both.parquet")
    with pytest.raises(HideleafError, match="also an input"):
        hideleaf.join([x, y], output=x)


def test_every_kind_of_field_comes_through_and_the_epsilons_add_up(caplog):
    rows = [{**p, "n": n, "m": n, "note": "a b", "word": "hi"} for n, p in enumerate(people(40))]
    columns = {
        "pet": randomized(PETS, 0.5),
        "aisle": randomized(["shelf-0", "shelf-1"], 30.0, "missing = true\nother = true"),
        "n": 'method = "randomize"\nrange = [0, 40]\nepsilon = 1.0\nmissing = true',
        "word": 'method = "discover"\nepsilon = 2.0',
        "note": f'{HASH}\nas = "words"\nbits = 64',
        "savings": f"{HASH}\nmin_count = 2",
    }
    with _seeded(0):
        bank = release("bank", rows, {"default": randomized(["no", "yes"], 0.25), "pet": KEEP})
        shop = release("shop", rows[:30], columns)
        result = hideleaf.join([bank, shop], output="both.parquet", keep_unmatched=True)
    assert (result.privacy.epsilon, len(result.privacy.uncovered)) == (33.75, 4)
    assert "which people the owners share" in result.privacy.uncovered
    both, own = pq.read_table("both.parquet"), pq.read_table(shop).drop_columns("(link)")
    (renamed,) = (name for name in both.column_names if name.startswith("pet_"))
    for name in own.column_names:
        assert str(both[renamed if name == "pet" else name].to_pylist()[:30]) == str(
            own[name].to_pylist()
        )
    assert both["pet"].to_pylist() == [row["pet"] for row in rows]
    assert both["aisle"].to_pylist()[30:] == ["(missing)"] * 10
    assert "10 row(s) have no match in shop.parquet" in caplog.text


def test_only_what_needs_it_has_the_newer_format(shop):
    hideleaf.join([side("x", ["a"]), side("y", ["a"])], output="both.parquet")
    for path, version in [(shop.release, 1), ("x.parquet", 2), ("both.parquet", 2)]:
        assert json.loads(pq.read_metadata(path).metadata[b"hideleaf"])["format"] == version


def test_the_engine_spills_in_private_and_its_messages_stay_inside(monkeypatch, tmp_path):
    releases, modes = (side("x", ["a"]), side("y", ["a"])), []
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def fail(engine, number):
        [(folder,)] = engine._database.sql("SELECT current_setting('temp_directory')").fetchall()
        modes.append((Path(folder).parents[1], stat.S_IMODE(Path(folder).parent.stat().st_mode)))
        raise duckdb.ConversionException("could not convert 'a secret'")

    monkeypatch.setattr(JoinEngine, "find_repeats", fail)
    with pytest.raises(HideleafError, match="the join stopped") as caught:
        pairs(*releases)
    assert "secret" not in str(caught.value)
    assert caught.value.__suppress_context__
    assert modes == [(scratch, 0o700)]
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("repeats", ["first", "last", "drop", "all"])
def test_random_ids_in_several_files_join_as_the_clear_ids_do(repeats):
    generator = np.random.default_rng(0)
    left = generator.permutation(90)[:60].tolist()
    right = generator.integers(0, 90, 70).tolist()
    parts = [
        release("y", {"email": [right[n] for n in rows], "y": list(rows)}, {"y": KEEP}, name=name)
        for name, rows in {"y": range(30), "y2": range(30, 70)}.items()
    ]
    expected = []
    for row, id in enumerate(left):
        own = [str(n) for n, other in enumerate(right) if other == id]
        chosen = {"first": own[:1], "last": own[-1:], "drop": own * (len(own) == 1), "all": own}
        expected += [(str(row), other) for other in chosen[repeats] or [""]]
    found, matched = pairs(side("x", left), *parts, repeats=repeats, keep_unmatched=True)
    assert found == expected
    assert matched == [len({pair[n] for pair in expected if pair[1]}) for n in (0, 1)]


@pytest.mark.slow
def test_a_cluster_gives_the_same_link_tokens():
    pytest.importorskip("distributed")
    files = [write_csv(Path(f"{seed}.csv"), people(20, seed)) for seed in range(2)]
    bank = release("bank", files, BANK, cluster="local", shuffle=True, output="bank")
    result = hideleaf.join([bank, release("shop", files, {"pet": HASH})], output="both.parquet")
    assert result.rows == 40
