"""Score one record with an additive model. `analyst.additive` is the twin for whole columns."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hideleaf.spec.binning import read_binnings


class PlainAdditive:
    def __init__(self, settings: Mapping[str, Any], effects: Sequence[float]) -> None:
        """`effects` has, for every column's bins in turn, what each adds to each margin."""
        self.binnings, self._settings, self._effects = read_binnings(settings), settings, effects
        if len(effects) != sum(b.size for b in self.binnings.values()) * len(settings["bias"]):
            raise ValueError("the effects do not fit the bins")

    def predict(self, cells: Sequence[str]) -> list[float]:
        """Return each class's probability, or the one number."""
        margins, start = list(self._settings["bias"]), 0
        for binning, cell in zip(self.binnings.values(), cells, strict=True):
            first = (start + binning.bin_of(cell)) * len(margins)
            margins = [each + self._effects[first + at] for at, each in enumerate(margins)]
            start += binning.size
        if ends := self._settings["range"]:
            return [min(max(margins[0], ends[0]), ends[1])]
        odds = [math.exp(each - max(margins)) for each in margins]
        return [each / sum(odds) for each in odds]
