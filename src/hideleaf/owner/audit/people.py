"""The columns that may tell people apart, in a release or in the clear table behind it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.plans import PublicPlan
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.codes import blank_code, column_codes, field_codes
from hideleaf.owner.audit.samples import NO_ID, HeadCount, IdReader, Samples
from hideleaf.owner.repeats import MIN_PEOPLE, likeliest_ids
from hideleaf.spec.canonical import fold
from hideleaf.spec.links import LINK_FIELD
from hideleaf.spec.tokens import HashedColumn


class Person(NamedTuple):
    """A column that tells people apart."""

    name: str
    heads: HeadCount
    rows: Batch | None
    """All the rows of some people, if a recipient can link them."""
    clear: bool
    """Whether those are the original's."""


def linked_people(linked: Release, fields: Collection[str], max_rows: int) -> Person | None:
    """A link token is a person's id by design, so any that repeats counts."""
    codes = partial(_cell_codes, LINK_FIELD)
    batches = linked.map(lambda batch: batch, {LINK_FIELD, *fields})
    samples = Samples(
        batches, linked.source, fields, max_rows, {LINK_FIELD: IdReader(codes, codes)}
    )
    heads = samples.head_count(LINK_FIELD)
    rows = samples.by_id[LINK_FIELD].rows()
    return Person(LINK_FIELD, heads, rows, clear=False) if heads.most > 1 else None


class IdColumns:
    """`keyed` has the owner's name and the keyed form of each hashed column, if there is a key.

    Columns go by the name that the audit shows.
    """

    def __init__(
        self, public: PublicPlan, keyed: Mapping[str, tuple[str, HashedColumn]], sample: Batch
    ) -> None:
        self._public, self._keyed, self._sample = public, keyed, sample
        self._released = {
            keyed[name][0] if name in keyed else name: name
            for name in public.showing("text", "tokens")
            if public.columns[name].field_names(name)[0] in sample.columns
        }

    def released_name(self, name: str) -> str | None:
        return self._released.get(name)

    def find(self, asked: str) -> str | None:
        spellings = {
            fold(each): name for name, own in self._released.items() for each in (name, own)
        }
        return spellings.get(fold(asked))

    def likeliest(self) -> list[str]:
        cells = {}
        for name, own in self._released.items():
            hashed = self._public.hashed.get(own)
            if own in self._public.training_columns:
                continue
            if not hashed or hashed.kind == "text":
                cells[name] = self._sample[own]
            # A number's last field has few buckets, unless it has a token for each exact value.
            elif hashed.kind == "number":
                last = self._sample[hashed.fields[-1]]
                cells |= {name: last} if len(last.unique()) >= MIN_PEOPLE else {}
        return likeliest_ids(cells)

    def bits(self, name: str) -> int:
        hashed = self._public.hashed.get(self._released[name])
        return hashed.bits if hashed else 64

    def reader(self, name: str, clear: bool) -> IdReader:
        exact = partial(_cell_codes, name)
        if (own := self._released.get(name)) not in self._public.hashed:
            return IdReader(exact, exact if own else None)
        assert own
        column, keyed = self._public.hashed[own], self._keyed.get(own)
        # Rare ids share one token, which links nobody.
        blanks = (column.rare or [])[:1] + ([keyed[1].levels[0].missing] if keyed else [])
        if clear and keyed:
            return IdReader(exact, partial(_token_codes, Tokenizer(*keyed), column.fields, blanks))
        released = partial(_token_codes, lambda batch: batch.columns, column.fields, blanks)
        return IdReader(released, released)


def _cell_codes(name: str, batch: Batch) -> Array:
    codes = field_codes(batch[name])
    return np.where(codes == blank_code(), np.uint64(NO_ID), codes)


def _token_codes(
    tokens_of: Callable[[Batch], Mapping[str, pa.Array]],
    fields: Sequence[str],
    blanks: Sequence[int],
    batch: Batch,
) -> Array:
    tokens = tokens_of(batch)
    blank = np.isin(field_codes(tokens[fields[0]]), np.array(blanks, np.uint64))
    return np.where(blank, np.uint64(NO_ID), column_codes([tokens[each] for each in fields]))
