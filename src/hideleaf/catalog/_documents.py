"""Turn the rows of a table into documents: free text, named columns, or both."""

import functools
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from hideleaf.catalog._columns import ColumnName, Names, listed, numbers_in, optional_column
from hideleaf.catalog._extract import extract, pieces_of
from hideleaf.catalog._hints import MAX_HINTS, hint_codes, names_attribute
from hideleaf.catalog._quantities import Number, number_in
from hideleaf.catalog._roles import Mention, roles, without_repeats
from hideleaf.catalog._units import NO_UNIT, NONE
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log
from hideleaf.spec.numbers import MISSING_SPELLINGS

MAX_TEXT = 1_000_000
# A leading zero makes an identifier, and a currency sign is a unit: `extract` reads both.
_NOT_PLAIN = re.compile(r"^0[0-9]|^[0-9]{12,}$|[$€£¥₹%]")
_MAX_VALUE = 1e200


class ParsedDocument(NamedTuple):
    text: str
    mentions: list[Mention]
    searchable: list[str]

    def slots(self) -> list[tuple[Any, ...]]:
        """Return each number in the order of `SLOT`'s fields."""
        return list(map(_slot, self.mentions, roles(self.mentions)))


class IndexedColumn(ColumnName):
    def add(self, document: ParsedDocument, cell: str, value: float, decimal: str | None) -> None:
        nearby: list[tuple[str, ...]]
        if abs(value) < _MAX_VALUE and not _NOT_PLAIN.search(cell):
            numbers, nearby = [Number(cell, NONE, value, value, value)], [()]
        elif fold(cell) in MISSING_SPELLINGS:
            return
        else:
            extracted = extract(cell, decimal)
            numbers = extracted.numbers + extracted.codes
            nearby = extracted.hints + [()] * len(extracted.codes)
            document.searchable.extend(extracted.searchable)
        for number, words in zip(numbers, nearby, strict=True):
            if number.dimension == NONE and self.unit is not NO_UNIT:
                far = number_in("", Fraction(repr(number.far)), self.unit).value
                number = number_in(number.text, Fraction(repr(number.value)), self.unit)
                number = number._replace(far=far)
            names = [word for word in words if names_attribute(word, number.dimension)]
            shown, hints = " ".join([f"{self.name}:", number.text, *names]), (*self.hints, *names)
            document.mentions.append(Mention(number, hints, hints or (self.name,), shown))


class Documents:
    """A table of documents. With no text column, every column but the id is indexed by name."""

    def __init__(
        self,
        source: TableLike,
        id: str | None,
        text: str | None,
        columns: Names,
        options: ReadOptions,
    ) -> None:
        named = listed(columns)
        self._table = table = Table(source, options, [id or "id", text or "text", *named])
        self.id = optional_column(table, id, "id")
        self._text = optional_column(table, text, "text")
        if not (named or self._text):
            named = [name for name in table.names if name != self.id]
        self._columns = [IndexedColumn(name) for name in dict.fromkeys(map(table.find, named))]
        self._category = self._text and optional_column(table, None, "category")
        if not (self._columns or self._text):
            raise TableError("there is nothing but ids to index; add a `text` column", table.source)
        self.columns = {column.name for column in self._columns}
        if not self.columns and (others := len({*table.names} - {*self._names()})):
            log.warning("%d other column(s) are not indexed; `columns=` adds them", others)

    def _names(self) -> list[str]:
        names = [self.id, self._text, self._category, *(column.name for column in self._columns)]
        return [name for name in dict.fromkeys(names) if name]

    def batches(self) -> Iterator[Batch]:
        return self._table.batches(self._names())

    def read(self, batch: Batch, decimal: str | None) -> Iterator[ParsedDocument | None]:
        """Yield a document for each row, or None if it is too long."""
        texts, categories = (
            batch[name].to_pylist() if name else [""] * len(batch)
            for name in (self._text, self._category)
        )
        columns = [
            (column, batch[column.name].to_pylist(), numbers_in(batch, column.name).tolist())
            for column in self._columns
        ]
        for row, (text, category) in enumerate(zip(texts, categories, strict=True)):
            cells = [(c, cell, values[row]) for c, all_cells, values in columns
                     if (cell := all_cells[row].strip())]  # fmt: skip
            shown = [f"{column.name}: {cell}" for column, cell, _ in cells]
            whole = "; ".join([text, *shown] if text else shown)
            if len(whole) + len(category) > MAX_TEXT:
                yield None
                continue
            document = from_text(whole, text, decimal)
            document.searchable.extend(_category_words(category))
            for column, cell, value in cells:
                column.add(document, cell, value, decimal)
            yield document


def from_text(whole: str, text: str, decimal: str | None) -> ParsedDocument:
    extracted, mentions = extract(text, decimal), []
    for number, words in zip(extracted.numbers, extracted.hints, strict=True):
        names = tuple([word for word in words if names_attribute(word, number.dimension)])
        mentions.append(
            Mention(number, words, names, " ".join([number.text, *dict.fromkeys(names)]))
        )
    codes = [Mention(code, (), (), code.text) for code in extracted.codes]
    return ParsedDocument(whole, without_repeats(mentions) + codes, extracted.searchable)


@functools.lru_cache(1 << 12)
def _category_words(category: str) -> list[str]:
    return [pieces_of(word) for word in extract(category).words]


def _slot(mention: Mention, role: int) -> tuple[Any, ...]:
    number, hints = mention.number, (*hint_codes(mention.hints), *[0] * MAX_HINTS)[:MAX_HINTS]
    return number.written, number.value, number.far, hints, number.dimension, number.prefixed, role
