"""Train a model."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Unpack

from hideleaf.core.model_file import ModelFile
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.models.base import Job, Options
from hideleaf.models.training import TrainResult, kinds_taking, train_model
from hideleaf.owner.drafting import Goal
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import Source
from hideleaf.owner.training_rows import training_rows
from hideleaf.spec.output import PathName, check_output
from hideleaf.workers.cluster import ClusterLike
from hideleaf.workers.training import rounds_on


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
    options = Options(model, method, pairs, passes, bits, rate, l1, resume, checkpoint_every)
    kinds = kinds_taking(options, on_cluster=cluster is not None)
    path, opened = check_output(output, [source, plan]), Source(source, reading)
    resumed = None if resume is None else ModelFile.read(resume)
    earlier = (resumed.plan, str(resume)) if resumed else None
    rows = training_rows(opened, Goal(label, task, weight), plan, key, options.ordered, earlier)
    rounds = None if cluster is None else partial(rounds_on, cluster, opened, rows, key)
    return train_model(kinds, Job(rows, options, path, key, resumed, rounds), started)
