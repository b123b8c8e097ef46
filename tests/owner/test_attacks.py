"""The audit comes within 3 points of plain attacks that are run here on the release's own file.

With 6,000 rows, a share has a standard error of at most 0.7 points, and every draw is seeded.
"""

import html
import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from samples import SECRET

import hideleaf
from hideleaf.core.mechanisms.randomness import _seeded
from hideleaf.owner.audit import auditing, pooled

ROWS, MARGIN = 6000, 0.03
GENERATOR = np.random.default_rng(0)
COIN = GENERATOR.choice(["a", "b"], ROWS)
EVEN = GENERATOR.uniform(0, 100, ROWS).round(1)
PERSON = GENERATOR.permutation(ROWS) // 15
HASH, VALUES = 'method = "hash"', 'values = ["a", "b"]'
FLIP = f'method = "randomize", epsilon = 1, {VALUES}'
NOISE = 'method = "noise", range = [0, 100], noise = "gaussian", privacy = 1'
NEW_KINDS = {"repeated-people", "co-occurrence", "row-order"}
OTHER_METHODS = {
    "sample": f'method = "sample", {VALUES}',
    "discover": 'method = "discover", epsilon = 1',
    "basket": 'method = "basket", epsilon = 1, size = 1, items = ["a", "b"]',
}


class Released:
    def __init__(self, folder, table, columns, head="", **options):
        self.table, self.path = pd.DataFrame(table), folder / "release.parquet"
        if OTHER_METHODS["sample"] in columns.values():
            head += 'sampling = { epsilon = 1, questions = [{ columns = ["x"] }] }'
        lines = [f"{name} = {{ {settings} }}" for name, settings in columns.items()]
        (plan := folder / "plan").write_text("\n".join(["format = 1", head, "[columns]", *lines]))
        with _seeded(0):
            hideleaf.protect(self.table, plan=plan, key=SECRET, output=self.path, **options)
        self.rows = pd.read_parquet(self.path)
        self.tokens = self.rows.filter(like="h_")

    def audit(self, known=True, **options):
        clear = {"original": self.table, "key": SECRET} if known else {}
        with _seeded(1):
            return hideleaf.audit(self.path, **clear | options)


@pytest.fixture
def released(tmp_path):
    return lambda *arguments, **options: Released(tmp_path, *arguments, **options)


def figure(result, name="x"):
    column = next(each for each in result.columns if each.name == name)
    assert column.recovered == max(column.attacks.values())
    return column.recovered


def raised(result):
    return {
        each.kind: each.severity
        for each in result.findings
        if each.kind in NEW_KINDS and each.severity != "low"
    }


def moving_averages(values):
    windows = (3, 9, 31, 101, 301)
    return [pd.Series(values).rolling(w, 1, center=True).mean().to_numpy() for w in windows]


@pytest.mark.parametrize("known", [True, False])
def test_a_vote_over_each_persons_rows(released, known):
    made = released({"x": COIN[PERSON], "ref": PERSON}, {"x": FLIP, "ref": HASH})
    votes = (made.rows.x == "a").groupby(made.tokens.iloc[:, 0]).transform("mean")
    attack = np.mean((votes > 0.5) == (made.table.x == "a"))
    result = made.audit(known)
    assert attack > 0.95
    assert figure(result) == pytest.approx(attack, abs=MARGIN)
    assert raised(result) == {"repeated-people": "high"}
    assert (result.rows_per_person, result.epsilon) == (15, 1)
    assert str(result.person_privacy) == "local epsilon 15 for one person"


def test_the_mean_of_each_persons_noisy_numbers(released):
    table = {"x": EVEN[PERSON], "ref": PERSON}
    made = released(table, {"x": NOISE, "ref": 'method = "keep"'})
    means = made.rows.x.groupby(made.rows.ref).transform("mean").clip(0, 99.9)
    result = made.audit()
    assert figure(result) > np.mean(means // 10 == made.table.x // 10) - 2 * MARGIN
    assert (raised(result), result.person_privacy) == ({"repeated-people": "high"}, None)


def test_people_are_sampled_whole_and_counted_exactly_in_a_long_release(released, monkeypatch):
    monkeypatch.setattr(auditing, "SAMPLE_ROWS", 3000)
    people = np.append(PERSON, [0] * 7)
    made = released({"x": COIN[people], "ref": people}, {"x": FLIP, "ref": HASH}, shuffle=True)
    for known in (True, False):
        result = made.audit(known)
        assert (result.rows_per_person, figure(result) > 0.93) == (22, True)


def test_naming_the_person(released, cli, tmp_path):
    ids = np.where(np.arange(ROWS) % 7, GENERATOR.integers(0, 2000, ROWS).astype(str), "")
    most = pd.Series(ids[ids != ""]).value_counts().max()
    made = released({"x": COIN, "Ref": ids, "home": PERSON}, {"x": FLIP, "Ref": HASH})
    assert made.audit().person is None
    for result in (made.audit(person="ref"), made.audit(False, person="ref", key=SECRET)):
        assert (result.person, result.person_privacy.epsilon) == ("Ref", most)
        assert "repeated-people" in raised(result)
    assert made.audit(person="home").rows_per_person == 15
    assert "--key" in cli("audit", made.path, "--person", "ref", status=2).err
    with pytest.raises(hideleaf.HideleafError, match="no column 'nobody'"):
        made.audit(person="nobody")
    said = cli("audit", made.path, "--person", made.tokens.columns[0]).out
    assert "for one person" in said


@pytest.mark.parametrize("name", ["ref", "patient"])
def test_a_vote_over_the_rows_of_each_link_token(released, caplog, name):
    linking = {"head": f'link = {{ {name} = "text" }}', "link_key": bytes(32)}
    made = released({"x": COIN[PERSON], name: PERSON}, {"x": FLIP}, **linking)
    assert "some 15 or more" in caplog.text
    votes = (made.rows.x == "a").groupby(made.rows["(link)"]).transform("mean")
    attack = np.mean((votes > 0.5) == (made.table.x == "a"))
    for result in (made.audit(), made.audit(False), made.audit(person=name)):
        assert figure(result) == pytest.approx(attack, abs=MARGIN)
        assert (raised(result), result.rows_per_person) == ({"repeated-people": "high"}, 15)
        assert result.uncovered == result.privacy.uncovered == ["the linked id"]
    caplog.clear()
    assert not raised(released({"x": COIN, name: range(ROWS)}, {"x": FLIP}, **linking).audit())
    assert "several rows" not in caplog.text


@pytest.mark.parametrize("known", [True, False])
def test_an_id_that_is_hashed_as_a_number(released, known):
    number = f'{HASH}, as = "number", edges = {list(range(5, 400, 10))}'
    table = {"x": COIN[PERSON], "patient": PERSON}
    made = released(table, {"x": FLIP, "patient": f"{number}, exact = true"})
    assert made.audit(known).rows_per_person == 15
    assert released(table, {"x": FLIP, "patient": number}).audit(known).person is None


def test_of_two_ids_the_one_with_most_rows_counts(released, caplog):
    table = {"x": COIN[PERSON], "account": PERSON * 5 + np.arange(ROWS) % 5, "customer": PERSON}
    result = released(table, {"x": FLIP, "account": HASH, "customer": HASH}).audit()
    assert (result.person, result.person_privacy.epsilon) == ("customer", 15)
    assert "'customer' looks like the id" in caplog.text


@pytest.mark.parametrize("columns", [{"x": FLIP, "user": HASH}, {"x": FLIP}])
def test_one_person_with_many_rows_among_people_with_one(released, caplog, columns):
    made = released({"x": COIN, "user": np.arange(ROWS).clip(min=29)}, columns)
    assert "some 30 or more" in caplog.text
    assert made.audit().person_privacy.epsilon == 30


def test_an_id_that_stays_behind_is_found_in_the_original(released):
    result = released({"x": COIN, "patient_id": PERSON}, {"x": FLIP}).audit()
    assert (result.person, result.person_privacy.epsilon) == ("patient_id", 15)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    "values",
    [np.sort(COIN), COIN[: ROWS // 12].repeat(12), np.sort(np.where(EVEN < 2, "a", "b"))],
    ids=["sorted", "short-runs", "rare"],
)
def test_a_moving_average_over_neighbours(released, values, known):
    made = released({"x": values}, {"x": FLIP})
    attack = max(np.mean((m > 0.5) == (values == "a")) for m in moving_averages(made.rows.x == "a"))
    result = made.audit(known)
    assert figure(result) > attack - MARGIN
    assert raised(result) == {"row-order": "high"}
    assert result.privacy.uncovered == ["the order of the rows"]


def test_sorted_numbers_and_values_in_turn(released):
    made = released({"x": np.sort(EVEN)}, {"x": NOISE})
    guesses = [each.clip(0, 99.9) // 10 for each in moving_averages(made.rows.x)]
    assert figure(made.audit()) > max(np.mean(g == made.table.x // 10) for g in guesses) - MARGIN
    assert figure(released({"x": ["a", "b", "b"] * 2000}, {"x": FLIP}).audit()) > 0.99


def test_the_order_that_counts_is_the_releases(released):
    in_order = pd.DataFrame({"x": np.sort(COIN)})
    assert not raised(released(in_order, {"x": FLIP}, shuffle=True).audit())
    assert not raised(released({"x": COIN}, {"x": FLIP}).audit(original=in_order))
    assert figure(released(in_order, {"x": FLIP}).audit(original={"x": COIN})) > 0.99


@pytest.mark.parametrize("known", [True, False])
def test_baskets_in_long_form_that_is_sorted_by_item(released, known):
    items = [f"i{number:02}" for number in range(12)]
    table = pd.DataFrame(
        {"order": np.arange(ROWS * 2) // 2, "item": GENERATOR.choice(items, 12000)}
    )
    table = table.sort_values("item", kind="stable")
    settings = f'method = "basket", epsilon = 4, size = 2, items = {items}'
    made = released(table, {"x": settings + ', group = "order", item = "item"'})
    holds = np.isin(table.order.unique(), table.order[table.item == items[0]])
    averages = moving_averages([report[0] & 1 for report in made.rows.x])
    attack = max(np.mean((m > cut) == holds) for m in averages for cut in np.arange(0.1, 1, 0.05))
    result = made.audit(known)
    assert attack > 0.98 and figure(result) > attack - MARGIN
    assert raised(result) == {"row-order": "high"}


@pytest.mark.parametrize("method", OTHER_METHODS)
def test_every_method_is_pooled(released, method):
    columns = {"x": OTHER_METHODS[method], "ref": HASH}
    for values, kinds in (
        (np.sort(COIN), {"row-order": "high"}),
        (COIN[PERSON], {"repeated-people": "high"}),
        (COIN, {}),
    ):
        ids = PERSON if "repeated-people" in kinds else np.arange(ROWS)
        assert raised(released({"x": values, "ref": ids}, columns).audit()) == kinds


@pytest.mark.parametrize("known", [True, False])
def test_a_column_of_many_values(released, known):
    names = [f"v{number}" for number in range(200)]
    settings = f'method = "randomize", epsilon = 8, values = {names}'
    made = released({"x": GENERATOR.choice(names, ROWS)}, {"x": settings})
    result = made.audit(known)
    assert figure(result) == pytest.approx(np.mean(made.rows.x == made.table.x), abs=MARGIN)
    assert ("telling-reports", "high") in [(each.kind, each.severity) for each in result.findings]


def test_a_second_column_of_many_values(released):
    town = GENERATOR.zipf(1.05, ROWS) % 150
    made = released({"x": COIN[town], "town": town}, {"x": FLIP, "town": HASH})
    votes = (made.rows.x == "a").groupby(made.tokens.iloc[:, 0]).transform("mean")
    for known in (True, False):
        assert figure(made.audit(known)) > np.mean((votes > 0.5) == (made.table.x == "a")) - MARGIN


def jobs_and_towns(seed):
    """Every job is as common as any other, and so is every town, but each job has its towns."""
    generator, mixes = np.random.default_rng(seed), np.random.default_rng(7)
    table = mixes.dirichlet(np.full(20, 0.3), 20)
    for _ in range(200):
        table = (table / table.sum(axis=1, keepdims=True)).T
    pairs = generator.choice(400, ROWS, p=table.ravel() / table.sum())
    return pd.DataFrame({"x": pairs // 20, "town": pairs % 20}).astype(str)


def test_tokens_are_named_by_how_they_occur_together(released):
    made = released(jobs_and_towns(1), {"x": HASH, "town": HASH})
    reference = {"reference": jobs_and_towns(2), "key": SECRET}
    for result in (made.audit(), made.audit(**reference), made.audit(False, **reference)):
        assert result.columns[1].attacks["frequency"] < 0.3 < 0.97 < figure(result)
        assert raised(result) == {"co-occurrence": "high"}
    assert min(column.recoverable for column in made.audit(False).columns) > 0.97


def test_a_kept_column_names_the_tokens_that_go_with_it(released):
    numbers = GENERATOR.integers(0, 30, ROWS)
    made = released({"x": numbers, "y": numbers + 5}, {"x": HASH, "y": 'method = "keep"'})
    assert figure(made.audit()) == 1


@pytest.mark.parametrize("known", [True, False])
def test_a_clean_release_raises_none_of_these(released, known):
    table = {"x": COIN, "n": EVEN, "user": np.arange(ROWS), "town": GENERATOR.zipf(1.1, ROWS) % 300}
    table["coin"] = GENERATOR.integers(0, 2, ROWS)
    columns = {"x": FLIP, "n": NOISE, "user": HASH, "town": HASH, "coin": HASH}
    result = released(table, columns).audit(known)
    assert (raised(result), result.person) == ({}, None)
    assert all(len(column.attacks) == 1 for column in result.columns)


def test_the_chain_agrees_with_a_sum_over_every_path():
    ratios, prior = GENERATOR.uniform(0.2, 2, (4, 3)).astype("f4"), np.array([0.2, 0.3, 0.5], "f4")
    moves = 0.3 * np.array([[0, 1, 0], [2 / 3, 0, 1], [0, 0.6, 0]])
    step = 0.9 * (moves + np.diag(1 - moves.sum(axis=1))) + 0.1 * prior
    paths = np.einsum(
        "a,a,ab,b,bc,c,cd->d", prior, ratios[0], step, ratios[1], step, ratios[2], step
    )
    expected = np.empty_like(ratios)
    assert pooled._forward(ratios, prior, 0.1, 0.3, expected) == pytest.approx(
        np.log(paths @ ratios[3])
    )
    assert expected[3] == pytest.approx(paths / paths.sum())


def test_what_was_not_measured_is_not_shown_as_zero(released, cli, tmp_path):
    def page(made, **options):
        result = made.audit(False, html=tmp_path / "page", **options)
        text = html.unescape(re.sub("<[^>]*>", " ", (tmp_path / "page").read_text()))
        return result, " ".join(text.split())

    columns = {"b": OTHER_METHODS["basket"], "t": OTHER_METHODS["discover"], "x": FLIP}
    made = released({"b": COIN, "t": COIN[::-1], "x": np.sort(COIN)}, columns)
    result, text = page(made)
    assert result.unique_rows is None and result.columns[1].recovered is None
    assert "0%" not in cli("audit", made.path).out.splitlines()[0]
    assert "of rows are unique" not in text and "--key" not in text
    assert "Not measured Unique rows" in text
    assert re.search(r"b basket 1 \d+% .* t discover 1 not measured .* x randomize 1 ", text)
    assert " 1 finding of high" in text
    assert str(made.path) in text and f"{datetime.now(UTC):%Y}-" in text
    blank = released({"x": [""] * 50, "y": ["z"] * 50}, {"x": FLIP, "y": HASH})
    assert blank.audit().columns[0].recovered is None
    made = released({"x": COIN}, {"x": HASH})
    assert "--key would name them" in page(made)[1]
    assert "--key" not in page(made, key=SECRET)[1]
