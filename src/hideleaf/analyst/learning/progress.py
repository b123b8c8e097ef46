"""Progressive loss, which is unbiased only in the first pass, when every row is new."""

import math

from hideleaf.spec.notices import report_progress


class Progress:
    def __init__(self, regress: bool) -> None:
        self._regress = regress
        self._rows, self._weight, self._loss = 0, 0.0, 0.0

    def add(self, rows: int, weight: float, loss: float, this_pass: int = 1) -> None:
        if this_pass == 1:
            self._rows += rows
            self._weight += weight
            self._loss += loss
        name, figure = ("RMSE", math.sqrt(self.mean)) if self._regress else ("log loss", self.mean)
        report_progress(f"pass {this_pass}, {self._rows:,} rows: progressive {name} {figure:.4f}")

    def merge(self, other: "Progress", this_pass: int) -> None:
        self.add(other._rows, other._weight, other._loss, this_pass)

    @property
    def mean(self) -> float:
        return self._loss / (self._weight or 1)
