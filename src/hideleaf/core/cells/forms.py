"""Notice a column that is written in another form than its plan was drafted from."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold
from hideleaf.spec.notices import log
from hideleaf.spec.numbers import is_missing, without_grouping
from hideleaf.spec.tokens import HashedColumn
from hideleaf.spec.values import CLOCK, by_value, keyed_by_value

_CELLS_CHECKED, _NUMBERS_CHECKED = 64, 1024
_MIN_NUMBERS = 5


def warn_of_text_form(batch: Batch, name: str, column: HashedColumn) -> None:
    folded = map(fold, batch[name][:_CELLS_CHECKED].to_pylist())
    cells = [cell for cell in folded if not is_missing(cell)]
    if not cells:
        return
    plain = [without_grouping(cell) if column.digits else cell for cell in cells]
    read = list(map(by_value, plain)) if column.by_value else plain
    shown = [
        cell != by_value(cell) if column.digits else bool(re.fullmatch(CLOCK, cell))
        for cell in read
    ]
    if any(shown) or (name in batch.formatted and not (column.by_value or column.digits)):
        cause = (
            "has numbers or times that may be shown in another form than they are stored, such as "
            "007 for 7, and this plan gives each form its own tokens; save the table as the "
            "plan's was, or draft again"
        )
    elif (
        name in batch.formatted
        and all(re.fullmatch("0?0:..:[0-9.]+", cell) for cell in cells)
        and not all(cell.endswith(":00") for cell in cells)
    ):
        cause = (
            "has times under an hour, which a CSV may show as 09:30 for 0:09:30; that is read as "
            "hours and minutes, so save such times with their hours"
        )
    elif column.digits and (
        sum(not re.fullmatch("-?[0-9]+", cell) for cell in read) * 2 > len(cells)
        or all(re.fullmatch(r"[0-9]{1,3}\.000", cell) for cell in cells)
    ):
        cause = (
            "is not written as the whole numbers that the plan expects, so its tokens may match "
            "none; save the table as the plan's was"
        )
    else:
        return
    log.warning("%s: column %r %s", batch.source, name, cause)


def warn_of_unlisted_forms(batch: Batch, name: str, values: Sequence[str]) -> None:
    listed = dict.fromkeys(map(fold, values))
    cells = set(map(fold, batch[name][:_CELLS_CHECKED].to_pylist())) - listed.keys()
    if not keyed_by_value(listed).keys().isdisjoint(map(by_value, cells)):
        log.warning(
            "%s: column %r has listed values in another form, such as 1.00 for 1, which count as "
            "unlisted; save the table as the model's was",
            batch.source,
            name,
        )


def warn_of_percentages(batch: Batch, name: str, numbers: Array, usual_size: float) -> None:
    """25% may be saved as 25 or as 0.25. `usual_size` is what a plan suggests."""
    sizes = np.abs(numbers[:: 1 + len(numbers) // _NUMBERS_CHECKED])
    sizes = sizes[sizes > 0]
    if not (len(sizes) and usual_size):
        return
    ratio, many = float(np.median(sizes)) / usual_size, len(sizes) >= _MIN_NUMBERS
    signed = ratio > 20 and pc.match_substring(batch[name], "%").true_count
    larger = signed or (many and usual_size <= 1 and 20 < ratio < 500)
    if larger or (many and 0.002 < ratio < 0.05 and sizes.max() <= 2 and (sizes % 1).any()):
        log.warning(
            "%s: the numbers in column %r are far %s than expected; if they are "
            "percentages, one table has 0.25 where the other has 25, so save both one way",
            batch.source,
            name,
            "larger" if larger else "smaller",
        )
