"""Sampled questions (Wang et al., ICDE 2019): each person answers a few of many, picked at random.

The questions are picked before any value is looked at, and each has its own mechanism. So the
chance of a whole report is the chance of its questions, which is the same for everyone, times one
factor for each answer. If each of k mechanisms has epsilon / k, the report has epsilon.

The outputs of all questions are numbered in one run. A report is the rising list of its members,
which names its questions and has no order that could point to the truth.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.mechanism import Mechanism
from hideleaf.core.mechanisms.randomness import integers

FIELD_TYPE = pa.list_(pa.uint32())


class Questions:
    """Questions that share a mechanism object are sampled together, which is faster."""

    def __init__(self, mechanisms: Sequence[Mechanism], weights: Sequence[int], answers: int):
        self.mechanisms, self.weights, self.answers = mechanisms, np.array(weights), answers
        self.starts = np.cumsum([0, *(each.outputs for each in mechanisms)])
        """Question q has the outputs from `starts[q]` up to `starts[q + 1]`."""
        self.sizes = np.array([each.set_size for each in mechanisms])
        self._distinct = list(dict.fromkeys(mechanisms))
        self._kinds = np.array([self._distinct.index(each) for each in mechanisms])

    def pick(self, count: int) -> Array:
        """Return for each of `count` people their different questions, in rising order."""
        ends, picked = self.weights.cumsum(), np.empty((count, 0), np.int64)
        for _ in range(self.answers):
            ticket = integers(ends[-1] - self.weights[picked].sum(axis=1), count)
            # A ticket is drawn among those that are left, and steps over each question taken.
            for taken in picked.T:
                ticket += self.weights[taken] * (ticket >= ends[taken] - self.weights[taken])
            picked = np.sort(np.column_stack([picked, ends.searchsorted(ticket, "right")]))
        return picked

    def sample(self, picked: Array, states: Array) -> pa.Array:
        """Return the reports, given the true state of each answer that `pick` asked for."""
        asked, truths = picked.ravel(), states.ravel()
        offsets = np.append(0, self.sizes[asked].cumsum())
        members = np.empty(offsets[-1], np.uint32)
        for kind, mechanism in enumerate(self._distinct):
            if len(own := np.flatnonzero(self._kinds[asked] == kind)):
                drawn = mechanism.members(mechanism.sample(truths[own]))
                places = offsets[own, None] + np.arange(mechanism.set_size)
                members[places] = drawn + self.starts[asked[own], None]
        return pa.ListArray.from_arrays(offsets[:: self.answers].astype(np.int32), members)

    def read(self, reports: pa.Array) -> tuple[Array, Array]:
        """Return the row and the output of every member. Raises ValueError for a report that no
        sampler could make."""
        flat = reports.flatten()
        outputs = flat.fill_null(self.starts[-1]).to_numpy().astype(np.int64)
        rows = np.repeat(np.arange(len(reports)), np.diff(reports.offsets.to_numpy()))
        if (outputs >= self.starts[-1]).any() or (np.diff(outputs)[np.diff(rows) == 0] <= 0).any():
            raise ValueError(f"a report's numbers rise strictly, and are below {self.starts[-1]}")
        asked = np.repeat(np.arange(len(self.sizes)), np.diff(self.starts))[outputs]
        firsts = np.flatnonzero(np.diff(rows * len(self.sizes) + asked, prepend=-1))
        answered = np.bincount(rows[firsts], minlength=len(reports))
        lengths = np.diff(firsts, append=len(outputs))
        if (answered != self.answers).any() or (lengths != self.sizes[asked[firsts]]).any():
            raise ValueError(f"a report holds {self.answers} whole answer(s)")
        return rows, outputs
