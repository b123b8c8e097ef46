"""Open a path or standard input once, and tell from its first bytes what it holds."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from hideleaf.core.locations import open_file, shown
from hideleaf.spec.errors import TableError
from hideleaf.spec.output import is_url
from hideleaf.spec.temporary import scratch_file

HEAD_BYTES = 1 << 20
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY&SY": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    b"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
}
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(repr=False)
class Text:
    """A stream of UTF-8, of which `start` (HEAD_BYTES, or all there is) has been read."""

    name: str
    stream: Any
    start: bytes

    @property
    def is_json(self) -> bool:
        return bool(re.match(rb'\s*(\[\s*)?\{\s*["}]', self.start))


@dataclass(repr=False)
class Input:
    """An open file, at its start."""

    name: str
    file: IO[bytes]
    start: bytes
    path: Path | str | None
    """A string is a URL. None for a pipe, which can be read only once."""

    @property
    def is_parquet(self) -> bool:
        return self.start.startswith(b"PAR1")

    @property
    def is_workbook(self) -> bool:
        return self.start.startswith(_WORKBOOK_STARTS)

    @property
    def statistical_program(self) -> str | None:
        if re.match(rb"\$FL[23]@\(#\)", self.start):
            return "SPSS"
        return "Stata" if re.match(rb"<stata_dta>|[h-s][\x01\x02]\x01", self.start) else None

    def reusable(self) -> "Input | Path | str":
        """Return what can be opened later: a file's path, or a pipe as it stands."""
        if self.path is None:
            return self
        self.file.close()
        return self.path

    @property
    def is_compressed(self) -> bool:
        return self._decompressor() is not None

    def decompressed(self) -> Any:
        return self._decompressor()(self.file) if self.is_compressed else self.file

    def _decompressor(self) -> Any:
        # The fourth byte of a bzip2 file is only its block size.
        start = b"BZh9" + self.start[4:] if self.start.startswith(b"BZh") else self.start
        return next(
            (each for magic, each in _DECOMPRESSORS.items() if start.startswith(magic)), None
        )

    def text(self, encoding: str | None) -> Text:
        with reading(self.name):
            stream = self.decompressed()
            if encoding:
                stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
            start = stream.read(HEAD_BYTES + len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
            if b"\0" in start[:64]:
                raise UnicodeError
        return Text(self.name, stream, start)


def open_input(source: str | os.PathLike[str]) -> Input:
    if is_url(source):
        stored = io.BufferedReader(open_file(source), 1 << 16)
        return Input(shown(source), stored, stored.peek(256)[:256], str(source))
    name = "standard input" if source == "-" else os.fspath(source)
    try:
        file = io.BufferedReader(sys.stdin.buffer) if source == "-" else Path(source).open("rb")  # type: ignore[type-var, arg-type, unused-ignore]  # noqa: SIM115
    except OSError as error:
        cause = "this is a folder" if Path(source).is_dir() else str(error.strerror).lower()
        raise TableError(f"{cause}; give the path of a table", name) from None
    path = Path(source) if source != "-" and Path(source).is_file() else None
    opened = Input(name, file, file.peek(256)[:256], path)
    if path is None and (opened.is_parquet or opened.is_workbook or opened.statistical_program):
        # These formats are not read from start to end.
        opened.file = scratch_file()
        shutil.copyfileobj(file, opened.file)
        opened.file.seek(0)
    return opened


@contextlib.contextmanager
def reading(source: str) -> Iterator[None]:
    """Replace a library's error, which may quote a cell, by one that does not."""
    try:
        yield
    except UnicodeError:
        raise TableError(
            "the text is not in the expected encoding (UTF-8 unless told otherwise); "
            "name the right one, such as `encoding='cp1252'` or `encoding='utf-16'`",
            source,
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException):
        raise TableError("the file is cut off or damaged; get a fresh copy", source) from None
