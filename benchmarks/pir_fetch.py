"""Build time, one-off download, traffic and latency of each scheme, over HTTP on loopback.

    python benchmarks/pir_fetch.py [--schemes lwe xor dpf] [--kib 1024 1048576] [--keep DIR]

The documents are random bytes, of lengths spread evenly up to `--longest`.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import hideleaf
from hideleaf.pir._sizes import in_units


def library(total, longest):
    generator, documents = np.random.default_rng(0), {}
    while total > 0:
        size = min(total, int(generator.integers(1, longest + 1)))
        documents[f"doc-{len(documents)}"] = generator.bytes(size)
        total -= size
    return documents


@contextlib.contextmanager
def serving(database, *flags):
    command = [sys.executable, "-m", "hideleaf", "pir", "serve", database, "--port", "0", "--json"]
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def timed(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def measure(documents, database, scheme, symmetric):
    building, built = timed(
        hideleaf.pir.build, documents, output=database, scheme=scheme, symmetric=symmetric
    )
    with contextlib.ExitStack() as stack:
        options = {
            "server": [stack.enter_context(serving(database)) for _ in range(built.servers)],
            "cache": stack.enter_context(tempfile.TemporaryDirectory()),
            "publisher": built.publisher,
        }
        latencies = []
        for name in list(documents)[: 4 if scheme in ("qr", "phi") else 8]:
            seconds, got = timed(hideleaf.pir.get, name, **options)
            assert got.documents == {name: documents[name]}
            latencies.append(seconds)
    updating, _ = timed(hideleaf.pir.update, database, {"doc-0": b"a new edition"})
    sizes = built.hint_bytes, built.index_bytes, got.upload_bytes, got.download_bytes
    cells = [
        scheme + " symmetric" * symmetric,
        in_units(sum(map(len, documents.values()))),
        f"{building:.2f} s",
        f"{updating:.2f} s",
        *(in_units(size) if size else "none" for size in sizes),
        f"{1000 * statistics.median(latencies[1:]):,.0f} ms",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schemes", nargs="+", default=["lwe", "xor", "dpf"])
    parser.add_argument("--kib", nargs="+", type=int, default=[1 << 10, 1 << 15, 1 << 20])
    parser.add_argument("--longest", type=int, default=8192)
    parser.add_argument("--symmetric", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the databases")
    arguments = parser.parse_args()
    print("| Scheme | Library | Build | Update | Hint | Index | Sent | Received | Fetch |")
    with tempfile.TemporaryDirectory() as scratch:
        hideleaf.pir.build({"compile": b""}, output=Path(scratch, "warm-up.pir"))
        for kib in arguments.kib:
            documents = library(kib << 10, arguments.longest)
            for scheme in arguments.schemes:
                database = Path(arguments.keep or scratch, f"{scheme}-{kib}.pir")
                measure(documents, database, scheme, arguments.symmetric)


if __name__ == "__main__":
    main()
