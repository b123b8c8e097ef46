"""Findings on hashed columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.methods.hash import HashedFields
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.codes import alternate_halves, commonest_states, field_codes
from hideleaf.owner.audit.cooccurrence import Pairing, Ranked, namings
from hideleaf.owner.audit.frequencies import Cells, Match, match_ranks, order_recovered, ranks_of
from hideleaf.owner.audit.randomized import NOTABLE_GAIN
from hideleaf.owner.audit.results import ColumnAudit
from hideleaf.spec.tokens import HashedColumn, bucket_message, token
from hideleaf.spec.wording import percent

HIGH_RECOVERY, MEDIUM_RECOVERY, MIN_RANK_CORRELATION = 0.8, 0.4, 0.8


@dataclass(frozen=True, repr=False)
class Field:
    """A field's cells, each with its row. A row of words has several."""

    cells: Cells
    rows: Array

    @classmethod
    def of(cls, seen: pa.Array, truth: pa.Array | None = None) -> "Field":
        if pa.types.is_list(seen.type):
            words = field_codes(seen.flatten())
            return cls(Cells(words, words), seen.value_parent_indices().to_numpy())
        codes = field_codes(seen)
        return cls(
            Cells(codes, codes if truth is None else field_codes(truth)),
            np.arange(len(seen), dtype=np.int32),
        )

    def halves(self) -> tuple["Field", "Field"]:
        scored = alternate_halves(int(self.rows.max(initial=0)) + 1)[self.rows]
        first, second = (Field(self.cells[half], self.rows[half]) for half in (~scored, scored))
        return first, second


def released(sample: Batch, name: str, column: HashedColumn) -> dict[str, pa.Array]:
    return Tokenizer(name, column)(sample)


def clear_fields(
    sample: Batch,
    columns: Sequence[tuple[str, HashedColumn]],
    kept: Sequence[str],
    unmerged: bool = True,
) -> dict[str, Field]:
    """Return what a release would show of clear rows, beside tokens that no two values share.

    Without `unmerged`, values that share a token count as one, as they must when only the
    release can be scored.
    """
    seen, truth = {name: sample[name] for name in kept}, dict[str, pa.Array]()
    for name, column in columns:
        whole = column.uncounted()
        whole.bits = 64
        tokens = released(sample, name, column)
        unique = released(sample, name, whole) if unmerged else tokens
        for field in scored_fields(column.kind, list(tokens)):
            seen[field], truth[field] = tokens[field], unique[field]
    usable = ~sample.skipped
    return {
        field: Field.of(cells.filter(usable), truth.pop(field, cells).filter(usable))
        for field, cells in seen.items()
    }


def scored_fields(kind: str, fields: list[str]) -> list[str]:
    """A number counts as recovered to its finest bucket, and a date by its weakest part."""
    return fields if kind == "date" else fields[:1]


def audit_tokens(
    columns: Sequence[tuple[ColumnAudit, HashedFields]],
    kept: Sequence[str],
    scored: dict[str, Field],
    reference: Mapping[str, Field] | None,
    measured: bool,
) -> None:
    """`measured` says that the figures rest on clear rows, and not on the release alone.

    `scored` is used up, which halves the memory.
    """
    fields = [scored_fields(column.kind, column.fields) for _, column in columns]
    sides = {
        name: (reference[name], scored[name]) if reference else scored.pop(name).halves()
        for names in (*fields, kept)
        for name in names
    }
    sides = {name: pair for name, pair in sides.items() if all(len(side.rows) for side in pair)}
    pairings = [_pairing(*pair, name in kept) for name, pair in sides.items()]
    named = dict(zip(sides, namings(pairings), strict=True))
    for (audit, column), names in zip(columns, fields, strict=True):
        tried = []
        for name in filter(sides.__contains__, names):
            cells = sides[name][0].cells, sides[name][1].cells
            rare = column.rare[column.fields.index(name)] if column.rare else None
            together = None if named[name] is None else match_ranks(*cells, rare, named[name])
            tried.append((match_ranks(*cells, rare), together))
        if tried:
            _note_matches(audit, column, *max(tried, key=_gain), measured)


def _pairing(reference: Field, scored: Field, kept: bool) -> Pairing:
    if kept:
        both = np.append(reference.cells.seen, scored.cells.seen)
        known, ranks = np.split(commonest_states(both, len(both)), [len(reference.rows)])
    else:
        known, ranks = ranks_of(reference.cells, scored.cells)
    known, ranks = known.astype(np.int32), ranks.astype(np.int32)
    return Pairing(Ranked(known, reference.rows), Ranked(ranks, scored.rows), kept)


def _gain(matches: tuple[Match, Match | None]) -> float:
    return max(each.recovered - each.baseline for each in matches if each)


def _note_matches(
    audit: ColumnAudit, column: HashedFields, alone: Match, together: Match | None, measured: bool
) -> None:
    audit.baseline = alone.baseline
    audit.record("frequency", alone.recovered)
    audit.record("co-occurrence", together.recovered if together else None)
    if measured:
        audit.leaked_key = alone.listed
    else:
        audit.recoverable, audit.recovered = audit.recovered, None
    what = {"words": "words", "number": "buckets", "date": "dates' parts"}.get(column.kind, "cells")
    can_name = "can name" if measured else "can name about"
    mend = 'Use method = "randomize", or leave it out. `min_count` does not hide common values.'
    if severity := _severity(alone):
        text = (
            f"Someone who knows how common each value is {can_name} {percent(alone.recovered)} "
            f"of its {what}; guessing the commonest gets {percent(alone.baseline)}."
        )
        audit.note("frequency", severity, text, mend)
    if together and (worse := _severity(together)):
        gain = together.recovered - alone.recovered
        if gain >= NOTABLE_GAIN or (gain > 0 and worse != severity):
            text = (
                f"Someone who knows which values occur together in people like these {can_name} "
                f"{percent(together.recovered)} of its {what}, where frequencies alone give "
                f"{percent(alone.recovered)}."
            )
            audit.note("co-occurrence", worse, text, mend)


def _severity(match: Match) -> str | None:
    if match.recovered < MEDIUM_RECOVERY:
        return None
    return "high" if match.recovered >= HIGH_RECOVERY else "medium"


def audit_order(
    audit: ColumnAudit, column: HashedColumn, tokens: Array, others: Sequence[Array]
) -> None:
    """`tokens` are the release's own, at the finest level."""
    subkey, edges = column.levels[0].subkey, column.edges
    places = {
        token(subkey, bucket_message(edges, b, 1), column.bits): b for b in range(len(edges) + 1)
    }
    buckets = np.array([places.get(each, -1) for each in tokens.tolist()])
    known = buckets >= 0
    audit.order_recovered = order_recovered(buckets[known], [states[known] for states in others])
    if (audit.order_recovered or 0) >= MIN_RANK_CORRELATION:
        audit.note(
            "bucket-order",
            "medium",
            "Its buckets can be put in order from their sizes or from the other columns (rank "
            f"correlation {audit.order_recovered:.2f}), which shows roughly where each row stands.",
            'Give it fewer `edges`, or use method = "randomize".',
        )
