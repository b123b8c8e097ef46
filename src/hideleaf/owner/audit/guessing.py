"""Run every attack on the randomized columns, and keep the best figure of each."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.answers.tables import tally_answers
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import NO_STATE
from hideleaf.core.methods.discover import Discover
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.owner.audit import randomized
from hideleaf.owner.audit.codes import alternate_halves, commonest_states
from hideleaf.owner.audit.inference import Evidence, narrowed_share, sharpened
from hideleaf.owner.audit.items import BasketItems
from hideleaf.owner.audit.people import Person
from hideleaf.owner.audit.pooled import along_the_order, within_groups
from hideleaf.owner.audit.results import ColumnAudit
from hideleaf.owner.audit.sampled import Answers
from hideleaf.owner.audit.samples import Samples
from hideleaf.owner.audit.witnesses import Witness, channel_witness, text_witness
from hideleaf.owner.grouped_sample import KEY_FIELD
from hideleaf.owner.repeats import IdGroups
from hideleaf.spec.notices import report_progress

MAX_COMPANIONS, FEW_STATES, MANY_STATES, MIN_STATE_ROWS = 64, 32, 1024, 20
MIN_ROWS, STEADY_LOYALTY, MAX_TESTED_FOR_IDS = 100, 0.9, 32


@dataclass(frozen=True, repr=False)
class Companion:
    """A second column: its reports or its commonest states and, if it has many, all its values."""

    name: str
    seen: Evidence | Array
    groups: Array | None = None

    @classmethod
    def exact(cls, name: str, codes: Array, clear: bool) -> "Companion":
        """The reports alone cannot teach a recipient the shares within many small states."""
        groups = np.unique(codes, return_inverse=True)[1]
        common = int(np.sum(np.bincount(groups) >= MIN_STATE_ROWS))
        states = commonest_states(codes, 1 + min(common, MANY_STATES if clear else FEW_STATES))
        return cls(name, states, groups if groups.max() > states.max() else None)


class Guesser:
    """`original` is given where guesses can be scored. `tallies` are each channel's reports."""

    def __init__(
        self,
        release: Release,
        released: Samples,
        original: Samples | None,
        tallies: Mapping[str, Array],
    ) -> None:
        self._release, self._public, self._tallies = release, release.plan.public, tallies
        self._released, self._samples = released, original or released
        self._clear = original is not None
        self._witnesses = dict(self._find_witnesses(original.even if original else None))

    def _find_witnesses(self, original: Batch | None) -> Iterator[tuple[str, list[Witness]]]:
        public = self._public
        for name, tally in self._tallies.items():
            channel = public.through_channels[name].channel()
            yield name, [channel_witness(name, channel, tally, original)]
        if questionnaire := public.questionnaire:
            answers = Answers(questionnaire, tally_answers(self._release), original)
            for name in questionnaire.columns:
                yield name, [functools.partial(answers.evidence, name)]
        for name, column in public.of_type(Discover).items():
            if original:
                yield name, [text_witness(name, column, original)]
        if public.basket:
            items, samples = BasketItems(*public.basket), self._samples
            yield public.basket[0], items.witnesses(samples.even, samples.runs, self._clear)

    def has_steady_answers(self, by_id: Batch) -> bool:
        """Say whether rows with the same key nearly always have the same value in some column."""
        groups, witnesses = _groups_of(by_id), itertools.chain(*self._witnesses.values())
        return any(
            (pooled := within_groups(witness(by_id, self._clear), groups))
            and pooled.loyalty >= STEADY_LOYALTY
            for witness in itertools.islice(witnesses, MAX_TESTED_FOR_IDS)
        )

    def run(
        self,
        audits: dict[str, ColumnAudit],
        rows: Batch,
        exact: list[tuple[str, Array]],
        person: Person | None,
    ) -> None:
        """`exact` has the codes, in these `rows`, of the columns that are not randomized."""
        companions = [Companion.exact(name, codes, self._clear) for name, codes in exact]
        companions += itertools.islice(self._reported_companions(rows), MAX_COMPANIONS)
        sampled = set(self._public.showing("answers"))
        for name, witnesses in self._witnesses.items():
            report_progress(f"auditing {name}")
            # One answer can speak of two sampled columns, and is no second opinion.
            others = [
                each
                for each in companions
                if each.name != name and not {name, each.name} <= sampled
            ]
            tried = [
                self._attacked(audits[name], witness, rows, others, person) for witness in witnesses
            ]
            audits[name] = max(tried, key=randomized.exposure)

    def _reported_companions(self, rows: Batch) -> Iterator[Companion]:
        for name in self._public.showing("reports", "answers", "strings"):
            for witness in self._witnesses.get(name, ()):
                evidence = witness(rows, self._clear).by_class()
                if len(evidence.prior) <= FEW_STATES:
                    yield Companion(name, evidence)
                else:
                    yield Companion.exact(name, evidence.posteriors().argmax(axis=1), self._clear)

    def _attacked(
        self,
        blank: ColumnAudit,
        witness: Witness,
        rows: Batch,
        others: list[Companion],
        person: Person | None,
    ) -> ColumnAudit:
        audit = replace(blank, attacks={}, findings=list(blank.findings))
        evidence = witness(rows, self._clear).by_class()
        if evidence.truth is not None and (evidence.truth == NO_STATE).all():
            return audit
        audit.record("report", evidence.accuracy(evidence.posteriors()))
        audit.baseline = float(evidence.prior[evidence.named].max())
        self._judge_reports(audit, evidence)
        if len(rows) >= MIN_ROWS:
            reached = [(_with_companion(evidence, each), each.name) for each in others]
            randomized.note_correlation(audit, *max(reached, default=(0.0, "")))
        if person and person.rows:
            pooled = within_groups(witness(person.rows, person.clear), _groups_of(person.rows))
            audit.record("person", pooled and pooled.recovered)
        if not self._release.shuffled:
            audit.record("order", self._by_order(witness))
        return audit

    def _judge_reports(self, audit: ColumnAudit, evidence: Evidence) -> None:
        name, column = audit.name, self._public.columns[audit.name]
        if through := self._public.through_channels.get(name):
            channel = through.channel()
            one = "one tenth of the range" if channel.domain.is_numeric else "one value"
            narrowed = narrowed_share(channel, self._tallies[name], randomized.NARROW_WIDTH)
            randomized.audit_reports(audit, evidence, one, narrowed, through.strengthen)
        elif column.shows == "answers":
            randomized.audit_reports(audit, evidence, "one band", 0.0, "Lower `sampling.epsilon`.")
        elif column.shows == "strings":
            randomized.audit_reports(audit, evidence, "one text", 0.0, "Lower its `epsilon`.")

    def _by_order(self, witness: Witness) -> float | None:
        """The original may be in another order than was released, so the release speaks first."""

        def attack(runs: Batch, clear: bool) -> float | None:
            return along_the_order(witness(runs, clear), runs[KEY_FIELD].to_numpy())

        expected = attack(self._released.runs, False)
        if expected is None or not self._clear:
            return expected
        return attack(self._samples.runs, True) or expected


def _with_companion(evidence: Evidence, other: Companion) -> float:
    pooled = None if other.groups is None else within_groups(evidence, other.groups)
    fitted = sharpened(evidence, other.seen, alternate_halves(len(evidence)))
    return max(fitted or 0.0, pooled.recovered if pooled else 0.0)


def _groups_of(by_id: Batch) -> Array:
    """Number the ids. The rows of one that stands for "unknown" are each a group."""
    _, groups, sizes = np.unique(by_id[KEY_FIELD], return_inverse=True, return_counts=True)
    unknown = sizes[groups] > IdGroups(sizes, 1.0, 64).people.max()
    return np.asarray(np.where(unknown, len(sizes) - 1 + unknown.cumsum(), groups))
