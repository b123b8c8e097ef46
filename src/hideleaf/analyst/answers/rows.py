"""Synthetic rows and clusters from sampled questions.

The mixture is over bands. Within its band, a value follows the column's own reconstruction.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.answers.mixing import TableMixer
from hideleaf.analyst.answers.tables import cross_tables
from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.distributions.choosing import warn_of_unused
from hideleaf.analyst.distributions.clusters import PARTS, STARTS, T_95
from hideleaf.analyst.distributions.histograms import distribution_of
from hideleaf.analyst.distributions.marginals import ColumnFit, marginal_of
from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.variables import Banded
from hideleaf.core.arrays import Array
from hideleaf.core.methods.sampling import Questionnaire
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.plans import PublicPlan
from hideleaf.spec.notices import log, report_progress

COMPONENTS, START_SD = 16, 0.3
# A cluster's mean may differ from everyone's within each band, by this part of the band's spread.
WITHIN_A_BAND = 0.6


def sampled_among(public: PublicPlan, names: Sequence[str]) -> list[str]:
    """Return the sampled ones of these columns. If there are any, the others go unused."""
    sampled = [name for name in names if name in public.showing("answers")]
    for name in names if sampled else ():
        if name not in sampled:
            warn_of_unused(name, public.columns[name])
    return sampled


@dataclass(frozen=True, repr=False)
class Detail:
    variable: Answered
    marginal: ColumnFit
    tally: Array

    @property
    def by_band(self) -> Array:
        """Each band's distribution over the column's states."""
        band_of = self.variable.band_of
        shares = np.eye(band_of.max() + 1)[:, band_of] * (self.marginal.shares + 1e-12)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True).clip(min=1e-300))


class AnsweredRows:
    def __init__(self, questionnaire: Questionnaire, tally: Array, names: Sequence[str]) -> None:
        self._questionnaire, self._names = questionnaire, list(names)
        self._tables = cross_tables(questionnaire, tally)
        self.details = []
        for name in names:
            report_progress(f"reconstructing {name}")
            variable = Answered.of_tally(name, questionnaire, tally)
            own = variable.own_part(tally)
            self.details.append(Detail(variable, marginal_of(variable, own, quick=True), own))

    def _mixer(self, components: int) -> TableMixer:
        """Columns that were never asked together are linked through those that they were with."""
        bands = {name: Banded(name, each) for name, each in self._questionnaire.columns.items()}
        chosen = [bands.pop(name) for name in self._names]
        mixer = TableMixer(chosen, self._tables, components)
        pairs = list(itertools.combinations(self._names, 2))
        if unasked := sum(self._tables.of(*pair) is None for pair in pairs):
            log.warning(
                "nobody was asked %d of the %d pairs of columns, so their links are a guess",
                unasked,
                len(pairs),
            )
        if pairs and unasked == len(pairs):
            return TableMixer([*chosen, *bands.values()], self._tables, components)
        return mixer

    def _in_detail(self, mixture: Mixture) -> Mixture:
        pairs = zip(mixture.tables, self.details, strict=False)
        return Mixture(mixture.weights, [table @ each.by_band for table, each in pairs])

    @one_blas_thread()
    def mixture(self) -> Mixture:
        mixer = self._mixer(COMPONENTS)
        start = np.random.default_rng(0).normal(0, START_SD, mixer.size)
        return self._in_detail(mixer.mixture(mixer.fit(start)[1]))

    @one_blas_thread()
    def clusters(self, count: int) -> tuple[Mixture, list[Mixture]]:
        """Return the clusters, largest first, and PARTS other fits that are as plausible."""
        mixer, generator = self._mixer(count), np.random.default_rng(0)
        starts = generator.normal(0, START_SD, (STARTS, mixer.size))
        best = min(map(mixer.fit, starts), key=lambda fit: fit[0])[1]
        order = np.argsort(-mixer.mixture(best).weights[0])
        found = [
            self._in_detail(
                Mixture(each.weights[:, order], [table[:, order] for table in each.tables])
            )
            for flat in (best, *(mixer.fit(best, generator)[1] for _ in range(PARTS)))
            for each in [mixer.mixture(flat)]
        ]
        return found[0], found[1:]

    def unseen_in_means(self, rows: int) -> Iterator[float]:
        """Yield for each column how far a cluster's mean may be off for what bands do not show."""
        for each in self.details:
            found = each.marginal
            if found.scale and (mean := distribution_of(found, each.tally, rows).mean):
                centres, ordered = found.scale.centres, len(found.scale)
                of_band = (each.by_band[:, :ordered] @ centres)[each.variable.band_of[:ordered]]
                spread = np.sqrt(found.shares[:ordered] @ (centres - of_band) ** 2)
                yield float(np.hypot(WITHIN_A_BAND * spread, np.ptp(mean.interval) / 2))
            else:
                yield 0.0


def posterior_half_widths(by_fit: Sequence[Array]) -> Array:
    return np.asarray(T_95 * np.std(by_fit, axis=0, ddof=1))
