"""Put records and directory entries into the blocks of a file. A build edits an empty library."""

import functools
import hashlib
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import IO

from hideleaf.pir._database import FIRST_PAGE, Inventory, StoredDocument
from hideleaf.pir._directory import (
    DIGEST_BYTES,
    NO_TAG,
    TAG_BYTES,
    BlockIndex,
    Entry,
    block_digest,
    clear_handle,
    codec_for,
    id_name,
    keyword_name,
    read_page,
    read_record,
    record_bytes,
    write_record,
)
from hideleaf.pir._layout import Allocator, entries_per_new_page, round_up
from hideleaf.pir._oprf import Evaluator
from hideleaf.pir._schemes import Shape
from hideleaf.pir._schemes.base import BLOCKS_MULTIPLE
from hideleaf.pir._size_classes import class_span, write_long_list
from hideleaf.pir._sources import SourceDocument
from hideleaf.spec.notices import report_progress


class Editor:
    """`file` holds the first page and `shape.blocks` blocks, which `index` describes.

    `usual_span` is that of the first size class, or None in a library without classes.
    """

    def __init__(
        self,
        file: IO[bytes],
        shape: Shape,
        index: BlockIndex,
        seed: bytes,
        oprf_secret: bytes,
        usual_span: int | None,
    ) -> None:
        self.shape, self.index, self.seed, self.oprf_secret = shape, index, seed, oprf_secret
        self.usual_span = usual_span
        self.changed_blocks: set[int] = set()
        self._file, self._length = file, shape.blocks * shape.block_bytes
        self._position = -1
        self._codec = codec_for(bool(oprf_secret))
        self._handle: Callable[[bytes], bytes] = (
            Evaluator(oprf_secret).handle if oprf_secret else functools.partial(clear_handle, seed)
        )

    def edit(
        self, inventory: Inventory, put: Sequence[SourceDocument], remove: Collection[str]
    ) -> None:
        """Store and remove documents, and update the inventory, index and shape."""
        length, stored = self.shape.block_bytes, inventory.documents
        ids = {*remove, *(document.id for document in put)}
        words = {word for name in ids & stored.keys() for word in stored[name].keywords}
        words.update(word for document in put for word in document.keywords or ())
        before = _entries(inventory, ids, words)
        dropped = {name: stored.pop(name) for name in ids & stored.keys()}
        for name in remove:
            inventory.titles.pop(name, None)
        for old in dropped.values():
            self._write(old.offset, self._codec.padding(old.size))
        used = [(kept.offset, kept.size) for kept in stored.values()]
        used += [(page * length, length) for page in self.index.pages]
        space = Allocator(length, used, unit=length if inventory.layout == "basic" else 1)
        longest = max((record_bytes(d.id, d.size) for d in put), default=0)
        span = max(self.shape.span, -(-(longest + self._codec.record_overhead) // length))
        if self.oprf_secret:
            # A reader sees their document's offset, which must not show its rank in the source.
            put = secrets.SystemRandom().sample(put, len(put))
        for done, document in enumerate(put):
            content = document.read()
            key, record = self._codec.encrypt(write_record(document.id, content))
            offset = space.take(len(record), self.span_of(len(record), span))
            self._write(offset, record)
            keywords = document.keywords
            if keywords is None:
                keywords = tuple(dropped[document.id].keywords) if document.id in dropped else ()
            if document.title is not None:
                inventory.titles[document.id] = document.title
            digest = hashlib.sha256(content).hexdigest()
            stored[document.id] = StoredDocument(offset, len(record), key.hex(), digest, keywords)
            if done % 256 == 0:
                report_progress(f"stored {done:,} of {len(put):,} documents")
        self._edit_pages(before, _entries(inventory, ids, words), space)
        blocks = round_up(max(-(-space.end // length), self.shape.blocks, span), BLOCKS_MULTIPLE)
        self._write(blocks * length, b"")
        self.shape = Shape(blocks, length, span)
        self._renew_digests()

    def span_of(self, size: int, span: int) -> int:
        """Return how many blocks are fetched for a record of this size."""
        return class_span(-(-size // self.shape.block_bytes), self.usual_span or span, span)

    def long_list(self, inventory: Inventory) -> bytes:
        if self.usual_span is None:
            return b""
        usual_bytes = self.usual_span * self.shape.block_bytes
        long = {name: kept for name, kept in inventory.documents.items() if kept.size > usual_bytes}
        words = {word for kept in long.values() for word in kept.keywords}
        spans = {
            self._codec.tag(self._handle(name)): self.span_of(entry.size, self.shape.span)
            for name, entry in _entries(inventory, set(long), words).items()
            if entry.size > usual_bytes
        }
        return write_long_list(self.usual_span, spans)

    def read_block(self, number: int) -> bytes:
        return self._read(number * self.shape.block_bytes, self.shape.block_bytes)

    def read_content(self, stored: StoredDocument) -> bytes:
        record = self._read(stored.offset, stored.size)
        return read_record(self._codec.decrypt(bytes.fromhex(stored.key), record))[1]

    def _read(self, offset: int, size: int) -> bytes:
        self._position = -1
        self._file.seek(len(FIRST_PAGE) + offset)
        return self._file.read(size)

    def _write(self, offset: int, content: bytes) -> None:
        if offset > self._length:
            self._write(self._length, self._codec.padding(offset - self._length))
        if offset != self._position:  # A seek would empty the file's buffer.
            self._file.seek(len(FIRST_PAGE) + offset)
        self._position = offset + self._file.write(content)
        self._length = max(self._length, self._position)
        length = self.shape.block_bytes
        self.changed_blocks.update(range(offset // length, -(-self._position // length)))

    def _edit_pages(
        self, before: Mapping[bytes, Entry], after: Mapping[bytes, Entry], space: Allocator
    ) -> None:
        report_progress("writing the directory")
        index, codec, length = self.index, self._codec, self.shape.block_bytes
        if not index.pages:
            index.first_tags, index.pages = [NO_TAG], [space.take(length, 1) // length]
            self._write_page(index.pages[0], [])
        edits: dict[int, dict[bytes, bytes]] = defaultdict(dict)
        for name in before.keys() | after.keys():
            if (entry := after.get(name)) != before.get(name):
                handle = self._handle(name)
                tag = codec.tag(handle)
                edits[index.page_of(tag)][tag] = codec.write_entry(handle, entry) if entry else b""
        fences = list(zip(index.first_tags, index.pages, strict=True))
        for page, edited in edits.items():
            merged = read_page(self.read_block(page), codec.entry_bytes) | edited
            first, *others = self._split(sorted(filter(None, merged.values())))
            self._write_page(page, first)
            for entries in others:
                fences.append((entries[0][:TAG_BYTES], space.take(length, 1) // length))
                self._write_page(fences[-1][1], entries)
        index.first_tags, index.pages = map(list, zip(*sorted(fences), strict=True))

    def _split(self, entries: list[bytes]) -> list[list[bytes]]:
        length, entry_bytes = self.shape.block_bytes, self._codec.entry_bytes
        if len(entries) * entry_bytes <= length:
            return [entries]
        count, pages = len(entries), -(-len(entries) // entries_per_new_page(length, entry_bytes))
        return [entries[k * count // pages : (k + 1) * count // pages] for k in range(pages)]

    def _write_page(self, number: int, entries: Iterable[bytes]) -> None:
        length = self.shape.block_bytes
        self._write(number * length, b"".join(entries).ljust(length, b"\0"))

    def _renew_digests(self) -> None:
        digests = self.index.digests
        digests.extend(bytes(self.shape.blocks * DIGEST_BYTES - len(digests)))
        for number in sorted(self.changed_blocks):
            start = number * DIGEST_BYTES
            digest = block_digest(self.seed, number, self.read_block(number))
            digests[start : start + DIGEST_BYTES] = digest


def _entries(inventory: Inventory, ids: set[str], words: set[str]) -> dict[bytes, Entry]:
    """Return the entries of these ids and keywords. The documents of a keyword are ranked by id."""
    stored = inventory.documents

    def entry(name: str, matches: int) -> Entry:
        document = stored[name]
        return Entry(document.offset, document.size, matches, bytes.fromhex(document.key))

    entries = {id_name(name): entry(name, 1) for name in ids & stored.keys()}
    sharing = defaultdict(list)
    for name, document in stored.items() if words else ():
        for word in words.intersection(document.keywords):
            sharing[word].append(name)
    for word, names in sharing.items():
        for rank, name in enumerate(sorted(names)):
            entries[keyword_name(word, rank)] = entry(name, len(names))
    return entries
