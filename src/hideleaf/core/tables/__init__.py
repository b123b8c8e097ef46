"""The one table reader, and the writer of results."""

from hideleaf.core.tables._batch import Batch, joined
from hideleaf.core.tables._blanks import Blanks
from hideleaf.core.tables._grid import Grid, GridCells, GridColumns, find_tile, note_spans
from hideleaf.core.tables._input import Input, open_input
from hideleaf.core.tables._lines import CELLS, Lines, open_lines, split_cells
from hideleaf.core.tables._options import ReadOptions, Request, checked
from hideleaf.core.tables._sample import even_sample, first_rows
from hideleaf.core.tables._separator import likeliest_separator
from hideleaf.core.tables._spans import Span, cut_groups, cut_table
from hideleaf.core.tables._spelling import spell_column, spell_values
from hideleaf.core.tables._table import Parts, Table, TableLike, sources_of
from hideleaf.core.tables._typed import as_frame, frame_names, is_frame
from hideleaf.core.tables._writer import write_or_hold, write_table

__all__ = [
    "CELLS",
    "Batch",
    "Blanks",
    "Grid",
    "GridCells",
    "GridColumns",
    "Input",
    "Lines",
    "Parts",
    "ReadOptions",
    "Request",
    "Span",
    "Table",
    "TableLike",
    "as_frame",
    "checked",
    "cut_groups",
    "cut_table",
    "even_sample",
    "find_tile",
    "first_rows",
    "frame_names",
    "is_frame",
    "joined",
    "likeliest_separator",
    "note_spans",
    "open_input",
    "open_lines",
    "sources_of",
    "spell_column",
    "spell_values",
    "split_cells",
    "write_or_hold",
    "write_table",
]
