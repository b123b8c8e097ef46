"""The server's side of the protocol, apart from HTTP."""

import hashlib

import numpy as np

from hideleaf.pir._database import DatabaseFile
from hideleaf.pir._oprf import BLINDED_BYTES, MAX_EVALUATIONS, Evaluator
from hideleaf.pir._schemes import BadRequestError
from hideleaf.pir._wire import BINDING_BYTES
from hideleaf.spec.errors import MismatchError
from hideleaf.spec.output import PathName


class StaleRequestError(MismatchError):
    """A request was made for another manifest."""


class Service:
    """One version of a database, ready to answer."""

    def __init__(self, path: PathName) -> None:
        self.database = database = DatabaseFile(path)
        self.evaluator = Evaluator(database.oprf_secret) if database.oprf_secret else None
        self._binding = hashlib.sha256(database.signed_manifest).digest()
        self._scheme = scheme = database.manifest.make_scheme()
        self._answer = scheme.preprocess(database.blocks)
        self.max_query_bytes = BINDING_BYTES + scheme.queries_per_request * scheme.query_bytes
        self.max_blinded_bytes = BINDING_BYTES + MAX_EVALUATIONS * BLINDED_BYTES

    def queries_in(self, body: bytes) -> int:
        return self._count(body, self._scheme.query_bytes, self.max_query_bytes)

    def names_in(self, body: bytes) -> int:
        return self._count(body, BLINDED_BYTES, self.max_blinded_bytes)

    def answer(self, body: bytes) -> bytes:
        count = self.queries_in(body)
        queries = np.frombuffer(body, np.uint8, offset=BINDING_BYTES).reshape(count, -1)
        return self._binding + self._answer(queries)

    def evaluate(self, body: bytes) -> bytes:
        self.names_in(body)
        if not self.evaluator:
            raise BadRequestError("this library is not symmetric")
        return self._binding + self.evaluator.evaluate(body[BINDING_BYTES:])

    def _count(self, body: bytes, each: int, limit: int) -> int:
        count, rest = divmod(len(body) - BINDING_BYTES, each)
        # An update may change the length of a query, so the digest is looked at first.
        if len(body) > BINDING_BYTES and not body.startswith(self._binding):
            raise StaleRequestError("the request does not begin with the manifest's digest")
        if count < 1 or rest or len(body) > limit:
            raise BadRequestError(f"after the manifest's digest come items of {each:,} bytes")
        return count
