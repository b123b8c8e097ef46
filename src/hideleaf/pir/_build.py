"""Make a database."""

import dataclasses
import functools
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Unpack

import numpy as np

from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.pir._database import FIRST_PAGE, Inventory
from hideleaf.pir._directory import BlockIndex, codec_for, record_bytes
from hideleaf.pir._editor import Editor
from hideleaf.pir._layout import LAYOUTS, CostedShape, checked_scheme, choose_shape
from hideleaf.pir._manifest import Manifest
from hideleaf.pir._postings import WORD_BLOCKS
from hideleaf.pir._publishing import MAX_VALID_DAYS, key_path, new_database, sign_and_finish
from hideleaf.pir._schemes import Scheme, scheme_named
from hideleaf.pir._schemes.base import BLOCK_BYTES_MULTIPLE, MIN_BLOCK_BYTES
from hideleaf.pir._sources import DocumentSource
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.keys import Key
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_choice, require_range
from hideleaf.spec.output import PathName, check_output, write_secret

_SEARCHABLE = ("lwe", "xor", "dpf")


@dataclass(frozen=True)
class SearchCost:
    """What a reader downloads once to search, and the traffic of each search for ten hits."""

    hint_bytes: int
    index_bytes: int
    upload_bytes: int
    download_bytes: int


@dataclass(frozen=True)
class SizeClass:
    """Documents that the server cannot tell apart, and what a fetch of one costs."""

    documents: int
    queries: int
    upload_bytes: int
    download_bytes: int


@dataclass(frozen=True)
class BuildResult:
    """The database that `build` wrote, and what a fetch from it costs."""

    documents: int
    skipped: int
    scheme: str
    servers: int
    symmetric: bool
    publisher: str
    """The fingerprint that readers pin."""
    key: Path
    new_key: bool
    blocks: int
    block_bytes: int
    queries: int
    """How many blocks each fetch asks for, its directory page included; with size classes,
    each fetch in the first."""
    hint_bytes: int
    index_bytes: int
    upload_bytes: int
    """The queries of one fetch, to all servers together."""
    download_bytes: int
    output: Path
    search: SearchCost | None = None
    size_classes: list[SizeClass] = field(default_factory=list)


def build(
    source: TableLike,
    *,
    output: PathName,
    scheme: str = "lwe",
    symmetric: bool = False,
    search: bool = False,
    size_classes: bool = False,
    key: PathName | None = None,
    id: str = "id",
    text: str = "text",
    keywords: Sequence[str] | str = (),
    title: str | None = None,
    hidden: bool = False,
    layout: str = "square",
    block_bytes: int | None = None,
    valid_days: int | None = None,
    **reading: Unpack[ReadOptions],
) -> BuildResult:
    """Turn a folder, a table or a dict into a signed database, for private retrieval.

    Args:
        source: A folder, whose ids are paths; a table; or a dict from ids to bytes.
        output: The database file.
        scheme: `lwe` for one server; `xor` or `dpf` for two; or `qr` or `phi`, which are slow.
        symmetric: Encrypt the documents, so that a reader learns only those that they ask for.
        search: Let readers search the documents' words privately.
        size_classes: Let usual documents cost less than long ones. The server then sees the size
            class of what is fetched.
        key: The publisher's key file, which is made if it does not exist. By default
            $HIDELEAF_KEY_FILE, or else the output's name with `.key` added.
        id: A table's column of ids.
        text: A table's column of documents.
        keywords: A table's columns of keywords, with `;` between the keywords of a cell.
        title: A table's column of titles for `search`. By default `title` if there is one, or else
            a document's first line.
        hidden: Include a folder's names that begin with a dot.
        layout: `square` packs documents into blocks, and `basic` gives each a block of its own.
        block_bytes: A block's length. By default the one that makes a fetch cheapest.
        valid_days: Readers refuse each version this many days after it was signed.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.pir.build("books", output="books.pir")
        >>> result.documents, result.key.name
        (2, 'books.pir.key')
    """
    kind, codec = scheme_named(scheme), codec_for(symmetric)
    require_choice("layout", str(layout), LAYOUTS)
    allowed = range(MIN_BLOCK_BYTES, kind.max_block_bytes + 1, BLOCK_BYTES_MULTIPLE)
    if block_bytes is not None and block_bytes not in allowed:
        raise HideleafError(
            f"`block_bytes=` must be a multiple of {allowed.step} from {allowed.start} to "
            f"{allowed[-1]:,} for `{scheme}`"
        )
    require_range("valid_days", valid_days, 1, MAX_VALID_DAYS)
    if search and symmetric:
        raise HideleafError(
            "`search=True` would show any reader the words of every document, which "
            "`symmetric=True` is there to prevent; choose one"
        )
    if search and scheme not in _SEARCHABLE:
        raise HideleafError(f"`search=True` needs a fast scheme: {', '.join(_SEARCHABLE)}")
    path = check_output(output, [source])
    key_file = key_path(key, path)
    if key_file.resolve() == path.resolve() or not key_file.parent.is_dir():
        raise HideleafError("the key needs a file of its own, in a folder that exists; set `key=`")
    reader = DocumentSource(source, id, text, keywords, hidden, reading, search, title)
    inventory = Inventory(layout, valid_days, {})
    with new_database(path, symmetric) as file, tempfile.TemporaryFile(dir=path.parent) as spool:
        new_key = not key_file.exists()
        secret_key = Key.generate() if new_key else Key.read(key_file)
        documents = reader.documents(path, kind, spool)
        records = [record_bytes(d.id, d.size) + codec.record_overhead for d in documents]
        names = sum(1 + len(document.keywords or ()) for document in documents)
        choose = functools.partial(
            choose_shape, kind, records, names, codec.entry_bytes, layout, block_bytes
        )
        choice = choose(size_classes)
        if not size_classes:
            _suggest_size_classes(kind, choice, choose(True))
        editor = Editor(
            file,
            dataclasses.replace(choice.shape, blocks=0),
            BlockIndex(bytearray(), [], []),
            seed=os.urandom(32),
            oprf_secret=os.urandom(32) if symmetric else b"",
            usual_span=choice.usual_span if size_classes else None,
        )
        editor.edit(inventory, documents, remove=())
        made = checked_scheme(kind, editor.shape, editor.seed)
        hint = _hint(file, made) if made.hint_bytes else b""
        manifest = sign_and_finish(
            file, editor, made, inventory, secret_key, version=1, hint=hint, search=search
        )
        if new_key:
            write_secret(key_file, secret_key.file_content())
    spans = Counter(editor.span_of(size, manifest.span) for size in records)
    classes = [
        SizeClass(count, 1 + span, *_traffic(made, 1 + span))
        for span, count in sorted(spans.items())
    ]
    long_list = manifest.extras.long_list
    return BuildResult(
        documents=len(documents),
        skipped=reader.skipped,
        scheme=scheme,
        servers=kind.servers,
        symmetric=symmetric,
        publisher=manifest.fingerprint,
        key=key_file,
        new_key=new_key,
        blocks=manifest.blocks,
        block_bytes=manifest.block_bytes,
        queries=classes[0].queries,
        hint_bytes=len(hint),
        index_bytes=manifest.index.size + (long_list.size if long_list else 0),
        upload_bytes=classes[0].upload_bytes,
        download_bytes=classes[0].download_bytes,
        output=path,
        search=_search_cost(manifest.describing(search)) if search else None,
        size_classes=classes if size_classes else [],
    )


def _traffic(scheme: Scheme, queries: int) -> tuple[int, int]:
    """Return the bytes sent and received, for all servers together."""
    messages = scheme.servers * queries
    return messages * scheme.query_bytes, messages * scheme.answer_bytes


def _search_cost(manifest: Manifest) -> SearchCost:
    scheme = manifest.make_scheme()
    return SearchCost(scheme.hint_bytes, manifest.index.size, *_traffic(scheme, WORD_BLOCKS + 10))


def _suggest_size_classes(kind: type[Scheme], without: CostedShape, classed: CostedShape) -> None:
    dear, cheap = (
        sum(_traffic(kind(choice.shape, b""), 1 + choice.usual_span))
        for choice in (without, classed)
    )
    if dear > 3 * cheap:
        log.warning(
            f"every fetch costs what the longest document does; `size_classes=True` would make "
            f"most {dear / cheap:,.0f} times smaller, but show the server when a long one is read"
        )


def _hint(file: IO[bytes], scheme: Scheme) -> bytes:
    file.flush()
    size = scheme.shape.blocks, scheme.shape.block_bytes
    blocks = np.asarray(np.memmap(file, np.uint8, "r", len(FIRST_PAGE), size))
    return scheme.partial_hint(range(len(blocks)), blocks).tobytes()
