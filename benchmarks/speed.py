"""Whole-process time, memory and loss on Criteo-shaped rows, beside Vowpal Wabbit."""

import argparse
import gzip
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

from measuring import Run, hideleaf, run, vowpal_wabbit

PARTS = ["large", "million", "pairs", "untidy", "small", "commands"]
MILLION = 1_000_000


class Bench:
    def __init__(self, work: Path, rows: int, repeats: int, earlier: Path | None) -> None:
        self._work, self._rows, self._repeats, self._earlier = work, rows, repeats, earlier
        self._key, self._model = work / "owner.key", work / "model"
        self._clear = "--label", "Label", "--key", self._key
        work.mkdir(parents=True, exist_ok=True)
        if not self._key.exists():
            hideleaf("keygen", "-o", self._key)

    def large(self) -> None:
        self._one_pass(self._rows)

    def million(self) -> None:
        self._one_pass(MILLION)

    def pairs(self) -> None:
        table = self._table(MILLION)
        ours = self._ours(table, *self._clear, "--model", "pairs")
        self._compare("all pairs", ours, self._peer(table.with_suffix(".vw"), "-q", "::"))

    def untidy(self) -> None:
        table = self._table(MILLION, "--untidy")
        ours, peer = self._ours(table, *self._clear), self._peer(table.with_suffix(".vw"))
        self._compare("quotes, accents and decimals", ours, peer)

    def small(self) -> None:
        table = self._work / "people_500.csv"
        with gzip.open(str(files("hideleaf") / "data" / "adult.csv.gz"), "rb") as census:
            table.write_bytes(b"".join(itertools.islice(census, 501)))
        flags = "--label", "income", "--key", self._key, "-o", self._model
        train = partial(hideleaf, "train", table, *flags)

        def first(**environment: str) -> Run:
            with tempfile.TemporaryDirectory() as empty:
                return train(NUMBA_CACHE_DIR=empty, XDG_CACHE_HOME=empty, **environment)

        imports = partial(run, sys.executable, "-c", "import numba, pyarrow; print('{}')")
        self._compare("500 rows", train, imports, "importing numba and pyarrow")
        earlier = self._earlier and partial(first, PYTHONPATH=str(self._earlier / "src"))
        self._compare("500 rows, compiling", first, earlier, "the other checkout")

    def commands(self) -> None:
        """Each with no flags, once."""
        table, scores = self._table(self._rows), self._work / "scores.csv"
        plan, release = self._work / "plan.toml", self._work / "release.parquet"
        key, model = ("--key", self._key), ("-o", self._model)
        for name, source, arguments in [
            ("plan", table, (table, "--label", "Label", "-o", plan)),
            ("protect", table, (table, "--plan", plan, *key, "-o", release)),
            ("train, epsilon 1", table, (table, "--label", "Label", "--epsilon", 1, *model)),
            ("train, CSV", table, (table, *self._clear, *model)),
            ("train, release", release, (release, *model)),
            ("evaluate, release", release, (self._model, release)),
            ("predict, CSV", table, (self._model, table, *key, "-o", scores)),
        ]:
            _report(name, [_cached(source, partial(hideleaf, name.split(",")[0], *arguments))])

    def _one_pass(self, rows: int) -> None:
        table = self._table(rows)
        text, cache, plan, release = map(table.with_suffix, (".vw", ".cache", ".toml", ".parquet"))
        if not cache.exists():
            vowpal_wabbit("-b", 22, "-d", text, "--cache_file", cache)
        if not release.exists():
            hideleaf("plan", table, "--label", "Label", "-o", plan)
            hideleaf("protect", table, "--plan", plan, "--key", self._key, "-o", release)
        self._compare(f"{rows:,} rows, CSV", self._ours(table, *self._clear), self._peer(text))
        # It reads the cache alone, but starts only if it is also given the text's name.
        peer = self._peer(text, "--cache_file", cache, reads=cache)
        self._compare(f"{rows:,} rows, release", self._ours(release), peer)

    def _table(self, rows: int, *flags: str) -> Path:
        stem = self._work / f"{'untidy' if flags else 'clicks'}_{rows}"
        generator = Path(__file__).with_name("criteo_like.py")
        subprocess.run([sys.executable, generator, stem, str(rows), *flags], check=True)
        return stem.with_suffix(".csv")

    def _ours(self, source: Path, *flags: object) -> Callable[[], Run]:
        once = "--passes", 1, "--bits", 22, "-o", self._model
        return partial(_cached, source, partial(hideleaf, "train", source, *flags, *once))

    def _peer(self, text: Path, *flags: object, reads: Path | None = None) -> Callable[[], Run]:
        once = "-b", 22, "-f", self._work / "model.vw"
        return partial(_cached, reads or text, partial(vowpal_wabbit, "-d", text, *flags, *once))

    def _compare(
        self, job: str, ours: Callable[[], Run], peer: Callable[[], Run] | None, name: str = "VW"
    ) -> None:
        """Alternate the two, after one run of ours that compiles its kernels."""
        ours()
        rounds = [(ours(), peer and peer()) for _ in range(self._repeats)]
        seconds = _report(job, [own for own, _ in rounds])
        if peer:
            theirs = _report(f"  {name}", [other for _, other in rounds if other])
            print(f"  ours is {theirs / seconds:.2f} times as fast", flush=True)


def _cached(source: Path, command: Callable[[], Run]) -> Run:
    """Read the file first, so that neither program waits for the disk."""
    with source.open("rb", buffering=0) as file:
        while file.read(1 << 20):
            pass
    return command()


def _report(job: str, runs: list[Run]) -> float:
    seconds = statistics.median(each.seconds for each in runs)
    cpu = statistics.median(each.cpu_seconds for each in runs)
    peak, loss = max(each.megabytes for each in runs), runs[0].result.get("log_loss")
    loss = f"{loss:9.5f}" if loss else ""
    print(f"{job:32}{seconds:8.2f}{cpu:8.2f}{peak:9.0f}{loss}", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for generated files")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:-1])
    parser.add_argument("--rows", type=int, default=10 * MILLION, help="for large and commands")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--against", type=Path, help="a checkout to compare the first run with")
    options = parser.parse_args()
    # An installed package has bytecode, so every program gets to keep its own.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(options.work.absolute() / "pyc")
    bench = Bench(options.work, options.rows, options.repeats, options.against)
    print(f"{'':32} seconds  of CPU  peak MB log loss")
    for part in options.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
