"""The owner's terms for one run under central privacy, and its charge on a ledger."""

import contextlib
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hideleaf.core.guarantee import Guarantee, as_written
from hideleaf.core.ledger import Ledger, open_ledger
from hideleaf.curator.accounting import Accountant
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName

DEFAULT_DELTA = 1e-6
MIN_EPSILON, MAX_EPSILON = 0.001, 1000
WEAK_EPSILON = 10


@dataclass(frozen=True)
class PrivacyTerms:
    epsilon: float
    delta: float | None = None
    person: str | None = None
    ledger: PathName | None = None
    budget: float | None = None

    def __post_init__(self) -> None:
        if not MIN_EPSILON <= self.epsilon <= MAX_EPSILON:
            raise HideleafError(
                f"`epsilon=` must be a positive number from {MIN_EPSILON} to {MAX_EPSILON:,}; "
                "1 is usual, and lower is more private"
            )
        require_range("delta", self.delta, 1e-15, 0.001)
        require_range("budget", self.budget, MIN_EPSILON, 1_000_000)
        if self.budget is not None and self.ledger is None:
            raise HideleafError("`budget=` goes with `ledger=`")

    def guarantee(self, *also_uncovered: str) -> Guarantee:
        unit: Literal["row", "person"] = "person" if self.person else "row"
        uncovered = ["column names", *also_uncovered]
        return Guarantee(
            "central", float(self.epsilon), self.delta or DEFAULT_DELTA, unit, uncovered
        )

    @contextlib.contextmanager
    def open_ledger(self) -> Iterator[Ledger]:
        terms = {"method": "noise", "person": self.person and fold(self.person)}
        with open_ledger(Path(self.ledger or ""), terms, {}) as ledger:
            if self.budget is not None:
                ledger.set_budget("command", self.budget)
            yield ledger

    def require_funds(self, ledger: Ledger) -> None:
        """A ledger that was never given a budget pays for one run."""
        if as_written(self.epsilon) > (left := ledger.remaining(default=self.epsilon)):
            raise HideleafError(
                f"this costs epsilon {self.epsilon:g}, and the budget of {self.ledger} has "
                f"{float(left):g} left; lower `epsilon=`, or raise the total with `budget=` and in "
                "any policy that uses this ledger"
            )


@contextlib.contextmanager
def charging(
    terms: PrivacyTerms, accountant: Accountant, job: str, notes: list[str]
) -> Iterator[None]:
    """Refuse what the ledger cannot pay for, and charge it for whatever the block has measured.

    Nothing may be shown or written inside the block. A refusal that rests on a measurement tells
    something too, so it is charged before it is raised.
    """
    if terms.ledger is None:
        yield
        notes.append(
            "with no `ledger=`, nothing counts your runs: each one on the same people costs its "
            "epsilon again, and they add up"
        )
        return
    with terms.open_ledger() as ledger:
        terms.require_funds(ledger)
    try:
        yield
    except Exception:
        if accountant.left < 1:
            _charge(terms, accountant.spent, f"{job}, refused")
        raise
    notes.append(_charge(terms, accountant.guarantee, job))


def _charge(terms: PrivacyTerms, cost: Guarantee, job: str) -> str:
    with terms.open_ledger() as ledger:
        # Another run may have spent it meanwhile. Asking for the whole, whatever the cost, keeps
        # that refusal from telling how this run would have ended.
        terms.require_funds(ledger)
        ledger.charge(secrets.token_hex(16), cost, job=job)
        return (
            f"{terms.ledger} has now paid epsilon {float(ledger.spent):g} and delta "
            f"{float(ledger.delta):g}, and has epsilon {float(ledger.remaining()):g} left"
        )
