"""Train a model."""

import contextlib
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from hideleaf.analyst.distributions.rules import rules_of
from hideleaf.analyst.distributions.training import train_classifier
from hideleaf.analyst.learning.corrections import corrected
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.recipes import BITS, Request
from hideleaf.analyst.learning.rounds import Lesson, Update
from hideleaf.analyst.learning.training import Trained, Training
from hideleaf.api._models import check_model_flags, randomized_columns, reconstructing_model
from hideleaf.api._sources import Fitted, Source
from hideleaf.api._training_input import released_pairs, training_rows
from hideleaf.api._workers import ClusterLike, workers_of
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import PublicPlan
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.release import Release
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.owner.drafting import Goal
from hideleaf.owner.keys import KeyLike
from hideleaf.spec.errors import HideleafError, MismatchError, NoRowsError
from hideleaf.spec.model_settings import ONLINE_MODELS
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output

# Past this share of used slots, collisions begin to cost accuracy.
CROWDED = 0.5


@dataclass(frozen=True)
class TrainResult:
    rows: int
    skipped: int
    log_loss: float | None
    rmse: float | None
    """In place of `log_loss`, for a number."""
    measured_on: str
    """`held-out` rows where the table fits in memory, or else `progressive`."""
    labels: str
    """`true`, or `randomized` where the losses include the noise of the label."""
    progressive_log_loss: float | None
    """The mean loss of each row in the first pass, taken before it was learned from."""
    model: str
    classes: list[str]
    seconds: float
    output: Path
    method: str | None = None
    rules: list[str] | None = None
    """A tree, in words. The fields below are the online learner's."""
    passes: int | None = None
    rate: float | None = None
    bits: int | None = None
    weights: int | None = None
    """How many weights are not zero."""
    load: float | None = None
    """The share of the table's slots in use: the chance that a token shares its slot."""
    suggested_bits: int | None = None


def train(
    source: TableLike,
    *,
    output: PathName,
    label: str | None = None,
    task: str | None = None,
    weight: str | None = None,
    plan: PathName | None = None,
    key: KeyLike = None,
    model: str | None = None,
    method: str | None = None,
    pairs: str | Sequence[tuple[str, str]] | None = None,
    passes: int | None = None,
    bits: int | None = None,
    rate: float | None = None,
    l1: float | None = None,
    resume: PathName | None = None,
    checkpoint_every: int | None = None,
    cluster: ClusterLike = None,
    **reading: Unpack[ReadOptions],
) -> TrainResult:
    """Train on a release, or on a clear table with `key` and `label` or `plan`.

    `model` is `linear`, `pairs` or `ffm`. The rate, the number of passes and the size of the
    weight table (2 ** `bits`) are chosen from the data unless given. `passes=1` streams the rows
    once, in their order; so do `resume` and `checkpoint_every`, which saves to `output`.

    On randomized columns `model` may also be `bayes`, `boost` (the default where no column is
    hashed) or `tree`, whose `method` is `mixture`, `global`, `byclass` or `local`.

    Example: `hideleaf.train("release.parquet", output="model.safetensors")`
    """
    started = time.perf_counter()
    online: dict[str, object] = {"pairs": pairs, "passes": passes, "bits": bits, "rate": rate}
    online |= {"l1": l1, "resume": resume, "checkpoint_every": checkpoint_every}
    online_flags = [f"`{name}=`" for name, value in online.items() if value is not None]
    check_model_flags(model, method, online_flags)
    usual = "linear" if pairs is None else "pairs"
    request = Request(
        model if model in ONLINE_MODELS else usual, None, passes, bits, rate, l1 or 0.0
    )
    _check_flags(request, pairs is not None, checkpoint_every)
    if checkpoint_every and cluster is not None:
        raise HideleafError("checkpoints need one ordered pass; leave out `cluster=`")
    path = check_output(output, [source, plan])
    ordered = passes == 1 or (passes is None and bool(resume or checkpoint_every))
    opened, goal = Source(source, reading), Goal(label, task, weight)
    resumed = None
    if resume is not None:
        resumed = OnlineModel.from_file(ModelFile.read(resume), str(resume))
        asked = {"model": model, "bits": bits, "rate": rate, "l1": l1}
        _check_resumable(resumed, asked, ordered and cluster is None)
    rows = training_rows(
        opened, goal, plan, key, ordered, (resumed.plan, str(resume)) if resumed else None
    )
    wanted = model or ("tree" if method else usual if online_flags else None)
    if kind := reconstructing_model(rows.plan.public, wanted):
        assert isinstance(rows, Release)
        if cluster is not None:
            log.warning("`model='%s'` learns from a sample, here; the cluster is not used", kind)
        return _train_by_reconstruction(rows, kind, method, path, started)
    if pairs is not None:
        request = replace(request, pairs=released_pairs(pairs, rows, key))
    training = Training(rows, request, resumed)
    if cluster is not None:
        trained = _in_rounds(training, opened, rows, key, cluster)
    elif ordered:
        trained = training.in_order(checkpoint_every, lambda model: model.to_file().write(path))
    else:
        trained = training.shuffled()
    if isinstance(rows, Release) and randomized_columns(rows.plan.public):
        trained = _corrected(trained, rows)
    trained.model.to_file().write(path)
    return _result(trained, time.perf_counter() - started, path)


def _in_rounds(
    training: Training, source: Source, rows: ProtectedRows, key: KeyLike, cluster: ClusterLike
) -> Trained:
    if isinstance(rows, Release) and not source.release:
        raise HideleafError(
            "this plan randomizes or has a `min_count`; on a cluster, run `protect` first and "
            "train on its release"
        )
    fitted, files = Fitted.of(source, rows.plan, rows.source, key, labelled=True), source.by_file()
    with workers_of(cluster, secret=source.release is None) as workers:
        assert workers

        def run(group: Sequence[Source], lesson: Lesson) -> list[Update]:
            with contextlib.suppress(NoRowsError):
                return list(workers.map(lambda file: lesson(fitted.rows(file)), group))
            return []

        starts = range(0, len(files), workers.count)
        return training.in_rounds([partial(run, files[at : at + workers.count]) for at in starts])


def _train_by_reconstruction(
    release: Release, kind: str, method: str | None, path: Path, started: float
) -> TrainResult:
    fitted = train_classifier(release, kind, method)
    model = fitted.model
    model.to_file().write(path)
    tree = model.forest if kind == "tree" else None
    return TrainResult(
        rows=fitted.rows,
        skipped=release.skipped,
        log_loss=fitted.held_out_loss,
        rmse=None,
        measured_on="held-out",
        labels=_labels(model.plan.public),
        progressive_log_loss=None,
        model=kind,
        classes=model.classes,
        seconds=time.perf_counter() - started,
        output=path,
        method=model.method,
        rules=rules_of(tree, model.variables, model.classes) if tree else None,
    )


def _corrected(trained: Trained, release: Release) -> Trained:
    model, gain = corrected(trained.model, release)
    held_out = trained.held_out_loss
    return replace(
        trained,
        model=model,
        skipped=trained.skipped + release.skipped,
        held_out_loss=held_out and max(0.0, held_out - gain),
    )


def _labels(public: PublicPlan) -> str:
    return "randomized" if public.label in randomized_columns(public) else "true"


def _check_flags(request: Request, names_pairs: bool, checkpoint_every: int | None) -> None:
    request.check()
    if names_pairs and request.model != "pairs":
        raise HideleafError("`pairs=` goes with `model='pairs'`")
    if checkpoint_every is not None and checkpoint_every < 1:
        raise HideleafError("`checkpoint_every=` counts rows from 1")
    if checkpoint_every and (request.passes or 1) > 1:
        raise HideleafError("checkpoints need one ordered pass; leave out `passes=`")


def _check_resumable(resumed: OnlineModel, asked: Mapping[str, object], ordered: bool) -> None:
    recipe = resumed.recipe
    stored = {
        "model": resumed.type,
        "bits": resumed.weights.bits,
        "rate": recipe.rate,
        "l1": recipe.l1,
    }
    for name, value in stored.items():
        if asked[name] not in (None, value):
            raise MismatchError(
                f"the resumed model has `{name}={value!r}`, and keeps it; leave that out"
            )
    if resumed.stopped_at and not ordered:
        raise HideleafError(
            "a checkpoint resumes one ordered pass; leave out `passes=`, `cluster=`"
        )


def _result(trained: Trained, seconds: float, path: Path) -> TrainResult:
    model, held_out = trained.model, trained.held_out_loss
    loss = trained.progressive_loss if held_out is None else held_out
    regress, bits = model.recipe.regress, model.weights.bits
    suggested_bits = None
    if trained.load > CROWDED and bits < BITS[-1]:
        # With n tokens in m slots, the load is 1 - exp(-n / m).
        tokens_per_slot = -math.log1p(-min(trained.load, 1 - 0.5**bits))
        suggested_bits = min(BITS[-1], bits + math.ceil(math.log2(2 * tokens_per_slot)))
        log.warning(
            "the weight table is %.0f%% full, so many tokens share a weight; try `bits=%d`",
            100 * trained.load,
            suggested_bits,
        )
    return TrainResult(
        rows=trained.rows,
        skipped=trained.skipped,
        log_loss=None if regress else loss,
        rmse=math.sqrt(loss) if regress else None,
        measured_on="progressive" if held_out is None else "held-out",
        labels=_labels(model.plan.public),
        progressive_log_loss=None if regress else trained.progressive_loss,
        model=model.type,
        classes=model.classes,
        passes=trained.passes,
        rate=model.recipe.rate,
        bits=bits,
        weights=int(np.count_nonzero(model.weights.table[:, 0])),
        load=trained.load,
        suggested_bits=suggested_bits,
        seconds=seconds,
        output=path,
    )
