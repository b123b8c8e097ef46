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
class Meeting:
    """Each party listens for those after it, so the last has no address."""

    names: list[str]
    certificates: list[bytes]
    addresses: list[Address]
    place: int
    key: Path
    terms: str
    timeout: float


class Link:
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

    async def swap(self, message: Message, shape: type[Message]) -> Message:
        """Send a JSON value, and return the one that the other party sent at the same step."""
        self.send(json.dumps(message).encode())
        try:
            return TypeAdapter(shape).validate_json(await self.receive(), strict=True)
        except ValidationError:
            raise self.garbled() from None

    async def swap_counts(self, counts: list[int], expected: int) -> list[int]:
        theirs = await self.swap(counts, list[int])
        if len(theirs) != expected or not all(0 <= count < 1 << 32 for count in theirs):
            raise self.garbled()
        return theirs

    def garbled(self) -> HideleafError:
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
        # Ticks are counted, not timed, so that our own long steps are not taken for its silence.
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
async def meet(meeting: Meeting) -> AsyncIterator[dict[int, Link]]:
    """Yield a link to each other party, by its place, once all have shown the same terms."""
    links: dict[int, Link] = {}
    try:
        await _connect(meeting, links)
        hello = {"protocol": PROTOCOL, "terms": meeting.terms}
        heard = await asyncio.gather(*(link.swap(hello, dict[str, Any]) for link in links.values()))
        for link, theirs in zip(links.values(), heard, strict=True):
            if theirs.get("protocol") != PROTOCOL:
                raise MismatchError(f"{link.name} has another version of hideleaf; use the same")
            if theirs.get("terms") != meeting.terms:
                raise MismatchError(f"{link.name} has another agreement or task; use the same")
        yield links
    finally:
        await asyncio.gather(*(link.close() for link in links.values()))


async def _connect(meeting: Meeting, links: dict[int, Link]) -> None:
    def admit(places: range, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        shown = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        for place in places:
            if shown == meeting.certificates[place] and place not in links:
                links[place] = Link(meeting.names[place], reader, writer, meeting.timeout)
                return
        writer.close()

    earlier, later = range(meeting.place), range(meeting.place + 1, len(meeting.names))
    server = None
    if later:
        host, port = meeting.addresses[meeting.place]
        context = _context(ssl.PROTOCOL_TLS_SERVER, meeting, later)
        try:
            server = await asyncio.start_server(
                lambda *stream: admit(later, *stream), host, port, ssl=context
            )
        except OSError as error:
            raise cannot_listen(host, port, error, "fix the address, or pass `listen=`") from None

    async def dial(place: int) -> None:
        only = range(place, place + 1)
        context = _context(ssl.PROTOCOL_TLS_CLIENT, meeting, only)
        while place not in links:
            try:
                admit(only, *await asyncio.open_connection(*meeting.addresses[place], ssl=context))
            except ssl.SSLCertVerificationError:
                raise MismatchError(
                    f"the party at the address of {meeting.names[place]} has another certificate "
                    "than the agreement gives; check both"
                ) from None
            except OSError:
                pass
            await asyncio.sleep(0.1)

    def absent() -> str:
        return " and ".join(meeting.names[p] for p in (*earlier, *later) if p not in links)

    report_progress(f"waiting for {absent()}")
    try:
        async with asyncio.timeout(meeting.timeout):
            await asyncio.gather(*map(dial, earlier))
            while len(links) < len(meeting.names) - 1:
                await asyncio.sleep(0.05)
    except TimeoutError:
        if absent():
            raise HideleafError(
                f"{absent()} did not connect within {meeting.timeout:g} s; check that all parties "
                "are running with the same addresses and certificates, or raise `timeout=`"
            ) from None
    finally:
        if server:
            server.close()


def _context(side: Any, meeting: Meeting, trusted: range) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.load_cert_chain(meeting.key)
    context.load_verify_locations(cadata=b"".join(meeting.certificates[p] for p in trusted))
    return context
