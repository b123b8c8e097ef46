"""Serve a database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hideleaf.core.network import is_loopback, origin_of
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_range, split_commas
from hideleaf.spec.output import PathName

if TYPE_CHECKING:
    from hideleaf.core.serving import Server


@dataclass(frozen=True)
class ServeResult:
    """A running server. Leaving its `with` block closes it."""

    url: str
    scheme: str
    symmetric: bool
    version: int
    publisher: str
    _server: "Server" = field(repr=False)

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        self._server.wait()

    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def serve(
    database: PathName,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    rate_limit: int = 600,
    tls_cert: PathName | None = None,
    tls_key: PathName | None = None,
    trust_proxy: Sequence[str] | str = (),
    allow_origin: Sequence[str] | str = (),
) -> ServeResult:
    """Check a database, and start to serve it in the background, with a reader's page at `/`.

    Use the result in `with`, or call its `wait` or `close`. Updates need no restart.

    Args:
        database: A file that `build` wrote.
        host: The address to listen on.
        port: The port to listen on; 0 takes a free one.
        rate_limit: How many names an address may look up in an hour, in a symmetric library.
        tls_cert: A PEM certificate chain, to serve HTTPS.
        tls_key: Its private key, if that is in a file of its own.
        trust_proxy: The addresses, networks or names of proxies whose X-Forwarded-For is believed.
        allow_origin: Other sites whose reader's pages may use this server.

    Example:
        >>> import hideleaf
        >>> _ = hideleaf.pir.build("books", output="books.pir")
        >>> with hideleaf.pir.serve("books.pir", port=0) as server:
        ...     server.url.startswith("http://127.0.0.1:"), server.version
        (True, 1)
    """
    require_extra("pir", "fastapi", "uvicorn")
    from hideleaf.core.serving import RateLimit, Server
    from hideleaf.pir._routes import Reloader, make_app

    require_range("rate_limit", rate_limit, 1)
    origins = [origin_of(origin) for origin in split_commas(allow_origin)]
    current = Reloader(Path(database))
    manifest = current.service.database.manifest
    server = Server(
        make_app(current, RateLimit(rate_limit, seconds=3600), origins),
        host,
        port,
        tls_cert=tls_cert,
        tls_key=tls_key,
        trust_proxy=[trust_proxy] if isinstance(trust_proxy, str) else trust_proxy,
    )
    if not (tls_cert or trust_proxy or is_loopback(host)):
        log.warning("readers on other machines refuse plain HTTP; set `tls_cert=`, or use a proxy")
    symmetric = manifest.oprf_key is not None
    return ServeResult(
        server.url, manifest.scheme, symmetric, manifest.version, manifest.fingerprint, server
    )
