"""What every HTTP service needs: a bound on request bodies, a rate limit, and a running server.

This module needs FastAPI and uvicorn, so import it only after `require_extra`.
"""

import asyncio
import contextlib
import ipaddress
import math
import os
import socket
import ssl
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Self

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from starlette.requests import ClientDisconnect

from hideleaf.core.connections import MAX_CONNECTIONS, SLOWEST_BYTES_A_SECOND, Acceptor, Timed
from hideleaf.core.network import cannot_listen, proxy_networks
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName

_PATIENCE_SECONDS = 20
_REMEMBERED_CLIENTS = 100_000


def bare_app() -> FastAPI:
    """Return an app without the generated pages, which load scripts from other hosts, and without
    telemetry, which would hand requests to any OpenTelemetry exporter that the process has."""
    return FastAPI(
        openapi_url=None,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )


async def read_body(request: Request, limit: int) -> bytes:
    """Return a request's body. One that is too long or too slow is refused without being held."""
    too_long = HTTPException(413, f"the request is over the limit of {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_long
    body, loop = bytearray(), asyncio.get_running_loop()
    deadline = loop.time() + _PATIENCE_SECONDS
    try:
        async with asyncio.timeout_at(deadline) as timeout:
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_long
                timeout.reschedule(deadline + len(body) / SLOWEST_BYTES_A_SECOND)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "the request did not arrive in time") from None
    return bytes(body)


class RateLimit:
    """Each address may spend `allowance` at once, and regains it evenly over `seconds`.

    Addresses stay in memory only. Use it from one thread, such as the event loop's.
    """

    def __init__(
        self, allowance: int, seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._allowance, self._rate, self._clock = allowance, allowance / seconds, clock
        self._balances: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def spend(self, request: Request, cost: int = 1) -> None:
        """Charge the request's sender, or refuse with 429."""
        client, now = _network(request.client.host if request.client else ""), self._clock()
        balance, then = self._balances.pop(client, (self._allowance, now))
        balance = min(self._allowance, balance + (now - then) * self._rate)
        self._balances[client] = (balance - cost if cost <= balance else balance, now)
        if len(self._balances) > _REMEMBERED_CLIENTS:
            self._balances.popitem(last=False)
        if cost > self._allowance:
            raise HTTPException(429, "this is more than the rate limit ever allows at once")
        if cost > balance:
            wait = math.ceil((cost - balance) / self._rate)
            raise HTTPException(429, "the rate limit is reached", {"Retry-After": str(wait)})


def _network(host: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or int(address) >> 64)


class Server:
    """An app that is being served on a thread of its own, at `url`. Port 0 takes a free one."""

    def __init__(
        self,
        app: FastAPI,
        host: str,
        port: int,
        *,
        tls_cert: PathName | None = None,
        tls_key: PathName | None = None,
        trust_proxy: Sequence[str] = (),
    ) -> None:
        if tls_key and not tls_cert:
            raise HideleafError("`tls_key=` needs `tls_cert=`")
        config = uvicorn.Config(
            Timed(app),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            # Otherwise any client on this machine could name its own address.
            proxy_headers=bool(trust_proxy),
            forwarded_allow_ips=proxy_networks(trust_proxy),
            ssl_certfile=tls_cert and os.fspath(tls_cert),
            ssl_keyfile=tls_key and os.fspath(tls_key),
            # Clients drop an idle connection after about 5 s. Were that also the server's time,
            # a request could cross the server's hanging up, and be lost.
            timeout_keep_alive=_PATIENCE_SECONDS,
            timeout_graceful_shutdown=5,
        )
        try:
            config.load()
        except (ssl.SSLError, OSError):
            raise HideleafError("`tls_cert=` and `tls_key=` must be a matching PEM pair") from None
        listener = _listen(host, port)
        shown = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if tls_cert else 'http'}://{shown}:{listener.getsockname()[1]}"
        self._server = Acceptor(config, listener)
        self._thread = threading.Thread(target=self._server.serve_until_told, daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until Ctrl-C, or until another thread calls `close`."""
        with self, contextlib.suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                time.sleep(0.2)

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    require_range("port", port, 0, 65_535)
    try:
        listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except OSError as error:
        raise cannot_listen(host, port, error, "change `port=` or `host=`") from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
