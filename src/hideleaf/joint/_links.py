"""A link between each pair of parties: TLS 1.3, with both certificates pinned."""

import asyncio
import contextlib
import json
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from hideleaf.core.network import cannot_listen
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.notices import report_progress

PROTOCOL = 1
MAX_FRAME_BYTES = 1 << 30
_HEARTBEAT = b"\xff\xff\xff\xff"
_TICK_SECONDS = 0.25

Address = tuple[str, int]
Message = TypeVar("Message")


@dataclass(frozen=True)
class Roster:
    """`pid` is our index. Each listens for later ones, so the last has no address."""

    names: list[str]
    certificates: list[bytes]
    addresses: list[Address]
    pid: int
    key: Path
    terms: str
    timeout: float


class PeerLink:
    """Frames to and from one party. A read fails, and never hangs, once that party is gone."""

    def __init__(
        self, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, timeout: float
    ) -> None:
        self.name, self.timeout = name, timeout
        self._reader, self._writer = reader, writer
        self._frames: asyncio.Queue[bytes | str] = asyncio.Queue()
        self._silence = 0.0
        self._tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._watch())]

    def send(self, payload: bytes) -> None:
        self._writer.write(len(payload).to_bytes(4) + payload)

    async def receive(self) -> bytes:
        if isinstance(frame := await self._frames.get(), str):
            raise HideleafError(frame)
        return frame

    async def exchange(self, message: Message, shape: type[Message]) -> Message:
        """Send a JSON value, and return the one that the other party sent at the same step."""
        self.send(json.dumps(message).encode())
        try:
            return TypeAdapter(shape).validate_json(await self.receive(), strict=True)
        except ValidationError:
            raise self.protocol_error() from None

    async def exchange_counts(self, counts: list[int], expected: int) -> list[int]:
        theirs = await self.exchange(counts, list[int])
        if len(theirs) != expected or not all(0 <= count < 1 << 32 for count in theirs):
            raise self.protocol_error()
        return theirs

    def protocol_error(self) -> HideleafError:
        return HideleafError(
            f"{self.name} sent a message that is not in the protocol; check that all parties have "
            "one version of hideleaf"
        )

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._writer.close()
        with contextlib.suppress(OSError):
            await asyncio.wait_for(self._writer.wait_closed(), 2)

    async def _read(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                header, self._silence = await self._reader.readexactly(4), 0
                if header == _HEARTBEAT:
                    continue
                if (size := int.from_bytes(header)) > MAX_FRAME_BYTES:
                    break
                frame = bytearray()
                while len(frame) < size:
                    frame += await self._reader.readexactly(min(size - len(frame), 1 << 16))
                    self._silence = 0
                self._frames.put_nowait(bytes(frame))
        self._frames.put_nowait(
            f"the connection to {self.name} was lost; see what it reported, check that its "
            "agreement has your certificate, and start all parties again"
        )

    async def _watch(self) -> None:
        # Counting ticks, not clock time, keeps our own long steps from timing the peer out.
        while self._silence < self.timeout:
            await asyncio.sleep(_TICK_SECONDS)
            self._silence += _TICK_SECONDS
            if not self._writer.is_closing():
                self._writer.write(_HEARTBEAT)
        self._frames.put_nowait(
            f"{self.name} has been silent for {self.timeout:.0f} s; start all parties again, with "
            "a longer `timeout=` if it is only slow"
        )


@contextlib.asynccontextmanager
async def connect(roster: Roster) -> AsyncIterator[dict[int, PeerLink]]:
    """Yield a link to each other party, by its id, once all have sent the same terms."""
    links: dict[int, PeerLink] = {}
    try:
        await _open_links(roster, links)
        hello = {"protocol": PROTOCOL, "terms": roster.terms}
        replies = [link.exchange(hello, dict[str, Any]) for link in links.values()]
        for link, theirs in zip(links.values(), await asyncio.gather(*replies), strict=True):
            if theirs.get("protocol") != PROTOCOL:
                raise MismatchError(f"{link.name} has another version of hideleaf; use the same")
            if theirs.get("terms") != roster.terms:
                raise MismatchError(f"{link.name} has another agreement or task; use the same")
        yield links
    finally:
        await asyncio.gather(*(link.close() for link in links.values()))


async def _open_links(roster: Roster, links: dict[int, PeerLink]) -> None:
    def admit(pids: range, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        certificate = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        for pid in pids:
            if certificate == roster.certificates[pid] and pid not in links:
                links[pid] = PeerLink(roster.names[pid], reader, writer, roster.timeout)
                return
        writer.close()

    earlier, later = range(roster.pid), range(roster.pid + 1, len(roster.names))
    server = None
    if later:
        host, port = roster.addresses[roster.pid]
        context = _context(ssl.PROTOCOL_TLS_SERVER, roster, later)
        try:
            server = await asyncio.start_server(
                lambda *stream: admit(later, *stream), host, port, ssl=context
            )
        except OSError as error:
            raise cannot_listen(host, port, error, "fix the address, or pass `listen=`") from None

    async def dial(pid: int) -> None:
        only = range(pid, pid + 1)
        context = _context(ssl.PROTOCOL_TLS_CLIENT, roster, only)
        while pid not in links:
            try:
                admit(only, *await asyncio.open_connection(*roster.addresses[pid], ssl=context))
            except ssl.SSLCertVerificationError:
                raise MismatchError(
                    f"the party at the address of {roster.names[pid]} has another certificate "
                    "than the agreement gives; check both"
                ) from None
            except OSError:
                pass
            await asyncio.sleep(0.1)

    def absent() -> str:
        return " and ".join(roster.names[p] for p in (*earlier, *later) if p not in links)

    report_progress(f"waiting for {absent()}")
    try:
        async with asyncio.timeout(roster.timeout):
            await asyncio.gather(*map(dial, earlier))
            while len(links) < len(roster.names) - 1:
                await asyncio.sleep(0.05)
    except TimeoutError:
        if absent():
            raise HideleafError(
                f"{absent()} did not connect within {roster.timeout:g} s; check that all parties "
                "are running with the same addresses and certificates, or raise `timeout=`"
            ) from None
    finally:
        if server:
            server.close()


def _context(side: Any, roster: Roster, trusted: range) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.load_cert_chain(roster.key)
    context.load_verify_locations(cadata=b"".join(roster.certificates[p] for p in trusted))
    return context
