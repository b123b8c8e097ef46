"""Protected rows in Vowpal Wabbit's text format."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.analyst.learning.features import Featurizer, choose_views
from hideleaf.core.cells.labels import Classes, reject_unlabelled, require_two_classes
from hideleaf.core.cells.targets import read_targets, read_weights
from hideleaf.core.kernels import text_buffers
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.output import PathName, replacing

ROWS_SEARCHED_FOR_CLASSES = 1 << 17


def write_vw(
    output: PathName, rows: ProtectedRows, batches: Callable[[], Iterable[Batch]], labelled: bool
) -> tuple[int, dict[str, int] | None]:
    """Write each row's features as whole numbers. Return the row count and the classes' codes."""
    public = rows.plan.public
    label = public.label if labelled else None
    if label and not public.keeps_label:
        raise HideleafError("Vowpal Wabbit cannot correct for a randomized label; write a release")
    featurizer = Featurizer(public, choose_views(rows, labelled))
    classes = _classes(rows, label) if label and public.task == "classify" else None
    count = len(classes.names) if classes else 0
    codes = np.array([-1, 1]) if count == 2 else np.arange(1, count + 1)
    written = 0
    with replacing(output) as temporary, temporary.open("wb") as file:
        for batch in batches():
            numbers = classes.number(batch) if classes else None
            usable, (starts, features, *_) = featurizer.of_usable(batch)
            parts = []
            if numbers is not None:
                parts.append(codes[numbers[~batch.skipped]])
            elif label:
                parts.append(read_targets(usable, label))
            if label and public.weight:
                parts.append(read_weights(usable, public.weight))
            texts = [pa.array(part).cast(pa.string()) for part in parts]
            lists = pa.ListArray.from_arrays(starts, pa.array(features).cast(pa.string()))
            lines = pc.binary_join_element_wise(*texts, "|", pc.binary_join(lists, " "), "\n", " ")
            offsets, data = text_buffers(lines)
            file.write(data[offsets[0] : offsets[-1]].data)
            written += len(lines)
        if not written:
            raise TableError("every row was skipped, so there is nothing to release")
    return written, dict(zip(classes.names, codes.tolist(), strict=True)) if classes else None


def _classes(rows: ProtectedRows, label: str) -> Classes:
    """Fix the classes, in sorted order, before the first line is written."""
    found = Classes(label)

    def with_label(batch: Batch) -> Batch:
        reject_unlabelled(batch, label)
        return batch.without_skipped()

    for batch in (
        rows.map(with_label)
        if rows.rereadable
        else map(with_label, rows.head(ROWS_SEARCHED_FOR_CLASSES))
    ):
        found.number(batch)
    require_two_classes(found.names, rows.source, label)
    return Classes(label, [found.names[number] for number in found.sorted_order()])
