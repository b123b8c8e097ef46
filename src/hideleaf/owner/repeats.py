"""Notice a column that looks like the id of people who have several rows."""

import contextlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.kinds import name_words
from hideleaf.core.tables import Batch, Table
from hideleaf.owner.audit.codes import blank_code, field_codes
from hideleaf.spec.canonical import fold
from hideleaf.spec.links import LINK_FIELD

_PERSON_WORDS = frozenset([
    "uid", "userid", "email", "mail", "user", "username", "person", "customer", "client", "patient",
    "member", "student", "subject", "respondent", "participant", "employee", "account", "ssn",
    "phone",
])  # fmt: skip
_ID_WORDS = frozenset(["id", "name", "no", "nr", "num", "number", "key", "code", "address", "uuid"])
MIN_PEOPLE, MAX_ROWS_EACH, MAX_COLUMNS_COMPARED = 20, 200, 50
MAX_ROWS_IN_A_PANEL, MIN_REPEATED, MAX_IDS, ID_ROWS = 20, 0.01, 6, 1 << 14
# So many rows share a token by chance for under one value in a billion, if tokens are so plentiful.
MANY_ROWS, TOKENS_FOR_EACH = 5, 64


def named_as_person(name: str) -> bool:
    """`patient`, `customer_id`, `id` and a link are; `product_id` and `customer_age` are not."""
    if name == LINK_FIELD:
        return True
    words = name_words(name)
    telling = [word for word in words if word not in _ID_WORDS]
    return telling[-1] in _PERSON_WORDS if telling else words == ["id"]


def likeliest_ids(sample: Mapping[str, pa.Array]) -> list[str]:
    """Return the columns worth a closer look: by name, then by how many values they have."""
    ranks = {}
    for name, cells in sample.items():
        values = len(cells.unique())
        if named_as_person(name) or values >= MIN_PEOPLE:
            # A column in which nothing has repeated yet is more likely a row's own number.
            ranks[name] = named_as_person(name), values if values < len(cells) else values / 100
    return sorted(ranks, key=ranks.__getitem__, reverse=True)[:MAX_IDS]


def left_out_ids(table: object, released: Collection[str]) -> dict[str, Array]:
    """Return the first rows' codes for columns that are named as people, and are not `released`.

    A person's rows add up though the id stays behind. `released` names are folded.
    """
    if not isinstance(table, Table):
        return {}
    spellings, found = Counter(map(fold, table.names)), {}
    names = [n for n in table.names if spellings[fold(n)] == 1 and fold(n) not in released]
    for name in list(filter(named_as_person, names))[:MAX_IDS]:
        head = table.head(ID_ROWS, [name], as_stored=[name])
        # A column that nobody asked for may hold lists, and must not stop the job.
        with contextlib.suppress(pa.ArrowException):
            cells = pa.chunked_array([each[name].cast(pa.string()) for each in head], "string")
            codes = field_codes(cells.combine_chunks().fill_null(""))
            found[name] = codes[codes != blank_code()]
    return found


@dataclass(frozen=True, repr=False)
class IdGroups:
    """How many rows have each of a `share` of a column's values, whose codes have so many bits."""

    sizes: Array
    share: float
    bits: int

    @classmethod
    def of(cls, codes: Array, share: float, bits: int) -> "IdGroups":
        return cls(np.unique(codes, return_counts=True)[1], share, bits)

    @property
    def people(self) -> Array:
        """The sizes, but for one so far out that it stands for "unknown"."""
        return np.asarray(self.sizes[self.sizes <= max(MAX_ROWS_EACH, 20 * np.median(self.sizes))])

    @property
    def repeat(self) -> bool:
        """Whether there are many values, which repeat more than short tokens do by chance."""
        if (values := len(self.sizes) / self.share) < MIN_PEOPLE:
            return False
        return bool(1 - 1 / self.people.mean() >= MIN_REPEATED + 2 * values / 2**self.bits)

    def are_people(self, name: str, steady: bool) -> bool:
        """`steady` says that rows with the same value nearly always have the same answer."""
        if not self.repeat:
            values = len(self.sizes) / self.share
            distinct = MIN_PEOPLE <= values <= 2**self.bits / TOKENS_FOR_EACH
            return bool(named_as_person(name) and distinct and self.people.max() >= MANY_ROWS)
        sizes = self.people
        small = sizes.mean() <= MAX_ROWS_EACH and 2 * sizes.sum() >= self.sizes.sum()
        panel = sizes.max() <= MAX_ROWS_IN_A_PANEL and np.mean(sizes == sizes.max()) > 0.9
        return named_as_person(name) or bool(small and (steady or panel))


def repeated_ids(rows: Batch) -> list[str]:
    """Return every column that might be one, for a guarantee that `person=` can mend.

    Such a column has many values, none of them common, and many of them repeated.
    """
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
        named = not (_PERSON_WORDS | {"id", "name"}).isdisjoint(name_words(name))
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
