"""Read a pilot table as a forecast needs it: each column's shares, and each row's bands."""

import numpy as np

from hideleaf.analyst.answers.forecasting import (
    ModelForecast,
    Pilot,
    forecast_model,
    under_a_split,
    under_sampling,
)
from hideleaf.analyst.answers.shrinking import Shape
from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.distributions.reports import MAX_CLASSES
from hideleaf.analyst.distributions.variables import Banded, Reported
from hideleaf.core.arrays import Array
from hideleaf.core.kinds import choose_edges
from hideleaf.core.mechanisms.domains import NO_STATE, Bins, Values
from hideleaf.core.methods.noise import Noise
from hideleaf.core.plans import Plan, PublicPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold

# A model under a split is forecast on so many bands of each column.
SPLIT_BANDS = 6


def shares_in(
    sample: Batch | None, variable: Reported | Answered, plan: Plan | PublicPlan
) -> Array | None:
    """Return a column's true shares, or None to assume common shapes."""
    if isinstance(variable, Reported):
        if sample is None:
            return None
        states = variable.coarsened(variable.channel.domain.read(sample, variable.name).states)
    else:
        assert plan.questionnaire
        column = plan.questionnaire.columns[variable.name]
        if sample is None:
            # Bands are drafted to be about equal.
            sizes = np.bincount(variable.band_of)[variable.band_of]
            even = np.where(np.arange(variable.states) < variable.ordered, 1 / sizes, 0.1)
            return even / even.sum() if variable.scale else None
        reading = column.states.read(sample, variable.name)
        states = reading.states
        if variable.scale and reading.numbers is not None:
            pieces = variable.scale.edges[1:-1].searchsorted(reading.numbers, "right")
            states = np.select(
                [states == NO_STATE, states == column.bins], [NO_STATE, variable.ordered], pieces
            )
    unknown, *known = np.bincount(states + 1, minlength=variable.states + 1)
    counts = np.add(known, unknown / variable.states + 1e-9)
    return np.asarray(counts / counts.sum())


def forecast_label(
    plan: Plan | PublicPlan, rows: int, sample: Batch | None
) -> ModelForecast | None:
    """Return None unless the plan randomizes a label of classes and some columns, and no others."""
    asked = plan.questionnaire
    domains = (
        {name: each.states for name, each in asked.columns.items()}
        if asked
        else {name: channel.domain for name, channel in plan.channels().items()}
    )
    label = next((name for name in domains if fold(name) == fold(plan.label or "")), None)
    exact = plan.showing("text", "tokens")
    if label is None or plan.task != "classify" or len(domains) < 2 or (exact and not asked):
        return None
    shapes: dict[str, Shape] = {}
    bands: dict[str, Array] = {}
    for name, domain in domains.items():
        if asked:
            column = asked.columns[name]
            shapes[name] = column.bands, Banded(name, column).ordered
            bands |= {name: column.bands_in(domain.read(sample, name))} if sample else {}
        else:
            shapes[name], bands[name] = _split_bands(domain, name, sample, name == label)
    classes = shapes[label][0] - bool(asked and asked.columns[label].missing)
    if classes > MAX_CLASSES:
        return None
    if sample is None:
        pilot = Pilot.made_up(label, classes, shapes)
    else:
        known = (bands[label] >= 0) & (bands[label] < classes)
        if not known.any():
            return None
        pilot = Pilot(
            label, classes, shapes, {n: own[known] % shapes[n][0] for n, own in bands.items()}
        )
    if asked:
        return forecast_model(pilot, list(under_sampling(pilot, asked, rows)))
    # Added noise has no epsilon that would say how much it hides.
    if plan.of_type(Noise):
        return None
    epsilons = {n: own.epsilon for n in domains if (own := plan.columns[n].guarantee())}
    return forecast_model(pilot, list(under_a_split(pilot, epsilons, rows)))


def _split_bands(
    domain: Bins | Values, name: str, sample: Batch | None, is_label: bool
) -> tuple[Shape, Array]:
    states = domain.read(sample, name).states if sample else np.zeros(0, int)
    if isinstance(domain, Bins):
        edges = choose_edges(states, SPLIT_BANDS) if sample else [0.0] * (SPLIT_BANDS - 1)
        return (len(edges) + 1, len(edges) + 1), np.searchsorted(edges, states, "right")
    count = len(domain.names)
    if is_label:
        return (count, 0), states
    ranks = np.argsort(-np.bincount(states % count, minlength=count)).argsort()
    return (min(count, SPLIT_BANDS), 0), ranks[states].clip(max=SPLIT_BANDS - 1)
