"""Keep a fault to its own row, for central privacy.

Elsewhere a faulty row stops the reading. Here that would tell of one person, so a row that cannot
be split is left out, and what cannot be read in a cell becomes UNREADABLE. Notices tell the owner.
"""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.tables._input import HEAD_BYTES, Input, Text, reading
from hideleaf.core.tables._options import MAX_ROW_BYTES
from hideleaf.core.tables._part import Block
from hideleaf.core.tables._spelling import spell_column
from hideleaf.spec.canonical import spell
from hideleaf.spec.notices import log

UNREADABLE = "\ufffd"
CHUNK_BYTES = 1 << 20
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\n|\r)")
_FAULTS_OF_A_CELL = TypeError, ValueError, ArithmeticError, pa.ArrowException


def decoded(opened: Input, encoding: str | None) -> Text:
    """Return the text, in which bytes of another encoding have become UNREADABLE."""
    with reading(opened.name):
        text = io.TextIOWrapper(opened.decompressed(), encoding or "utf-8", "replace", newline="")
        first = text.read(4).removeprefix("\ufeff")
        # This is UTF-16 or UTF-32, and so a fault of the whole file.
        if "\0" in first:
            raise UnicodeError

        def chunks() -> Iterator[bytes]:
            yield first.encode(errors="replace")
            while chunk := text.read(CHUNK_BYTES):
                yield chunk.encode(errors="replace")

        return _as_text(opened.name, chunks())


def without_broken_rows(text: Text, delimiter: str | None) -> Text:
    """Empty each row that is over the limit or has a stray quote. JSON has no `delimiter`."""
    return _as_text(text.name, _sound_rows(text, _Quoting(delimiter) if delimiter else None))


class _Quoting:
    """`Grammar`, but a quote is stray unless it closes on its line, or at the end of a cell."""

    def __init__(self, delimiter: str) -> None:
        mark = re.escape(delimiter.encode())
        opening = b'"' if delimiter == " " else b' *+"'
        rest, inside = rb"[^%s\r\n]*+" % mark, rb'[^"]*+(?:""[^"]*+)*+'
        on_a_line = rb'(?:%s[^"\r\n]*+(?:""[^"\r\n]*+)*+"|(?!%s))%s' % (opening, opening, rest)
        closing = b'"' if delimiter == " " else b'" *+'
        cell = rb"(?>%s|%s%s%s(?=[%s\r\n]))" % (on_a_line, opening, inside, closing, mark)
        # Arrow would drop a byte order mark that starts a piece, and then see a quote open.
        row = rb'(?!\xef\xbb\xbf *+")(?:%s%s)*+%s(?:\r\n|\n|\r)'
        self.lines = re.compile(b"(?:%s)*+" % (row % (on_a_line, mark, on_a_line)))
        self.row = re.compile(row % (cell, mark, cell))
        self.still_open = re.compile(rb"(?:%s%s)*+%s%s\Z" % (cell, mark, opening, inside))


def _sound_rows(text: Text, quoting: _Quoting | None) -> Iterator[bytes]:
    lines = quoting.lines if quoting else re.compile(b"(?:%s)*+" % _LINE.pattern)
    held, ended = text.start, False
    broken = joined = 0
    while not ended:
        # Doubling keeps the search for a closing quote linear.
        more = text.stream.read(max(CHUNK_BYTES, len(held))) + text.stream.readline()
        held, ended, at = held + more, not more, 0
        held += b"\n" * (held[-1:] not in (b"", b"\n"))
        if len(held) <= MAX_ROW_BYTES and not (quoting and b'"' in held):
            yield held
            at = len(held)
        while at < len(held):
            if (run := lines.match(held, at, at + MAX_ROW_BYTES)) and run.end() > at:
                yield run[0]
                at = run.end()
                continue
            row = quoting.row.match(held, at) if quoting else None
            if not row and not ended and quoting and quoting.still_open.match(held, at):
                break
            taken = row or _LINE.match(held, at)
            assert taken
            joined += len(taken[0].splitlines()) - 1
            if row and row.end() - at <= MAX_ROW_BYTES:
                yield row[0]
            else:
                broken += 1
                yield b"\r\n"
            at = taken.end()
        held = held[at:]
    if broken:
        cause = f"have a stray quote, or are over {MAX_ROW_BYTES >> 20} MiB, and are left out"
        _tell_owner(text.name, f"{broken:,} row(s) {cause}")
    if joined:
        doubt = "if no cell has several lines, look for stray quotes"
        _tell_owner(
            text.name, f"{joined:,} line break(s) lie within quotes, and end no row; {doubt}"
        )


def _as_text(name: str, chunks: Iterator[bytes]) -> Text:
    stream = io.BufferedReader(_Chunks(chunks), CHUNK_BYTES)
    return Text(name, stream, stream.read(HEAD_BYTES))


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._left = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(left))
        buffer[:count], self._left = left[:count], left[count:]
        return count


def readable(value: object) -> object:
    """Return a value that is a single cell as it is, and UNREADABLE for any other."""
    try:
        spell(value).encode()
    except _FAULTS_OF_A_CELL:
        return UNREADABLE
    return value


def readable_record(record: object) -> object:
    if not isinstance(record, Mapping):
        return record
    return {name: readable(value) for name, value in record.items()}


def with_valid_text(block: Block) -> Block:
    """Parquet and Arrow do not check that their text is UTF-8."""

    def checked(cells: pa.Array) -> pa.Array:
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid:
            return cells if pa.types.is_nested(cells.type) else spell_each(cells)
        return cells

    return replace(block, columns=list(map(checked, block.columns)))


def spell_each(cells: pa.Array) -> pa.Array:
    """Do as `spell_column` does, but raise only for a column's type, and never for a cell."""
    if pa.types.is_dictionary(cells.type):
        return spell_each(cells.dictionary_decode())
    try:
        (text := spell_column(cells)).validate(full=True)
    except _FAULTS_OF_A_CELL:
        spell_column(cells[:0])
        if (half := len(cells) // 2) == 0:
            return pa.array([UNREADABLE])
        return pa.concat_arrays([spell_each(cells[:half]), spell_each(cells[half:])])
    return text


def mention_unreadable(cells: pa.Array, column: str, source: str) -> None:
    if pc.any(pc.match_substring(cells, UNREADABLE)).as_py():
        _tell_owner(
            source,
            f"some cells of {column!r} are no single value, or not in the expected encoding, so "
            "they match nothing; `encoding=` names another",
        )


def _tell_owner(source: str, text: str) -> None:
    log.warning("for the owner alone: %s: %s", source, text)
