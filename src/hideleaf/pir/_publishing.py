"""What building and updating share: the publisher's key, and signing a finished file."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from hideleaf.pir._database import FIRST_PAGE, Inventory, write_trailer
from hideleaf.pir._editor import Editor
from hideleaf.pir._indexing import search_blocks
from hideleaf.pir._layout import checked_scheme
from hideleaf.pir._manifest import Extras, Manifest, PartDescriptor, SearchDescriptor, public_key
from hideleaf.pir._oprf import Evaluator
from hideleaf.pir._schemes import Scheme, Shape
from hideleaf.spec.keys import Key
from hideleaf.spec.output import PathName, replacing

_KEY_VARIABLE = "HIDELEAF_KEY_FILE"
MAX_VALID_DAYS = 36_500


def key_path(key: PathName | None, database: Path) -> Path:
    return Path(key or os.environ.get(_KEY_VARIABLE) or f"{database}.key")


@contextlib.contextmanager
def new_database(path: Path, symmetric: bool) -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path` on success. A symmetric library's file is private."""
    with replacing(path, private=symmetric) as temporary, temporary.open("r+b") as file:
        file.write(FIRST_PAGE)
        yield file


def sign_and_finish(
    file: IO[bytes],
    editor: Editor,
    scheme: Scheme,
    inventory: Inventory,
    key: Key,
    *,
    version: int,
    hint: bytes,
    search: bool,
    patches: Sequence[bytes] = (),
) -> Manifest:
    index, secret = editor.index.content(), editor.oprf_secret
    descriptor, search_parts = None, list[bytes]()
    if search:
        descriptor, search_parts = _append_search(file, editor, type(scheme), inventory)
    long_list = editor.long_list(inventory)
    manifest = Manifest(
        publisher=public_key(key),
        seed=editor.seed.hex(),
        version=version,
        expires=inventory.valid_days and int(time.time()) + inventory.valid_days * 86_400,
        scheme=scheme.name,
        parameters=dict(scheme.parameters),
        **vars(editor.shape),
        oprf_key=Evaluator(secret).public_key.hex() if secret else None,
        index=PartDescriptor.of(index),
        hint=PartDescriptor.of(hint) if hint else None,
        patches=[PartDescriptor.of(patch) for patch in patches],
        extras=Extras(
            search=descriptor, long_list=PartDescriptor.of(long_list) if long_list else None
        ),
    )
    file.seek(0, os.SEEK_END)
    parts = [index, hint, *patches, long_list, *search_parts]
    write_trailer(file, manifest, key, parts, inventory, secret)
    return manifest


def _append_search(
    file: IO[bytes], editor: Editor, kind: type[Scheme], inventory: Inventory
) -> tuple[SearchDescriptor, list[bytes]]:
    """Write the search blocks after the documents' blocks, and return their index and hint."""
    blocks, made = search_blocks(
        inventory, lambda name: editor.read_content(inventory.documents[name]), editor.seed
    )
    count, length = blocks.shape
    scheme, index = checked_scheme(kind, Shape(count, length, 1), editor.seed), made.content()
    hint = scheme.partial_hint(range(count), blocks).tobytes() if scheme.hint_bytes else b""
    file.seek(0, os.SEEK_END)
    file.write(blocks.data)
    descriptor = SearchDescriptor(
        blocks=count,
        block_bytes=length,
        index=PartDescriptor.of(index),
        hint=PartDescriptor.of(hint) if hint else None,
    )
    return descriptor, [index, hint]
