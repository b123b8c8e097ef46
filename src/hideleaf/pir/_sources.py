"""The documents of a folder, a table or a dict."""

import functools
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from hideleaf.core.tables import ReadOptions, Table, TableLike
from hideleaf.pir._directory import MAX_NAME_BYTES
from hideleaf.pir._layout import too_large
from hideleaf.pir._schemes import Scheme
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.keys import KEY_FILE_PREFIX
from hideleaf.spec.notices import log, report_progress

MAX_DOCUMENT_BYTES = 1 << 30
_LONG_NAME = f"is over the limit of {MAX_NAME_BYTES:,} bytes"


class SourceDocument(NamedTuple):
    id: str
    size: int
    read: Callable[[], bytes]
    keywords: tuple[str, ...] | None = None
    """None where the source says nothing of keywords."""
    title: str | None = None


@dataclass
class DocumentSource:
    """What to read, and how. `skipped` counts the bad rows passed over."""

    source: TableLike
    id_column: str
    text_column: str
    keywords: Sequence[str] | str
    hidden: bool
    reading: ReadOptions
    search: bool
    title_column: str | None
    skipped: int = field(default=0, init=False)

    def documents(
        self, database: Path, scheme: type[Scheme], spool: IO[bytes]
    ) -> list[SourceDocument]:
        """List the documents. A table's texts wait in `spool`, and not in memory."""
        documents, total = [], 0
        for document in self._all(database, spool):
            documents.append(document)
            total += document.size
            if document.size > MAX_DOCUMENT_BYTES:
                raise HideleafError("a document is over the limit of 1 GiB; split it")
            if total > scheme.max_bytes:
                raise too_large(scheme)
        if not documents:
            raise HideleafError("the source holds no documents; give a folder or table with some")
        return documents

    def _all(self, database: Path, spool: IO[bytes]) -> Iterator[SourceDocument]:
        if self.title_column and not self.search:
            raise HideleafError("`title=` is for a library that is built with `search=True`")
        source = self.source
        is_folder = isinstance(source, str | os.PathLike) and Path(source).is_dir()
        is_dict = isinstance(source, Mapping) and all(isinstance(v, bytes) for v in source.values())
        if not (is_folder or is_dict):
            return self._rows(spool)
        if self.keywords or self.title_column:
            option = "keywords" if self.keywords else "title"
            raise HideleafError(f"`{option}=` names a column, so the source must be a table")
        if is_dict:
            return (_in_memory(name, content) for name, content in source.items())
        if database.resolve().is_relative_to(Path(source).resolve()):
            raise HideleafError(
                f"{database} is inside the folder to be published; put it elsewhere"
            )
        return _files(Path(source), self.hidden)

    def _rows(self, spool: IO[bytes]) -> Iterator[SourceDocument]:
        keyword_columns = [self.keywords] if isinstance(self.keywords, str) else self.keywords
        columns = [self.id_column, self.text_column, *keyword_columns]
        seen: set[str] = set()
        spooled = 0
        table, title_column = Table(self.source, self.reading, columns), self.title_column
        if self.search and not title_column and "title" in map(fold, table.names):
            title_column = "title"
        for batch in table.batches([*columns, title_column] if title_column else columns):
            titles = batch[title_column].to_pylist() if title_column else [None] * len(batch)
            ids, texts, *cells = (batch[column].to_pylist() for column in columns)
            for row, (name, text, *lists) in enumerate(zip(ids, texts, *cells, strict=True)):
                if batch.skipped[row]:
                    continue
                words = {fold(word) for cell in lists for word in cell.split(";")} - {""}
                cause = _id_error(name) or ("an earlier row has this id" if name in seen else None)
                if cause:
                    batch.reject(np.arange(len(batch)) == row, self.id_column, cause)
                elif any(len(word.encode()) > MAX_NAME_BYTES for word in words):
                    batch.reject(np.arange(len(batch)) == row, None, f"a keyword {_LONG_NAME}")
                else:
                    seen.add(name)
                    size = spool.write(text.encode())
                    read = functools.partial(_read_at, spool, spooled, size)
                    spooled += size
                    keywords = tuple(sorted(words)) if lists else None
                    yield SourceDocument(name, size, read, keywords, titles[row])
            self.skipped += int(batch.skipped.sum())
            report_progress(f"read {len(seen):,} documents")
        if padded := sum(name != name.strip() for name in seen):
            log.warning(f"{padded:,} id(s) begin or end with a space, which readers must type too")


def _id_error(name: Any) -> str | None:
    if not isinstance(name, str):
        return "the id is not text"
    if not name.strip():
        return "the id is empty"
    try:
        return f"the id {_LONG_NAME}" if len(name.encode()) > MAX_NAME_BYTES else None
    except UnicodeError:
        return "the id is not valid Unicode"


def _in_memory(name: str, content: bytes) -> SourceDocument:
    if cause := _id_error(name):
        raise HideleafError(f"{cause} for one of the documents; give it another")
    return SourceDocument(name, len(content), lambda: content)


def _read_at(spool: IO[bytes], offset: int, size: int) -> bytes:
    spool.seek(offset)
    return spool.read(size)


def _files(root: Path, hidden: bool) -> Iterator[SourceDocument]:
    """Skip links, which may lead out of the folder, and by default hidden files."""
    folders, dotted, irregular = [root], 0, 0
    while folders:
        for path in sorted(folders.pop().iterdir()):
            status = path.lstat()
            if path.name.startswith(".") and not hidden:
                dotted += 1
            elif stat.S_ISDIR(status.st_mode):
                folders.append(path)
            elif stat.S_ISREG(status.st_mode):
                name = path.relative_to(root).as_posix()
                if cause := _id_error(name):
                    raise HideleafError(f"{path}: {cause}; rename the file")
                size = status.st_size
                yield SourceDocument(name, size, functools.partial(_read, path, size))
            else:
                irregular += 1
    if dotted:
        log.warning(
            f"left out {dotted:,} name(s) that begin with a dot; `hidden=True` includes them"
        )
    if irregular:
        log.warning(f"left out {irregular:,} link(s) or special file(s)")


def _read(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        content = file.read(size + 1)
    if len(content) != size:
        raise HideleafError(f"{path} changed while it was being read; try again")
    if content.startswith(KEY_FILE_PREFIX):
        raise HideleafError(f"{path} is a secret key, and is never published; move it away")
    return content
