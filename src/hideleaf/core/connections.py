"""Accept connections, and hang up on clients that stall, so that none can crowd the others out.

uvicorn times a connection only between requests, and accepts new ones until no file can be opened.
This module needs uvicorn, so import it only after `require_extra`.
"""

import asyncio
import contextlib
import math
import socket
import sys
import time

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STALLED_SECONDS, SLOWEST_BYTES_A_SECOND = 30, 32 << 10
MAX_CONNECTIONS = 2048
_GRACE_SECONDS = 1


class _Connection:
    def __init__(self, accepted: socket.socket) -> None:
        self.socket = accepted
        self.waiting_since = time.monotonic()
        """Since when it has been the client's turn. Infinite while it is the server's."""
        self.read_by = 0.0
        """When the slowest reader would have all that was sent."""

    @property
    def due(self) -> float:
        return max(self.waiting_since, self.read_by)

    def hang_up(self) -> None:
        # The event loop then sees the connection end, at whatever stage, and closes it.
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


class Timed:
    """An app that notes on each connection whose turn it is."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection: _Connection = scope["state"].pop("connection")

        async def timed_receive() -> Message:
            connection.waiting_since = time.monotonic()
            message = await receive()
            connection.waiting_since = math.inf
            return message

        async def timed_send(message: Message) -> None:
            now = connection.waiting_since = time.monotonic()
            await send(message)
            seconds = len(message.get("body", b"")) / SLOWEST_BYTES_A_SECOND
            connection.read_by = max(now, connection.read_by) + seconds

        connection.waiting_since = math.inf
        try:
            await self._app(scope, timed_receive, timed_send)
        finally:
            connection.waiting_since = time.monotonic()


class Acceptor(uvicorn.Server):
    """Serves a `Timed` app. When it is full, the connections that have stalled longest give way."""

    def __init__(self, config: uvicorn.Config, listener: socket.socket) -> None:
        super().__init__(config)
        listener.setblocking(False)
        self._listener = listener
        self._open: list[_Connection] = []
        self._greeting: set[asyncio.Task[None]] = set()
        # The rest are for the store, and for temporary files.
        self._capacity = min(MAX_CONNECTIONS, _open_files_allowed() * 3 // 4)

    def serve_until_told(self) -> None:
        # Other kinds of loop take a socket over, so that it could not be hung up from here.
        with self._listener, asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(self.serve(sockets=[]))

    async def main_loop(self) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in (self._accept(), self._drop_stalled())]
            await super().main_loop()
            for task in tasks:
                task.cancel()
        self._listener.close()

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            while len(self._open) >= self._capacity and self._still_open() >= self._capacity:
                await self._make_room()
            try:
                accepted, _ = await loop.sock_accept(self._listener)
            except ConnectionError:
                continue
            except OSError:
                # Something else has used up the open files.
                await self._make_room()
                continue
            self._open.append(connection := _Connection(accepted))
            self._greeting.add(task := loop.create_task(self._greet(connection)))
            task.add_done_callback(self._greeting.discard)

    async def _greet(self, connection: _Connection) -> None:
        protocol = self.config.http_protocol_class(  # type: ignore[call-arg]
            config=self.config, server_state=self.server_state, app_state={"connection": connection}
        )
        with contextlib.suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: protocol, connection.socket, ssl=self.config.ssl
            )

    def _still_open(self) -> int:
        self._open = [each for each in self._open if each.socket.fileno() >= 0]
        return len(self._open)

    async def _make_room(self) -> None:
        quarter = self._still_open() // 4 + 1
        for connection in sorted(self._open, key=lambda each: each.due)[:quarter]:
            if time.monotonic() - connection.waiting_since > _GRACE_SECONDS:
                connection.hang_up()
        await asyncio.sleep(0.05)

    async def _drop_stalled(self) -> None:
        while True:
            await asyncio.sleep(STALLED_SECONDS / 30)
            self._still_open()
            for connection in self._open:
                if time.monotonic() - connection.due > STALLED_SECONDS:
                    connection.hang_up()


def _open_files_allowed() -> int:
    if sys.platform == "win32":
        return 512  # What `select` can watch there.
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit
