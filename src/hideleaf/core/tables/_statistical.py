"""SPSS and Stata files, which are read whole, with their value labels."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from hideleaf.core.tables._input import Input
from hideleaf.core.tables._options import Request
from hideleaf.core.tables._part import BATCH_ROWS, Block, Part, row_numbers
from hideleaf.spec.canonical import fold, spell
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import log
from hideleaf.spec.numbers import is_missing

_NO_ANSWER = re.compile(r"refus|do(n.t| not) know|no answer|not (answered|asked)|prefer not")


def open_statistical(opened: Input, request: Request) -> Part:
    program = opened.statistical_program
    try:
        require_extra("stats", "pyreadstat")
    except HideleafError as error:
        raise TableError(f"this is a file of {program}; {error}", opened.name) from None
    import pyreadstat

    read: Any = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
    encoding = request.options.get("encoding")
    try:
        columns, about = read(opened.file, output_format="dict", encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        cause = f"this {program} file is cut off or damaged; get a fresh copy, or export it as CSV"
        raise TableError(cause, opened.name) from None
    for name, labels in about.variable_value_labels.items():
        values = set(filter(spell, columns[name]))
        if request.guess and len(values & labels.keys()) * 2 < len(values):
            labels = _labels_of_a_quantity(labels, values, name, opened.name)
        columns[name] = [labels.get(value, value) for value in columns[name]]
    return Part(opened.name, list(columns), _blocks(list(columns.values())))


def _labels_of_a_quantity(
    labels: Mapping[Any, str], values: set[Any], column: str, source: str
) -> dict[Any, None]:
    """Most values have no label, so those that have one mark no answer, or the ends of a scale."""
    missing = [
        code
        for code, text in labels.items()
        if is_missing(fold(text)) or _NO_ANSWER.match(fold(text))
    ]
    if values.intersection(labels).difference(missing):
        log.warning(
            "%s: column %r has labels for only a few values, and is read by its numbers; "
            "`missing=` names any that stand for no answer",
            source,
            column,
        )
    return dict.fromkeys(missing)


def _blocks(columns: list[list[Any]]) -> Iterator[Block]:
    for start in range(0, len(columns[0]), BATCH_ROWS):
        piece = [values[start : start + BATCH_ROWS] for values in columns]
        yield Block.of_values(piece, row_numbers(start + 1, len(piece[0])), {})
