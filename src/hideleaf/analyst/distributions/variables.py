"""A release's columns as variables: a few states each, seen through a known channel.

A kept or hashed column is seen exactly, so its channel is the identity.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.analyst.distributions.iteration import Axis
from hideleaf.core.arrays import Array
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.mechanisms.domains import MISSING, NO_STATE, OTHER, Bins, Values
from hideleaf.core.mechanisms.noise import AdditiveNoise
from hideleaf.core.methods.randomized import true_field
from hideleaf.core.methods.sample import Sample
from hideleaf.core.plans import PublicPlan
from hideleaf.core.tables import Batch

# Models are fitted on no more bins than this. Stored models depend on it.
MODEL_BINS = 100
_STEPS_OF_A_SIGMA = 8
# So few whole numbers are never gathered into bands.
_FEW_WHOLE_NUMBERS = 32


@dataclass(frozen=True, repr=False)
class Scale:
    """The bins of a number. With `whole`, each holds the whole numbers between its edges."""

    edges: Array
    centres: Array
    whole: bool = False

    def __len__(self) -> int:
        return len(self.centres)

    def merged(self, starts: Array) -> "Scale":
        sizes = np.diff(starts, append=len(self))
        centres = np.add.reduceat(self.centres, starts) / sizes
        return Scale(self.edges[np.append(starts, len(self))], centres, self.whole)

    @property
    def places(self) -> int:
        """The decimal places that show a tenth of the narrowest bin."""
        narrowest = np.diff(self.edges).clip(min=1e-300).min()
        return max(0, min(15, 1 - math.floor(math.log10(narrowest))))

    def show(self, number: float) -> str:
        digits = f"{round(number, self.places) + 0.0:.{self.places}f}"
        return digits.rstrip("0").rstrip(".") if self.places else digits

    def round_bands(self, max_count: int) -> tuple["Scale", Array]:
        """Return about `max_count` bands, such as the 20s and the 30s, and where each starts."""
        if len(self) <= max(max_count + 1, _FEW_WHOLE_NUMBERS * self.whole):
            return self, np.arange(len(self))
        rough = (self.edges[-1] - self.edges[0]) / max_count
        power = 10.0 ** math.floor(math.log10(rough))
        width = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        # A round number starts a band, so the bin that holds it goes with that band.
        even = not self.whole and np.ptp(np.diff(self.edges)) < 1e-6 * width
        places = self.edges[1:] / width - 1e-6 if even else self.centres / width + 1e-9
        bands = np.floor(np.minimum(places, self.edges[-1] / width - 1e-9))
        starts = np.flatnonzero(np.diff(bands, prepend=-np.inf))
        merged = self.merged(starts)
        if even:
            merged.edges[1:-1] = (bands[starts[1:]] * width).round(self.places + 1)
        return merged, starts


class Variable:
    """Its states are the bins of `scale`, if it is a number, and then `names`."""

    name: str
    scale: Scale | None = None
    names: Sequence[str]
    set_size = 1
    exact = False

    @property
    def ordered(self) -> int:
        return len(self.scale) if self.scale else 0

    @property
    def states(self) -> int:
        return self.ordered + len(self.names)

    @property
    def axis(self) -> Axis:
        return Axis(np.eye(self.states), self.ordered)

    @property
    def likelihoods(self) -> Array:
        """As `Mechanism.member_likelihoods`."""
        return self.axis.matrix

    @property
    def field(self) -> str:
        """The release's field that it is read from."""
        return self.name

    def members(self, batch: Batch) -> Array:
        """Return the outputs that each row reports, as rows of `set_size`. A sampled column has
        no such thing."""
        raise NotImplementedError

    def entries(self, batch: Batch) -> tuple[Array, Array]:
        """Return the row and the output of every member."""
        return np.arange(len(batch)).repeat(self.set_size), self.members(batch).ravel()

    def truth(self, batch: Batch) -> Array | None:
        """Return the true states, with NO_STATE where unknown, or None for rows of reports."""
        return self.members(batch)[:, 0]

    def tally(self, batch: Batch) -> Array:
        return np.bincount(self.members(batch)[:, 0], minlength=self.states)

    def stored(self) -> dict[str, Any]:
        raise NotImplementedError


class Reported(Variable):
    """A `randomize` or `noise` column. `starts` merges its bins into fewer."""

    def __init__(self, name: str, channel: Channel, starts: Array | None = None) -> None:
        self.name, self.channel, self.set_size = name, channel, channel.mechanism.set_size
        mechanism, domain = channel.mechanism, channel.domain
        state_starts, self.output_starts = np.arange(mechanism.states), np.arange(mechanism.outputs)
        if isinstance(domain, Bins):
            starts = np.arange(domain.count) if starts is None else starts
            self.scale = Scale(domain.edges, domain.centres, domain.whole).merged(starts)
            self.names = [MISSING] * domain.missing
            # Merge outputs that lie much closer than the noise or a bin's width.
            width = int(np.median(np.diff(starts, append=domain.count)))
            width = min(width, math.ceil(domain.count / 50))
            if isinstance(mechanism, AdditiveNoise):
                width = max(1, int(mechanism.spread / _STEPS_OF_A_SIGMA))
                width = width if mechanism.noise == "gaussian" else max(1, width // 4)
            numbers = mechanism.outputs - domain.missing
            state_starts = np.append(starts, state_starts[domain.count :])
            self.output_starts = np.append(
                np.arange(0, numbers, width), self.output_starts[numbers:]
            )
        else:
            self.names = domain.names
        self._sizes = np.diff(state_starts, append=mechanism.states)
        self._state_starts = state_starts
        # NO_STATE indexes the last entry, and so stays what it is.
        self._state_of = np.append(np.repeat(np.arange(self.states), self._sizes), NO_STATE)
        outputs = np.arange(mechanism.outputs)
        self._output_of = np.searchsorted(self.output_starts, outputs, "right") - 1
        self._axis = Axis(self._merge(mechanism.matrix()), self.ordered, self.set_size)
        self._likelihoods = self._merge(mechanism.member_likelihoods())

    @classmethod
    def coarse(cls, name: str, channel: Channel, max_count: int = MODEL_BINS) -> "Reported":
        if not isinstance(channel.domain, Bins):
            return cls(name, channel)
        count = channel.domain.count
        return cls(name, channel, np.arange(0, count, math.ceil(count / max_count)))

    @property
    def axis(self) -> Axis:
        return self._axis

    @property
    def likelihoods(self) -> Array:
        return self._likelihoods

    def members(self, batch: Batch) -> Array:
        reports = self.channel.reports(batch, self.name)
        return self._output_of.take(self.channel.mechanism.members(reports))

    def truth(self, batch: Batch) -> Array | None:
        if true_field(self.name) not in batch.columns:
            return None
        return self.coarsened(batch[true_field(self.name)].to_numpy())

    def coarsened(self, states: Array) -> Array:
        """Return this variable's states for the channel's."""
        return self._state_of.take(states)

    def tally(self, batch: Batch) -> Array:
        counts = self.channel.mechanism.tally(self.channel.reports(batch, self.name))
        return np.add.reduceat(counts, self.output_starts)

    def stored(self) -> dict[str, Any]:
        return {"kind": "reported", "name": self.name}

    def _merge(self, matrix: Array) -> Array:
        by_output = np.add.reduceat(matrix, self.output_starts)
        merged: Array = np.add.reduceat(by_output, self._state_starts, axis=1) / self._sizes
        return merged


class Banded(Variable):
    """A `sample` column's bands, which are all that a model knows of it."""

    def __init__(self, name: str, column: Sample) -> None:
        self.name, self.names = name, column.named_bands
        self.scale = band_scale(column) if column.range else None

    def truth(self, batch: Batch) -> Array:
        return np.asarray(batch[true_field(self.name)].to_numpy())

    def stored(self) -> dict[str, Any]:
        return {"kind": "banded", "name": self.name}


def band_scale(column: Sample) -> Scale:
    bins, inner = column.states, np.array(column.edges)
    assert isinstance(bins, Bins)
    edges = np.concatenate([[bins.low], np.ceil(inner) - 0.5 if bins.whole else inner, [bins.high]])
    return Scale(edges, (edges[:-1] + edges[1:]) / 2, bins.whole)


class KeptNumber(Variable):
    exact, names = True, (MISSING,)
    scale: Scale

    def __init__(self, name: str, scale: Scale) -> None:
        self.name, self.scale = name, scale

    def members(self, batch: Batch) -> Array:
        return self.truth(batch.lenient())[:, None]

    def truth(self, batch: Batch) -> Array:
        numbers = read_numbers(batch, self.name)
        bins = np.searchsorted(self.scale.edges[1:-1], numbers, "right")
        return np.where(np.isnan(numbers), self.ordered, bins)

    def stored(self) -> dict[str, Any]:
        edges, centres = self.scale.edges.tolist(), self.scale.centres.tolist()
        scale = {"edges": edges, "centres": centres, "whole": self.scale.whole}
        return {"kind": "number", "name": self.name, **scale}


class KeptValue(Variable):
    exact = True

    def __init__(self, name: str, values: Sequence[str]) -> None:
        self.name, self._listed = name, list(values)
        self._values = Values(values, other=True, missing=True)
        self.names = self._values.names

    def members(self, batch: Batch) -> Array:
        return self._values.read(batch, self.name).states[:, None]

    def stored(self) -> dict[str, Any]:
        return {"kind": "value", "name": self.name, "values": self._listed}


class HashedValue(Variable):
    """One field of a hashed column, whose commonest tokens are its states."""

    exact = True

    def __init__(self, name: str, tokens: Sequence[int]) -> None:
        self.name, self._tokens = name, pa.array(tokens, pa.uint64())
        self.names = [*(f"{token:08x}" for token in tokens), OTHER]

    def members(self, batch: Batch) -> Array:
        places = pc.index_in(batch[self.name].cast(pa.uint64()), self._tokens)
        states: Array = places.fill_null(len(self._tokens)).to_numpy()
        return states[:, None]

    def stored(self) -> dict[str, Any]:
        return {"kind": "token", "name": self.name, "tokens": self.names[:-1]}


def from_stored(stored: Mapping[str, Any], plan: PublicPlan) -> Variable:
    name, kind = stored["name"], stored["kind"]
    if kind == "reported":
        return Reported.coarse(name, plan.through_channels[name].channel())
    if kind == "banded":
        return Banded(name, plan.of_type(Sample)[name])
    if kind == "number":
        edges, centres = np.array(stored["edges"], float), np.array(stored["centres"], float)
        return KeptNumber(name, Scale(edges, centres, stored["whole"]))
    if kind == "value":
        return KeptValue(name, stored["values"])
    return HashedValue(name, [int(token, 16) for token in stored["tokens"]])
