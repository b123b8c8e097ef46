"""Whether the store would take a report now. Reading cannot show that: a full disk still reads."""

import math
import threading
import time
from collections.abc import Sequence

from hideleaf.service.database import Database, StoreUnavailableError
from hideleaf.service.wire import ID_BYTES, Arrival

_FRESH_SECONDS = 1
_LEAST_BYTES, _MOST_BYTES = 16 << 10, 8 << 20


class Health:
    """Anyone may ask, so a trial write is made at most once a second."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._size, self._tried_at = _LEAST_BYTES, -math.inf
        self._fault: str | None = None

    def note_refused(self, arrivals: Sequence[Arrival]) -> None:
        """Until a trial passes, make it larger than these, since a small write may still fit."""
        size = sum(each.rows.nbytes + ID_BYTES * len(each.ids) for each in arrivals)
        self._size = min(_MOST_BYTES, max(self._size, 4 * size))
        self._tried_at = -math.inf

    def check(self) -> None:
        with self._lock:
            if time.monotonic() - self._tried_at >= _FRESH_SECONDS:
                try:
                    self._database.try_writing(self._size)
                    self._size, self._fault = _LEAST_BYTES, None
                except StoreUnavailableError as error:
                    self._fault = str(error)
                self._tried_at = time.monotonic()
            if self._fault:
                raise StoreUnavailableError(self._fault)
