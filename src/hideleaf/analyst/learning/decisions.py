"""From probabilities to decisions: a positive class, a threshold, and what follows from them."""

from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.learning.metrics import Figure, log_probabilities
from hideleaf.core.arrays import Array
from hideleaf.core.intervals import wilson
from hideleaf.spec.canonical import fold_label, spell
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.wording import listed

# A wanted precision or recall is sought among this many thresholds, or fewer for many classes.
MAX_THRESHOLDS, MAX_TALLIES, MAX_CLASSES_SEARCHED = 8192, 1 << 22, 64


@dataclass(frozen=True)
class DecisionRule:
    """Choose `positive` if its probability reaches `threshold`, or else the likeliest other class.
    With no threshold, choose the likeliest class."""

    positive: int | None = None
    threshold: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None

    @classmethod
    def of(cls, classes: list[str], positive: object, **aims: float | None) -> "DecisionRule":
        given = [name for name, value in aims.items() if value is not None]
        for name in given:
            require_range(name, aims[name], 0, 1)
        if len(given) > 1:
            raise HideleafError(f"give `{given[0]}=` or `{given[1]}=`, not both")
        if not classes and (given or positive is not None):
            option = given[0] if given else "positive"
            raise HideleafError(f"this model predicts a number, not classes; leave out `{option}=`")
        if given and given != ["threshold"] and len(classes) > MAX_CLASSES_SEARCHED:
            limit = f"at most {MAX_CLASSES_SEARCHED} classes"
            raise HideleafError(f"`{given[0]}=` takes {limit}; try values of `threshold=`")
        if positive is None and (len(classes) == 2 or not given):
            return cls(1 if len(classes) == 2 else None, **aims)
        folded = list(map(fold_label, classes))
        if positive is None or (wanted := fold_label(spell(positive))) not in folded:
            raise HideleafError(f"`positive=` must name one of the classes: {listed(classes)}")
        return cls(folded.index(wanted), **aims)

    @property
    def searches(self) -> bool:
        return self.min_precision is not None or self.min_recall is not None

    @property
    def has_threshold(self) -> bool:
        return self.searches or self.threshold is not None

    def chances(self, margins: Array) -> Array:
        return np.exp(log_probabilities(margins)[:, self.positive or 0])

    def otherwise(self, margins: Array) -> Array:
        """Return the class of each row that does not reach the threshold."""
        if self.has_threshold:
            margins = np.where(np.arange(margins.shape[1]) == self.positive, -np.inf, margins)
        return np.asarray(margins.argmax(axis=1))

    def decide(self, margins: Array) -> Array:
        if self.threshold is None or self.positive is None:
            return self.otherwise(margins)
        reached = self.chances(margins) >= self.threshold
        return np.where(reached, self.positive, self.otherwise(margins))


LIKELIEST = DecisionRule()


class Decisions:
    """Tallies rows by how many thresholds they reach, their class, and what they get otherwise."""

    def __init__(self, classes: int, rule: DecisionRule) -> None:
        self.rule = rule
        self._thresholds = np.array([] if rule.threshold is None else [rule.threshold])
        if rule.searches:
            odds = np.linspace(-12, 12, min(MAX_THRESHOLDS, MAX_TALLIES // classes**2))
            # They are short in print, so that `threshold=` repeats the decisions exactly.
            self._thresholds = np.unique([0, *(float(f"{p:.5g}") for p in 1 / (1 + np.exp(-odds)))])
        self._counts = np.zeros((len(self._thresholds) + 1, classes, classes))

    def add(self, margins: Array, targets: Array, weights: Array) -> None:
        reached = np.zeros(len(targets), int)
        if self.rule.has_threshold:
            reached = self._thresholds.searchsorted(self.rule.chances(margins), "right")
        places = reached, targets.astype(int), self.rule.otherwise(margins)
        np.add.at(
            self._counts.reshape(-1), np.ravel_multi_index(places, self._counts.shape), weights
        )

    def merge(self, more: "Decisions") -> None:
        self._counts += more._counts

    def outcome(self) -> tuple[float | None, Array]:
        """Return the threshold, and the weight of each true class (row) by decision (column)."""
        if not self.rule.has_threshold:
            return None, self._counts[0]
        place = self._sought() if self.rule.searches else 0
        confusion = self._counts[: place + 1].sum(axis=0)
        confusion[:, self.rule.positive] += self._counts[place + 1 :].sum(axis=(0, 2))
        return float(self._thresholds[place]), confusion

    def figures(self, rows_per_weight: float) -> dict[str, Figure]:
        """With no positive class, precision and recall are means over the classes that occur."""
        confusion, positive = self.outcome()[1] * rows_per_weight, self.rule.positive
        hits, true, decided = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        judged = np.flatnonzero(true + decided) if positive is None else [positive]
        figures = {"accuracy": _share(hits.sum(), true.sum())}
        for name, totals in ("precision", decided), ("recall", true):
            if totals[judged].any():
                shares, intervals = zip(*(_share(hits[n], totals[n]) for n in judged), strict=True)
                low, high = np.mean(intervals, axis=0).tolist()
                figures[name] = float(np.mean(shares)), (low, high)
        return figures

    def _sought(self) -> int:
        """Return the place of the threshold that meets the aim and gives up least of the other."""
        reaching = self._counts.sum(axis=2)[::-1].cumsum(axis=0)[::-1][1:]
        hits, rule = reaching[:, self.rule.positive or 0], self.rule
        if not hits[0]:
            raise HideleafError("no row has the positive class, so no threshold can be chosen")
        precisions = hits / np.maximum(reaching.sum(axis=1), 1e-300)
        if rule.min_recall is not None:
            return int(np.where(hits / hits[0] >= rule.min_recall, precisions, -1).argmax())
        if not (enough := precisions >= (rule.min_precision or 0)).any():
            raise HideleafError(
                f"no threshold gives that precision on these rows, where the highest is "
                f"{precisions.max():.3f}; lower `min_precision=`"
            )
        return int(np.where(enough & (hits == hits[enough].max()), precisions, -1).argmax())


def _share(part: float, whole: float) -> Figure:
    part = min(part, whole)
    return (float(part / whole), wilson(float(part), float(whole))) if whole else (0.0, (0.0, 1.0))
