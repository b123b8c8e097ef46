"""The sizes of intersections between our sets of customers and the other owner's.

Each is one run of openmined-psi's count-only protocol (Diffie-Hellman on P-256). The owner of the
smaller set is the client, since its elements are encrypted three times and the server's once. The
server takes a fresh key every time: under one key, the client could match customers across sets.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import private_set_intersection.python as psi
from google.protobuf.message import DecodeError

from hideleaf.joint._links import PeerLink
from hideleaf.spec.notices import report_progress

_IDS_PER_ROUND = 40_000
_SECONDS_PER_ID = 0.001
_MAX_CACHED_IDS = 2_000_000


@dataclass(frozen=True)
class SetPair:
    own: Hashable
    own_size: int
    other_size: int


class Intersector:
    """`members` gives the ids in one of our sets. Both owners ask for the same pairs in turn."""

    def __init__(self, link: PeerLink, first: bool, members: Callable[[Any], list[str]]) -> None:
        self._link, self._first, self._members = link, first, members
        self._timeout = link.timeout
        # Sending one set's request again tells the server nothing new, and saves encrypting it.
        self._requests: dict[Hashable, tuple[Any, bytes]] = {}
        self._cached_ids = 0

    async def sizes(self, pairs: Sequence[SetPair], what: str) -> list[int]:
        found: list[int] = []
        while len(found) < len(pairs):
            report_progress(f"counting {what}: {len(found):,} of {len(pairs):,}")
            end, ids = len(found), 0
            while end < len(pairs) and ids < _IDS_PER_ROUND:
                ids, end = ids + pairs[end].own_size + pairs[end].other_size, end + 1
            # The other owner sends no heartbeat while it encrypts.
            self._link.timeout = max(self._timeout, ids * _SECONDS_PER_ID)
            try:
                found += await self._round(pairs[len(found) : end])
            except (DecodeError, RuntimeError):
                raise self._link.protocol_error() from None
        return found

    async def _round(self, pairs: Sequence[SetPair]) -> list[int]:
        asking = [(p.own_size, not self._first) < (p.other_size, self._first) for p in pairs]
        clients = []
        for pair in (pair for pair, asks in zip(pairs, asking, strict=True) if asks):
            client, request = self._request(pair)
            clients.append(client)
            self._link.send(request)
        for pair in (pair for pair, asks in zip(pairs, asking, strict=True) if not asks):
            server = psi.server.CreateWithNewKey(reveal_intersection=False)
            ids, raw = self._members(pair.own), psi.DataStructure.RAW
            setup = server.CreateSetupMessage(0.0, pair.other_size, ids, raw)
            response = server.ProcessRequest(psi.Request.FromString(await self._link.receive()))
            self._link.send(setup.SerializeToString())
            self._link.send(response.SerializeToString())
        counted = []
        for client in clients:
            setup = psi.ServerSetup.FromString(await self._link.receive())
            response = psi.Response.FromString(await self._link.receive())
            counted.append(client.GetIntersectionSize(setup, response))
        received = await self._link.exchange_counts(counted, asking.count(False))
        ours, theirs = iter(counted), iter(received)
        return [next(ours if asks else theirs) for asks in asking]

    def _request(self, pair: SetPair) -> tuple[Any, bytes]:
        if pair.own not in self._requests:
            if self._cached_ids > _MAX_CACHED_IDS:
                self._requests, self._cached_ids = {}, 0
            client = psi.client.CreateWithNewKey(reveal_intersection=False)
            request = client.CreateRequest(self._members(pair.own))
            self._requests[pair.own] = client, request.SerializeToString()
            self._cached_ids += pair.own_size
        return self._requests[pair.own]
