"""Train on a cluster. The weights stay on the workers, which also merge their changes."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from operator import attrgetter

from hideleaf.analyst.learning.rounds import Replica, RoundTotals, Update
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.release import Release
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import ScoringInput, Source
from hideleaf.spec.errors import HideleafError
from hideleaf.workers.cluster import ClusterLike, workers_of
from hideleaf.workers.shares import most_shares, shares_of
from hideleaf.workers.tasks import Remote, Workers

MIN_ROUNDS = 4
# More rounds learn better. A share of this size still takes much longer than the merge after it.
SHARE_OVER_WEIGHTS, MIN_WEIGHT_BYTES = 32, 8 << 20


class RemoteReplicas:
    def __init__(self, workers: Workers, source: Source, opener: ScoringInput) -> None:
        self._workers, self._source, self._opener = workers, source, opener
        self._replicas: dict[str, Remote] = {}
        """By the address of the worker that holds each. All are equal."""

    def start_from(self, replica: Replica) -> None:
        workers, opener = self._workers, self._opener

        def learn(replica: Replica, share: Sequence[Source]) -> Update:
            return replica.update_from(map(opener.rows, share))

        self._learn, self._replicas = workers.put(learn), {"": workers.put(replica)}
        max_bytes = SHARE_OVER_WEIGHTS * max(MIN_WEIGHT_BYTES, sys.getsizeof(replica))
        self._shares = shares_of(workers, self._source, opener.columns, MIN_ROUNDS, max_bytes)
        # Averaging slows learning, so a small input keeps its rounds and takes fewer workers.
        self._width = min(workers.count, max(2, most_shares(self._source.size) // MIN_ROUNDS))

    def learn_pass(self) -> Iterator[RoundTotals]:
        for start in range(0, len(self._shares), self._width):
            totals = None
            while totals is None or totals.new_classes:
                totals = self._round(self._shares[start : start + self._width])
            yield totals

    def fetch(self) -> Replica:
        replica: Replica = self._workers.result(self._any_replica())
        return replica

    def _round(self, shares: Sequence[Sequence[Source]]) -> RoundTotals | None:
        """Return None if a worker died. Dask would rebuild its replica by training all over again,
        where this round can start afresh from another's."""
        workers, spare = self._workers, self._any_replica()
        held = {at: each for at, each in self._replicas.items() if each.status == "finished"}
        self._replicas = held or {"": spare}
        workers.release_all_but([self._learn, *self._replicas.values()])
        addresses = sorted(workers.addresses(), key=lambda at: at not in held) or [""]
        places = [addresses[number % len(addresses)] for number in range(len(shares))]
        updates = [
            workers.submit(self._learn, held.get(at, spare), share, on=at)
            for at, share in zip(places, shares, strict=True)
        ]
        while len(updates) > 1:
            pairs, last = zip(updates[::2], updates[1::2], strict=False), len(updates) == 2
            odd = updates[len(updates) & ~1 :]
            updates = [workers.submit(Update.merged, *pair, last) for pair in pairs] + odd
        totals = workers.submit(attrgetter("totals"), updates[0])
        replicas = {
            at: workers.submit(Replica.after, held.get(at, spare), updates[0], on=at)
            for at in set(places)
        }
        if not workers.finish([totals, *replicas.values()], unless_lost=held.values()):
            return None
        self._replicas = replicas
        outcome: RoundTotals = workers.result(totals)
        return outcome

    def _any_replica(self) -> Remote:
        return min(self._replicas.values(), key=lambda each: each.status != "finished")


@contextlib.contextmanager
def rounds_on(
    cluster: ClusterLike, source: Source, key: KeyLike, rows: ProtectedRows
) -> Iterator[RemoteReplicas]:
    if isinstance(rows, Release) and not source.release:
        raise HideleafError(
            "this plan randomizes or has a `min_count`; on a cluster, run `protect` first and "
            "train on its release"
        )
    opener = ScoringInput.of(source, rows.plan, rows.source, key, True)
    # This refuses a pipe before any of it is used up.
    source.by_file()
    with workers_of(cluster, secret=source.release is None) as workers:
        assert workers
        yield RemoteReplicas(workers, source, opener)
