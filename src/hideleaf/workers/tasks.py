"""Run functions on a cluster's workers, in a way that lets Dask log no key and no cell."""

import contextlib
import logging
import pickle
import secrets
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, TypeVar

from hideleaf.spec.errors import HideleafError, NoRowsError
from hideleaf.spec.notices import log, progress_listener

SECONDS_TO_STOP, SECONDS_BETWEEN_CHECKS = 30, 0.5

Part = TypeVar("Part")
Result = TypeVar("Result")
Remote = Any
"""Dask's future of a value that stays on the cluster."""


class Workers:
    def __init__(self, client: Any, count: int) -> None:
        self._client, self.count = client, count
        self._signal = f"hideleaf-stop-{secrets.token_hex(8)}"
        self._mapped: set[Remote] = set()
        self._submitted: weakref.WeakSet[Remote] = weakref.WeakSet()
        self._said: set[str] = set()

    def addresses(self) -> list[str]:
        with _connected():
            return sorted(self._client.nthreads())

    def put(self, value: object) -> Remote:
        # A task is sent to the scheduler once and survives any worker, as scattered data does not.
        return self._submit(_same, _Parcel.of(value))

    def submit(self, function: object, *arguments: object, on: str | None = None) -> Remote:
        """Call a function, if possible `on` one worker. It and its arguments may be remote."""
        from distributed import Future

        inputs = (x if isinstance(x, Future) else _Parcel.of(x) for x in (function, *arguments))
        place = {"workers": [on], "allow_other_workers": True} if on else {}
        return self._submit(_run, self._signal, *inputs, **place)

    def _submit(self, *call: object, **place: object) -> Remote:
        self._submitted.add(remote := self._client.submit(*call, pure=False, **place))
        return remote

    def result(self, remote: Remote) -> Any:
        """Wait for a task, give its notices, and raise its error or that of a task before it."""
        with _connected():
            outcome = remote.result()
        for notice in outcome.notices:
            if notice not in self._said:
                self._said.add(notice)
                log.warning("%s", notice)
        return outcome.opened()

    def finish(self, tasks: Collection[Remote], unless_lost: Collection[Remote]) -> bool:
        """Wait for some tasks. Give up, and return False, if a worker dies with these values."""
        from distributed import wait

        while all(each.status == "finished" for each in unless_lost):
            with _connected(), self._client.as_current(), contextlib.suppress(TimeoutError):
                wait(tasks, SECONDS_BETWEEN_CHECKS)
                return True
        return False

    def map(self, job: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        """Yield the results in order, with few in flight. A file with no rows gives none."""
        shared, pending, empty = self.put(job), deque[Remote](), []
        for done in range(len(parts)):
            for part in parts[done + len(pending) : done + 2 * self.count]:
                pending.append(self.submit(shared, part))
                self._mapped.add(pending[-1])
            try:
                yield self.result(pending[0])
            except NoRowsError as error:
                empty.append(error)
            self._mapped.remove(pending.popleft())
        if empty and len(empty) == len(parts):
            raise empty[0]

    def stop(self) -> None:
        """Stop what `map` has started, and wait until it has. Dask would let a task run on."""
        from distributed import Event, wait

        # The error that led here matters more than one of these.
        with contextlib.suppress(Exception, CancelledError):
            if self._mapped and self._client.status == "running":
                signal = Event(self._signal, self._client)
                signal.set()
                with self._client.as_current():
                    wait(list(self._mapped), SECONDS_TO_STOP)
                signal.clear()
        self._mapped.clear()
        # A caller's own cluster would otherwise hold the key and weights until garbage collection.
        self.release_all_but([])

    def release_all_but(self, kept: Collection[Remote]) -> None:
        """Until a result is released, Dask rebuilds it when its worker dies, and all before it."""
        for remote in set(self._submitted).difference(kept):
            remote.release()


@contextlib.contextmanager
def _connected() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker:
        raise HideleafError(
            "workers died again and again on one task; give them more memory"
        ) from None
    except (CancelledError, OSError):
        raise HideleafError("the cluster's scheduler went away; run this again") from None


@dataclass(frozen=True, repr=False)
class _Parcel:
    """Dask logs the arguments of a task that fails, and must find no key or cell among them."""

    content: bytes
    notices = ()

    @classmethod
    def of(cls, value: object) -> "_Parcel":
        import cloudpickle

        return cls(cloudpickle.dumps(value))

    def opened(self) -> Any:
        return pickle.loads(self.content)

    def __sizeof__(self) -> int:
        return len(self.content)


@dataclass(frozen=True, repr=False)
class _Outcome:
    """An error is returned, not raised, since Dask would log its text, which may quote a cell."""

    value: Any
    notices: list[str]

    def opened(self) -> Any:
        if isinstance(self.value, Exception):
            raise self.value
        return self.value

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.value)


class _NoticeList(logging.Handler):
    def __init__(self, said: list[str]) -> None:
        super().__init__()
        self._said = said

    def emit(self, record: logging.LogRecord) -> None:
        self._said.append(record.getMessage())


class _StopCheck:
    """Listens to a task's progress, which is when it can be stopped."""

    def __init__(self, signal: str) -> None:
        self._signal, self._due = signal, 0.0

    def __call__(self, status: str = "") -> None:
        from distributed import Event

        if time.monotonic() > self._due:
            if Event(self._signal).is_set():
                raise HideleafError("the job has failed elsewhere")
            self._due = time.monotonic() + SECONDS_BETWEEN_CHECKS


def _same(parcel: _Parcel) -> _Parcel:
    return parcel


def _run(signal: str, *inputs: _Parcel | _Outcome) -> _Outcome:
    said = [notice for each in inputs for notice in each.notices]
    log.addHandler(handler := _NoticeList(said))
    token = progress_listener.set(check := _StopCheck(signal))
    try:
        check()
        function, *arguments = (each.opened() for each in inputs)
        value = function(*arguments)
    except Exception as error:
        value = error
    finally:
        progress_listener.reset(token)
        log.removeHandler(handler)
    return _Outcome(value, list(dict.fromkeys(said)))
