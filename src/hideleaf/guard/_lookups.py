"""Public tables that a query may join. Each row of the private table meets at most one row."""

import functools
import hashlib
from pathlib import Path

from hideleaf.core.tables import Table
from hideleaf.guard._cells import ColumnReader
from hideleaf.guard._expressions import Key, Kind, LookupPairs
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.headers import canonical_json

MAX_LOOKUP_ROWS = 100_000


class LookupTable:
    def __init__(self, path: Path) -> None:
        opened = Table(path, {})
        self.names = {fold(name): name for name in opened.names}
        self.spellings: dict[str, str] = {}
        """How the file writes each canonical text."""
        readers = {
            (name, kind): ColumnReader(name, kind)
            for name in opened.names
            for kind in ("text", "number")
        }
        rows = 0
        for batch in opened.batches():
            if (rows := rows + len(batch)) > MAX_LOOKUP_ROWS:
                raise HideleafError(f"the lookup table {path} has over {MAX_LOOKUP_ROWS:,} rows")
            for reader in readers.values():
                reader.add(batch)
            for name in opened.names:
                self.spellings |= {fold(x): x.strip() for x in batch[name].unique().to_pylist()}
        self._cells: dict[tuple[str, str], list[Key]] = {
            key: reader.cells().to_pylist() for key, reader in readers.items()
        }
        self._numeric = {
            name
            for name in opened.names
            if not readers[name, "number"].unread and any(self._cells[name, "number"])
        }
        self.pairs = functools.cache(self._pairs)

    def kind(self, name: str) -> Kind:
        return "number" if name in self._numeric else "text"

    def _pairs(self, key: str, kind: Kind, value: str) -> LookupPairs | None:
        """Read the key as `kind`. Return None if it comes twice, which would repeat a row."""
        rows = zip(self._cells[key, kind], self._cells[value, self.kind(value)], strict=True)
        keyed = [row for row in rows if row[0] is not None]
        if len(found := dict(keyed)) < len(keyed):
            return None
        digest = hashlib.sha256(canonical_json(keyed)).hexdigest()
        return LookupPairs(digest, list(found), list(found.values()))
