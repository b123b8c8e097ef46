"""Which periods take reports, and the deletion of old ones."""

import threading
from datetime import timedelta

import pyarrow as pa

from hideleaf.core import periods
from hideleaf.core.routing import log_failure
from hideleaf.service.store import Store
from hideleaf.service.wire import ClosedPeriodError

# A device names the period by its own clock, which may run a little fast.
_EARLY = timedelta(minutes=10)
_SECONDS_BETWEEN_SWEEPS = 60


def require_open(rows: pa.RecordBatch, period: periods.Period) -> None:
    """The last period stays open, so that a report that was held up still counts in its own."""
    now = periods.now()
    current = periods.label_of(now, period)
    taken = {periods.earlier(current, period), current, periods.label_of(now + _EARLY, period)}
    if not taken.issuperset(rows[periods.PERIOD_COLUMN].unique().to_pylist()):
        raise ClosedPeriodError(f"reports are taken for {current} and the {period} before it only")


class Retention:
    """Keeps the current period and those just before it, `count` in all, while it runs."""

    def __init__(self, store: Store, period: periods.Period, count: int) -> None:
        self._store, self._period, self._count = store, period, count
        self._closing = threading.Event()
        self._sweep()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closing.wait(_SECONDS_BETWEEN_SWEEPS):
            try:
                self._sweep()
            except Exception as error:
                log_failure(error)

    def _sweep(self) -> None:
        period = self._period
        self._store.delete_before(periods.earlier(periods.current(period), period, self._count - 1))
