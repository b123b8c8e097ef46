"""Make a release."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from hideleaf.core.baskets.layout import BasketOptions, split_options
from hideleaf.core.baskets.reader import as_table
from hideleaf.core.folder_writer import new_folder
from hideleaf.core.release import write_release
from hideleaf.core.spool import Spool, shuffled
from hideleaf.core.tables import Batch, TableLike
from hideleaf.owner.counting import counted
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.release_summary import ProtectResult, describe_release
from hideleaf.owner.releasing import Protection
from hideleaf.owner.sources import Source, open_plan
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_choice
from hideleaf.spec.output import PathName, check_output, is_url
from hideleaf.workers.cluster import ClusterLike, workers_of
from hideleaf.workers.protecting import protect_on_cluster


def protect(
    table: TableLike,
    *,
    plan: PathName,
    output: PathName,
    key: KeyLike = None,
    link_key: KeyLike = None,
    with_label: bool = True,
    shuffle: bool = False,
    format: str = "parquet",
    cluster: ClusterLike = None,
    **reading: Unpack[BasketOptions],
) -> ProtectResult:
    """Write a release of a table: each column hashed, randomized or kept, as its plan says.

    Args:
        table: The clear rows.
        plan: A TOML plan, or an earlier release or model whose plan is to be used.
        output: The file to write. With `cluster`, a URL or a closing `/`, it is a folder.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        link_key: For a plan with a link, the key that the owners share and the analyst lacks.
        with_label: False leaves the label out, for rows that are only to be scored.
        shuffle: Write the rows in a random order.
        format: `parquet`, or `vw` for the tokens as Vowpal Wabbit's text in place of a release.
        cluster: `local`, a Dask scheduler's address or a `Client`, to share the rows among.
        **reading: How to read the table and its baskets; see docs/tables.md and docs/baskets.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.protect("people.csv", plan="survey.toml", output="new.parquet")
        >>> result.rows, str(result.privacy)
        (400, 'local epsilon 6 for one row')
    """
    to_folder = cluster is not None or is_url(output) or str(output).endswith(("/", os.sep))
    require_choice("format", format, ("parquet", "vw"))
    if format == "vw" and to_folder:
        raise HideleafError("`format='vw'` writes one local file; name one, with no `cluster=`")
    path = output if to_folder else check_output(output, [table, plan])
    keyed = open_plan(plan, key)
    if format == "vw" and keyed.plan.link:
        raise HideleafError("Vowpal Wabbit's text has no place for a link; drop `format='vw'`")
    keyed = keyed.linked(link_key)
    if format == "vw" and keyed.plan.randomizes:
        raise HideleafError(
            "Vowpal Wabbit cannot correct for randomized columns; drop `format='vw'`"
        )
    layout, options = split_options(reading)
    source = Source(as_table(table) if keyed.plan.basket else table, options)
    if cluster is not None:
        # The workers stop before a failed folder is cleared.
        with new_folder(path) as folder, workers_of(cluster, secret=True) as workers:
            assert workers
            counts, parts = protect_on_cluster(
                workers, source, keyed, with_label, layout, folder, shuffle
            )
            folder.finish(parts)
        return describe_release(keyed, with_label, counts, None, path, shuffle)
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
    return describe_release(keyed, with_label, protection.counts(written), vw_labels, path, shuffle)
