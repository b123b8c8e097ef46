"""Judge from a sample what a column holds: categories, codes, numbers, dates or prose."""

from hideleaf.core.kinds._edges import choose_edges
from hideleaf.core.kinds._guess import SAMPLE_ROWS, Guess, guess_kinds, guess_task
from hideleaf.core.kinds._integers import name_words, named_as_code

__all__ = [
    "SAMPLE_ROWS",
    "Guess",
    "choose_edges",
    "guess_kinds",
    "guess_task",
    "name_words",
    "named_as_code",
]
