"""Change some documents of a database, and patch its hint."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Unpack

import numpy as np

from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.pir._database import DatabaseFile, Inventory, file_stamp
from hideleaf.pir._editor import Editor
from hideleaf.pir._layout import checked_scheme
from hideleaf.pir._manifest import MAX_PATCHES, Manifest, public_key
from hideleaf.pir._patches import apply_patch, can_patch, write_patch
from hideleaf.pir._publishing import MAX_VALID_DAYS, key_path, new_database, sign_and_finish
from hideleaf.pir._schemes import Scheme, scheme_named
from hideleaf.pir._size_classes import read_long_list
from hideleaf.pir._sources import DocumentSource, SourceDocument
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.keys import Key
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, behind_link
from hideleaf.spec.temporary import locked

_STEP_BYTES = 32 << 20


@dataclass(frozen=True)
class UpdateResult:
    """What `update` changed in a database."""

    documents: int
    added: int
    replaced: int
    removed: int
    unchanged: int
    """Documents of the source that the database already held as they are."""
    skipped: int
    version: int
    patch_bytes: int | None
    """What a reader with the last hint downloads, or None if no patch leads to this version."""
    publisher: str
    output: Path


def update(
    database: PathName,
    source: TableLike = None,
    *,
    remove: Sequence[str] | str = (),
    prune: bool = False,
    key: PathName | None = None,
    id: str = "id",
    text: str = "text",
    keywords: Sequence[str] | str = (),
    title: str | None = None,
    hidden: bool = False,
    valid_days: int | None = None,
    **reading: Unpack[ReadOptions],
) -> UpdateResult:
    """Add, replace or remove documents of a database, and sign its next version.

    With nothing to change, the new version only renews the date of expiry.

    Args:
        database: A file that `build` wrote.
        source: The documents to add or replace, in any form that `build` takes.
        remove: The ids of documents to remove.
        prune: Also remove every document that `source` lacks.
        key: The key file that signed the database, with the same default as in `build`.
        id: A table's column of ids.
        text: A table's column of documents.
        keywords: A table's columns of keywords, with `;` between the keywords of a cell.
        title: A table's column of titles, with the same default as in `build`.
        hidden: Include a folder's names that begin with a dot.
        valid_days: Readers refuse each version this many days after it was signed. By default the
            database keeps its setting.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> _ = hideleaf.pir.build("books", output="books.pir")
        >>> result = hideleaf.pir.update("books.pir", {"new.txt": b"Hello"}, remove="emma.txt")
        >>> result.version, result.added, result.removed
        (2, 1, 1)
    """
    require_range("valid_days", valid_days, 1, MAX_VALID_DAYS)
    if prune and (source is None or reading.get("skip_bad_rows")):
        raise HideleafError(
            "`prune=True` needs a source that lists every document, with no row skipped"
        )
    path = behind_link(database)
    with locked(path):
        old = DatabaseFile(path)
        secret_key = _signing_key(key_path(key, path), old.manifest)
        inventory = Inventory.decrypt(bytes(old.encrypted_inventory), secret_key)
        inventory.valid_days = valid_days or inventory.valid_days
        stamp, search = old.stamp, bool(old.manifest.extras.search)
        reader = DocumentSource(source, id, text, keywords, hidden, reading, search, title)
        with (
            new_database(path, bool(old.oprf_secret)) as file,
            tempfile.TemporaryFile(dir=path.parent) as spool,
        ):
            kind = scheme_named(old.manifest.scheme)
            offered = [] if source is None else reader.documents(path, kind, spool)
            gone = _to_remove(set(inventory.documents), {d.id for d in offered}, remove, prune)
            put = [d for d in offered if _differs(d, inventory)]
            replaced = sum(document.id in inventory.documents for document in put)
            manifest = _write_next(file, old, inventory, secret_key, put, gone)
            del old  # Windows cannot replace a file that is mapped.
            if file_stamp(path.stat()) != stamp:
                raise HideleafError(
                    f"{path} was changed by another program meanwhile; update it again"
                )
    return UpdateResult(
        documents=len(inventory.documents),
        added=len(put) - replaced,
        replaced=replaced,
        removed=len(gone),
        unchanged=len(offered) - len(put),
        skipped=reader.skipped,
        version=manifest.version,
        patch_bytes=manifest.patches[-1].size if manifest.patches else None,
        publisher=manifest.fingerprint,
        output=Path(database),
    )


def _signing_key(path: Path, manifest: Manifest) -> Key:
    if not path.is_file():
        raise HideleafError("the publisher's key was not found; name its file in `key=`")
    key = Key.read(path)
    if public_key(key) != manifest.publisher:
        raise MismatchError(f"{path} is not the key that signed this database; pass that in `key=`")
    return key


def _to_remove(stored: set[str], offered: set[str], named: Sequence[str], prune: bool) -> set[str]:
    gone = {named} if isinstance(named, str) else set(named)
    if unknown := len(gone - stored):
        raise HideleafError(
            f"{unknown} id(s) to remove are not in the database; check the spelling"
        )
    if gone & offered:
        raise HideleafError("an id to remove is also in the source; take it out of one of them")
    return gone | (stored - offered) if prune else gone


def _differs(document: SourceDocument, inventory: Inventory) -> bool:
    stored = inventory.documents.get(document.id)
    return (
        stored is None
        or document.keywords not in (None, tuple(stored.keywords))
        or document.title not in (None, inventory.titles.get(document.id, ""))
        or hashlib.sha256(document.read()).hexdigest() != stored.sha256
    )


def _write_next(
    file: IO[bytes],
    old: DatabaseFile,
    inventory: Inventory,
    key: Key,
    put: list[SourceDocument],
    gone: set[str],
) -> Manifest:
    """Edit a copy, so that a running server and a crash both leave the old version whole."""
    before = old.manifest
    file.write(old.blocks.data)
    seed, usual_span = bytes.fromhex(before.seed), None
    if listed := before.extras.long_list:
        usual_span, _ = read_long_list(bytes(old.parts[listed.sha256]), before.span)
    editor = Editor(file, before.shape, old.index, seed, old.oprf_secret, usual_span)
    editor.edit(inventory, put, gone)
    scheme = checked_scheme(scheme_named(before.scheme), editor.shape, editor.seed)
    if editor.shape.span > before.span and not usual_span:
        log.warning(
            f"a longer document makes every fetch take {editor.shape.span:,} blocks, not "
            f"{before.span:,}; a new build would choose a block length to suit it, and "
            "`size_classes=True` would spare the others"
        )
    hint, patches = b"", []
    if before.hint:
        hint, patch = _next_hint(scheme, bytes(old.parts[before.hint.sha256]), old, editor)
        # A patch would hand a removed document to anyone who asks.
        if patch and not gone:
            patches = [*(bytes(old.parts[part.sha256]) for part in before.patches), patch]
        while len(patches) > MAX_PATCHES or sum(map(len, patches)) > len(hint) // 2:
            del patches[0]
    return sign_and_finish(
        file,
        editor,
        scheme,
        inventory,
        key,
        version=before.version + 1,
        hint=hint,
        patches=patches,
        search=bool(before.extras.search),
    )


def _next_hint(
    scheme: Scheme, hint: bytes, old: DatabaseFile, editor: Editor
) -> tuple[bytes, bytes]:
    """Return the new hint and, unless too much has changed, the patch that leads to it."""
    numbers, length = sorted(editor.changed_blocks), scheme.shape.block_bytes

    def patch_for(some: Sequence[int], level: int) -> bytes:
        before, after = np.zeros((2, len(some), length), np.uint8)
        for row, number in enumerate(some):
            before[row] = old.blocks[number] if number < len(old.blocks) else 0
            after[row] = np.frombuffer(editor.read_block(number), np.uint8)
        return write_patch(some, before, after, level)

    if can_patch(len(numbers), length):
        patch = patch_for(numbers, level=6)
        return apply_patch(scheme, hint, patch), patch
    step = _STEP_BYTES // length
    for first in range(0, len(numbers), step):
        hint = apply_patch(scheme, hint, patch_for(numbers[first : first + step], level=0))
    return hint, b""
