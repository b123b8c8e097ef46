"""A server in this process, for the demo: the same messages, with no network."""

from hideleaf.pir._service import Service
from hideleaf.pir._wire import MANIFEST, PARTS, Exchange
from hideleaf.spec.output import PathName


class LocalLink:
    def __init__(self, database: PathName) -> None:
        self.name, self.service = str(database), Service(database)
        self.instance: str | None = None
        self.traffic: list[Exchange] = []
        self.last_query = b""

    def request(self, route: str, body: bytes | None, limit: int) -> bytes:
        database = self.service.database
        if route == MANIFEST:
            reply = database.signed_manifest
        elif body is None:
            reply = bytes(database.parts[route.removeprefix(PARTS)])
        else:
            self.last_query, reply = body, self.service.answer(route, body)
        self.traffic.append(Exchange(route, len(body or b""), len(reply)))
        return reply

    def close(self) -> None:
        """There is no connection to end."""
