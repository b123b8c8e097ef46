"""The server's side of the protocol, apart from HTTP."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.pir._database import DatabaseFile
from hideleaf.pir._manifest import Manifest
from hideleaf.pir._oprf import BLINDED_BYTES, MAX_EVALUATIONS, Evaluator
from hideleaf.pir._schemes import BadRequestError
from hideleaf.pir._wire import BINDING_BYTES, OPRF, QUERY, SEARCH
from hideleaf.spec.errors import MismatchError
from hideleaf.spec.output import PathName


class StaleRequestError(MismatchError):
    """A request was made for another manifest."""


class _Endpoint(NamedTuple):
    item_bytes: int
    max_items: int
    work: Callable[[Array], bytes]


class Service:
    """One version of a database, ready to answer on each route that takes a body."""

    def __init__(self, path: PathName) -> None:
        self.database = database = DatabaseFile(path)
        self.evaluator = Evaluator(database.oprf_secret) if database.oprf_secret else None
        self._binding = hashlib.sha256(database.signed_manifest).digest()
        scan = _scan(database.manifest, database.blocks)
        search = database.manifest.search_manifest
        self._endpoints = {
            QUERY: scan,
            SEARCH: _scan(search, database.search_blocks) if search else scan._replace(work=_none),
            OPRF: _Endpoint(BLINDED_BYTES, MAX_EVALUATIONS, self._evaluate),
        }

    def max_bytes(self, route: str) -> int:
        each, most, _ = self._endpoints[route]
        return BINDING_BYTES + most * each

    def items_in(self, route: str, body: bytes) -> int:
        each = self._endpoints[route].item_bytes
        count, rest = divmod(len(body) - BINDING_BYTES, each)
        # An update may change the length of a query, so the digest is looked at first.
        if len(body) > BINDING_BYTES and not body.startswith(self._binding):
            raise StaleRequestError("the request does not begin with the manifest's digest")
        if count < 1 or rest or len(body) > self.max_bytes(route):
            raise BadRequestError(f"after the manifest's digest come items of {each:,} bytes")
        return count

    def answer(self, route: str, body: bytes) -> bytes:
        count = self.items_in(route, body)
        items = np.frombuffer(body, np.uint8, offset=BINDING_BYTES).reshape(count, -1)
        return self._binding + self._endpoints[route].work(items)

    def _evaluate(self, blinded: Array) -> bytes:
        if not self.evaluator:
            raise BadRequestError("this library is not symmetric")
        return self.evaluator.evaluate(blinded.tobytes())


def _scan(manifest: Manifest, blocks: Array) -> _Endpoint:
    scheme = manifest.make_scheme()
    return _Endpoint(scheme.query_bytes, scheme.queries_per_request, scheme.preprocess(blocks))


def _none(queries: Array) -> bytes:
    raise BadRequestError("this library cannot be searched")
