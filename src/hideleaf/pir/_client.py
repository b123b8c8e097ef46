"""The client's side of the protocol.

Every name costs one directory page and then `span` blocks, found or not. Once a query has left,
nothing that it returns may change what is sent next: a fault is noted, and raised at the very end.
"""

import hashlib
import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, NamedTuple

from hideleaf.pir._cache import Cache
from hideleaf.pir._directory import (
    BlockIndex,
    Entry,
    clear_handle,
    codec_for,
    read_page,
    read_record,
)
from hideleaf.pir._manifest import MAX_MANIFEST_BYTES, read_manifest
from hideleaf.pir._oprf import BLINDED_BYTES, EVALUATED_BYTES, Blinding
from hideleaf.pir._wire import BINDING_BYTES, MANIFEST, OPRF, QUERY, ServerLink, same_server
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.notices import report_progress
from hideleaf.spec.temporary import scratch_file

_SPOOL_BYTES = 64 << 20


class FetchedDocument(NamedTuple):
    id: str
    content: bytes
    matches: int


class PirClient:
    """A library whose manifest, publisher, index and hint have been checked."""

    def __init__(self, links: Sequence[ServerLink], publisher: str | None, cache: Cache) -> None:
        signed, *others = (link.request(MANIFEST, None, MAX_MANIFEST_BYTES) for link in links)
        self.manifest = manifest = read_manifest(signed, f"the manifest at {links[0].name}")
        self._scheme = manifest.make_scheme()
        if len(links) != self._scheme.servers:
            wanted = "one server" if self._scheme.servers == 1 else "two independent servers"
            raise HideleafError(f"`server=` must name {wanted} for this {manifest.scheme} library")
        if others and links[0].instance and links[0].instance == links[1].instance:
            raise same_server()
        if others and others != [signed]:
            raise MismatchError("the two servers differ; both must serve copies of one database")
        cache.check_publisher([link.name for link in links], manifest.fingerprint, publisher)
        index, self._hint = cache.index_and_hint(links[0], manifest, signed)
        try:
            self._index = BlockIndex.read(index, manifest.blocks)
        except ValueError:
            raise MismatchError("the publisher signed an index that is not valid") from None
        self._links, self._binding = links, hashlib.sha256(signed).digest()
        self._codec = codec_for(manifest.oprf_key is not None)
        self._valid = True

    def fetch(self, names: Sequence[bytes]) -> list[FetchedDocument | None]:
        """Return each name's document, or None where it is absent, and close the links."""
        blocks, length, span = self.manifest.blocks, self.manifest.block_bytes, self.manifest.span
        handles = self._handles(names)
        pages = self._blocks([self._index.page_of(self._codec.tag(h)) for h in handles])
        entries = [self._entry(handle, page) for handle, page in zip(handles, pages, strict=True)]
        firsts = [min(entry.offset // length if entry else 0, blocks - span) for entry in entries]
        with (
            io.BytesIO() if len(names) * span * length <= _SPOOL_BYTES else scratch_file() as spool
        ):
            for block in self._blocks([first + k for first in firsts for k in range(span)]):
                spool.write(block)
            # A server sees when the connection ends. Cutting out and saving records takes a time
            # that follows their lengths, so it comes afterwards.
            for link in self._links:
                link.close()
            found = [
                entry and self._record(entry, spool, place * span * length, first * length)
                for place, (entry, first) in enumerate(zip(entries, firsts, strict=True))
            ]
        if not self._valid:
            raise MismatchError(
                "an answer is not what the publisher signed, so nothing was kept; the server may "
                "be watching who asks again, so do not retry there"
            )
        return found

    def _handles(self, names: Sequence[bytes]) -> list[bytes]:
        if self.manifest.oprf_key is None:
            return [clear_handle(self._scheme.seed, name) for name in names]
        blinding = Blinding(names)
        size = len(blinding.request) // BLINDED_BYTES * EVALUATED_BYTES
        reply = self._post(self._links[0], OPRF, blinding.request, size)
        return blinding.handles(reply, bytes.fromhex(self.manifest.oprf_key))

    def _blocks(self, numbers: Sequence[int]) -> Iterator[bytes]:
        scheme, length = self._scheme, self.manifest.block_bytes
        with ThreadPoolExecutor(1) as second_server:
            for done in range(0, len(numbers), scheme.queries_per_request):
                report_progress(f"asking for block {done + 1:,} of {len(numbers):,}")
                some = numbers[done : done + scheme.queries_per_request]
                size = len(some) * scheme.answer_bytes
                queries, secrets = scheme.make_queries(some)
                pending = [
                    second_server.submit(self._post, link, QUERY, query, size)
                    for link, query in zip(self._links[1:], queries[1:], strict=True)
                ]
                answers = [self._post(self._links[0], QUERY, queries[0], size)]
                answers += [future.result() for future in pending]
                content = scheme.decode(secrets, answers, self._hint)
                for place, number in enumerate(some):
                    block = content[place * length : (place + 1) * length]
                    self._valid &= self._index.verifies(scheme.seed, number, block)
                    yield block

    def _post(self, link: ServerLink, route: str, body: bytes, size: int) -> bytes:
        """Failing here leaks nothing: length and prefix are the same for every document."""
        reply = link.request(route, self._binding + body, BINDING_BYTES + size)
        if len(reply) != BINDING_BYTES + size or not reply.startswith(self._binding):
            raise MismatchError(f"{link.name} sent an answer that is cut off, altered or stale")
        return reply[BINDING_BYTES:]

    def _entry(self, handle: bytes, page: bytes) -> Entry | None:
        codec = self._codec
        stored = read_page(page, codec.entry_bytes).get(codec.tag(handle))
        try:
            # A miss does the same work on an empty slot.
            entry = codec.read_entry(handle, stored or bytes(codec.entry_bytes))
        except ValueError:
            self._valid &= stored is None
            return None
        return entry if stored else None

    def _record(
        self, entry: Entry, spool: IO[bytes], spooled_at: int, origin: int
    ) -> FetchedDocument | None:
        start = entry.offset - origin
        try:
            if start + entry.size > self.manifest.span * self.manifest.block_bytes:
                raise ValueError("the record is outside the blocks")
            spool.seek(spooled_at + start)
            record = self._codec.decrypt(entry.key, spool.read(entry.size))
            return FetchedDocument(*read_record(record), entry.matches)
        except ValueError:
            self._valid = False
            return None
