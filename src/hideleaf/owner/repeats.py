"""Notice a column that looks like the id of people who have several rows."""

import numpy as np
import pyarrow.compute as pc

from hideleaf.core.cells.text import fold_cells
from hideleaf.core.kinds import name_words
from hideleaf.core.tables import Batch

_PERSON_WORDS = frozenset([
    "id", "uid", "userid", "email", "mail", "user", "username", "person", "customer", "client",
    "patient", "member", "student", "subject", "respondent", "participant", "employee", "account",
    "ssn", "phone", "name",
])  # fmt: skip
MIN_PEOPLE, MAX_ROWS_EACH, MAX_COLUMNS_COMPARED = 20, 200, 50


def repeated_ids(rows: Batch) -> list[str]:
    """Such a column has many values, none of them common, and many of them repeated."""
    folded = {name: fold_cells(cells) for name, cells in rows.columns.items()}
    codes = {name: cells.dictionary_encode().indices.to_numpy() for name, cells in folded.items()}
    found = []
    for name, own in codes.items():
        filled = pc.not_equal(folded[name], "").to_numpy(zero_copy_only=False)
        sizes = np.bincount(own[filled])
        sizes, count = sizes[sizes > 0], int(filled.sum())
        many = len(sizes) >= max(MIN_PEOPLE, len(rows) / MAX_ROWS_EACH)
        if (
            not many
            or len(sizes) > 0.95 * count
            or sizes.max() > max(0.05 * count, 2 * sizes.mean())
        ):
            continue
        named = not _PERSON_WORDS.isdisjoint(name_words(name))
        coded = pc.match_substring_regex(folded[name], r"@|[a-z].*[0-9]|[0-9].*[a-z]").true_count
        balanced = np.mean(sizes == sizes.max()) > 0.9
        others = [
            other for other in list(codes.values())[:MAX_COLUMNS_COMPARED] if other is not own
        ]
        # A person's sex or birthday is the same in all their rows.
        steady = len(sizes) > len(rows) / 20 and any(_determines(own, other) for other in others)
        if named or balanced or steady or coded > 0.9 * count:
            found.append(name)
    return found


def _determines(ids: np.ndarray, other: np.ndarray) -> bool:
    last = np.zeros(ids.max() + 1, other.dtype)
    last[ids] = other
    return bool(np.bincount(other).max() < 0.9 * len(other) and np.mean(last[ids] == other) > 0.999)
