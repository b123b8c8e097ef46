"""Run every part of the audit over a release and, if given, the clear rows behind it."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import Bins
from hideleaf.core.methods.sample import Sample
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch, Table
from hideleaf.owner.audit import baskets, hashed
from hideleaf.owner.audit.codes import column_codes, combined, commonest_states, field_codes
from hideleaf.owner.audit.guessing import FEW_STATES, MAX_COMPANIONS, Guesser
from hideleaf.owner.audit.people import IdColumns, Person, linked_people
from hideleaf.owner.audit.results import ColumnAudit, SinglingOut
from hideleaf.owner.audit.samples import SAMPLE_ROWS, Samples
from hideleaf.owner.audit.uniqueness import UniqueRows, most_identifying
from hideleaf.owner.audit.witnesses import MAX_TEXTS
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.grouped_sample import KEY_FIELD, drawn
from hideleaf.owner.repeats import (
    MANY_ROWS,
    MIN_PEOPLE,
    MIN_REPEATED,
    IdGroups,
    left_out_ids,
    named_as_person,
)
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress

INFERENCE_ROWS, MAX_LIKELIHOODS = 40_000, 1 << 24
TOGETHER = "the hashed and kept columns together"


class Auditor:
    """Clear rows need `keyed` if the plan hashes."""

    def __init__(self, release: Release, keyed: KeyedPlan | None) -> None:
        self._release, self._public = release, release.plan.public
        self._keyed = {
            column.released_name: (name, column)
            for name, column in (keyed.hashed if keyed else {}).items()
        }
        self.columns = {
            name: column
            for name, column in self._public.columns.items()
            if name not in self._public.training_columns or release.holds(name)
        }
        self.audits = {
            name: ColumnAudit(self._keyed[name][0] if name in self._keyed else name, column.method)
            for name, column in self.columns.items()
        }
        self._channels = {
            name: each for name, each in self._public.channels().items() if name in self.columns
        }
        self._exact = {
            name: column.field_names(name)
            for name, column in self.columns.items()
            if not column.randomizes
        }
        self._reported = [name for name in self.columns if name not in self._exact]
        self._fields = {self.columns[name].field_names(name)[0] for name in self._reported}
        self._max_rows = min(SAMPLE_ROWS, MAX_LIKELIHOODS // self._most_states())
        batches = release.map(lambda batch: batch)
        self._released = Samples(batches, release.source, self._fields, self._max_rows)
        self._sample = self._released.even
        self._ids = IdColumns(self._public, self._keyed, self._sample)
        self._tallies = {
            name: np.zeros(each.mechanism.outputs) for name, each in self._channels.items()
        }
        self.rows = 0
        self.unique_rows: float | None = None
        self.singling_out: list[SinglingOut] = []
        self.person: Person | None = None

    def _most_states(self) -> int:
        domains = [channel.domain for channel in self._channels.values()]
        sizes = [len(domain.names) for domain in domains if not isinstance(domain, Bins)]
        sizes += [column.bands for column in self._public.of_type(Sample).values()]
        return max([1, *sizes, *[MAX_TEXTS] * len(self._public.showing("strings"))])

    def run(
        self,
        original: tuple[Table | BasketTable, list[str]] | None,
        reference: Batch | None,
        person: str | None,
    ) -> None:
        """`original` is the clear table with its released columns, and `reference` a sample."""
        ids = self._possible_ids(original and original[0], person)
        clear = self._read_original(*original, ids) if original else None
        self._read_every_row()
        for name, column in self.columns.items():
            audit, guarantee = self.audits[name], column.guarantee()
            audit.epsilon = guarantee and guarantee.epsilon
            audit.recovered = 1.0 if column.shows == "text" else None
            for caution in column.cautions(name == self._public.label):
                audit.note(*caution)
        if self._public.hashed:
            self._audit_hashed(clear.even if clear else None, reference)
        if self._public.basket:
            name, basket = self._public.basket
            baskets.audit_baskets(self.audits[name], basket, clear.even[name] if clear else None)
        guesser = Guesser(self._release, self._released, clear, self._tallies)
        self.person = self._find_person(guesser, clear, ids, person is not None)
        if self._reported:
            rows = self._inference_rows(clear)
            guesser.run(self.audits, rows, self._companions(rows), self.person)

    def _possible_ids(self, table: Table | BasketTable | None, person: str | None) -> list[str]:
        if person is None:
            released = {fold(audit.name) for audit in self.audits.values()}
            left_out = left_out_ids(table, released) if self._reported else {}
            return [*self._ids.likeliest(), *left_out] if self._reported else []
        if found := self._ids.find(person):
            return [found]
        if table is None:
            remedy = "`key=` if it is hashed, or " * bool(self._public.hashed and not self._keyed)
            raise HideleafError(
                f"{self._release.source} has no hashed or kept column {person!r}; give "
                f"{remedy}`original=` if it is only in the clear table"
            )
        if fold(person) not in map(fold, table.names):
            raise HideleafError(f"{table.source} has no column {person!r}; check `person=`")
        return [person]

    def _read_original(
        self, table: Table | BasketTable, columns: list[str], ids: list[str]
    ) -> Samples:
        wanted = {fold(name): name for name in [*ids, *columns]}
        readers = {name: self._ids.reader(name, clear=True) for name in ids}
        batches = table.batches(list(wanted.values()))
        return Samples(batches, table.source, self._reported, self._max_rows, readers)

    def _find_person(
        self, guesser: Guesser, clear: Samples | None, ids: list[str], named: bool
    ) -> Person | None:
        """Of several ids, prefer one that is named as a person's, and then the most rows."""
        found = list(self._people(guesser, clear, ids, named)) if ids else []
        linked = self._release.with_link() if self._reported else None
        by_link = linked and linked_people(linked, self._fields, self._max_rows)
        if by_link and not named:
            found.append(by_link)
        best = max(
            found, key=lambda each: (named_as_person(each.name), each.heads.most), default=None
        )
        if best and by_link and not best.rows:
            return best._replace(rows=by_link.rows, clear=False)
        return best

    def _people(
        self, guesser: Guesser, clear: Samples | None, ids: list[str], named: bool
    ) -> Iterator[Person]:
        if (samples := clear) is None:
            readers = {name: self._ids.reader(name, clear=False) for name in ids}
            fields = {f for name in ids for f in self._exact[self._ids.released_name(name) or ""]}
            batches = self._release.map(lambda batch: batch, fields | self._fields)
            samples = Samples(batches, self._release.source, self._fields, self._max_rows, readers)
        for name in ids:
            sample = samples.by_id.get(name)
            rows = sample.rows() if sample else None
            if sample and not named:
                codes = rows[KEY_FIELD].to_numpy() if rows else np.zeros(0, np.uint64)
                groups = IdGroups.of(codes, sample.share, self._ids.bits(name))
                steady = bool(rows and groups.repeat and guesser.has_steady_answers(rows))
                if not groups.are_people(name, steady):
                    continue
            heads = samples.head_count(name)
            if named and not heads.people:
                raise HideleafError(f"no row shows an id under {name!r}; check `person=`")
            repeat = heads.people <= (1 - MIN_REPEATED) * heads.rows or heads.most >= MANY_ROWS
            if named or sample or (heads.people >= MIN_PEOPLE and repeat):
                yield Person(name, heads, rows, clear is not None)

    def _inference_rows(self, clear: Samples | None) -> Batch:
        """Return a smaller even sample. Clear rows get their tokens too."""
        source, limit = (clear or self._released).even, min(INFERENCE_ROWS, self._max_rows)
        rows = source.take(drawn(np.arange(len(source)), limit / len(source)))
        if clear:
            for keyed in self._keyed.values():
                rows = replace(rows, columns=rows.columns | hashed.released(rows, *keyed))
        return rows.without_skipped()

    def _companions(self, rows: Batch) -> list[tuple[str, Array]]:
        """Return each field that is seen exactly, but for a person's id, and all of them as one."""
        person = self.person and self._ids.released_name(self.person.name)
        names = [name for name in self._exact if name != person][:MAX_COMPANIONS]
        fields = [(self.audits[n].name, rows[field]) for n in names for field in self._exact[n]]
        each = [(name, field_codes(cells)) for name, cells in fields]
        return each + ([(TOGETHER, column_codes([f[1] for f in fields]))] if names[1:] else [])

    def _codes(self, batch: Batch) -> dict[str, Array]:
        """Return codes for the columns that a recipient might know, which the label is not."""
        return {
            name: column_codes([batch[field] for field in fields])
            for name, fields in self._exact.items()
            if name != self._public.label
        }

    def _read_every_row(self) -> None:
        identifying = most_identifying(comparable := self._codes(self._sample))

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
        self.unique_rows = max([whole, *shares]) if comparable else None
        for count, share in enumerate(shares, 1):
            self.singling_out.append(
                SinglingOut([self.audits[n].name for n in identifying[:count]], share)
            )
            if share >= 0.99 * max([whole, *shares]):
                break

    def _audit_hashed(self, original: Batch | None, reference: Batch | None) -> None:
        report_progress("naming tokens")
        columns = self._public.hashed
        numbers = {
            name: keyed for name, (_, keyed) in self._keyed.items() if keyed.kind == "number"
        }
        states = {n: self._states(n) for n in list(self._exact)[: MAX_COMPANIONS + 1] if numbers}
        for name, keyed in numbers.items():
            tokens = self._sample[columns[name].fields[0]].to_numpy()
            others = [each for other, each in states.items() if other != name]
            hashed.audit_order(self.audits[name], keyed, tokens, others)
        keyed_columns = list(self._keyed.values())
        kept = [name for name in self._exact if self.columns[name].method == "keep"]
        if original:
            scored = hashed.clear_fields(original, keyed_columns, kept)
        else:
            fields = (hashed.scored_fields(each.kind, each.fields) for each in columns.values())
            names = itertools.chain(kept, *fields)
            scored = {name: hashed.Field.of(self._sample[name]) for name in names}
        known = None
        if reference:
            kept = [name for name in kept if fold(name) in map(fold, reference.columns)]
            known = hashed.clear_fields(reference, keyed_columns, kept, unmerged=bool(original))
        audits = [(self.audits[name], column) for name, column in columns.items()]
        hashed.audit_tokens(audits, kept, scored, known, bool(original or reference))

    def _states(self, name: str) -> Array:
        """Return a column that is seen exactly, at its finest level of few states."""
        levels = [field_codes(self._sample[field]) for field in self._exact[name]]
        few = (codes for codes in levels if len(np.unique(codes[:5000])) <= FEW_STATES)
        return commonest_states(next(few, levels[0]), FEW_STATES)
