"""What clients and servers share: address checks, and the wording of network failures."""

import ipaddress
import os
import socket
import ssl
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log

if TYPE_CHECKING:
    import httpx


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_networks(named: Iterable[str]) -> list[str]:
    """Return `trust_proxy=` as networks. To uvicorn, anything else never matches."""
    names = [name.strip() for each in named for name in each.split(",")]
    return ["*"] if "*" in names else [network for name in names for network in _networks(name)]


def _networks(name: str) -> list[str]:
    if name.lower() == "localhost":
        return ["127.0.0.1", "::1"]
    try:
        return [str(ipaddress.ip_network(name.strip("[]"), strict=False))]
    except ValueError:
        pass
    try:
        return sorted({str(found[4][0]) for found in socket.getaddrinfo(name, None)})
    except (OSError, UnicodeError):
        log.warning(
            "`trust_proxy=` has %r, which is no address, network or known host, so its visitors "
            "share one rate limit; give an address with no port",
            name,
        )
        return []


def server_url(server: str) -> "httpx.URL":
    """Parse a `server=` option. This needs httpx, so call it only after `require_extra`."""
    import httpx

    try:
        url = httpx.URL(server.strip())
        valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536
    except (httpx.InvalidURL, ValueError):
        valid = False
    if not valid or url.query or url.fragment or url.userinfo:
        raise HideleafError(
            "`server=` takes an address such as https://host.example or http://127.0.0.1:8000, "
            "with no password or query"
        )
    if url.scheme == "http" and not is_loopback(url.host):
        raise HideleafError(
            f"plain HTTP is for loopback only, since anyone on the way to {url.host} could read "
            "and change the traffic; use https"
        )
    return url


def origin_of(text: str) -> str:
    """Return an origin as browsers spell it."""
    if text == "*":
        return text
    try:
        parts = urlsplit(text.strip())
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        usual_port = {"http": 80, "https": 443}[parts.scheme]
        if not host or "*" in host or parts.path not in ("", "/") or parts.query:
            raise ValueError
    except (ValueError, KeyError):
        raise HideleafError(
            "`allow_origin=` takes a site with no path, such as https://shop.example, or * for all"
        ) from None
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}{'' if port in (None, usual_port) else f':{port}'}"


def raise_if_untrusted(server: str, error: BaseException | None) -> None:
    """Raise if a request failed because the server's certificate could not be verified."""
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            raise HideleafError(
                f"{server} has a certificate that is not trusted; "
                "SSL_CERT_FILE names an authority of your own"
            ) from None
        # httpcore re-raises `from None`, which keeps the original only as the context.
        error = error.__cause__ or error.__context__


def cannot_listen(host: str, port: int, error: OSError, remedy: str) -> HideleafError:
    # A failed name lookup has a negative code, which `strerror` does not know.
    cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "unknown host"
    return HideleafError(f"cannot listen on port {port} of {host} ({cause}); {remedy}")
