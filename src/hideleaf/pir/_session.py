"""A reader's checked connection to a library, and the private fetching of numbered blocks.

Once a query has left, nothing that it returns may change the number or the size of the requests
that follow: a fault is noted, and raised at the very end.
"""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from hideleaf.pir._cache import Cache, parse_fingerprint
from hideleaf.pir._directory import verifies
from hideleaf.pir._manifest import MAX_MANIFEST_BYTES, Manifest, read_manifest
from hideleaf.pir._wire import BINDING_BYTES, MANIFEST, ServerLink, same_server
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import report_progress

Index = TypeVar("Index")


def connected(server: Sequence[str] | str) -> contextlib.AbstractContextManager[list[ServerLink]]:
    require_extra("pir", "httpx")
    from hideleaf.pir._http import links_to

    return links_to(server)


class Session:
    """A library whose manifest and publisher have been checked."""

    def __init__(self, links: Sequence[ServerLink], publisher: str | None, cache: Cache) -> None:
        expected = None if publisher is None else parse_fingerprint(publisher)
        signed, *others = (link.request(MANIFEST, None, MAX_MANIFEST_BYTES) for link in links)
        self.manifest = manifest = read_manifest(signed, f"the manifest at {links[0].name}")
        if len(links) != (servers := manifest.make_scheme().servers):
            wanted = "one server" if servers == 1 else "two independent servers"
            raise HideleafError(f"`server=` must name {wanted} for this {manifest.scheme} library")
        if others and links[0].instance and links[0].instance == links[1].instance:
            raise same_server()
        if others and others != [signed]:
            raise MismatchError("the two servers differ; both must serve copies of one database")
        cache.check_publisher([link.name for link in links], manifest.fingerprint, expected)
        self.links, self.cache, self._signed = links, cache, signed
        self._binding = hashlib.sha256(signed).digest()
        self.valid = True

    def index_and_hint(
        self, read: Callable[[bytes, int], Index], search: bool = False
    ) -> tuple[Index, bytes]:
        """Return the index, as `read` parses it, and the hint: the documents', or the search's."""
        index, hint = self.cache.index_and_hint(self.links[0], self.manifest, self._signed, search)
        try:
            return read(index, self.manifest.describing(search).blocks), hint
        except ValueError:
            raise MismatchError("the publisher signed an index that is not valid") from None

    def post(self, link: ServerLink, route: str, body: bytes, size: int) -> bytes:
        """Failing here leaks nothing: length and prefix are the same for every document."""
        reply = link.request(route, self._binding + body, BINDING_BYTES + size)
        if len(reply) != BINDING_BYTES + size or not reply.startswith(self._binding):
            raise MismatchError(f"{link.name} sent an answer that is cut off, altered or stale")
        return reply[BINDING_BYTES:]

    def close(self) -> None:
        """A server sees when the connection ends, so work that follows the answers comes later."""
        for link in self.links:
            link.close()

    @contextlib.contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError):
            self.valid = False

    def raise_faults(self) -> None:
        if not self.valid:
            raise MismatchError(
                "an answer is not what the publisher signed, so nothing was kept; the server may "
                "be watching who asks again, so do not retry there"
            )

    def summary(self) -> dict[str, Any]:
        """Return the fields that every reader's result has."""
        traffic = [exchange for link in self.links for exchange in link.traffic]
        return {
            "scheme": self.manifest.scheme,
            "version": self.manifest.version,
            "publisher": self.manifest.fingerprint,
            "requests": len(traffic),
            "upload_bytes": sum(exchange.sent for exchange in traffic),
            "download_bytes": sum(exchange.received for exchange in traffic),
        }


@dataclass
class BlockReader:
    """Fetches the blocks that `manifest` describes and `route` serves."""

    session: Session
    manifest: Manifest
    route: str
    digests: bytes | bytearray
    hint: bytes

    def blocks(self, numbers: Sequence[int]) -> Iterator[bytes]:
        """Yield each block. One that fails its check is noted, and comes as zeros."""
        session, scheme = self.session, self.manifest.make_scheme()
        (first, *others), length = session.links, self.manifest.block_bytes
        with ThreadPoolExecutor(1) as second_server:
            for done in range(0, len(numbers), scheme.queries_per_request):
                report_progress(f"asking for block {done + 1:,} of {len(numbers):,}")
                some = numbers[done : done + scheme.queries_per_request]
                size = len(some) * scheme.answer_bytes
                queries, secrets = scheme.make_queries(some)
                pending = [
                    second_server.submit(session.post, link, self.route, query, size)
                    for link, query in zip(others, queries[1:], strict=True)
                ]
                answers = [session.post(first, self.route, queries[0], size)]
                answers += [future.result() for future in pending]
                content = scheme.decode(secrets, answers, self.hint)
                for place, number in enumerate(some):
                    block = content[place * length : (place + 1) * length]
                    signed = verifies(self.digests, scheme.seed, number, block)
                    session.valid &= signed
                    yield block if signed else bytes(length)
