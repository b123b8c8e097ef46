"""Connect to a Dask cluster, and run a job on each file or span of a source."""

import contextlib
import logging
import os
from collections.abc import Callable, Collection, Iterator
from typing import Any
from urllib.parse import urlsplit

import hideleaf
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import log, report_progress
from hideleaf.workers.shares import Whole, pieces_of
from hideleaf.workers.tasks import Result, Workers

ClusterLike = Any
"""`local`, a scheduler's address, a `distributed.Client`, or None for this process alone."""

SECONDS_TO_CONNECT = 30
_PRIVATE_SCHEMES = ("tls", "wss", "inproc")


def by_file(
    workers: Workers | None,
    whole: Whole,
    job: Callable[[Whole], Result],
    columns: Collection[str] | None = None,
) -> Iterator[Result]:
    """Run a job on each file or span in a cluster or, with no cluster, once on the whole.

    A clear file is cut only if the job names the `columns` that it reads.
    """
    if workers is None:
        yield job(whole)
        return
    pieces = pieces_of(workers, whole, columns)
    for done, result in enumerate(workers.map(job, pieces), 1):
        report_progress(f"finished {done:,} of {len(pieces):,} tasks")
        yield result


@contextlib.contextmanager
def workers_of(cluster: ClusterLike, secret: bool = False) -> Iterator[Workers | None]:
    """`secret` says that the jobs or their results hold a key, a random stream or clear cells."""
    if cluster is None:
        yield None
        return
    require_extra("dask", "distributed")
    import dask

    # Imported within `config.set`, it would lose all its settings at the end of that.
    import distributed  # noqa: F401

    with contextlib.ExitStack() as stack:
        # A model's weights are large on purpose.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        client = _connect(cluster, stack) if isinstance(cluster, str) else cluster
        workers = Workers(client, _count_workers(client))
        addresses = [client.scheduler.address, *workers.addresses()]
        # Loopback is no safer: any user of the machine can ask a plain scheduler for its data.
        if secret and any(urlsplit(each).scheme not in _PRIVATE_SCHEMES for each in addresses):
            log.warning(
                "this cluster has no TLS, so whoever can reach it or watch its traffic can read "
                "the owner's key and rows; use a tls:// one, or `cluster='local'`"
            )
        # Whatever ends the block, no task may go on to write after it.
        stack.callback(workers.stop)
        yield workers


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


def _count_workers(client: Any) -> int:
    try:
        client.wait_for_workers(1, timeout=SECONDS_TO_CONNECT)
    except TimeoutError:
        raise HideleafError("the cluster has no workers; start some") from None
    # A lambda travels by value, so a worker that lacks this package can still answer.
    versions = client.run(lambda: __import__("hideleaf").__version__, on_error="return")
    if any(each != hideleaf.__version__ for each in versions.values()):
        raise HideleafError(f"install hideleaf {hideleaf.__version__} on every worker")
    return len(versions)
