"""Compile ahead of time, by running the main jobs once on the bundled sample."""

import time
from dataclasses import dataclass
from pathlib import Path

import hideleaf
from hideleaf.spec.notices import report_progress, silenced
from hideleaf.spec.temporary import scratch_folder
from hideleaf.tour.story import write_census

# Two classes, several classes and a number each have a kernel of their own.
_LABELS = "income", "race", "hours_per_week"
# Only a large file goes through the fastest reader.
_COPIES = 3


@dataclass(frozen=True)
class PrecompileResult:
    """How long `precompile` took."""

    seconds: float


def precompile() -> PrecompileResult:
    """Compile what `plan`, `protect`, `train`, `evaluate` and `predict` need, and store it.

    It covers the models `linear` and `pairs`. The code is stored beside the package or, if that
    cannot be written, in the user's cache; `$NUMBA_CACHE_DIR` names another folder. It suits this
    kind of processor, or any if `$NUMBA_CPU_NAME` is `generic` both now and later.

    Example:
        >>> import hideleaf
        >>> hideleaf.precompile().seconds > 0
        True
    """
    started = time.perf_counter()
    with scratch_folder() as folder:
        training, small = write_census(folder)
        header, *rows = training.read_bytes().splitlines(keepends=True)
        (large := folder / "large.csv").write_bytes(b"".join([header, *rows * _COPIES]))
        key = hideleaf.keygen(folder / "key").output
        for label in _LABELS:
            report_progress(f"compiling: {_LABELS.index(label)} of {len(_LABELS)} kinds of label")
            with silenced():
                _main_jobs(folder, key, small, label, None)
                _main_jobs(folder, key, large, label, 1)
    return PrecompileResult(time.perf_counter() - started)


def _main_jobs(folder: Path, key: Path, table: Path, label: str, passes: int | None) -> None:
    plan, release, model = folder / "plan.toml", folder / "release.parquet", folder / "model"
    hideleaf.plan(table, label=label, output=plan)
    hideleaf.protect(table, plan=plan, key=key, output=release)
    for kind in ("linear", "pairs"):
        hideleaf.train(release, model=kind, passes=passes, output=model)
        hideleaf.evaluate(model, release)
        hideleaf.predict(model, table, key=key, output=folder / "scores.csv")
