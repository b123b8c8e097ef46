"""Tables for central privacy, repeatable noise, and the audit with planted rows."""

import contextlib
from unittest import mock

import numpy as np
import pyarrow as pa
from scipy import stats

import hideleaf
from hideleaf.core.mechanisms import randomness
from hideleaf.curator import measurements, noise
from hideleaf.models import open_model
from hideleaf.owner.audit.membership import SIGNIFICANCE, Scores, lower_bound

TRADES = ["Baker", "Clerk", "Driver", "Nurse"]


def workers(count, seed):
    """Return a table, and the log odds from which its `insured` was drawn."""
    generator = np.random.default_rng(seed)
    age, trade = generator.integers(18, 70, count), generator.integers(4, size=count)
    bonus = np.where(generator.random(count) < 0.8, 0, generator.lognormal(7, 1, count)).round(2)
    margins = (age - 44) / 15 + np.array([-1.5, 0, 0.5, 1.5])[trade] + (bonus > 0) - 1
    table = {
        "number": np.arange(10_001, 10_001 + count),
        "name": [f"person {seed}-{each}" for each in range(count)],
        "age": age,
        "trade": np.array(TRADES)[trade],
        "bonus": bonus,
        "hired": np.datetime64("2015-01-01") + generator.integers(3000, size=count),
        "floor": pa.array(generator.integers(1, 6, count), mask=generator.random(count) < 0.25),
        "pay": (20_000 + 400 * age + 5000 * trade + generator.normal(0, 2000, count)).round(),
        "insured": np.where(generator.logistic(size=count) < margins, "yes", "no"),
    }
    return pa.table(table), margins


@contextlib.contextmanager
def seeded_noise(seed):
    """OpenDP's samplers take no seed, so numpy's stand in, at the same scales."""
    generator, new = np.random.default_rng(seed), np.random.default_rng

    def add_gaussian(totals, sensitivity, rho):
        scale = noise.gaussian_scale(sensitivity, rho)
        return totals + generator.normal(0, scale, totals.shape).round()

    def noisy_argmax(scores, sensitivity, rho):
        scale = noise.gaussian_scale(sensitivity, rho)
        return int(np.argmax(scores + generator.gumbel(0, scale, len(scores))))

    with (
        randomness._seeded(seed),
        mock.patch.multiple(noise, add_gaussian=add_gaussian, noisy_argmax=noisy_argmax),
        mock.patch("numpy.random.default_rng", lambda own=seed: new(own)),
    ):
        yield


def _tenth_of_the_noise():
    honest = noise.add_gaussian
    return mock.patch.object(noise, "add_gaussian", lambda t, s, rho: honest(t, s, 100 * rho))


def _list_from_the_data():
    def every_value(table, known, floor, share):
        table.accountant.spend(share)
        return {
            name: dict.fromkeys(table._sample[name].dictionary.to_pylist(), 1) for name in known
        }

    return mock.patch.object(measurements.PrivateTable, "common_values", every_value)


FAULTS = {
    "none": contextlib.nullcontext,
    "no clipping": lambda: mock.patch.object(measurements, "CLIP", 1e6),
    "a tenth of the noise": _tenth_of_the_noise,
    "a list from the data": _list_from_the_data,
}
GROUPS, ROWS_OF_A_GROUP = 240, 170


def _with_planted_rows(planted, secret):
    """Groups of like rows. A planted row has an extreme label, and its group's name or a secret."""
    usual = np.repeat(np.arange(GROUPS), ROWS_OF_A_GROUP).astype(str)
    names = np.char.add("secret" if secret else "g", np.flatnonzero(planted).astype(str))
    amounts = np.append([1000] * len(names), np.arange(len(usual)) % 10)
    return pa.table({"group": np.append(names, np.char.add("g", usual)), "amount": amounts})


def _effects(table, folder):
    path = folder / "planted.safetensors"
    hideleaf.train(table, label="amount", task="regress", epsilon=1, output=path)
    model = open_model(path)
    return dict(zip(model.binnings["group"].values, model.effects[2:, 0], strict=True))


def _synthetic_counts(table, folder):
    made = hideleaf.synthesize(table, columns=["group"], epsilon=1, rows=500_000).table
    return {each["values"]: each["counts"] for each in made["group"].value_counts().to_pylist()}


def epsilon_found(job, runs, folder):
    """Plant each row with probability one half, and return the epsilon that the outputs prove."""
    release = {"train": _effects, "synthesize": _synthetic_counts}[job]
    planted = np.random.default_rng(1).random((runs + 1, GROUPS)) < 0.5
    shifts = []
    for own in planted[1:]:
        figures = release(_with_planted_rows(own, secret=False), folder)
        usual = np.median(list(figures.values()))
        shifts.append(stats.rankdata([figures.get(f"g{each}", usual) for each in range(GROUPS)]))
    named = release(_with_planted_rows(planted[0], secret=True), folder)
    secrets = [float(f"secret{each}" in named) for each in range(GROUPS)]
    return max(
        lower_bound(Scores(scores[own], scores[~own]), 1e-6, SIGNIFICANCE / 2)
        for scores, own in ((np.array(shifts), planted[1:]), (np.array(secrets), planted[0]))
    )
