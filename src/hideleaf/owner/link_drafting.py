"""Draft a plan's `[link]` table."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.cells.text import fold_cells
from hideleaf.core.kinds import guess_kinds
from hideleaf.core.tables import Batch, joined
from hideleaf.spec.errors import TableError
from hideleaf.spec.links import SEPARATOR, IdKind
from hideleaf.spec.notices import log


def draft_link(sample: Sequence[Batch], columns: Sequence[str]) -> dict[str, IdKind]:
    """Return how to compare each of the id's columns."""
    _warn_of_repeats(joined(sample), columns)
    return {
        name: "date" if guess.settings.get("as") == "date" else "text"
        for name, guess in guess_kinds(sample, columns).items()
    }


def without_columns(sample: list[Batch], names: Collection[str]) -> list[Batch]:
    """An id is released only as its link token, unless it was asked for by name too."""
    if sample and all(name in names for name in sample[0].columns):
        raise TableError("there is no column to release beside the id", sample[0].source)
    return [
        replace(batch, columns={n: cells for n, cells in batch.columns.items() if n not in names})
        for batch in sample
    ]


def _warn_of_repeats(rows: Batch, columns: Sequence[str]) -> None:
    typed = [pc.utf8_trim_whitespace(rows[name]) for name in columns]
    whole = pc.greater(pc.min_element_wise(*map(pc.binary_length, typed)), 0)

    def count(parts: list[pa.Array]) -> int:
        return len(pc.binary_join_element_wise(*parts, SEPARATOR).filter(whole).unique())

    as_typed = count(typed)
    if count(list(map(fold_cells, typed))) < as_typed:
        log.warning(
            "some ids differ only in letter case, spaces or a closing .0, and count as one; if "
            'they are different people, all owners should change "text" to "exact" under [link]'
        )
    elif as_typed < whole.true_count:
        log.warning(
            "some ids come more than once, and `hideleaf join` will ask how to treat them; if they "
            "are different people, name more columns in `link=`"
        )
