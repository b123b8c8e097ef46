"""Read an older index's documents afresh, from the text that it holds."""

import contextlib
import functools
import re
import sqlite3
from collections.abc import Callable, Iterator

from hideleaf.catalog._documents import IndexedColumn, ParsedDocument, from_text
from hideleaf.catalog._store import SEPARATOR, TOKENIZER, StoredIndex
from hideleaf.spec.headers import damaged

_ENDINGS = ("", "e", "ing", "al", "ement")


def documents_of(stored: StoredIndex) -> Iterator[tuple[str, ParsedDocument]]:
    """Yield each id and document."""
    columns = {name: IndexedColumn(name) for name in stored.columns}
    names = "|".join(map(re.escape, sorted(columns, key=len, reverse=True))) or "(?!)"
    cell_start = re.compile(rf"(?:^|; )({names}): ")
    with stored.querying(), contextlib.closing(sqlite3.connect(":memory:")) as scratch:
        spelling = _speller(scratch)
        rows = stored.database.execute("SELECT * FROM documents ORDER BY position")
        for (position, name, whole, shown), stems in zip(rows, _stems(stored), strict=False):
            if not all(isinstance(cell, str) for cell in (name, whole, shown)):
                raise damaged(stored.source)
            text, *cells = cell_start.split(whole)
            document = from_text(whole, text, stored.decimal)
            # A column of numbers had its own rules for `1,299`, so such a cell keeps its value.
            slots = stored.numbers.slots[slice(*stored.numbers.offsets[position : position + 2])]
            values = dict(zip(shown.split(SEPARATOR), slots["written"].tolist(), strict=False))
            for column, cell in zip(cells[::2], cells[1::2], strict=True):
                is_plain = re.fullmatch(r"[-+(]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?\)?", cell)
                value = values.get(f"{column}: {cell}") if is_plain else None
                columns[column].add(
                    document, cell, float("nan") if value is None else value, stored.decimal
                )
            # A category's words are in the keyword index alone, so every old word is kept.
            old = " ".join(map(spelling, stems))
            codes = [w for w in document.searchable if " " in w and f" {w} " not in f" {old} "]
            yield name, document._replace(searchable=[old, *codes])


def _stems(stored: StoredIndex) -> Iterator[list[str]]:
    """Yield the stems of each document's words, in their order."""
    stored.database.execute(
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.stems USING fts5vocab(main, keywords, instance)"
    )
    rows = stored.database.execute("SELECT doc, term FROM temp.stems ORDER BY doc, offset")
    row = next(rows, None)
    for position in range(len(stored.numbers)):
        stems = []
        while row and row[0] <= position:
            stems.append(row[1])
            row = next(rows, None)
        yield stems


def _speller(scratch: sqlite3.Connection) -> Callable[[str], str]:
    """Return what finds a word with a given stem. A stem may not be its own: `agre` gives `agr`."""
    scratch.executescript(
        f"CREATE VIRTUAL TABLE tried USING fts5(word, tokenize='{TOKENIZER}');"
        "CREATE VIRTUAL TABLE stems USING fts5vocab(tried, instance);"
    )

    @functools.lru_cache(1 << 16)
    def spelling(stem: str) -> str:
        if len(stem) < 3 or not stem.isalpha():
            return stem
        tries = [stem + ending for ending in _ENDINGS]
        scratch.execute("INSERT INTO tried VALUES (?)", [" ".join(tries)])
        (at,) = scratch.execute("SELECT min(offset) FROM stems WHERE term = ?", [stem]).fetchone()
        scratch.rollback()
        return str(tries[at or 0])

    return spelling
