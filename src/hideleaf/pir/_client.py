"""Fetch documents by name.

Every name costs one directory page and then a number of blocks that is settled before any query
leaves, found or not: `span`, or that of the name's size class.
"""

import io
import itertools
from collections.abc import Sequence
from typing import IO, NamedTuple

from hideleaf.pir._directory import (
    BlockIndex,
    Entry,
    clear_handle,
    codec_for,
    read_page,
    read_record,
)
from hideleaf.pir._oprf import BLINDED_BYTES, EVALUATED_BYTES, Blinding
from hideleaf.pir._session import BlockReader, Session
from hideleaf.pir._size_classes import read_long_list
from hideleaf.pir._wire import OPRF, QUERY
from hideleaf.spec.errors import MismatchError
from hideleaf.spec.notices import log
from hideleaf.spec.temporary import scratch_file

_SPOOL_BYTES = 64 << 20


class FetchedDocument(NamedTuple):
    id: str
    content: bytes
    matches: int


class PirClient:
    def __init__(self, session: Session, hide_length: bool) -> None:
        self._session, self._manifest = session, session.manifest
        self._index, hint = session.index_and_hint(BlockIndex.read)
        self._reader = BlockReader(session, self._manifest, QUERY, self._index.digests, hint)
        self._codec = codec_for(self._manifest.oprf_key is not None)
        self._usual_span, self._long_spans = self._manifest.span, dict[bytes, int]()
        if self._manifest.extras.long_list and not hide_length:
            listed = session.cache.long_list(session.links[0], self._manifest)
            try:
                self._usual_span, self._long_spans = read_long_list(listed, self._manifest.span)
            except ValueError:
                raise MismatchError("the publisher signed invalid size classes") from None

    def fetch(self, names: Sequence[bytes]) -> list[FetchedDocument | None]:
        """Return each name's document, or None where it is absent, and close the links."""
        blocks, length = self._manifest.blocks, self._manifest.block_bytes
        handles = self._handles(names)
        tags = [self._codec.tag(handle) for handle in handles]
        spans = [self._long_spans.get(tag, self._usual_span) for tag in tags]
        pages = self._reader.blocks([self._index.page_of(tag) for tag in tags])
        entries = [self._entry(handle, page) for handle, page in zip(handles, pages, strict=True)]
        runs = []
        for entry, span in zip(entries, spans, strict=True):
            first = min(entry.offset // length if entry else 0, blocks - span)
            runs.append(range(first, first + span))
        with io.BytesIO() if sum(spans) * length <= _SPOOL_BYTES else scratch_file() as spool:
            for block in self._reader.blocks([number for run in runs for number in run]):
                spool.write(block)
            self._session.close()
            places = itertools.accumulate(spans, initial=0)
            found = [
                entry and self._record(entry, spool, place * length, run)
                for entry, run, place in zip(entries, runs, places, strict=False)
            ]
        self._tell_what_showed(spans)
        self._session.raise_faults()
        return found

    def _tell_what_showed(self, spans: Sequence[int]) -> None:
        for span in sorted(set(spans) - {self._usual_span}):
            alike = list(self._long_spans.values()).count(span)
            log.warning(
                f"the server could see that a long document was fetched, one of {alike:,} in its "
                "size class; `hide_length=True` makes every fetch as large as the longest"
            )

    def _handles(self, names: Sequence[bytes]) -> list[bytes]:
        if self._manifest.oprf_key is None:
            return [clear_handle(bytes.fromhex(self._manifest.seed), name) for name in names]
        blinding = Blinding(names)
        size = len(blinding.request) // BLINDED_BYTES * EVALUATED_BYTES
        reply = self._session.post(self._session.links[0], OPRF, blinding.request, size)
        return blinding.handles(reply, bytes.fromhex(self._manifest.oprf_key))

    def _entry(self, handle: bytes, page: bytes) -> Entry | None:
        codec = self._codec
        stored = read_page(page, codec.entry_bytes).get(codec.tag(handle))
        try:
            # A miss does the same work on an empty slot.
            entry = codec.read_entry(handle, stored or bytes(codec.entry_bytes))
        except ValueError:
            self._session.valid &= stored is None
            return None
        return entry if stored else None

    def _record(
        self, entry: Entry, spool: IO[bytes], spooled_at: int, run: range
    ) -> FetchedDocument | None:
        length = self._manifest.block_bytes
        with self._session.noting_faults():
            if entry.offset + entry.size > run.stop * length:
                raise ValueError("the record is outside the blocks")
            spool.seek(spooled_at + entry.offset - run.start * length)
            record = self._codec.decrypt(entry.key, spool.read(entry.size))
            return FetchedDocument(*read_record(record), entry.matches)
        return None
