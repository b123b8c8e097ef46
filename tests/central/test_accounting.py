"""The guarantee: the sums, the noise, what one person can move, and an attack on the whole."""

import math

import numpy as np
import pyarrow as pa
import pytest
from central_samples import FAULTS, epsilon_found, seeded_noise, workers
from scipy import stats

import hideleaf
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.tables import Table
from hideleaf.curator import accounting, noise
from hideleaf.curator.measurements import UNIT, PrivateTable
from hideleaf.spec.binning import Binning


@pytest.mark.parametrize("epsilon", [0.01, 0.1, 1, 4, 50])
@pytest.mark.parametrize("delta", [1e-12, 1e-6, 1e-3])
def test_the_conversion_is_that_of_two_other_libraries(epsilon, delta):
    dp_accounting = pytest.importorskip("dp_accounting")
    rho, dp = accounting.rho_for(epsilon, delta), noise._opendp()
    google = dp_accounting.rdp.RdpAccountant(1 + np.geomspace(0.011, 1e5, 3000))
    google.compose(dp_accounting.ZCDpEvent(rho))
    assert google.get_epsilon(delta) == pytest.approx(epsilon, rel=1e-3)
    from opendp.combinators import make_zCDP_to_approxDP

    space = dp.domains.atom_domain(T="i64"), dp.metrics.absolute_distance("i64")
    gaussian = dp.measurements.make_gaussian(*space, 1 / math.sqrt(2 * rho))
    assert 0.999 * epsilon < make_zCDP_to_approxDP(gaussian).map(1).epsilon(delta) <= epsilon


def test_the_real_noise_is_whole_and_of_its_scale():
    """OpenDP takes no seed, so these limits are ones that chance passes once in a billion."""
    drawn = noise.add_gaussian(np.full(5000, 7), 3.0, 0.005) - 7
    assert (drawn % 1 == 0).all()
    assert stats.kstest(drawn, stats.norm(0, 30).cdf).statistic < 0.055
    picks = [noise.noisy_argmax(np.array([0, 10]), 1, 0.005) for _ in range(400)]
    assert np.mean(picks) == pytest.approx(1 / (1 + math.exp(-1)), abs=0.14)
    with pytest.raises(RuntimeError, match="cost more"):
        noise.add_gaussian(np.zeros(3), 1.0, 0.1)


def test_nothing_is_measured_past_the_budget():
    accountant = accounting.Accountant(Guarantee("central", 1, 1e-6))
    accountant.spend(0.6)
    with pytest.raises(RuntimeError):
        accountant.spend(0.5)
    tails = [stats.norm.sf(accountant.spend_on_threshold(7)) * 7 for _ in range(5)]
    assert sum(tails) <= 1e-6 / 2
    with pytest.raises(RuntimeError):
        accountant.spend_on_threshold(1)


@pytest.mark.parametrize("rows_each", [1, 4])
def test_a_value_at_the_floor_passes_no_more_often_than_delta_allows(monkeypatch, rows_each):
    """Find the least noise that lets it through, and sum the discrete Gaussian from there."""
    rows = Table({"x": ["rare"] * (3 + rows_each)})
    scales = []

    def passes(added):
        table = PrivateTable(
            rows.batches, ["x"], None, accounting.Accountant(Guarantee("central", 1, 1e-6))
        )
        table.rows_each = rows_each
        table.draw_sample(1)

        def fixed(totals, sensitivity, rho):
            scales.append(noise.gaussian_scale(sensitivity, rho))
            return totals + added

        monkeypatch.setattr(noise, "add_gaussian", fixed)
        return bool(table.common_values({"x": Binning()}, 3, 1.0)["x"])

    low, high = 0, 1000 * UNIT
    while high - low > 1:
        low, high = (low, middle) if passes(middle := (low + high) // 2) else (middle, high)
    steps = np.arange(int(10 * scales[0]))
    density = np.exp(-((steps / scales[0]) ** 2) / 2)
    tail = density[high:].sum() / (2 * density.sum() - 1)
    assert 0.9e-7 < tail * rows_each <= 1e-7


JOBS = {
    "classes": (hideleaf.train, {"label": "trade"}),
    "number": (hideleaf.train, {"label": "pay"}),
    "person": (hideleaf.train, {"label": "insured", "person": "name"}),
    "synthesis": (hideleaf.synthesize, {"label": "insured"}),
}


@pytest.mark.parametrize("job", JOBS)
def test_one_person_moves_no_total_by_more_than_was_paid_for(job, monkeypatch, tmp_path):
    """Run on a table, and give its noisy answers to a run on a neighbour with an extreme row."""
    function, options = JOBS[job]
    rows = workers(4000, 3)[0].select(["name", "trade", "pay", "insured"]).to_pydict()
    # With no floor, and values that the table has already, both runs count the same values.
    search = PrivateTable.common_values
    monkeypatch.setattr(PrivateTable, "common_values", lambda *a: search(*a[:2], 0, a[3]))
    rows["pay"][0] = 1e30
    odd = {name: cells[0] for name, cells in rows.items()}
    times = 1
    if "person" in options:
        rows["name"], times = [f"p{each // 2}" for each in range(4000)], 50
    neighbour = {name: cells + [odd[name]] * times for name, cells in rows.items()}
    calls, outputs = [], [tmp_path / "one", tmp_path / "other"]

    def recorded(mechanism):
        def measure(totals, sensitivity, rho):
            calls.append((totals, sensitivity, rho, mechanism(totals, sensitivity, rho)))
            return calls[-1][-1]

        return measure

    def replayed(order):
        def measure(totals, sensitivity, rho):
            before, *terms, answer = next(answers)
            assert terms == [sensitivity, rho]
            moves.append(np.linalg.norm((totals - before).astype(float), order) / sensitivity)
            return answer

        return measure

    with seeded_noise(0), monkeypatch.context() as patch:
        for name in ("add_gaussian", "noisy_argmax"):
            patch.setattr(noise, name, recorded(getattr(noise, name)))
        function(pa.table(rows), epsilon=4, output=outputs[0], **options)
    answers, moves = iter(calls), []
    with seeded_noise(0), monkeypatch.context() as patch:
        patch.setattr(noise, "add_gaussian", replayed(2))
        patch.setattr(noise, "noisy_argmax", replayed(np.inf))
        function(pa.table(neighbour), epsilon=4, output=outputs[1], **options)
    assert len(moves) == len(calls) > 30
    assert 0.999 < max(moves) <= 1 + 1e-12
    # Given the same noisy answers the outputs are equal, so nothing else reached them.
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    dp_accounting = pytest.importorskip("dp_accounting")
    google = dp_accounting.rdp.RdpAccountant(1 + np.geomspace(0.1, 1000, 500))
    for _, _, rho, _ in calls:
        google.compose(dp_accounting.ZCDpEvent(rho))
    assert 3.99 < google.get_epsilon(1e-6 / 2) < 4.0001


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_rows_prove_no_more_than_the_claim_and_catch_each_fault(fault, seeded, tmp_path):
    with FAULTS[fault]():
        found = epsilon_found("train", 6, tmp_path)
    assert (found <= 1) == (fault == "none")
