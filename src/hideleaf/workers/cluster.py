"""Run a job on each file of a source, on the workers of a Dask cluster."""

import contextlib
import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar
from urllib.parse import urlsplit

import hideleaf
from hideleaf.core.network import is_loopback
from hideleaf.spec.errors import HideleafError, NoRowsError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import log, report_progress

ClusterLike = Any
"""`local`, a scheduler's address, a `distributed.Client`, or None for this process alone."""

SECONDS_TO_CONNECT = 30


class Divisible(Protocol):
    def by_file(self) -> Sequence[Self]: ...


Whole = TypeVar("Whole", bound=Divisible)
Part = TypeVar("Part")
Result = TypeVar("Result")


class Workers:
    def __init__(self, client: Any, count: int) -> None:
        self._client, self.count = client, count

    def map(self, job: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        """Yield the results in order, with few in flight. A file with no rows gives none."""
        # A task is sent to the scheduler once and survives any worker, as scattered data does not.
        shared = self._client.submit(_same, _Parcel.of(job), pure=False)
        pending: deque[Any] = deque()
        empty = []
        try:
            for done in range(len(parts)):
                for part in parts[done + len(pending) : done + 2 * self.count]:
                    pending.append(self._client.submit(_run, shared, _Parcel.of(part), pure=False))
                outcome = _outcome_of(pending.popleft())
                if isinstance(outcome, NoRowsError):
                    empty.append(outcome)
                elif isinstance(outcome, Exception):
                    raise outcome
                else:
                    yield outcome
        finally:
            for future in pending:
                future.release()
        if empty and len(empty) == len(parts):
            raise empty[0]


def by_file(
    workers: Workers | None, whole: Whole, job: Callable[[Whole], Result]
) -> Iterator[Result]:
    """Run a job on each file in a cluster or, with no cluster, once on the whole."""
    if workers is None:
        yield job(whole)
        return
    parts = whole.by_file()
    for done, result in enumerate(workers.map(job, parts), 1):
        report_progress(f"finished {done:,} of {len(parts):,} files")
        yield result


@contextlib.contextmanager
def workers_of(cluster: ClusterLike, secret: bool = False) -> Iterator[Workers | None]:
    """`secret` says that the jobs or their results hold a key, a random stream or clear cells."""
    if cluster is None:
        yield None
        return
    require_extra("dask", "distributed")
    import dask

    with contextlib.ExitStack() as stack:
        # A model's weights are large on purpose.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        client = _connect(cluster, stack) if isinstance(cluster, str) else cluster
        if secret and not _is_private(client.scheduler.address):
            log.warning("the owner's secrets go to this cluster unencrypted; use a tls:// one")
        yield Workers(client, _count_workers(client))


def _connect(address: str, stack: contextlib.ExitStack) -> Any:
    from distributed import Client, LocalCluster

    report_progress("connecting to the cluster")
    target: Any = address
    if address == "local":
        # Without TLS, any user of this machine could run code on these workers.
        target = stack.enter_context(
            LocalCluster(
                n_workers=os.cpu_count(),
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        )
    try:
        return stack.enter_context(Client(target, timeout=SECONDS_TO_CONNECT, set_as_default=False))
    except (OSError, ValueError, TypeError, RuntimeError):
        raise HideleafError(
            f"no Dask scheduler answers at {address}; `cluster=` takes `local` or an address such "
            "as tls://HOST:8786"
        ) from None


def _is_private(address: str) -> bool:
    url = urlsplit(address)
    return url.scheme in ("tls", "wss", "inproc") or is_loopback(url.hostname or "")


def _count_workers(client: Any) -> int:
    try:
        client.wait_for_workers(1, timeout=SECONDS_TO_CONNECT)
    except TimeoutError:
        raise HideleafError("the cluster has no workers; start some") from None
    # A lambda travels by value, so a worker that lacks this package can still answer.
    versions = client.run(lambda: __import__("hideleaf").__version__, on_error="ignore")
    if list(versions.values()) != [hideleaf.__version__] * len(client.nthreads()):
        raise HideleafError(f"install hideleaf {hideleaf.__version__} on every worker")
    return len(versions)


@dataclass(frozen=True, repr=False)
class _Parcel:
    """Dask logs the arguments of a task that fails, and must find no key or cell among them."""

    content: bytes

    @classmethod
    def of(cls, value: object) -> "_Parcel":
        import cloudpickle

        return cls(cloudpickle.dumps(value))

    def __sizeof__(self) -> int:
        return len(self.content)


class _NoticeList(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.said: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.said.append(record.getMessage())


def _same(parcel: _Parcel) -> _Parcel:
    return parcel


def _run(job: _Parcel, part: _Parcel) -> tuple[Any, list[str]]:
    """An error is returned, not raised, since Dask would log its text, which may quote a cell."""
    notices = _NoticeList()
    log.addHandler(notices)
    try:
        return pickle.loads(job.content)(pickle.loads(part.content)), notices.said
    except Exception as error:
        return error, notices.said
    finally:
        log.removeHandler(notices)


def _outcome_of(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        outcome, notices = future.result()
    except KilledWorker:
        raise HideleafError(
            "workers died again and again on one file; give them more memory, or split the file"
        ) from None
    except (CancelledError, OSError):
        raise HideleafError("the cluster's scheduler went away; run this again") from None
    for notice in notices:
        log.warning("%s", notice)
    return outcome
