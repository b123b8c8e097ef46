"""A sampled column in full detail, seen through all the questions that ask for it."""

import itertools
import math

import numpy as np

from hideleaf.analyst.answers.tables import hit_rates
from hideleaf.analyst.distributions.iteration import Axis
from hideleaf.analyst.distributions.variables import Scale, Variable, band_scale
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import MISSING, Bins
from hideleaf.core.methods.sample import ANSWERS_FIELD, Sample
from hideleaf.core.methods.sampling import Questionnaire
from hideleaf.core.tables import Batch

MAX_PIECES, TAIL_POWER, MAX_TAIL_LENGTH = 100, 2.0, 20


class Answered(Variable):
    """Its outputs are those of each question on it alone, and then its bands, as the questions
    with other columns report them. A number's states are pieces, each within one band.

    `people` is how many answered each question.
    """

    def __init__(self, name: str, questionnaire: Questionnaire, people: Array) -> None:
        self.name, self._questionnaire = name, questionnaire
        column, questions = questionnaire.columns[name], questionnaire.mechanism
        states = column.states
        if isinstance(states, Bins):
            self.scale, self.names = _pieces(column, states), [MISSING] * states.missing
            ranges = np.searchsorted(column.edges or [], self.scale.centres, "right")
            self.band_of = np.append(ranges, [column.bands - 1] * states.missing).astype(int)
            detail = _overlaps(states, self.scale)
        else:
            self.names, self.band_of = states.names, column.band_of_value
            detail = np.eye(self.states)
        self.in_states = detail
        """What part of each of its states lies in each state of the plan's column."""
        in_band = np.eye(column.bands)[:, self.band_of]
        blocks, together = [], np.zeros((column.bands, self.states))
        self._output_of = np.full(questions.starts[-1], -1)
        asking = [
            pair for pair in enumerate(questionnaire.sampling.questions) if name in pair[1].columns
        ]
        for number, question in sorted(asking, key=lambda pair: len(pair[1].columns)):
            start, stop = questions.starts[number : number + 2]
            shape, mechanism = questionnaire.shape(question), questions.mechanisms[number]
            outputs = np.arange(stop - start)
            if len(shape) == 1:
                blocks.append(people[number] * mechanism.set_size * mechanism.matrix() @ detail)
                first = sum(map(len, blocks[:-1]))
            else:
                own, other = hit_rates(stop - start, question.subset, questionnaire.epsilon_each)
                by_luck = other * (stop - start) / column.bands
                together += people[number] * (by_luck + (own - other) * in_band)
                outputs = np.unravel_index(outputs, shape)[question.columns.index(name)]
                first = sum(map(len, blocks))
            self._output_of[start:stop] = first + outputs
        matrix = np.vstack([*blocks, together]) + 1e-12
        self.members_in_all = float(matrix[:, 0].sum())
        starts = np.flatnonzero(np.diff(self.band_of, prepend=-1)).tolist() if self.scale else []
        # A band of one piece is a point mass, or as good as one, and is not to be smoothed away.
        lone = [
            start
            for start, stop in itertools.pairwise([*starts, self.states])
            if stop == start + 1 <= self.ordered
        ]
        self._axis = Axis(matrix / matrix.sum(axis=0), self.ordered, 1, tuple(lone), tuple(starts))

    @classmethod
    def of_tally(cls, name: str, questionnaire: Questionnaire, tally: Array) -> "Answered":
        questions = questionnaire.mechanism
        return cls(
            name, questionnaire, np.add.reduceat(tally, questions.starts[:-1]) / questions.sizes
        )

    @property
    def axis(self) -> Axis:
        return self._axis

    @property
    def field(self) -> str:
        return ANSWERS_FIELD

    def own_part(self, tally: Array) -> Array:
        """Return its own tally, given that of all the questions."""
        return np.bincount(self._output_of + 1, tally, len(self.axis.matrix) + 1)[1:].astype(
            np.int64
        )

    def tally(self, batch: Batch) -> Array:
        return self.own_part(self._questionnaire.tally(batch))

    def entries(self, batch: Batch) -> tuple[Array, Array]:
        rows, outputs = self._questionnaire.members(batch)
        outputs = self._output_of[outputs]
        return rows[outputs >= 0], outputs[outputs >= 0]


def _pieces(column: Sample, bins: Bins) -> Scale:
    """Split each band into pieces that are expected to hold about as many people each.

    A wide band at an end is taken for a tail. One that is narrower than a bin stays whole.
    """
    bands = band_scale(column).edges
    widths, steps = np.diff(bands), np.linspace(0, 1, math.ceil(MAX_PIECES / len(bands)) + 1)
    cuts = [low + (high - low) * steps for low, high in itertools.pairwise(bands)]
    for end, inner, sign in ((0, 1, -1), (-1, -2, 1)):
        if widths[end] > 2 * widths[inner]:
            # These are the quantiles of a Pareto law, cut off at the end of the range.
            spread = TAIL_POWER * max(widths[inner], widths[end] / MAX_TAIL_LENGTH)
            beyond = 1 - steps * (1 - (1 + widths[end] / spread) ** -TAIL_POWER)
            cuts[end] = bands[inner] + sign * spread * (beyond ** (-1 / TAIL_POWER) - 1)
    cuts = [
        each if width > bins.step else each[:0] for each, width in zip(cuts, widths, strict=True)
    ]
    inside = np.concatenate([each[1:-1] for each in cuts])
    inside = np.floor(inside) + 0.5 if bins.whole else inside
    edges = np.unique(np.append(bands, inside).clip(bins.low, bins.high))
    if bins.whole:
        return Scale(edges, (np.ceil(edges[:-1]) + np.floor(edges[1:])) / 2, True)
    centres = (edges[:-1] + edges[1:]) / 2
    if widths[-1] == 0:
        # The last band holds the end of the range alone.
        edges, centres = np.append(edges, bins.high), np.append(centres, bins.high)
    return Scale(edges, centres)


def _overlaps(bins: Bins, pieces: Scale) -> Array:
    """Return what part of each piece lies in each bin, and `missing` in its own."""
    inner, low, high = bins.edges[1:-1, None], pieces.edges[:-1], pieces.edges[1:]
    below = ((inner - low) / (high - low).clip(min=1e-150)).clip(0, 1)
    parts = np.zeros((bins.count + bins.missing, len(pieces) + bins.missing))
    parts[: bins.count, : len(pieces)] = np.diff(below, axis=0, prepend=0, append=1)
    parts[bins.count :, len(pieces) :] = 1
    return parts
