"""Guess the separator of a table, or of ragged lines such as baskets."""

import re
from collections.abc import Callable, Collection, Sequence

from hideleaf.core.tables._header import names_found, usual_width
from hideleaf.core.tables._headings import Rows
from hideleaf.spec.canonical import fold

DELIMITERS = ",;\t|"


def likeliest_separator(
    sample: Sequence[str] | Callable[[str], Rows],
    expected: Collection[str] = (),
    usual: str | None = None,
) -> str:
    """Return the separator that finds most `expected` cells or, failing that, fits most rows.

    `sample` is ragged lines, or a function that parses a table's first rows with a separator. A
    table's row fits if it has the usual width, and a ragged line if it is split at all. Library
    sniffers are misled by a title above the header and by decimal commas.
    """

    def score(separator: str) -> tuple[float, float, float]:
        if callable(sample):
            width, alike = usual_width(rows := sample(separator))
            return max(names_found(rows, expected), default=0), alike * (width > 1), width
        cells = (cell for line in sample for cell in line.split(separator)) if expected else ()
        known = sum(len(cell) for cell in cells if fold(cell.strip(' "')) in expected)
        split: float = sum(separator in line for line in unquoted)
        if separator == " ":
            # Names hold spaces, so spaces separate only where next to nothing else does.
            split = len(unquoted) / 100 if split else -1
        return known, bool(known) and separator == usual, split

    if callable(sample):
        return max(DELIMITERS, key=score)
    unquoted = [re.sub(r'(?<![^\s,;|])"[^"]*"', "", x).strip() for x in sample if x.strip()]
    return max([*DELIMITERS, " ", *(usual or "")], key=score)
