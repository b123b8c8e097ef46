"""The quality to expect of a model, found by fitting one to a pilot's cross-tables plus noise."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.answers.shrinking import MIN_EVIDENCE, Shape, fit_shrunk
from hideleaf.analyst.answers.tables import (
    CrossTable,
    CrossTables,
    variance_of_a_share,
    variance_of_one,
)
from hideleaf.core.arrays import Array
from hideleaf.core.methods.sampling import Questionnaire
from hideleaf.core.parallel import one_blas_thread

RUNS, MADE_UP_ROWS = 6, 20_000
# In a made-up table, the k-th column's mean differs between classes by this over the root of k.
STRONGEST_COLUMN, SHARED_VARIANCE = 0.8, 0.15


@dataclass(frozen=True)
class ModelForecast:
    """What to expect on clear rows of a model that is trained on the reports."""

    log_loss: float
    constant_log_loss: float
    """That of the true base rate."""
    auc: float | None
    """For two classes."""
    best_auc: float | None
    """That of the same kind of model with no noise."""
    informative: float
    """The share of runs in which the model could be told from a constant."""
    assumed: bool
    """True if the table was made up, for want of a pilot."""


@dataclass(frozen=True, repr=False)
class Pilot:
    label: str
    classes: int
    shapes: Mapping[str, Shape]
    """Of each column, the label among them."""
    bands: Mapping[str, Array]
    assumed: bool = False

    @classmethod
    def made_up(cls, label: str, classes: int, shapes: Mapping[str, Shape]) -> "Pilot":
        generator, rates = np.random.default_rng(0), 1 / np.arange(1, classes + 1) ** 1.5
        bands = {label: generator.choice(classes, MADE_UP_ROWS, p=rates / rates.sum())}
        shared = generator.normal(0, math.sqrt(SHARED_VARIANCE), MADE_UP_ROWS)
        for rank, name in enumerate((name for name in shapes if name != label), 1):
            means = generator.permutation(
                np.linspace(0, STRONGEST_COLUMN / math.sqrt(rank), classes)
            )
            own = generator.normal(means[bands[label]], math.sqrt(1 - SHARED_VARIANCE))
            count = shapes[name][1] or shapes[name][0]
            bands[name] = (shared + own).argsort().argsort() * count // MADE_UP_ROWS
        return cls(label, classes, shapes, bands, True)

    def table(self, columns: tuple[str, ...], noise: float, growth: float) -> CrossTable:
        shape = [self.shapes[name][0] for name in columns]
        cells = np.ravel_multi_index([self.bands[name] for name in columns], shape)
        shares = np.bincount(cells, minlength=math.prod(shape)).reshape(shape) / len(cells)
        return CrossTable(columns, shares, np.full(shape, noise), growth)


def under_sampling(pilot: Pilot, questionnaire: Questionnaire, rows: int) -> Iterator[CrossTable]:
    """Yield the true tables, with the errors that they would have."""
    asked = zip(questionnaire.sampling.questions, questionnaire.expected_people(rows), strict=True)
    for question, people in asked:
        if len(question.columns) > 1 or question.columns == [pilot.label]:
            cells = math.prod(questionnaire.shape(question))
            noise, growth = variance_of_one(cells, question.subset, questionnaire.epsilon_each)
            yield pilot.table(tuple(question.columns), noise / people, growth / people)


def under_a_split(pilot: Pilot, epsilons: Mapping[str, float], rows: int) -> Iterator[CrossTable]:
    """As above, for columns that are randomized apart. Their mean squares multiply."""
    squares = {n: variance_of_a_share(pilot.shapes[n][0], each) for n, each in epsilons.items()}
    for columns in [(pilot.label,), *itertools.combinations(epsilons, 2)]:
        yield pilot.table(columns, math.prod(squares[name] for name in columns) / rows, 0)


@one_blas_thread()
def forecast_model(pilot: Pilot, truths: list[CrossTable]) -> ModelForecast:
    features = {name: shape for name, shape in pilot.shapes.items() if name != pilot.label}
    labels, generator = pilot.bands[pilot.label], np.random.default_rng(0)

    def scored(noisy: bool) -> tuple[float, float, bool]:
        from scipy import special, stats

        tables = []
        for each in truths:
            noise = generator.standard_normal(each.shares.shape) * np.sqrt(each.variances)
            clear = CrossTable(each.columns, each.shares, each.noise * 0 + 1e-9, 1 / len(labels))
            drawn = CrossTable(
                each.columns, each.shares + noise - noise.mean(), each.noise, each.growth
            )
            tables.append(drawn if noisy else clear)
        model = fit_shrunk(CrossTables(tables), features, pilot.label, (pilot.classes, 0))
        logs = special.log_softmax(model.margins(pilot.bands), axis=1)
        ranks, positive = stats.rankdata(logs[:, 1]), labels == 1
        auc = (ranks[positive].sum() / max(1, positive.sum()) - (positive.sum() + 1) / 2) / max(
            1, (~positive).sum()
        )
        return -logs[np.arange(len(labels)), labels].mean(), auc, model.evidence >= MIN_EVIDENCE

    loss, auc, informative = np.mean([scored(True) for _ in range(RUNS)], axis=0).tolist()
    rates = np.unique(labels, return_counts=True)[1] / len(labels)
    aucs = (auc, max(auc, float(scored(False)[1]))) if pilot.classes == 2 else (None, None)
    constant = -float(rates @ np.log(rates))
    return ModelForecast(loss, constant, aucs[0], aucs[1], informative, pilot.assumed)
