"""Change some documents of a database, and patch its hint."""

import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Unpack

import numpy as np

from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.pir._database import Database, Ledger, Shelved, stamp_of
from hideleaf.pir._editor import Editor
from hideleaf.pir._layout import too_large
from hideleaf.pir._manifest import MAX_PATCHES, Manifest, public_key
from hideleaf.pir._patches import apply_patch, can_patch, write_patch
from hideleaf.pir._publishing import check_valid_days, key_path, new_database, sign_and_finish
from hideleaf.pir._schemes import Scheme, scheme_named
from hideleaf.pir._sources import Document, Source
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.keys import Key
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName

_STEP_BYTES = 32 << 20


@dataclass(frozen=True)
class UpdateResult:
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
    hidden: bool = False,
    valid_days: int | None = None,
    **reading: Unpack[ReadOptions],
) -> UpdateResult:
    """Add or replace the documents of `source`, remove those named, and sign a new version.

    `prune` also removes every document that `source` lacks. With nothing to change, the new
    version only renews the date of expiry.

    Example: `hideleaf.pir.update("books.pir", "new_books/", remove=["draft.txt"])`
    """
    check_valid_days(valid_days)
    if prune and (source is None or reading.get("skip_bad_rows")):
        raise HideleafError(
            "`prune=True` needs a source that lists every document, with no row skipped"
        )
    path = Path(database)
    old = Database(path)
    secret_key = _signing_key(key_path(key, path), old.manifest)
    ledger = Ledger.unseal(bytes(old.sealed_ledger), secret_key)
    ledger.valid_days = valid_days or ledger.valid_days
    reader, stamp = Source(source, id, text, keywords, hidden, reading), old.stamp
    with (
        tempfile.TemporaryFile(dir=path.parent) as spool,
        new_database(path, bool(old.oprf_secret)) as file,
    ):
        kind = scheme_named(old.manifest.scheme)
        offered = [] if source is None else reader.documents(path, kind, spool)
        gone = _to_remove(ledger.documents, offered, remove, prune)
        put = [d for d in offered if _differs(d, ledger.documents.get(d.id))]
        replaced = sum(document.id in ledger.documents for document in put)
        manifest = _write_next(file, old, ledger, secret_key, put, gone)
        del old  # Windows cannot replace a file that is mapped.
        if stamp_of(path.stat()) != stamp:
            raise HideleafError(f"{path} was changed by another program meanwhile; update it again")
    return UpdateResult(
        documents=len(ledger.documents),
        added=len(put) - replaced,
        replaced=replaced,
        removed=len(gone),
        unchanged=len(offered) - len(put),
        skipped=reader.skipped,
        version=manifest.version,
        patch_bytes=manifest.patches[-1].size if manifest.patches else None,
        publisher=manifest.fingerprint,
        output=path,
    )


def _signing_key(path: Path, manifest: Manifest) -> Key:
    if not path.is_file():
        raise HideleafError(
            "the publisher's key was not found; give the path of its file in `key=`"
        )
    key = Key.read(path)
    if public_key(key) != manifest.publisher:
        raise MismatchError(f"{path} is not the key that signed this database; pass that in `key=`")
    return key


def _to_remove(
    shelf: Mapping[str, Shelved], offered: Sequence[Document], named: Sequence[str], prune: bool
) -> set[str]:
    gone, offered_ids = {named} if isinstance(named, str) else set(named), {d.id for d in offered}
    if unknown := len(gone - shelf.keys()):
        raise HideleafError(
            f"{unknown} id(s) to remove are not in the database; check the spelling"
        )
    if gone & offered_ids:
        raise HideleafError("an id to remove is also in the source; take it out of one of them")
    return gone | (shelf.keys() - offered_ids) if prune else gone


def _differs(document: Document, shelved: Shelved | None) -> bool:
    return (
        shelved is None
        or document.keywords not in (None, tuple(shelved.keywords))
        or hashlib.sha256(document.read()).hexdigest() != shelved.sha256
    )


def _write_next(
    file: IO[bytes], old: Database, ledger: Ledger, key: Key, put: list[Document], gone: set[str]
) -> Manifest:
    """Edit a copy, so that a running server and a crash both leave the old version whole."""
    before, kind = old.manifest, scheme_named(old.manifest.scheme)
    file.write(old.blocks.data)
    editor = Editor(file, before.shape, old.index, bytes.fromhex(before.seed), old.oprf_secret)
    editor.edit(ledger, put, gone)
    if not kind.fits(editor.shape):
        raise too_large(kind)
    if editor.shape.span > before.span:
        log.warning(
            f"a longer document makes every fetch take {editor.shape.span:,} blocks, not "
            f"{before.span:,}; `pir build` would choose a block length to suit it"
        )
    scheme, hint, patches = kind(editor.shape, editor.seed), b"", []
    if before.hint:
        hint, patch = _next_hint(scheme, bytes(old.parts[before.hint.sha256]), old, editor)
        # A patch would hand a removed document to anyone who asks.
        if patch and not gone:
            patches = [*(bytes(old.parts[part.sha256]) for part in before.patches), patch]
        while len(patches) > MAX_PATCHES or sum(map(len, patches)) > len(hint) // 2:
            del patches[0]
    return sign_and_finish(
        file, editor, scheme, ledger, key, version=before.version + 1, hint=hint, patches=patches
    )


def _next_hint(scheme: Scheme, hint: bytes, old: Database, editor: Editor) -> tuple[bytes, bytes]:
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
