"""The client's connections. No request is retried, redirected or sent in the clear."""

import contextlib
import ssl
import urllib.request
from collections.abc import Iterator, Sequence

import httpx

from hideleaf.core.network import is_loopback, raise_if_untrusted, server_url
from hideleaf.pir._wire import INSTANCE_HEADER, Exchange, ServerLink, same_server
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.notices import report_progress

_TIMEOUT = httpx.Timeout(120, connect=10)
_HEADERS = {"User-Agent": "hideleaf-pir/1", "Accept-Encoding": "identity"}
_REFUSALS = {
    404: "it serves no hideleaf library there, or has just been updated; check `server=`",
    409: "the library has changed since its manifest was read, so the query is stale; ask again",
    503: "it is busy or its database is being replaced; try again later",
}

_transport: httpx.BaseTransport | None = None
"""Tests set this to watch or replace the network."""


def server_urls(servers: Sequence[str] | str) -> list[httpx.URL]:
    urls = [server_url(server) for server in ([servers] if isinstance(servers, str) else servers)]
    if not 1 <= len(urls) <= 2:
        raise HideleafError("`server=` takes one address, or two for a two-server library")
    if len({_machine(url) for url in urls}) < len(urls):
        raise same_server()
    return urls


@contextlib.contextmanager
def links_to(servers: Sequence[str] | str) -> Iterator[list[ServerLink]]:
    """Check every address, before any connection is made."""
    urls = server_urls(servers)
    # Refuse, rather than bypass the proxy: the reader may rely on it to hide their address.
    if len(urls) > 1 and any(map(_is_proxied, urls)):
        raise HideleafError(
            "a proxy is set, and one that opens both servers' traffic would learn the document; "
            "name both hosts in NO_PROXY to reach them directly"
        )
    may_use_proxy = len(urls) == 1 and not is_loopback(urls[0].host)
    with contextlib.ExitStack() as stack:
        yield [HttpLink(url, stack.enter_context(_client(url, may_use_proxy))) for url in urls]


def _client(url: httpx.URL, may_use_proxy: bool) -> httpx.Client:
    # The system's authorities take 20 ms to load. Plain HTTP gets a context that trusts nobody.
    secure = url.scheme == "https"
    context = ssl.create_default_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx.Client(
            verify=context,
            trust_env=may_use_proxy,
            timeout=_TIMEOUT,
            headers=_HEADERS,
            transport=_transport,
        )
    except (ImportError, ValueError, httpx.InvalidURL):
        raise HideleafError(
            "the proxy settings cannot be used; check HTTPS_PROXY, ALL_PROXY and NO_PROXY, and for "
            'SOCKS run pip install "httpx[socks]"'
        ) from None


def _is_proxied(url: httpx.URL) -> bool:
    is_set = not {"https", "all"}.isdisjoint(urllib.request.getproxies())
    return is_set and not (is_loopback(url.host) or urllib.request.proxy_bypass(url.host))


def _machine(url: httpx.URL) -> str | int:
    """Identify a server's operator by its host; on loopback, by its port, to allow tunnels."""
    if is_loopback(url.host):
        return url.port or (443 if url.scheme == "https" else 80)
    return url.host.rstrip(".")


class HttpLink:
    def __init__(self, url: httpx.URL, client: httpx.Client) -> None:
        self.name, self._client = str(url).rstrip("/"), client
        self.instance: str | None = None
        self.traffic: list[Exchange] = []

    def request(self, route: str, body: bytes | None, limit: int) -> bytes:
        method, content = "GET" if body is None else "POST", bytearray()
        try:
            with self._client.stream(method, self.name + route, content=body) as response:
                self._check(response)
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > limit:
                        raise MismatchError(f"{self.name} sent more than was asked for")
                    if body is None and limit > 1 << 20:
                        report_progress(f"downloaded {len(content) / limit:.0%}")
        except httpx.HTTPError as error:
            raise_if_untrusted(self.name, error)
            raise HideleafError(f"{self.name} {_what_failed(error)}") from None
        self.instance = response.headers.get(INSTANCE_HEADER, self.instance)
        self.traffic.append(Exchange(route, len(body or b""), len(content)))
        return bytes(content)

    def close(self) -> None:
        self._client.close()

    def _check(self, response: httpx.Response) -> None:
        status, wait = response.status_code, response.headers.get("Retry-After", "")
        if status == 429:
            advice = f"try again in {wait} s" if wait.isdecimal() else "ask for fewer at once"
            raise HideleafError(f"{self.name} has a rate limit, which this exceeds; {advice}")
        if status != 200:
            error = MismatchError if status == 409 else HideleafError
            cause = _REFUSALS.get(status, "check `server=`")
            raise error(f"{self.name} replied with status {status}: {cause}")
        # A small compressed reply could unpack to any size.
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise MismatchError(f"{self.name} compressed its reply, which was not asked for")


def _what_failed(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "did not reply in time; try again later"
    return "cannot be reached, or broke off; check `server=`, and that it is running"
