"""What a table of a given size can expect, from a rehearsal on made-up rows alone."""

import math

import numpy as np
import pyarrow as pa
from scipy import special, stats

from hideleaf.analyst.forecasts import CentralForecast
from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.tables import Batch
from hideleaf.curator import domain, synthesis
from hideleaf.curator.accounting import Accountant, epsilon_for
from hideleaf.curator.measurements import MIN_ROWS_OF_A_VALUE, SAMPLE_CELLS, PrivateTable
from hideleaf.curator.training import train_additive
from hideleaf.spec.errors import TableError

REHEARSED_ROWS, REHEARSED_CELLS, TEST_ROWS = 30_000, 1_000_000, 10_000
# The spread of the made-up log odds. The true model then has an AUC of about 0.85.
SIGNAL = 1.8


def forecast_table(guarantee: Guarantee, rows: int, width: int) -> CentralForecast:
    """`width` counts the label too."""
    accountant, rate = Accountant(guarantee), min(1.0, SAMPLE_CELLS / width / rows)
    sigmas = accountant.spend_on_threshold(width)
    # A row's weight in the search for values is shared among its cells that have no bin yet.
    rarely = (sigmas - 2) * accountant.sigma(domain.MORE_VALUES)
    surely = (sigmas + 2) * accountant.sigma(domain.FIRST_VALUES) * math.sqrt(width) + rows / 5000
    return CentralForecast(
        width,
        math.ceil(domain.rows_needed(accountant)),
        [math.ceil(max(MIN_ROWS_OF_A_VALUE, each) / rate) for each in (rarely, surely)],
        accountant.sigma(synthesis.COUNTS * 0.75) * math.sqrt(width) / (rows * rate),
        *_rehearse(accountant, rows, width),
    )


def _rehearse(accountant: Accountant, rows: int, width: int) -> tuple[float, float]:
    """Return the AUC of a private model and of the true one."""
    count = min(rows, REHEARSED_ROWS, REHEARSED_CELLS // width)
    cells, margins, labels = _made_up(count + TEST_ROWS, width - 1)
    everyone = Batch(cells, np.arange(len(labels)), "the rehearsal", {})
    training, test = map(everyone.take, np.split(everyone.rows, [count]))
    # Fewer rows stand for more by getting as much less noise.
    delta = accountant.guarantee.delta
    epsilon = min(1e4, epsilon_for(accountant.rho * (rows / count) ** 2, delta / 2))
    table = PrivateTable(
        lambda: [training], list(cells), None, Accountant(Guarantee("central", epsilon, delta))
    )
    try:
        learned = domain.learn_domain(table, domain.Known(), "label", "classify")
        scores = np.diff(train_additive(table, learned, []).model.margins(test))[:, 0]
    except TableError:
        scores = np.zeros(TEST_ROWS)
    return _auc(scores, labels[count:]), _auc(margins[count:], labels[count:])


def _made_up(rows: int, features: int) -> tuple[dict[str, pa.Array], Array, Array]:
    """Amounts and categories take turns, and each column matters less than the one before."""
    generator = np.random.default_rng(0)
    cells, margins = {}, np.zeros(rows)
    for place in range(features):
        if place % 2:
            shares = 1 / np.arange(1, 13)
            codes = generator.choice(12, rows, p=shares / shares.sum())
            values, effects = np.char.add("v", codes.astype(str)), generator.normal(size=12)[codes]
        else:
            effects = generator.normal(size=rows)
            values = (40 * np.exp(effects / 2)).round().astype(int)
        cells[f"column {place}"] = pa.array(values).cast(pa.string())
        margins += stats.zscore(effects) / (place + 2)
    margins = SIGNAL * stats.zscore(margins) - 1.5
    labels = generator.random(rows) < special.expit(margins)
    return {**cells, "label": pa.array(np.where(labels, "yes", "no"))}, margins, labels


def _auc(scores: Array, labels: Array) -> float:
    wins = stats.rankdata(scores)[labels].mean() - (labels.sum() + 1) / 2
    return float(wins / (~labels).sum())
