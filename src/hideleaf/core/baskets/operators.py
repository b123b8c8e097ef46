"""Select-a-size operators (Evfimievski, Srikant, Agrawal and Gehrke, KDD 2002), in their symbols.

An operator acts on baskets of `m` items. It draws j from `p`, keeps a uniform j-subset of the
basket, and adds each other item of the catalogue with probability `rho`. An itemset has `k` items,
of which a basket holds `l` and its report `l'`.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SIGMAS_TO_DISCOVER = 4
# Below this, an itemset leaves no trace in the reports that rounding could not explain.
_NO_SIGNAL = 1e-9


@cache
def _choose(m: int) -> Floats:
    return np.array([math.comb(m, j) for j in range(m + 1)], float)


def binomial(m: int, rho: float) -> Floats:
    j = np.arange(m + 1)
    return np.asarray(_choose(m) * rho**j * (1 - rho) ** (m - j), float)


@cache
def _overlap(m: int, held: int) -> Floats:
    """Row j is the distribution of how many of `held` given items a uniform j-subset has."""
    table = np.zeros((m + 1, held + 1))
    for q in range(held + 1):
        table[q : q + m - held + 1, q] = math.comb(held, q) * _choose(m - held)
    return table / _choose(m)[:, None]


@dataclass(frozen=True, eq=False)
class Operator:
    p: Floats
    rho: float

    @classmethod
    def threshold(cls, m: int, threshold: int, rho: float, epsilon: float) -> "Operator":
        """Reports with `threshold` true items or more are e^epsilon times as likely as others."""
        p = binomial(m, rho) * np.where(np.arange(m + 1) >= threshold, math.exp(epsilon), 1)
        return cls(p / p.sum(), rho)

    @classmethod
    def cut_and_paste(cls, m: int, cutoff: int, rho: float) -> "Operator":
        p = np.zeros(m + 1)
        for drawn in range(cutoff + 1):
            kept = min(drawn, m)
            p[kept:] += binomial(m - kept, rho)
        return cls(p / (cutoff + 1), rho)

    @classmethod
    def mask(cls, m: int, rho: float) -> "Operator":
        """Flip every bit with probability `rho` (Rizvi and Haritsa, VLDB 2002)."""
        return cls(binomial(m, rho)[::-1], rho)

    @property
    def m(self) -> int:
        return len(self.p) - 1

    @property
    def epsilon(self) -> float:
        """The log of the largest ratio between two baskets' chances of giving one report."""
        weights = self.p / binomial(self.m, self.rho)
        return math.log(weights.max() / weights.min())

    def kept(self, held: int) -> Floats:
        """Return the distribution of how many of `held` true items a report keeps."""
        return np.asarray(self.p @ _overlap(self.m, held), float)

    def transitions(self, k: int) -> Floats:
        """Return P, where P[l', l] is the chance that l of the k items are reported as l'."""
        table = np.zeros((k + 1, k + 1))
        for held in range(min(k, self.m) + 1):
            table[:, held] = np.convolve(self.kept(held), binomial(k - held, self.rho))
        return table

    def signal(self, k: int) -> float:
        """Return c_k, by which randomization scales a k-itemset's support."""
        if k > self.m:
            return 0.0
        signal = float(self.p @ _overlap(self.m, k) @ self._centred(k))
        return signal if abs(signal) > _NO_SIGNAL else 0.0

    def weights(self, k: int) -> Floats:
        """Return q: the mean of q[l'] over the reports estimates the support without bias."""
        return self._centred(k) / self.signal(k)

    def variances(self, k: int) -> Floats:
        """Return v, where v[l] is the variance that one basket with l of the items adds."""
        if not self.signal(k):
            return np.full(k + 1, np.inf)
        squares = self.weights(k) ** 2 @ self.transitions(k)
        return np.asarray(squares - (np.arange(k + 1) == k), float)

    def evidence(self) -> Floats:
        """Return g, where g[l] = P[k, l] / rho^k for every k: the weight of l true items."""
        all_kept = [self.p @ _overlap(self.m, held)[:, held] for held in range(self.m + 1)]
        return np.array(all_kept) / self.rho ** np.arange(self.m + 1)

    def _centred(self, k: int) -> Floats:
        return (-self.rho / (1 - self.rho)) ** np.arange(k, -1, -1.0)


def lowest_discoverable(variances: Floats, baskets: float) -> float:
    """Return the support that is four times its own sigma, if the itemset's parts are rare."""
    scale = SIGMAS_TO_DISCOVER**2 / baskets
    slope = scale * float(variances[-1] - variances[0])
    return (slope + math.sqrt(slope**2 + 4 * scale * variances[0])) / 2
