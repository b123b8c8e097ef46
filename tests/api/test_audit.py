"""Each breach has a planted case that is found, and a clean one that is not flagged."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from samples import SECRET, TOWNS

import hideleaf
from hideleaf.core.mechanisms.randomness import _seeded
from hideleaf.owner.audit import uniqueness
from hideleaf.owner.audit.codes import combined
from hideleaf.tour.story import write_census

ROWS = 6000
HASH = 'method = "hash"'
NUMBER = f'{HASH}, as = "number", edges = {list(range(5, 100, 5))}'
GENERATOR = np.random.default_rng(0)
EVEN = GENERATOR.uniform(0, 100, ROWS).round(1)
COIN, OTHER_COIN = GENERATOR.choice(["a", "b"], (2, ROWS))


def randomized(epsilon, domain="range = [0, 100]"):
    return f'method = "randomize", epsilon = {epsilon}, {domain}'


def noisy(noise, privacy):
    return f'method = "noise", range = [0, 100], noise = "{noise}", privacy = {privacy}'


FLIP = randomized(1, 'values = ["a", "b"]')


@pytest.fixture
def audited(tmp_path):
    def audit(table, columns, known=True, **options):
        lines = [f"{name} = {{ {settings} }}" for name, settings in columns.items()]
        (tmp_path / "plan").write_text("\n".join(["format = 1", "[columns]", *lines]))
        with _seeded(0):
            hideleaf.protect(table, plan=tmp_path / "plan", key=SECRET, output=tmp_path / "r")
            clear = {"original": table, "key": SECRET} if known else {}
            return hideleaf.audit(tmp_path / "r", **clear, **options)

    return audit


def kinds(result):
    return {finding.kind for finding in result.findings}


CASES = {
    "spike": (
        ({"x": np.where(EVEN < 97, 42, EVEN)}, {"x": randomized(1)}),
        ({"x": EVEN}, {"x": randomized(0.1)}),
    ),
    "narrow-range": (
        ({"x": EVEN}, {"x": noisy("uniform", 0.95)}),
        ({"x": EVEN}, {"x": noisy("gaussian", 1)}),
    ),
    "telling-reports": (
        ({"x": np.where(EVEN < 30, 5, 95)}, {"x": noisy("gaussian", 0.5)}),
        ({"x": EVEN}, {"x": noisy("gaussian", 2)}),
    ),
    "correlation": (
        ({"x": COIN, "y": COIN}, {"x": FLIP, "y": HASH}),
        ({"x": COIN, "y": OTHER_COIN}, {"x": FLIP, "y": HASH}),
    ),
    "frequency": (
        ({"x": GENERATOR.geometric(0.4, ROWS)}, {"x": HASH}),
        ({"x": GENERATOR.integers(0, 500, ROWS)}, {"x": HASH}),
    ),
    "unique-rows": (
        ({"x": np.arange(ROWS)}, {"x": HASH}),
        ({"x": np.arange(ROWS)}, {"x": f"{HASH}, min_count = 2"}),
    ),
    "clear-column": (({"x": COIN}, {"x": 'method = "keep"'}), ({"x": COIN}, {"x": HASH})),
}


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("kind", CASES)
def test_a_planted_breach_is_found_and_a_clean_case_is_not(audited, kind, known):
    planted, clean = (audited(*case, known=known) for case in CASES[kind])
    assert kind in kinds(planted)
    assert kind not in kinds(clean)


@pytest.mark.parametrize("known", [True, False])
def test_two_randomized_columns_sharpen_each_other(audited, known):
    columns = {"x": FLIP, "y": randomized(3, 'values = ["a", "b"]')}
    x, _ = audited({"x": COIN, "y": COIN}, columns, known).columns
    assert x.attacks == pytest.approx({"report": 0.731, "correlation": 0.953}, abs=0.03)
    assert x.recovered == x.recovered_with_others == x.attacks["correlation"]
    assert "correlation" not in kinds(audited({"x": COIN, "y": OTHER_COIN}, columns, known))


def test_buckets_are_ordered_only_when_something_follows_them(audited):
    follows = np.where(GENERATOR.uniform(0, 100, ROWS) < EVEN, "a", "b")
    assert "bucket-order" in kinds(audited({"x": EVEN, "y": follows}, {"x": NUMBER, "y": HASH}))
    assert "bucket-order" not in kinds(audited({"x": EVEN, "y": COIN}, {"x": NUMBER, "y": HASH}))


def test_reports_near_the_ends_of_uniform_noise_are_counted(audited):
    """With noise of 50, a report of 125 means at least 75; such reports are 2 × 25² / 2 / 100²."""
    result = audited({"x": EVEN}, {"x": noisy("uniform", 0.95)})
    (finding,) = (each for each in result.findings if each.kind == "narrow-range")
    assert any(f"{share}% of the reports" in finding.text for share in (6, 7))


def test_the_bound_on_beliefs_grows_with_releases(audited):
    result = audited({"x": COIN, "y": COIN}, {"x": FLIP, "y": FLIP}, known=False, releases=4)
    (finding,) = (each for each in result.findings if each.kind == "epsilon")
    assert (result.epsilon, result.uncovered, result.unique_rows) == (2, [], None)
    assert "1% to at most 7%" in finding.text
    assert "it is 8, and a belief about someone can rise from 1% to at most 96.8%" in finding.text


def test_a_reference_that_misleads_recovers_little(audited):
    table = {"x": np.where(EVEN < 80, "a", "b")}
    for original in (table, None):
        for common, expected in (("a", 1), ("b", 0)):
            reference = {"x": [common] * 90 + ["a", "b"] * 5}
            result = audited(
                table, {"x": HASH}, False, reference=reference, original=original, key=SECRET
            )
            assert (result.columns[0].recovered, result.columns[0].leaked_key) == (expected, 1)


@pytest.mark.parametrize(("epsilon", "flagged"), [(8, True), (1, False)])
def test_the_worst_itemset_in_baskets(audited, epsilon, flagged):
    """An itemset in a tenth of the baskets can be raised no further than epsilon allows."""
    baskets = [["a", "b", "c"] if row % 10 == 0 else [f"i{row % 40}"] for row in range(ROWS)]
    items = ["a", "b", "c", *(f"i{number}" for number in range(40))]
    settings = f'method = "basket", epsilon = {epsilon}, size = 3, items = {items}'
    for known in (True, False):
        result = audited([{"basket": basket} for basket in baskets], {"basket": settings}, known)
        assert ("basket-breach" in kinds(result)) == flagged
        assert 0.1 < result.columns[0].breach <= 1 / (1 + 9 * np.exp(-epsilon)) + 1e-9


def test_the_census(tmp_path):
    people, _ = write_census(tmp_path)
    text, release = hideleaf.plan(people, label="income").text, tmp_path / "r"

    def audit(plan):
        (tmp_path / "plan").write_text(plan)
        with _seeded(0):
            hideleaf.protect(people, plan=tmp_path / "plan", key=SECRET, output=release)
            result = hideleaf.audit(release, original=people, key=SECRET)
        return result, {column.name: column for column in result.columns}

    result, columns = audit(text)
    assert min(columns["sex"].recovered, columns["race"].recovered) >= 0.95
    features = pd.read_parquet(release).drop(columns="income")
    assert result.unique_rows == pytest.approx(1 - features.duplicated(keep=False).mean())
    assert result.unique_rows > 0.9
    assert {"clear-label", "row-order", "leaked-key", "bucket-order"} <= kinds(result)
    before, after = text.split("[columns.sex]")
    flipped = after.replace('"hash"', '"randomize"\nvalues = ["Female", "Male"]\nepsilon = 1', 1)
    assert tomllib.loads(f"{before}[columns.sex]{flipped}")["columns"]["sex"]["epsilon"] == 1
    sex = audit(f"{before}[columns.sex]{flipped}")[1]["sex"]
    assert sex.attacks == pytest.approx({"report": 0.731, "correlation": 0.86}, abs=0.012)
    assert sex.sharpened_by == "relationship"
    assert "repeated-people" not in kinds(result)


def test_unique_rows_are_estimated_in_bounded_memory(monkeypatch):
    """About 500 kept codes give a standard error of 0.015; the tolerance is four of them."""
    monkeypatch.setattr(uniqueness, "CODES_KEPT", 1024)
    numbers = np.concatenate([np.arange(30_000), np.arange(15_000)]).astype(np.uint64)
    counter = uniqueness.UniqueRows()
    for part in np.array_split(numbers, 100):
        counter.add(combined(combined(part, np.ones(1, np.uint64)), np.ones(1, np.uint64)))
    assert counter.share() == pytest.approx(1 / 3, abs=0.06)
    assert len(counter._codes) <= 1024


def test_the_command_its_exit_status_and_its_page(cli, shop, tmp_path):
    page, clear = tmp_path / "audit.html", ("--original", shop.table, "--key", shop.key)
    result = cli(
        "audit", shop.release, *clear, "--html", page, "--fail-on", "high", "--json", status=1
    ).json
    assert {"name", "epsilon", "recovered"} <= result["columns"][0].keys()
    assert all(finding["mend"] for finding in result["findings"])
    for shown in (page.read_text(), cli("audit", shop.release, *clear).out):
        assert "hometown" in shown
        assert "lower bounds" in shown
        assert not any(cell in shown for cell in [*TOWNS, "refund", "2023-"])
    assert "http" not in page.read_text().replace("http-equiv", "")
    assert "hometown" not in cli("audit", shop.release).out
    assert "--key" in cli("audit", shop.release, "--original", shop.table, status=2).err
    assert "clear table" in cli("audit", shop.table, status=2).err


def test_markup_in_a_name_stays_text_and_a_mild_release_passes(audited, cli, tmp_path):
    audited({"<b>x": COIN}, {'"<b>x"': FLIP}, html=tmp_path / "audit.html")
    assert "&lt;b&gt;x" in (tmp_path / "audit.html").read_text()
    assert "<b>x" not in (tmp_path / "audit.html").read_text()
    cli("audit", tmp_path / "r", "--fail-on", "medium")
    cli("audit", tmp_path / "r", "--fail-on", "low", status=1)
