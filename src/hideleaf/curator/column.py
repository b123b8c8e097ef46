"""What the noisy measurements say of one column."""

from dataclasses import dataclass, field, replace

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.spec.binning import MISSING_BIN, OTHER_BIN, Binning

# A total this many sigmas above zero is taken to be real.
CLEAR = 4.0


@dataclass(repr=False)
class ColumnDomain:
    name: str
    binning: Binning = field(default_factory=Binning)
    precision: int = 0
    """A number's decimal places. For a date, 1 if it has a time of day."""
    spans: Array = field(default_factory=lambda: np.zeros((0, 3)))
    """Where the quantities that are no point lie: rising rows of start, stop and count."""
    counts: Array = field(default_factory=lambda: np.zeros(2))
    """The rows in each bin, as `set_counts` leaves them."""
    is_id: bool = False

    @property
    def learned(self) -> bool:
        return not self.is_id and bool(
            self.binning.values or self.binning.points or len(self.spans)
        )

    @property
    def step(self) -> float:
        """The gap between two neighbouring quantities."""
        if self.binning.kind == "date":
            return 1 / 86_400 if self.precision else 1.0
        return float(10.0**-self.precision)

    def rebin(self, **changes: object) -> None:
        self.binning = replace(self.binning, **changes)  # type: ignore[arg-type]

    def span_bins(self) -> Array:
        places = np.searchsorted(self.binning.edges, self.spans[:, 0], "right")
        return np.asarray(self.binning.first_interval + places)

    def within(self, spans: Array, places: Array) -> Array:
        """Return the quantity at each of `places`, from 0 to 1, in each of these spans."""
        starts, stops = self.spans[spans, 0], self.spans[spans, 1]
        every = [*self.spans[:, 0], *self.binning.points]
        low, high = min(every, default=0), max(every, default=0)
        # Real tails thin out, so the outermost spans lean towards the rest.
        if low < high:
            leans_up = (starts == low) & (low > 0 or high <= 0)
            places = np.where(leans_up, (1 - places**3) * (1 - 1e-9), places)
            # A whole power of ten thins out faster still.
            wide = (starts > 0) & (stops >= 10 * starts)
            leaning = np.where(wide, (10**places**3 - 1) / 9, places**3)
            places = np.where(starts == high, leaning, places)
        return np.asarray(starts + places * (stops - starts))

    def _middles(self) -> Array:
        spans, places = np.arange(len(self.spans))[:, None], (np.arange(16) + 0.5) / 16
        middles = self.within(spans, places).mean(axis=1) - self.step / 2
        return np.asarray(np.maximum(self.spans[:, 0], middles))

    def centres(self) -> Array:
        """Return each bin's typical quantity, or NaN."""
        binning, counts, middles = self.binning, self.spans[:, 2], self._middles()
        totals, sizes = (
            np.bincount(self.span_bins(), w, binning.size) for w in (middles * counts, counts)
        )
        centres = np.divide(totals, sizes, out=np.full(binning.size, np.nan), where=sizes > 0)
        centres[binning.first_point : binning.first_interval] = binning.points
        return np.asarray(centres)

    def spread(self) -> tuple[float, float, float]:
        """Return the mean, the standard deviation, and how many of those hold all but 0.5%."""
        counts = self.spans[:, 2]
        own, points = self.span_bins(), slice(self.binning.first_point, self.binning.first_interval)
        counts = counts * self.counts[own] / np.bincount(own, counts)[own] if len(own) else counts
        values = np.append(self._middles(), self.binning.points)
        counts = np.append(counts, self.counts[points]) + 1e-9
        mean = float(np.average(values, weights=counts))
        deviation = float(np.average((values - mean) ** 2, weights=counts)) ** 0.5 or self.step
        reach = np.quantile(abs(values - mean), 0.995, weights=counts, method="inverted_cdf")
        return mean, deviation, float(reach) / deviation

    def set_counts(self, noisy: Array, sigma: float, rows: float) -> None:
        """Keep the nearest counts that are possible. Noise alone must not make cells go missing."""
        possible = ~np.isnan(self.centres())
        possible[OTHER_BIN + 1 : self.binning.first_point] = True
        possible[[MISSING_BIN, OTHER_BIN]] = (
            noisy[[MISSING_BIN, OTHER_BIN]] > (CLEAR - 1) * sigma + 1
        )
        if self.binning.kind != "text":
            possible[OTHER_BIN] &= noisy[OTHER_BIN] > (CLEAR + 1) * sigma + 0.01 * rows
        possible[MISSING_BIN] |= not possible.any()
        self.counts = np.zeros(len(noisy))
        self.counts[possible] = on_simplex(noisy[possible], rows)


def on_simplex(noisy: Array, total: float) -> Array:
    """Return the nearest counts that are not negative and have this total."""
    falling = np.sort(noisy)[::-1]
    cut = ((falling.cumsum() - total) / np.arange(1, len(falling) + 1)).max()
    return np.asarray((noisy - cut).clip(min=0))
