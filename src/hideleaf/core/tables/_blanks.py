"""What becomes of the blank rows that the reader has set aside."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hideleaf.core.tables._options import ReadOptions
from hideleaf.core.tables._part import Block, Part
from hideleaf.spec.notices import log

Blanks = Literal["litter", "places", "rows"]
"""What blank rows are to a caller: nothing; places, which its output must keep; or rows."""


class BlankRows:
    """One file's blank rows, in order."""

    def __init__(self, part: Part, options: ReadOptions, meaning: Blanks) -> None:
        asked, self._source = options.get("blank_rows"), part.source
        # In a typed table a row of nulls was put there. In text it may be litter.
        usual = meaning == "rows" or (meaning == "places" and not part.written_by_hand)
        self._keeps_cells = asked == "keep" if asked else usual
        self._keeps_lines = asked == "keep"
        self._mentions = meaning == "places" and not (asked or usual)
        self._waiting, self._goes_on = np.zeros(0, np.int64), not part.closes

    def kept(self, block: Block) -> NDArray[np.int64]:
        """Return the numbers of the rows to put back. Empty lines that end a file are not rows."""
        kept = block.blank_rows[: None if self._keeps_cells else 0]
        if not (self._keeps_lines or self._mentions):
            return kept
        waiting = np.concatenate([self._waiting, block.empty_lines, block.blank_rows[len(kept) :]])
        between = waiting < max(block.rows.max(initial=0), kept.max(initial=0))
        between |= self._goes_on
        self._waiting = waiting[~between]
        if self._mentions and between.any():
            self._mentions = False
            log.warning(
                "%s: blank rows between others were passed over, from row %d on, so positions in "
                "the output differ; `blank_rows='keep'` keeps them",
                self._source,
                waiting.min(),
            )
        return np.concatenate([kept, waiting[between]]) if self._keeps_lines else kept
