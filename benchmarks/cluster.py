"""Train on one large release with one worker and with two, each held to one core.

python benchmarks/cluster.py --work SCRATCH [--rows N] [--model linear|pairs] [--runs N]
python benchmarks/cluster.py --work SCRATCH --caller 2 4 8

The second form measures the calling process's own work in a round, with so many workers. This needs
Linux, and two cores.
"""

import argparse
import contextlib
import itertools
import logging
import multiprocessing
import os
import statistics
import time
from pathlib import Path

import psutil
import pyarrow as pa
from criteo_like import chunks
from distributed import Client, LocalCluster
from measuring import hideleaf

BITS, TEST_ROWS = 22, 200_000


def release_of(work, rows, seed):
    """Rows go straight into a release, as their CSV file would be three times as large."""
    import hideleaf

    key, plan, release = work / "owner.key", work / "plan.toml", work / f"{rows}_{seed}.parquet"
    if not plan.exists():
        work.mkdir(parents=True, exist_ok=True)
        hideleaf.keygen(output=key)
        hideleaf.plan(next(chunks(TEST_ROWS, 0)), label="Label", output=plan)
    if not release.exists():
        batches = (batch for table in chunks(rows, seed) for batch in table.to_batches())
        reader = pa.RecordBatchReader.from_batches(next(chunks(1, 0)).schema, batches)
        hideleaf.protect(reader, plan=plan, key=key, output=release)
    return release


def hold_to(core):
    for thread in psutil.Process().threads():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, {core})


@contextlib.contextmanager
def cluster_of(workers):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            memory_limit=0,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cores = sorted(os.sched_getaffinity(0))
        for number, address in enumerate(client.nthreads()):
            client.run(hold_to, cores[number % len(cores)], workers=[address])
        yield cluster.scheduler_address


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def speed(options):
    release, test = (
        release_of(options.work, options.rows, 1),
        release_of(options.work, TEST_ROWS, 0),
    )
    model = options.work / "model"
    asked = "--model", options.model, "--passes", 1, "--bits", BITS, "-o", model
    with cluster_of(1) as one, cluster_of(2) as two:
        places = {"one worker": ("--cluster", one), "two workers": ("--cluster", two)}
        for place in places.values():
            # New workers have yet to import and load the kernels.
            hideleaf("train", test, *asked, *place)
        places["one process, both cores"] = ()
        seconds, figures = {name: [] for name in places}, {}
        for run in range(options.runs):
            for name, place in places.items():
                if place or not run:
                    before = loopback_bytes()
                    seconds[name].append(hideleaf("train", release, *asked, *place).seconds)
                    moved = (loopback_bytes() - before) / 1e6
                if not run:
                    loss = hideleaf("evaluate", model, test).result["log_loss"]
                    figures[name] = f"test log loss {loss:.5f}, {moved:.0f} MB moved"
    alone = statistics.median(seconds["one worker"])
    for name, times in seconds.items():
        median, each = statistics.median(times), " ".join(f"{run:.1f}" for run in times)
        print(f"{name}: {median:.1f} s ({each}), {alone / median:.2f} times; {figures[name]}")


def caller(options):
    """The scheduler and the workers are other processes' work, and are left out."""
    release = release_of(options.work, options.rows, 1)
    for workers in options.caller:
        with cluster_of(workers) as address, multiprocessing.get_context("spawn").Pool(1) as pool:
            rounds = pool.apply(seconds_of_rounds, (release, options.work / "model", address))
        print(f"{workers} workers: {1000 * statistics.median(rounds):.0f} ms of CPU time a round")


def seconds_of_rounds(release, model, address):
    import hideleaf
    from hideleaf.spec.notices import progress_listener

    ends = []
    progress_listener.set(lambda status: "pass" in status and ends.append(time.process_time()))
    hideleaf.train(release, passes=1, bits=BITS, output=model, cluster=address)
    return [after - before for before, after in itertools.pairwise(ends)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for generated files")
    parser.add_argument("--rows", type=int, default=48_000_000)
    parser.add_argument("--model", default="linear")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--caller", type=int, nargs="+", metavar="WORKERS")
    options = parser.parse_args()
    (caller if options.caller else speed)(options)


if __name__ == "__main__":
    main()
