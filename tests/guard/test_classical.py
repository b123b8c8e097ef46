import itertools
from collections import Counter

import numpy as np
import pytest
from samples import read_rows
from scipy.optimize import Bounds, LinearConstraint, milp

import hideleaf
from hideleaf import HideleafError
from hideleaf.core.mechanisms.randomness import _seeded


def counted(office, table, groups):
    grouping = f"GROUP BY {groups}" if groups else ""
    result = office.ask(f"SELECT count(*) n FROM t {grouping}", table)
    return [group.answers["n"].value for group in result.groups]


def feasible_range(figure, equations, bounds=None):
    """What an integer program can tell of a figure, from (cells, sum) pairs."""
    matrix, sums = map(np.array, zip(*equations, strict=True))
    known = LinearConstraint(matrix, sums, sums)
    ends = [
        milp(sign * figure, constraints=known, integrality=1, bounds=bounds) for sign in (1, -1)
    ]
    return ends[0].fun, -ends[1].fun if ends[1].success else np.inf


TABLES = [
    [[10, 3, 1, 1], [20, 30, 9, 8], [7, 7, 7, 7]],
    [[1, 1, 1, 1, 1], [9, 9, 9, 9, 9]],
    [[0, 0, 0], [9, 2, 9], [9, 9, 9]],
    [[2, 0], [0, 30]],
    [[9, 1, 20]],
    [[2, 2, 9], [2, 2, 9], [9, 9, 9]],
    *(np.random.default_rng(seed).geometric(0.09, (4, 5)) - 1 for seed in range(5)),
]


@pytest.mark.parametrize("counts", TABLES)
@pytest.mark.slow
def test_no_suppressed_cell_can_be_solved_for(office, counts):
    counts = np.array(counts)
    height, width = counts.shape
    columns = f"[columns.a]\nvalues = {[*range(height)]}\n[columns.b]\nvalues = {[*range(width)]}"
    office.rule('method = "classical"\nsuppress_below = 3', columns)
    table = [{"a": a, "b": b} for (a, b), n in np.ndenumerate(counts) for _ in range(n)]
    cells = np.eye(counts.size).reshape(height, width, -1)
    figures = [*cells.reshape(counts.size, -1), *cells.sum(1), *cells.sum(0), cells.sum((0, 1))]
    shown = [x for groups in ("a, b", "a", "b", "") for x in counted(office, table, groups)]
    truths = [figure @ counts.ravel() for figure in figures]
    assert all(x is None or 3 <= x == truth for x, truth in zip(shown, truths, strict=True))
    published = [(figure, x) for figure, x in zip(figures, shown, strict=True) if x is not None]
    margins = list(zip(figures, truths, strict=True))[counts.size :]
    empty, small = counts.ravel() == 0, counts.ravel() < 3
    outside_knowledge = [
        None,
        Bounds(np.where(empty, 0, 1), np.where(empty, 0, np.inf)),
        Bounds(np.where(small, 0, 3), np.where(small, 2, np.inf)),
    ]
    for place in (place for place, x in enumerate(shown) if x is None):
        low, high = feasible_range(figures[place], published)
        assert high - low > 0.5
        for bounds in outside_knowledge if place < counts.size else []:
            if np.ptp(feasible_range(figures[place], margins, bounds)) > 0.5:
                assert np.ptp(feasible_range(figures[place], published + margins, bounds)) > 0.5


@pytest.mark.parametrize("counts", [[10, 3, 1, 1], [10, 3, 2, 2], [10, 3, 1, 0]])
def test_two_hidden_cells_are_not_always_enough(office, counts):
    office.rule('method = "classical"\nsuppress_below = 3', "[columns.a]\nvalues = [0, 1, 2, 3]")
    table = [{"a": a} for a, count in enumerate(counts) for _ in range(count)]
    assert counted(office, table, "a").count(None) >= 3


def test_one_small_cell_costs_three_more(office):
    office.rule('method = "classical"\nsuppress_below = 3')
    sizes = zip(itertools.product(["North", "South", "East", "Nowhere"], "fm"), [1, *range(9, 16)])  # noqa: B905
    table = [{**office.rows[1], "region": r, "sex": s} for (r, s), n in sizes for _ in range(n)]
    assert counted(office, table, "region, sex") == [None] * 4 + [12, 13, 14, 15]


def test_sizes_count_people_with_a_value(office):
    settings = 'method = "classical"\nmin_set = 3\nunit = "person"\nperson = "id"'
    office.rule(settings, '[columns.x]\nas = "number"')
    table = [{"id": 0, "x": 5}] * 9 + [{"id": number, "x": None} for number in range(1, 9)]
    answers = office.ask("SELECT count(*), avg(x) FROM t", table).groups[0].answers
    assert (answers["count(*)"].value, answers["avg(x)"].note) == (17, "withheld")


def test_the_whole_table_less_one_row_of_a_person_is_withheld(office):
    settings = 'method = "classical"\nmin_set = 3\nunit = "person"\nperson = "id"'
    office.rule(settings, '[columns.x]\nas = "number"\n[columns.id]\n[columns.month]')
    table = [{"id": number, "month": month, "x": 1} for number in range(9) for month in "ab"]
    query = "SELECT sum(x) FROM t WHERE NOT (id = '7' AND month = 'a')"
    assert office.one(query, table).note == "withheld"
    assert office.one("SELECT sum(x) FROM t WHERE month = 'a'", table).value == 9


def test_one_aggregate_does_not_show_a_cell_that_count_hides(office):
    columns = '[columns.g]\nvalues = [0, 1, 2, 3]\n[columns.x]\nas = "number"'
    office.rule('method = "classical"\nsuppress_below = 3', columns)
    table = [{"g": g, "x": 1} for g, count in enumerate([1, 20, 15, 60]) for _ in range(count)]
    table += [{"g": 2, "x": None}] * 25
    groups = office.ask("SELECT count(*) n, count(x) x FROM t GROUP BY g", table).groups
    assert [group.answers["n"].value for group in groups] == [None, None, 40, 60]
    assert [group.answers["x"].value for group in groups] == [None, None, 15, 60]


def test_the_overlap_limit_remembers_what_was_answered(office):
    office.rule('method = "classical"\nmin_set = 5\nmax_overlap = 10')
    for aggregate, condition, note in [
        ("count(*)", "", None),
        ("count(*)", "WHERE sex = 'f'", None),
        ("count(*)", "WHERE sex = 'f' OR name IN ('person 1', 'person 2', 'person 7')", "withheld"),
        ("avg(age)", "WHERE NOT sex = 'm'", None),
        ("count(*)", "WHERE age > 40", "withheld"),
        ("count(*)", "WHERE sex = 'm'", None),
    ]:
        assert office.one(f"SELECT {aggregate} FROM t {condition}").note == note, condition


def test_one_set_of_rows_has_one_sample(office):
    office.rule('method = "classical"\nsample = 0.5')
    first = office.one("SELECT sum(age) FROM t WHERE sex = 'f'")
    assert office.one("SELECT sum(age) FROM t WHERE NOT sex = 'm'") == first


def test_sampled_intervals_cover(office):
    # Over 1,000 groups, each bound is at least 5 standard errors from the expected 94 to 95%.
    columns = f'[columns.g]\nvalues = {[*range(1000)]}\n[columns.x]\nas = "number"'
    office.rule('method = "classical"\nsample = 0.7', columns)
    table = [{"g": group, "x": x} for group in range(1000) for x in range(80)]
    groups = office.ask("SELECT count(*), sum(x), avg(x) FROM t GROUP BY g", table).groups
    for name, truth in [("count(*)", 80), ("sum(x)", 3160), ("avg(x)", 39.5)]:
        intervals = [group.answers[name].interval for group in groups]
        assert 0.89 < np.mean([low <= truth <= high for low, high in intervals]) < 0.99


ROWS = [{"id": str(n), "kind": "ab"[n % 2], "x": str(n % 97), "note": "=1"} for n in range(4000)]


def test_swapping_keeps_the_cross_table_and_breaks_the_link(tmp_path):
    output = tmp_path / "out.parquet"
    with _seeded(1):
        result = hideleaf.guard.perturb(ROWS, swap="X", within=["kind"], rate=0.5, output=output)
    rows = read_rows(output)
    assert Counter((r["kind"], r["x"]) for r in rows) == Counter((r["kind"], r["x"]) for r in ROWS)
    moved = np.mean([row["x"] != ROWS[int(row["id"])]["x"] for row in rows])
    assert result.changed == {"x": moved}
    assert moved == pytest.approx(0.5, abs=0.04)
    assert abs(np.corrcoef([int(row["id"]) for row in rows], range(4000))[0, 1]) < 0.1


def test_sampling_keeps_whole_rows(tmp_path):
    with _seeded(1):
        hideleaf.guard.perturb(ROWS, sample=0.25, drop=["note"], output=tmp_path / "out.csv")
        none = hideleaf.guard.perturb(ROWS, sample=1e-9, swap=["x"], output=tmp_path / "none.csv")
    rows = read_rows(tmp_path / "out.csv")
    assert len(rows) == pytest.approx(1000, abs=120)
    assert all({**row, "note": "=1"} == ROWS[int(row["id"])] for row in rows)
    assert "note" not in rows[0]
    assert none.rows == 0


@pytest.mark.parametrize(
    "options", [{}, {"sample": 1.0}, {"swap": ["y"]}, {"swap": ["x"], "within": ["x"]}]
)
def test_a_perturbation_that_would_do_nothing_is_refused(tmp_path, options):
    with pytest.raises(HideleafError):
        hideleaf.guard.perturb(ROWS, output=tmp_path / "out.csv", **options)
