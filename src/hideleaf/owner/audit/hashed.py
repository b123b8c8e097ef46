"""Findings on hashed columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.methods.hash import HashedFields
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.codes import alternate_halves, field_codes
from hideleaf.owner.audit.frequencies import Cells, Match, match_frequencies, order_recovered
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
            Cells(codes, codes if truth is None else field_codes(truth)), np.arange(len(seen))
        )

    def halves(self) -> tuple[Cells, Cells]:
        scored = alternate_halves(int(self.rows[-1]) + 1)[self.rows]
        return self.cells[~scored], self.cells[scored]


def released(sample: Batch, name: str, column: HashedColumn) -> dict[str, pa.Array]:
    return Tokenizer(name, column)(sample)


def clear_fields(
    sample: Batch, name: str, column: HashedColumn, unmerged: bool = True
) -> dict[str, Field]:
    """Return what a release would show of clear rows, beside tokens that no two values share.

    Without `unmerged`, values that share a token count as one, as they must when only the
    release can be scored.
    """
    whole = column.uncounted()
    whole.bits = 64
    seen = released(sample, name, column)
    truth, usable = released(sample, name, whole) if unmerged else seen, ~sample.skipped
    return {
        field: Field.of(seen[field].filter(usable), truth[field].filter(usable)) for field in seen
    }


def audit_tokens(
    audit: ColumnAudit,
    column: HashedFields,
    scored: dict[str, Field],
    reference: dict[str, Field] | None,
    measured: bool,
) -> None:
    """`measured` says that the figures rest on clear rows, and not on the release alone."""
    matches: list[Match] = []
    # A number counts as recovered to its finest bucket, and a date by its weakest part.
    for name in column.fields if column.kind == "date" else column.fields[:1]:
        rare = column.rare[column.fields.index(name)] if column.rare else None
        sides = (reference[name].cells, scored[name].cells) if reference else scored[name].halves()
        if all(len(side.seen) for side in sides):
            matches.append(match_frequencies(*sides, rare))
    if not matches:
        return
    match = max(matches, key=lambda each: each.recovered - each.baseline)
    audit.baseline = match.baseline
    if measured:
        audit.recovered, audit.leaked_key = match.recovered, match.listed
    else:
        audit.recoverable = match.recovered
    if match.recovered >= MEDIUM_RECOVERY:
        what = {"words": "words", "number": "buckets", "date": "dates' parts"}.get(
            column.kind, "cells"
        )
        audit.note(
            "frequency",
            "high" if match.recovered >= HIGH_RECOVERY else "medium",
            f"Someone who knows how common each value is can name {'' if measured else 'about '}"
            f"{percent(match.recovered)} of its {what}; guessing the commonest gets "
            f"{percent(match.baseline)}.",
            'Use method = "randomize", or leave it out. `min_count` does not hide common values.',
        )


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
