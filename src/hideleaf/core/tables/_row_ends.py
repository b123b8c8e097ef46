"""Count the rows of delimited text without splitting them. `Grammar` is the plain twin."""

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import count_ones, kernel, match_bytes

CELL_START, AFTER_RETURN, UNQUOTED, QUOTED, AFTER_QUOTE, DONE = range(6)
LINE_FEED, RETURN, SPACE, QUOTE = 10, 13, 32, 34


@kernel
def count_rows(text: Array, delimiter: int, state: int, enough: int) -> tuple[int, int, int]:
    """Return the bytes read, the rows that ended in them, and the state to go on from.
    That is DONE once a line feed has ended a row, `enough` bytes in or later."""
    rows, one = 0, np.uint64(1)
    for start in range(0, len(text), 64):
        stop = min(start + 64, len(text))
        plain = start + 64 < min(len(text), enough) and not match_bytes(text, start, QUOTE)
        if plain and state == QUOTED:
            continue
        if plain and text[stop - 1] != SPACE:
            returns = match_bytes(text, start, RETURN)
            after_returns = returns << one | np.uint64(state == AFTER_RETURN)
            rows += count_ones(returns | match_bytes(text, start, LINE_FEED) & ~after_returns)
            last = text[stop - 1]
            state = CELL_START if last in (delimiter, LINE_FEED) else UNQUOTED
            state = AFTER_RETURN if last == RETURN else state
            continue
        for at in range(start, stop):
            byte = text[at]
            if state == QUOTED:
                state = AFTER_QUOTE if byte == QUOTE else QUOTED
            elif byte == LINE_FEED:
                rows, state = rows + (state != AFTER_RETURN), CELL_START
                if at + 1 >= enough:
                    return at + 1, rows, DONE
            elif byte == RETURN:
                rows, state = rows + 1, AFTER_RETURN
            elif byte == delimiter or (byte == SPACE and state <= AFTER_RETURN):
                state = CELL_START
            else:
                state = QUOTED if byte == QUOTE and state != UNQUOTED else UNQUOTED
    return len(text), rows, state
