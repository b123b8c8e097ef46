"""Intervals and bands on shapes that smoothing would hide. benchmarks/ measures their coverage."""

import numpy as np
import pytest
from survey_samples import release_of, write_plan

import hideleaf
from hideleaf.analyst.distributions.iteration import Axis
from hideleaf.analyst.distributions.uncertainty import plausible_shares
from hideleaf.core.mechanisms import randomness

COUNT = 20_000
RANDOM = np.random.default_rng(0)
OLD = RANDOM.random(COUNT) < 0.4
AMOUNTS = RANDOM.lognormal(6, 0.7, COUNT) * (RANDOM.random(COUNT) < np.where(OLD, 0.26, 0.06))


def number(name, high, epsilon, more=""):
    return f'{name} = {{method = "randomize", range = [0, {high}], epsilon = {epsilon}{more}}}'


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def test_an_amount_that_is_mostly_zero_has_a_median_of_zero(tmp_path):
    release = release_of({"paid": AMOUNTS}, tmp_path, number("paid", 5000, 1, ", bins = 64"))
    found = hideleaf.reconstruct(release, column="paid")
    assert found.quantiles["0.5"].value == found.quantiles["0.5"].interval[0] == 0
    assert covers(found.mean.interval, AMOUNTS.mean())
    assert covers(found.bins[0].interval, np.mean(found.bins[0].high > AMOUNTS))


def test_a_common_value_within_the_range_keeps_its_share(tmp_path):
    hours = np.where(OLD, 40, RANDOM.normal(42, 12, COUNT).round().clip(0, 80))
    found = hideleaf.reconstruct(release_of({"h": hours}, tmp_path, number("h", 80, 1)), column="h")
    assert found.bins[40].share == pytest.approx(np.mean(hours == 40), abs=0.08)


def test_groups_of_a_randomized_number_have_intervals_that_hold(tmp_path):
    table = {"paid": AMOUNTS, "old": np.where(OLD, "yes", "no")}
    old = 'old = {method = "randomize", values = ["no", "yes"], epsilon = 2}'
    release = release_of(table, tmp_path, number("paid", 4000, 3, ", bins = 32"), old)
    held = []
    for each in hideleaf.reconstruct(release, column="old", by="paid").groups:
        inside = (each.group.low <= AMOUNTS) & (each.group.high > AMOUNTS)
        held.append(covers(each.group.interval, inside.mean()))
        held += [covers(each.bins[1].interval, OLD[inside].mean())] if inside.any() else []
    assert np.mean(held) > 0.85


def test_a_count_stays_whole_and_fractions_get_round_bands(tmp_path, cli):
    counts = RANDOM.poisson(2.5, COUNT).clip(max=5)
    table = {"count": counts, "score": RANDOM.beta(2, 2, COUNT) * 5}
    release = release_of(table, tmp_path, *(number(name, 5, 2, ", bins = 64") for name in table))
    found = hideleaf.reconstruct(release, column="count")
    assert [band.name for band in found.bands] == list("012345")
    assert [band.share for band in found.bands] == pytest.approx(
        np.bincount(counts) / COUNT, abs=0.02
    )
    assert "1.5 to 2 " in cli("reconstruct", release, "--column", "score").out


def test_each_week_is_a_group_and_a_line_of_the_table(tmp_path, cli):
    table = {"week": RANDOM.integers(1, 27, COUNT), "old": np.where(OLD, "yes", "no")}
    old = 'old = {method = "randomize", values = ["no", "yes"], epsilon = 2}'
    release = release_of(table, tmp_path, 'week = {method = "keep"}', old)
    lines = cli("reconstruct", release, "--column", "old", "--by", "week").out.splitlines()
    assert [line.split()[0] for line in lines[-26:]] == list(map(str, range(1, 27)))
    assert len(lines) < 36


def test_a_skipped_question_does_not_move_a_drafted_share(tmp_path):
    pilot = {"smokes": np.where(RANDOM.random(COUNT) < 0.1, "yes", "no")}
    hideleaf.plan(pilot, epsilon=3, output=tmp_path / "plan.toml")
    with randomness._seeded(0):
        table = {"smokes": np.where(OLD, "?", pilot["smokes"])}
        hideleaf.protect(table, plan=tmp_path / "plan.toml", output=tmp_path / "r")
    found = hideleaf.reconstruct(tmp_path / "r", column="smokes").bins
    assert [each.share for each in found] == pytest.approx([0.54, 0.06, 0.4], abs=0.015)


def test_a_skipped_label_gets_a_state_or_a_notice(tmp_path, caplog):
    label = np.where(OLD, "?", np.where(np.arange(COUNT) % 10, "no", "yes"))
    table, plan = {"paid": AMOUNTS.round(), "smokes": label}, tmp_path / "plan.toml"
    asked = {"label": "smokes", "epsilon": 8, "output": plan}
    assert (
        hideleaf.plan({each: cells[~OLD] for each, cells in table.items()}, **asked).design
        == "split"
    )
    hideleaf.plan(table, design="split", **asked)
    assert "lacks the label 'smokes' a random one" in caplog.text
    assert hideleaf.plan(table, **asked).design == "sampled"
    with randomness._seeded(0):
        hideleaf.protect(table, plan=plan, output=tmp_path / "r")
    found = hideleaf.reconstruct(tmp_path / "r", column="smokes").bins
    assert [each.share for each in found] == pytest.approx([0.54, 0.06, 0.4], abs=0.015)


def test_a_sampled_band_that_comes_out_empty_keeps_the_error_of_its_answers():
    """Two bands of three pieces, seen only as bands, each with a standard error of 0.02."""
    axis = Axis(np.eye(2).repeat(3, axis=1) * 0.5 + 0.25, 6, 1, (), (0, 3))
    shares = np.array([[1, 1, 1, 1e-3, 1e-3, 1e-3]]) / 3.003
    draws = plausible_shares(np.array([[1406, 469]]), shares, axis).plausible
    assert draws[:, 0, 3:].sum(axis=1).std() == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize(("rate", "cut"), [(0.4, True), (0.04, False)])
def test_what_cutting_baskets_cost_is_estimated_and_allowed_for(tmp_path, rate, cut):
    items, held = list("abcdefgh"), RANDOM.random((COUNT, 8)) < rate
    plan = write_plan(
        tmp_path, f'order = {{method = "basket", epsilon = 6, size = 3, items = {items}}}'
    )
    with randomness._seeded(0):
        table = {"order": [np.compress(row, items).tolist() for row in held]}
        hideleaf.protect(table, plan=plan, output=tmp_path / "r")
    found = hideleaf.mine(tmp_path / "r", min_support=0.02, max_size=1)
    lost = 1 - held.sum(axis=1).clip(max=3).sum() / held.sum()
    assert lost - 0.02 <= found.truncation[0] <= (0.6 if cut else 0.02)
    assert sum(covers(each.interval, rate) for each in found.itemsets) >= 7
    assert not cut or any("were cut to 3" in note for note in found.notes)
