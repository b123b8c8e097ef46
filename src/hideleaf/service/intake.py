"""One writer, which commits together all the requests that arrived during its last commit."""

import queue
import threading
from collections.abc import Sequence
from concurrent.futures import Future

from hideleaf.service.database import StoreUnavailableError
from hideleaf.service.health import Health
from hideleaf.service.store import Keeper, Store
from hideleaf.service.wire import Arrival, RefusedError

_MAX_REPORTS_A_COMMIT = 50_000

_Waiting = tuple[Arrival, Future[int]]


class Intake:
    def __init__(self, store: Store, keeper: Keeper, min_batch: int) -> None:
        self._store, self._keeper, self._min_batch = store, keeper, min_batch
        self.health = Health(store.database)
        self._queue: queue.SimpleQueue[_Waiting | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, arrival: Arrival) -> Future[int]:
        """The future gives the number of new reports, once they are durable."""
        future: Future[int] = Future()
        future.set_running_or_notify_cancel()
        self._queue.put((arrival, future))
        return future

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        group: list[_Waiting] = []
        reports = 0
        while (waiting := self._queue.get()) is not None:
            group.append(waiting)
            reports += len(waiting[0].ids)
            if self._queue.empty() or reports >= _MAX_REPORTS_A_COMMIT:
                self._commit(group)
                group, reports = [], 0
        if group:
            self._commit(group)

    def _commit(self, group: Sequence[_Waiting]) -> None:
        arrivals, futures = zip(*group, strict=True)
        try:
            accepted = self._store.add(arrivals, self._keeper, self._min_batch)
        except Exception as error:
            if isinstance(error, RefusedError) and len(group) > 1:
                # One sender's fault must not fail the others.
                for waiting in group:
                    self._commit([waiting])
                return
            if isinstance(error, StoreUnavailableError):
                self.health.note_refused(arrivals)
            for future in futures:
                future.set_exception(error)
        else:
            for future, count in zip(futures, accepted, strict=True):
                future.set_result(count)
