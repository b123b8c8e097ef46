"""Notice long ids that a spreadsheet or a float column has rounded."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.tables._grid import Grid
from hideleaf.core.tables._part import Block
from hideleaf.spec.notices import log

_ROWS_CHECKED = 1024
# Spreadsheets give an exponent from 12 digits on, and keep 15.
_ROUNDED = r"^\s*[0-9]([.,][0-9]+)?[eE]\+(1[1-9]|2[0-9])\s*$|^[0-9]{17,}\.0$"


def warn_of_lost_digits(block: Block, positions: Mapping[str, int], source: str) -> None:
    if isinstance(block.columns, Grid):
        block.columns.columns(list(positions.values()))
    for name, position in positions.items():
        if _has_lost_digits(block, position):
            log.warning(
                "%s: column %r has numbers that were stored as floats, which cannot hold all their "
                "digits; if they are ids, they have lost digits, so export them again as text",
                source,
                name,
            )


def _has_lost_digits(block: Block, position: int) -> bool:
    cells = block.columns[position]
    if pa.types.is_floating(cells.type):
        numbers = cells.to_numpy(zero_copy_only=False)
        sizes = np.abs(numbers[np.isfinite(numbers)])
        exact = 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
        return bool(exact < float(sizes.max(initial=0)) < 1e30 and not (sizes % 1).any())
    if cells.type not in (pa.string(), pa.large_string()):
        return False
    if len(typed := block.typed_rows(position)):
        stored = cells.filter(np.isin(block.rows, typed))
        if pc.match_substring_regex(stored, "^[0-9]{16,29}$").true_count:
            return True
    # A plain search is far cheaper than the pattern, and a clean file has next to no match.
    text = pa.concat_arrays([cells[:_ROWS_CHECKED]]).buffers()[2].to_pybytes()
    suspect = b"+" in text or b".0" in text
    return suspect and bool(pc.match_substring_regex(cells[:_ROWS_CHECKED], _ROUNDED).true_count)
