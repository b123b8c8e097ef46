"""A model of a joined release: scoring, each owner's view of it, and what it never holds."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from linked_owners import HASH, KEEP, LINK_KEY, key_of, people, randomized, release, rows_of
from samples import read_rows

import hideleaf
from hideleaf import HideleafError, MismatchError, StoredFileError
from hideleaf.core.mechanisms.randomness import _seeded
from hideleaf.core.model_file import ModelFile
from hideleaf.owner.sealing import KeyedPlan

FROZEN = Path(__file__).parents[1] / "frozen/joined-2"
COLUMNS = {
    "bank": {"default": KEEP, "savings": HASH, "pet": KEEP},
    "shop": {"aisle": f"{HASH}\nmin_count = 2", "pet": KEEP},
    "vet": {"pet": HASH},
}


def joined(rows, output, columns=COLUMNS, **options):
    releases = [release(owner, rows, own, **options) for owner, own in columns.items()]
    return hideleaf.join(releases, output=output).output


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("joined")):
        joined(people(1500, seed=1), "test.parquet")
        hideleaf.train(joined(people(2000), "both.parquet"), output="model")
    return folder


def test_scores_come_home_by_a_kept_id_under_a_new_link_key(trained):
    model, new, keys = trained / "model", people(50, seed=2), {"link_key": LINK_KEY[::-1]}
    bank = release("bank", new, COLUMNS["bank"] | {"account": KEEP}, with_label=False, **keys)
    for owner in ("shop", "vet"):
        hideleaf.protect(new[::-1], plan=model, key=key_of(owner), output=f"later-{owner}", **keys)
    hideleaf.join(["later-vet", bank, "later-shop"], output="new.parquet")
    scores = hideleaf.predict(model, "new.parquet", id="account").table.to_pydict()
    assert scores["account"] == [person["account"] for person in new]
    margins = [1.2 * int(p["aisle"][-1]) - 0.5 * int(p["savings"][-1]) for p in new]
    assert np.corrcoef(margins, scores["p_yes"])[0, 1] > 0.95


def test_a_model_that_never_met_an_unmatched_person_says_so(trained, caplog):
    rows = people(60)
    files = [release(name, rows[n * 9 :], own) for n, (name, own) in enumerate(COLUMNS.items())]
    hideleaf.join(files, output="all.parquet", keep_unmatched=True)
    hideleaf.train("all.parquet", output="model")
    hideleaf.predict("model", "all.parquet")
    hideleaf.predict("model", trained / "test.parquet")
    assert "whom every owner has" not in caplog.text
    hideleaf.predict(trained / "model", "all.parquet")
    assert "whom every owner has" in caplog.text


def test_evaluate_tells_what_each_owner_adds_as_training_without_it_would(trained, cli):
    result = hideleaf.evaluate(trained / "model", trained / "test.parquet")
    gains = {owner.name: owner for owner in result.owners}
    assert gains["shop"].interval[0] > gains["bank"].interval[1] > gains["bank"].interval[0] > 0
    assert abs(gains["vet"].gain) < 0.005
    hideleaf.train(trained / "bank.parquet", output="alone")
    alone = hideleaf.evaluate("alone", people(1500, seed=1), key=key_of("bank"))
    assert gains["shop"].without["log_loss"] == pytest.approx(alone.log_loss, abs=0.01)
    assert gains["shop"].gain == pytest.approx(alone.log_loss - result.log_loss, abs=0.01)
    assert "AUC without" in cli("evaluate", trained / "model", trained / "test.parquet").out


def test_a_column_that_another_owner_has_too_adds_nothing():
    columns = {"bank": {"default": KEEP, "aisle": HASH}, "shop": {"aisle": HASH}}
    hideleaf.train(joined(people(2000), "both.parquet", columns), output="model")
    gains = hideleaf.evaluate("model", "both.parquet").owners
    assert [abs(owner.gain) < 0.002 for owner in gains] == [True, True]


@pytest.mark.parametrize(
    "kind", ["linear", *(pytest.param(k, marks=pytest.mark.slow) for k in ("pairs", "boost"))]
)
def test_each_owner_explains_its_own_columns_alone(trained, kind):
    hideleaf.train(trained / "both.parquet", model=kind, output="model")
    own = [{"aisle": p["aisle"], "pet": p["pet"]} for p in people(300)]
    result = hideleaf.explain("model", own, key=key_of("shop"))
    assert result.columns[0].columns == ["aisle"]
    assert {name for each in result.columns for name in each.columns} == {"aisle", "pet"}
    weights = {each.value: each.weight for each in result.features}
    assert weights["shelf-4"] > 1 > -1 > weights["shelf-0"]
    one = hideleaf.explain("model", own, key=key_of("shop"), row=1)
    assert (one.row, one.prediction, one.features[0].column in own[0]) == (1, None, True)


def test_each_owner_audits_its_own_columns_alone():
    rows, shelves = people(400), [f"shelf-{n}" for n in range(5)]
    own = [{name: row[name] for name in ("email", "aisle", "pet")} for row in rows[:300]]
    bank = release(
        "bank", rows, {"default": KEEP, "savings": HASH, "aisle": randomized(shelves, 1.0)}
    )
    shop = release("shop", own, {"aisle": randomized(shelves, 2.0), "pet": HASH})
    hideleaf.join([bank, shop], output="both.parquet", keep_unmatched=True)
    result = hideleaf.audit("both.parquet", original=own, key=key_of("shop"))
    assert ([column.name for column in result.columns], result.rows) == (["aisle", "pet"], 300)
    (finding,) = (each for each in result.findings if each.kind == "joined")
    assert (result.epsilon, "epsilon 3 " in finding.text) == (2, True)
    assert hideleaf.audit("both.parquet").epsilon == 3
    linked = hideleaf.audit(shop)
    assert "link" in [each.kind for each in linked.findings]
    assert "the linked id" in linked.privacy.uncovered


def test_no_key_opens_another_owners_plan_and_no_id_is_left(trained):
    plan = ModelFile.read(trained / "model").plan
    for owner in plan.owners:
        assert set(KeyedPlan.of_sealed(plan, key_of(owner.name), "m").plan.columns) == set(
            COLUMNS[owner.name]
        )
        for key in [LINK_KEY, *(key_of(other) for other in COLUMNS if other != owner.name)]:
            with pytest.raises(MismatchError):
                KeyedPlan.of_sealed(owner.plan, key, "m")
    with pytest.raises(MismatchError, match="key of any owner"):
        hideleaf.explain(trained / "model", people(9), key=LINK_KEY)
    tokens = [row["(link)"] for row in rows_of(trained / "bank.parquet")[:50]]
    halves = [half for token in tokens for half in (token[:8], token[8:])]
    for name in ("both.parquet", "model"):
        content = (trained / name).read_bytes()
        secrets = [*halves, b"example.org", b"email", b"savings", b"aisle", b"(link)"]
        assert [secret for secret in secrets if secret in content] == []


def test_a_joined_model_takes_only_a_join_of_the_same_owners(trained):
    model, key = trained / "model", key_of("bank")
    with pytest.raises(HideleafError, match="takes no clear table"):
        hideleaf.predict(model, people(9), key=key)
    with pytest.raises(HideleafError, match="takes no clear table"):
        hideleaf.train(people(9), resume=model, key=key, output="more")
    with pytest.raises(MismatchError, match="1 owner"):
        hideleaf.predict(model, trained / "bank.parquet")
    with pytest.raises(MismatchError, match="lacks the columns of vet"):
        hideleaf.predict(model, joined(people(9), "new", COLUMNS | {"vet": {"aisle": HASH}}))
    with pytest.raises(StoredFileError, match="several owners"):
        hideleaf.edge.Model(model, key=key)


def test_randomized_columns_are_learned_from_with_their_guarantee():
    shelves = [f"shelf-{n}" for n in range(5)]
    columns = {
        "bank": {"default": randomized(["no", "yes"], 3.0), "savings": HASH},
        "shop": {"aisle": randomized(shelves, 4.0)},
    }
    with _seeded(0):
        both = joined(people(2000), "both.parquet", columns)
    assert hideleaf.train(both, output="model").privacy.epsilon == 7
    bank, shop = hideleaf.evaluate("model", both).owners
    assert shop.interval[0] > bank.gain > 0


def test_the_frozen_releases_join_and_score_as_they_did():
    hideleaf.join([FROZEN / "bank.parquet", FROZEN / "shop.parquet"], output="both.parquet")
    assert rows_of("both.parquet") == rows_of(FROZEN / "both.parquet")
    expected = [float(row["p_yes"]) for row in read_rows(FROZEN / "scores.csv")]
    keys = {"key": key_of("shop"), "link_key": FROZEN / "link.key"}
    hideleaf.protect(people(60)[10:], plan=FROZEN / "both.parquet", output="shop.parquet", **keys)
    hideleaf.join([FROZEN / "bank.parquet", "shop.parquet"], output="again.parquet")
    for source in (FROZEN / "both.parquet", "again.parquet"):
        scores = hideleaf.predict(FROZEN / "model.safetensors", source).table["p_yes"]
        assert scores.to_pylist() == pytest.approx(expected, abs=1e-5)
