"""The server's answer on one core, beside a plain read of the same memory-mapped database.

    python benchmarks/pir_scan.py DB...

`pir_fetch.py --keep DIR` writes databases. To measure without AVX-512, set
NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2.
"""

import argparse
import hashlib
import os
import statistics
import time

import numba
import numpy as np

from hideleaf.pir._service import Service
from hideleaf.pir._wire import QUERY

ROUNDS = 15


@numba.njit(nogil=True)
def compiled_read(words):
    total = np.uint64(0)
    for i in range(len(words)):
        total ^= words[i]
    return total


def median_seconds(jobs):
    """Take the jobs in turn, so that a slow spell of the machine falls on all alike."""
    seconds = {name: [] for name in jobs}
    for _ in range(1 + ROUNDS):
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def measure(path):
    service = Service(path)
    blocks, scheme = service.database.blocks, service.database.manifest.make_scheme()
    binding = hashlib.sha256(service.database.signed_manifest).digest()
    single, batch = (binding + scheme.make_queries(range(count))[0][0] for count in (1, 8))
    words = blocks.view(np.uint64).ravel()
    seconds = median_seconds(
        {
            "numpy": lambda: np.bitwise_xor.reduce(words),
            "compiled": lambda: compiled_read(words),
            "single": lambda: service.answer(QUERY, single),
            "batch": lambda: service.answer(QUERY, batch),
        }
    )
    read, answer, batched = (
        blocks.nbytes / 1e9 / duration
        for duration in (
            min(seconds["numpy"], seconds["compiled"]),
            seconds["single"],
            seconds["batch"] / 8,
        )
    )
    print(
        f"| {scheme.name} | {blocks.nbytes / 2**20:,.0f} MiB | {read:.1f} | {answer:.1f} | "
        f"{answer / read:.0%} | {batched:.1f} | {batched / answer:.2f}× |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="+")
    paths = parser.parse_args().databases
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| Scheme | Size | Read, GB/s | Answer, GB/s | Share | Batch of 8, GB/s | Gain |")
    for database in paths:
        measure(database)
