"""Train a model."""

import contextlib
import time
from collections.abc import Sequence
from functools import partial
from typing import Unpack

from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.models.base import Job, Options
from hideleaf.models.training import TrainResult, kind_taking, train_model
from hideleaf.owner.drafting import Goal
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import Source
from hideleaf.spec.output import PathName, check_output
from hideleaf.spec.temporary import locked
from hideleaf.workers.cluster import ClusterLike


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
    validate: str | None = None,
    cluster: ClusterLike = None,
    epsilon: float | None = None,
    delta: float | None = None,
    person: str | None = None,
    ledger: PathName | None = None,
    budget: float | None = None,
    **reading: Unpack[ReadOptions],
) -> TrainResult:
    """Train a model on a release, or on a clear table with `key` or `epsilon`.

    The rate, the passes and the size of the weight table are chosen from the data unless given.

    Args:
        source: A release, or a clear table.
        output: The model file to write.
        label: The column to be predicted, for a clear table with no plan.
        task: `classify` or `regress`. By default it follows the label's values.
        weight: A column of row weights.
        plan: A TOML plan, or a release or model whose plan is to be used. A release that
            another tool has rewritten needs it.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        model: `linear` (the default), `pairs`, `ffm`, `boost`, or `auto`, which compares and
            blends them. On randomized columns also `bayes` or `tree`, and there `boost` is the
            default if no column is hashed.
            With `epsilon`
            it is `additive`, which anyone may have and score with no key.
        method: For a tree: `mixture` (the default), `global`, `byclass` or `local`.
        pairs: For `pairs`, the only columns to pair, as `"a:b,c:d"` or as tuples.
        passes: Passes over the rows. 1 streams them once, in their order.
        bits: The weight table has 2 ** `bits` slots.
        rate: The learning rate.
        l1: An L1 penalty, for a small model. 1 to 10 is a useful range.
        resume: A model or checkpoint to go on from, in one ordered pass unless `passes` is more.
        checkpoint_every: Make one ordered pass, and save to `output` after every so many rows.
        validate: The rows to hold out: `runs` of neighbours, `random`, `last`, `time:COLUMN`
            or `group:COLUMN`. By default `random` for `boost` and `auto`, and otherwise `runs`.
        cluster: `local`, a Dask scheduler's address or a `Client`, to share the rows among.
        epsilon: Work on the clear table, under central differential privacy at this loss.
        delta: The probability with which that guarantee may fail. By default 1e-6.
        person: The column that tells people apart, to protect all the rows of each.
        ledger: A file that is charged for the run, and refuses it past the budget.
        budget: The total epsilon that the ledger allows. It is remembered.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.train("release.parquet", output="new.safetensors")
        >>> result.model, result.classes
        ('linear', ['<=50K', '>50K'])
    """
    started = time.perf_counter()
    online = pairs, passes, bits, rate, l1, resume, checkpoint_every
    options = Options(model, method, *online, epsilon, delta, person, ledger, budget, validate)
    kind = kind_taking(options, on_cluster=cluster is not None)
    path, opened = (
        check_output(output, [source, plan], beside=[ledger]),
        Source(source, reading, plan, key),
    )
    rounds = None
    if cluster is not None:
        from hideleaf.workers.training import rounds_on

        rounds = partial(rounds_on, cluster, opened, key)
    job = Job(opened, options, path, Goal(label, task, weight), plan, key, rounds)
    # A resumed model is often changed in place, so it is read only once the output is locked.
    with locked(path) if resume else contextlib.nullcontext():
        return train_model(kind, job, started)
