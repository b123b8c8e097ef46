"""Make a release."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from hideleaf.api._protect_on_cluster import protect_on_cluster
from hideleaf.api._protect_rows import Counts, Protection
from hideleaf.api._sources import Source, open_plan
from hideleaf.api._workers import ClusterLike, workers_of
from hideleaf.core.baskets.layout import BasketOptions, split_options
from hideleaf.core.baskets.reader import as_table
from hideleaf.core.folder_writer import new_folder
from hideleaf.core.locations import shown
from hideleaf.core.mechanisms.channel import additive_noise
from hideleaf.core.plans import Basket, Noise, Randomized, total_epsilon
from hideleaf.core.release import write_release
from hideleaf.core.spool import Spool, shuffled
from hideleaf.core.tables import Batch, TableLike
from hideleaf.owner.counting import counted
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.protecting import needed_columns, randomizes
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName, check_output, is_url


@dataclass(frozen=True)
class ProtectResult:
    rows: int
    skipped: int
    epsilon: float | None
    """The row's total local differential privacy loss, or None if no column has a guarantee."""
    uncovered: list[str]
    """The released columns that `epsilon` does not cover."""
    clear: list[str]
    """The columns released as they are."""
    left_out: int
    """How many of the table's columns the plan does not name."""
    epsilons: dict[str, float]
    """The columns that `epsilon` covers, each with its part of it."""
    noise_epsilons: dict[str, float | None]
    """Each `noise` column's equivalent epsilon at a delta of 1e-5, or None if it has none."""
    domains_from_data: list[str]
    """The columns whose range or value list was read from the data, and is outside `epsilon`."""
    odd_cells: dict[str, dict[str, int]]
    """For the owner alone: each randomized column's `missing`, `unlisted`, `out_of_range` and
    `unreadable` cells."""
    breach_levels: dict[str, float]
    """The level that a basket column is tuned to in place of an epsilon. It reveals size."""
    returns: int
    """For the owner alone: the rows of baskets that were left out for their quantity."""
    unlisted_items: int
    """For the owner alone: how often a basket held an item that the plan does not list."""
    vw_labels: dict[str, int] | None
    """In Vowpal Wabbit's format, the number that stands for each class."""
    output: Path | str
    """A string is a URL."""


def protect(
    table: TableLike,
    *,
    plan: PathName,
    output: PathName,
    key: KeyLike = None,
    with_label: bool = True,
    shuffle: bool = False,
    format: str = "parquet",
    cluster: ClusterLike = None,
    **reading: Unpack[BasketOptions],
) -> ProtectResult:
    """Write a release of `table`. `plan` is a TOML plan, or an earlier release or model.

    Pass `with_label=False` for rows that are only to be scored. `format="vw"` writes the
    tokens as Vowpal Wabbit's text in place of a release. `shuffle` hides the rows' order.
    With `cluster`, or an `output` that is a URL or ends in `/`, the release is a folder.

    Example: `hideleaf.protect("people.csv", plan="plan.toml", key="owner.key", output="r.parquet")`
    """
    to_folder = cluster is not None or is_url(output) or str(output).endswith(("/", os.sep))
    _check_flags(format, shuffle, to_folder, cluster is not None)
    path = output if to_folder else check_output(output, [table, plan])
    keyed = open_plan(plan, key)
    if format == "vw" and randomizes(keyed):
        raise HideleafError(
            "Vowpal Wabbit cannot correct for randomized columns; drop `format='vw'`"
        )
    layout, options = split_options(reading)
    source = Source(as_table(table) if keyed.plan.basket else table, options)
    if cluster is not None:
        # The workers stop before a failed folder is cleared.
        with new_folder(path) as folder, workers_of(cluster, secret=True) as workers:
            assert workers
            counts, parts = protect_on_cluster(workers, source, keyed, with_label, layout, folder)
            folder.finish(parts)
        return _result(keyed, with_label, counts, None, path)
    protection, vw_labels = Protection(source, keyed, with_label, layout), None
    rows = counted(protection.rows, keyed)

    def batches() -> Iterable[Batch]:
        return shuffled(Spool(rows.usable())) if shuffle else rows.usable()

    if format == "vw":
        from hideleaf.analyst.learning.vw_text import write_vw

        written, vw_labels = write_vw(Path(path), rows, batches, with_label)
    elif to_folder:
        with new_folder(path) as folder:
            written = folder.write_part(0, rows.plan, batches(), with_label, shuffle)
            folder.finish([0])
    else:
        written = write_release(path, rows.plan, batches(), with_label, shuffle)
    return _result(keyed, with_label, protection.counts(written), vw_labels, path)


def _check_flags(format: str, shuffle: bool, to_folder: bool, on_cluster: bool) -> None:
    if format not in ("parquet", "vw"):
        raise HideleafError("`format=` must be `parquet` or `vw`")
    if format == "vw" and to_folder:
        raise HideleafError("`format='vw'` writes one local file; name one, with no `cluster=`")
    if shuffle and on_cluster:
        raise HideleafError(
            "a cluster keeps each file's rows together; to `shuffle=True`, leave it out"
        )


def _result(
    keyed: KeyedPlan,
    labelled: bool,
    counts: Counts,
    vw_labels: dict[str, int] | None,
    output: PathName,
) -> ProtectResult:
    released = needed_columns(keyed, labelled)
    columns = {name: keyed.plan.columns[name] for name in released}
    randomized = {name: each for name, each in columns.items() if isinstance(each, Randomized)}
    epsilons = {name: loss for name, each in randomized.items() if (loss := each.guarantee())}
    return ProtectResult(
        rows=counts.rows,
        skipped=counts.skipped,
        epsilon=total_epsilon(columns.values()),
        uncovered=[name for name in released if name not in epsilons],
        clear=[name for name, column in columns.items() if column.method == "keep"],
        left_out=counts.left_out,
        epsilons=epsilons,
        noise_epsilons={
            name: additive_noise(column).equivalent_epsilon()
            for name, column in columns.items()
            if isinstance(column, Noise)
        },
        domains_from_data=[name for name, each in randomized.items() if each.domain == "data"],
        odd_cells=counts.odd_cells,
        breach_levels={
            name: each.breach
            for name, each in columns.items()
            if isinstance(each, Basket) and each.breach
        },
        returns=counts.returns,
        unlisted_items=counts.unlisted_items,
        vw_labels=vw_labels,
        output=shown(output) if is_url(output) else Path(output),
    )
