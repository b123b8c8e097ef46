"""What one device reports, period after period, and what that costs it.

The report drawn for an answer is kept, and repeated whenever the device has that answer (RAPPOR's
permanent response, Erlingsson et al. 2014; memoization, Ding et al. 2017). Only a draw is charged.

Whether to draw, repeat or hold back depends on which of the device's answers equal earlier ones,
and never on what they are. Take two histories that agree in that. They lead to the same draws, each
with randomness of its own, so all the reports together are at most e^spent times as likely under
one as under the other, and spent is within the cap. When an answer changes is not covered.

service/pages/history.js does the same in a browser.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from hideleaf.core.guarantee import as_written, rounded_up


class Response(NamedTuple):
    """One question of one device, in this period."""

    question: str
    epsilon: float
    answer: str
    """The state that the mechanism is given. Answers in one bin are the same answer."""
    fresh: Any
    """A report that was just drawn. It is thrown away unless it is paid for."""


class Account:
    """A device's record: `spent` on all surveys, and each survey's history."""

    def __init__(self, record: dict[str, Any] | None, survey: str) -> None:
        self.record = record or {"spent": 0.0, "surveys": {}}
        self.history: dict[str, Any] = self.record["surveys"].get(survey, {})
        self._survey = survey

    def join(self, cost: float, cap: float, picks: list[int]) -> bool:
        """Pay for a first report on every question, if the cap allows. `picks` are for good."""
        if not self._pay(cost, cap):
            return False
        self.history = {"period": None, "picks": picks, "reports": {}, "latest": {}}
        self.record["surveys"][self._survey] = self.history
        return True

    def answer(self, period: str, responses: Sequence[Response], cap: float) -> int:
        """Settle a period's reports. Return how many changes the cap held back."""
        held_back, latest = 0, self.history["latest"]
        for question, epsilon, answer, fresh in responses:
            reports = self.history["reports"].setdefault(question, {})
            if answer not in reports:
                if reports and not self._pay(epsilon, cap):
                    # Falling silent would show the change, so the last report stands.
                    held_back += 1
                    continue
                reports[answer] = fresh
            latest[question] = answer
        self.history["period"] = period
        return held_back

    def report(self, question: str) -> Any:
        return self.history["reports"][question][self.history["latest"][question]]

    def _pay(self, epsilon: float, cap: float) -> bool:
        if (total := _sum(self.record["spent"], epsilon)) > cap:
            return False
        self.record["spent"] = total
        return True


@cache
def _sum(spent: float, epsilon: float) -> float:
    return rounded_up(as_written(spent) + as_written(epsilon))
