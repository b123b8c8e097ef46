"""Choose the sampled questions of a draft, from the errors that they can be expected to have.

The choices use the number of people and each column's own distribution. They never use how columns
go together: the plan is public, and would give that away outside the epsilon.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hideleaf.analyst.answers.tables import variance_of_a_share
from hideleaf.core.arrays import Array
from hideleaf.core.methods.randomize import MIN_EPSILON
from hideleaf.core.methods.randomized import MAX_EPSILON
from hideleaf.core.methods.sampling import EACH, MAX_ANSWERS, MAX_CELLS, MAX_QUESTIONS

# Designs are compared on a column of so many bands.
USUAL_BANDS = 6
# A split keeps whole rows in full detail, so sampling must divide the variance by this.
SAMPLING_MUST_GAIN = 1.5
# The error of the base rate may add this part to a constant's log loss.
BASE_RATE_COST, MAX_SHARE_OF_THE_LABEL = 0.0025, 0.92
MIN_DETAIL, MAX_DETAIL, DETAIL_WITHOUT_A_LABEL = 0.03, 0.3, 0.7
_TICKETS = 10_000


@dataclass(frozen=True)
class Design:
    epsilon: float
    rows: int
    columns: int
    """How many there are besides the label."""
    classes: int
    """1 if there is no label."""

    @property
    def answers(self) -> int:
        """Return how many questions each person had best answer."""
        least = math.ceil(self.epsilon / MAX_EPSILON)
        most = min(MAX_ANSWERS, max(1, self.columns // 2), max(1, int(self.epsilon / MIN_EPSILON)))
        return min(range(least, max(least, most) + 1), key=self._variance)

    def _variance(self, answers: int) -> float:
        """Return the variance of the share of one band and class, times the number of people."""
        cells = USUAL_BANDS * self.classes
        return variance_of_a_share(cells, self.epsilon / answers) * self.columns / answers

    def beats(self, each: float, label: float | None) -> bool:
        """Compare it with a split that gives these epsilons to each column and to the label."""
        split = variance_of_a_share(USUAL_BANDS, each)
        if label is None:
            return (
                SAMPLING_MUST_GAIN * self._variance(self.answers) / DETAIL_WITHOUT_A_LABEL < split
            )
        split *= variance_of_a_share(self.classes, label)
        return SAMPLING_MUST_GAIN * self._variance(self.answers) < split

    @property
    def precision(self) -> float:
        """One over the variance of such a share."""
        return self.rows / self._variance(self.answers)

    @property
    def resolution(self) -> tuple[int, int, float]:
        """Return the most bands of a number and of a category, and the least share of one."""
        if self.precision < 5000:
            return 4, 6, 0.04
        return (5, 8, 0.025) if self.precision < 25_000 else (8, 12, 0.01)

    def questions(
        self, bands: Mapping[str, int], label: str | None, rates: Array | None, split_each: float
    ) -> list[dict[str, Any]]:
        """`rates` are the classes' shares, or None for a number."""
        each, count = self.epsilon / self.answers, self.columns
        pairs = math.comb(count, 2)
        pairs *= pairs + 2 * count < MAX_QUESTIONS
        if label is None:
            kinds = [
                ([EACH], count, DETAIL_WITHOUT_A_LABEL),
                ([EACH] * 2, pairs, 1 - DETAIL_WITHOUT_A_LABEL),
            ]
        else:
            # Each column is seen in full detail about as well as a split would show it.
            detail = (
                count
                / self.answers
                * variance_of_a_share(50, each)
                / variance_of_a_share(50, split_each)
            )
            detail = min(MAX_DETAIL, max(MIN_DETAIL, detail))
            alone = min(self._share_of_the_label(rates, bands, label), 0.98 - detail)
            # Two columns at once show how far they say the same, which pays once each is known.
            linked = float(np.clip(math.log10(self.precision / 800) / 1.5, 0, 0.8)) * bool(pairs)
            widest = sorted(size for name, size in bands.items() if name != label)[-2:]
            fits = math.prod(widest) * bands[label] <= MAX_CELLS
            linked, rest = linked if fits else linked / 3, 1 - detail - alone
            kinds = [
                ([label], 1, alone),
                ([EACH], count, detail),
                ([EACH, label], count, rest * (1 - linked)),
                ([EACH, EACH, *[label] * fits], pairs, rest * linked),
            ]
        return [
            {"columns": columns, "weight": max(1, round(_TICKETS * share / number))}
            for columns, number, share in kinds
            if number and share > 0.005
        ]

    def _share_of_the_label(
        self, rates: Array | None, bands: Mapping[str, int], label: str
    ) -> float:
        """Return how many must be asked the label alone, for a model not to lose to a constant."""
        if rates is None:
            return 0.25
        each, cells = self.epsilon / self.answers, float(np.mean(list(bands.values())))
        allowed = BASE_RATE_COST * -(rates @ np.log(rates)) * 2 / (1 / rates).sum()
        wanted = 1 / (allowed * self.rows * self.answers)
        part = 1 - 1 / bands[label]
        alone = 1 / (variance_of_a_share(bands[label], each) * part)
        together = 1 / (variance_of_a_share(round(cells * bands[label]), each) * cells * part)
        share = (wanted - together) / max(1e-9, alone - together)
        # In steps of a twentieth, so that the plan says little of the base rate.
        return min(MAX_SHARE_OF_THE_LABEL, max(0, round(20 * share) / 20))
