"""Run every part of the audit over a release and, if given, the clear rows behind it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hideleaf.analyst.answers.tables import tally_answers
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.mechanisms.domains import NO_STATE, Bins
from hideleaf.core.mechanisms.randomness import integers
from hideleaf.core.methods.hash import HashedFields
from hideleaf.core.methods.sampling import Questionnaire
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch, even_sample, joined
from hideleaf.owner.audit import baskets, hashed, randomized
from hideleaf.owner.audit.codes import (
    alternate_halves,
    column_codes,
    combined,
    commonest_states,
    field_codes,
)
from hideleaf.owner.audit.inference import MAX_STATES, Evidence, narrowed_share
from hideleaf.owner.audit.results import ColumnAudit, SinglingOut
from hideleaf.owner.audit.sampled import sampled_evidence
from hideleaf.owner.audit.uniqueness import UniqueRows, most_identifying
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import report_progress

SAMPLE_ROWS = 1 << 17
INFERENCE_ROWS = 40_000
MAX_COMPANIONS = 64


def one_sample(batches: Iterable[Batch], source: str) -> Batch:
    sample = even_sample(batches, SAMPLE_ROWS)
    if not sample:
        raise TableError("every row was skipped, so there is nothing to audit", source)
    return joined(sample)


class Auditor:
    """`original` and `reference` are samples of clear rows, which need `keyed` if it hashes."""

    def __init__(
        self,
        release: Release,
        keyed: KeyedPlan | None,
        original: Batch | None,
        reference: Batch | None,
    ) -> None:
        self._release, self._original, self._reference = release, original, reference
        self._sample = one_sample(release.map(lambda batch: batch), release.source)
        self._public = public = release.plan.public
        self._keyed = {
            column.released_name: (name, column)
            for name, column in (keyed.hashed if keyed else {}).items()
        }
        self.columns = {
            name: column
            for name, column in public.columns.items()
            if column.field_names(name)[0] in self._sample.columns
        }
        self.audits = {
            name: ColumnAudit(self._keyed[name][0] if name in self._keyed else name, column.method)
            for name, column in self.columns.items()
        }
        self._channels = {
            name: each for name, each in public.channels().items() if name in self.columns
        }
        self._exact = {
            name: column.field_names(name)
            for name, column in self.columns.items()
            if not column.randomizes
        }
        self.rows, self.unique_rows = 0, 0.0
        self.singling_out: list[SinglingOut] = []
        self._tallies = {
            name: np.zeros(each.mechanism.outputs) for name, each in self._channels.items()
        }

    def run(self) -> None:
        self._read_every_row()
        for name, column in self.columns.items():
            audit, guarantee = self.audits[name], column.guarantee()
            audit.epsilon = guarantee and guarantee.epsilon
            audit.recovered = 1.0 if column.shows == "text" else None
            for caution in column.cautions(name == self._public.label):
                audit.note(*caution)
        for name, fields in self._public.hashed.items():
            report_progress(f"auditing {self.audits[name].name}")
            self._audit_hashed(name, fields)
        if self._public.basket:
            name, basket = self._public.basket
            original = self._original[name] if self._original else None
            baskets.audit_baskets(self.audits[name], basket, original)
        if self._channels:
            self._audit_channels()
        if questionnaire := self._public.questionnaire:
            self._audit_sampled(questionnaire)

    def _audit_sampled(self, questionnaire: Questionnaire) -> None:
        source, tally = self._original or self._sample, tally_answers(self._release)
        sample = source.take(np.arange(0, len(source), 1 + len(source) // INFERENCE_ROWS))
        for name, evidence in sampled_evidence(questionnaire, tally, sample, bool(self._original)):
            mend = "Lower `sampling.epsilon`."
            randomized.audit_reports(self.audits[name], evidence, "one band", 0.0, mend)

    def _codes(self, batch: Batch) -> dict[str, Array]:
        """Return codes for the columns that a recipient might know, which the label is not."""
        return {
            name: column_codes([batch[field] for field in fields])
            for name, fields in self._exact.items()
            if name != self._public.label
        }

    def _read_every_row(self) -> None:
        identifying = most_identifying(self._codes(self._sample))

        def summarize(batch: Batch) -> tuple[int, list[Array], dict[str, Array]]:
            codes, known, keys = self._codes(batch), np.ones(len(batch), np.uint64), []
            for name in [*identifying, *(name for name in codes if name not in identifying)]:
                known = combined(known, codes[name])
                keys += [known] * (name in identifying)
            tallies = {n: c.mechanism.tally(c.reports(batch, n)) for n, c in self._channels.items()}
            return len(batch), [*keys, known], tallies

        counters = [UniqueRows() for _ in range(len(identifying) + 1)]
        for count, keys, tallies in self._release.map(summarize):
            self.rows += count
            report_progress(f"compared {self.rows:,} rows")
            for counter, codes in zip(counters, keys, strict=True):
                counter.add(codes)
            for name, tally in tallies.items():
                self._tallies[name] += tally
        *shares, whole = (counter.share() for counter in counters)
        self.unique_rows = max([whole, *shares]) if identifying else 0.0
        for count, share in enumerate(shares, 1):
            self.singling_out.append(
                SinglingOut([self.audits[n].name for n in identifying[:count]], share)
            )
            if share >= 0.99 * self.unique_rows:
                break

    def _audit_hashed(self, name: str, column: HashedFields) -> None:
        scored = {field: hashed.Field.of(self._sample[field]) for field in column.fields}
        reference = None
        if keyed := self._keyed.get(name):
            if self._original:
                scored = hashed.clear_fields(self._original, *keyed)
            if self._reference:
                reference = hashed.clear_fields(
                    self._reference, *keyed, unmerged=bool(self._original)
                )
            if column.kind == "number":
                others = [self._states(self._sample, other) for other in self._companions(name)]
                hashed.audit_order(
                    self.audits[name], keyed[1], self._sample[column.fields[0]].to_numpy(), others
                )
        hashed.audit_tokens(
            self.audits[name], column, scored, reference, bool(self._original or self._reference)
        )

    def _companions(self, name: str) -> list[str]:
        return [other for other in self._exact if other != name][:MAX_COMPANIONS]

    def _states(self, sample: Batch, name: str) -> Array:
        """Return a column that is seen exactly, at its finest level of few states."""
        levels = [field_codes(sample[field]) for field in self._exact[name]]
        few = (codes for codes in levels if len(np.unique(codes[:5000])) <= MAX_STATES)
        return commonest_states(next(few, levels[0]), MAX_STATES)

    def _audit_channels(self) -> None:
        source = self._original or self._sample
        sample = source.take(np.arange(0, len(source), 1 + len(source) // INFERENCE_ROWS))
        if self._original:
            tokens = [hashed.released(sample, *keyed) for keyed in self._keyed.values()]
            columns = sample.columns | {
                field: cells for each in tokens for field, cells in each.items()
            }
            sample = replace(sample, columns=columns).without_skipped()
        evidence = {
            name: self._evidence(name, each, sample) for name, each in self._channels.items()
        }
        evidence |= {
            name: Evidence.exact(self._states(sample, name)) for name in self._companions("")
        }
        scored = alternate_halves(len(sample))
        for name, channel in self._channels.items():
            audit = self.audits[name]
            report_progress(f"auditing {audit.name}")
            mend = self._public.through_channels[name].strengthen
            one = "one tenth of the range" if channel.domain.is_numeric else "one value"
            narrowed = narrowed_share(channel, self._tallies[name], randomized.NARROW_WIDTH)
            randomized.audit_reports(audit, evidence[name], one, narrowed, mend)
            others = [other for other in evidence if other != name][:MAX_COMPANIONS]
            named = {self.audits[other].name: evidence[other] for other in others}
            randomized.audit_correlations(audit, evidence[name], named, scored)

    def _evidence(self, name: str, channel: Channel, sample: Batch) -> Evidence:
        mechanism = channel.mechanism
        if not self._original:
            from hideleaf.analyst.distributions.iteration import Axis, reconstruct

            axis = Axis(
                mechanism.matrix(), channel.domain.count if isinstance(channel.domain, Bins) else 0
            )
            shares = reconstruct(self._tallies[name][None], axis)[0][0]
            return Evidence.of_reports(channel, channel.reports(sample, name), shares, None)
        # The release may be shuffled, so the clear rows get reports of their own, never stored.
        states = channel.domain.read(sample, name).states
        states = np.where(states == NO_STATE, integers(mechanism.states, len(states)), states)
        shares = np.bincount(states, minlength=mechanism.states) / len(states)
        return Evidence.of_reports(channel, mechanism.sample(states), shares, states)
