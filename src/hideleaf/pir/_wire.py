"""The routes, and the client's view of one server."""

from typing import NamedTuple, Protocol

from hideleaf.spec.errors import HideleafError

MANIFEST, PARTS = "/v1/pir/manifest", "/v1/pir/parts/"
QUERY, SEARCH, OPRF = "/v1/pir/query", "/v1/pir/search", "/v1/pir/oprf"
INSTANCE_HEADER = "Hideleaf-Instance"
BINDING_BYTES = 32
"""Every query and answer begins with the SHA-256 of the manifest that it belongs to."""


class Exchange(NamedTuple):
    route: str
    sent: int
    received: int


class ServerLink(Protocol):
    name: str
    instance: str | None
    """What the server's process calls itself, once it has replied."""
    traffic: list[Exchange]

    def request(self, route: str, body: bytes | None, limit: int) -> bytes:
        """Make exactly one request, and return a reply of at most `limit` bytes."""

    def close(self) -> None: ...


def same_server() -> HideleafError:
    return HideleafError(
        "both addresses lead to the same server, which would see both halves of each query and "
        "so learn the document; give two that are run independently"
    )
