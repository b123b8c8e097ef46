"""Guess each column's kind, with a reason that the owner can check."""

import datetime
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.numbers import OTHER, plain_numbers, read_numbers
from hideleaf.core.cells.text import cells_by_value, fold_cells
from hideleaf.core.kinds._edges import choose_edges
from hideleaf.core.kinds._forms import are_choices, shared_unit, unit_in
from hideleaf.core.kinds._integers import judge_integers, named_as_code
from hideleaf.core.parallel import ordered_map
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold_label
from hideleaf.spec.dates import AMBIGUOUS_ORDER, ISO_FORMAT, read_moment
from hideleaf.spec.errors import AmbiguousError
from hideleaf.spec.numbers import MISSING_MARKS, MISSING_SPELLINGS, read_number
from hideleaf.spec.tokens import DEFAULT_DATE_PARTS
from hideleaf.spec.values import CLOCK

SAMPLE_ROWS = 65_536
# Judging a few hundred distinct cells is enough, and keeps Python out of the hot path.
_CELLS_JUDGED = 300
_MIN_SHARE = 0.9
_MAX_NUMBERED_CLASSES = 20
_MIN_SHARE_BY_VALUE = 0.1
_MAX_UNITS = 8
# A number has no letter but the one before its exponent.
_HAS_LETTER = re.compile("[a-df-z]").search
_TIMESTAMP_LIKE = re.compile(r"(?=.{12,48}$)(?=.*\b[12][0-9]{3}\b).*[0-9]:[0-9]{2}")


@dataclass(frozen=True, repr=False)
class Guess:
    settings: dict[str, Any]
    """The column's settings under method = "hash"."""
    reason: str
    warning: str | None = None


def guess_kinds(
    sample: Sequence[Batch],
    columns: Sequence[str],
    label: str | None = None,
    *,
    for_hashing: bool = False,
) -> dict[str, Guess]:
    """`for_hashing` allows the readings that only a hashed column's settings can ask for."""
    target = _target(sample, label) if label else None
    # On a small sample the time is Python's, which threads cannot share.
    apply: Any = ordered_map if sum(map(len, sample)) >= SAMPLE_ROWS // 8 else map
    guesses = apply(lambda column: _guess(sample, column, target, for_hashing), columns)
    return dict(zip(columns, guesses, strict=True))


def guess_task(sample: Sequence[Batch], label: str) -> str:
    """Return `regress` for a label of fractions, or of many different whole numbers."""
    cells = {fold_label(cell) for cell in _joined(sample, label).unique().to_pylist()}
    judged = sorted(cells - MISSING_SPELLINGS)
    judged = judged[:: 1 + len(judged) // _CELLS_JUDGED]
    if len(judged) <= 2 or sum(map(_is_number, judged)) < _MIN_SHARE * len(judged):
        return "classify"
    fractions = any(re.search("[.,]", cell) for cell in judged)
    return "regress" if fractions or len(judged) > _MAX_NUMBERED_CLASSES else "classify"


def _joined(sample: Sequence[Batch], column: str) -> pa.Array:
    return pa.concat_arrays([batch[column] for batch in sample])


def _target(sample: Sequence[Batch], label: str) -> Array:
    """Return the label as a number for each row: its rank, or whether it is the commonest."""
    cells, places = distinct(_joined(sample, label))
    names, merged = np.unique([fold_label(cell) for cell in cells], return_inverse=True)
    values, _ = plain_numbers(pa.array(names.tolist(), pa.string()), None)
    classes = merged[places]
    if len(names) > 2 and np.isnan(values).mean() < 1 - _MIN_SHARE:
        return np.asarray(values.argsort().argsort()[classes], float)
    return np.asarray(classes == np.bincount(classes).argmax(), float)


def _guess(sample: Sequence[Batch], column: str, target: Array | None, hashing: bool) -> Guess:
    tally = fold_cells(_joined(sample, column)).value_counts()
    absent = pc.or_(
        pc.is_in(tally.field("values"), pa.array(sorted(MISSING_SPELLINGS))),
        pc.match_substring_regex(tally.field("values"), f"^({MISSING_MARKS})$"),
    )
    cells, counts = (tally.field(each).filter(pc.invert(absent)) for each in ("values", "counts"))
    if not len(cells):
        return Guess({}, "empty in every sampled row")
    counts = counts.to_numpy()
    _, spellings = plain_numbers(cells, None)
    unusual = np.flatnonzero(spellings == OTHER)
    judged = unusual[:: max(1, len(unusual) // _CELLS_JUDGED)]
    texts = cells.take(judged).to_pylist()
    unusual_share = counts[unusual].sum() / counts.sum()

    def share(test: Callable[[str], object]) -> float:
        passed = list(map(bool, map(test, texts)))
        return float(unusual_share * np.average(passed, weights=counts[judged])) if texts else 0.0

    if share(_is_date) >= _MIN_SHARE:
        return _guess_date(sample, column, cells.to_pylist())
    decimal = sample[0].options.get("decimal")
    if decimal != "," and texts and are_choices([*texts, *_bare(cells, spellings)]):
        return _guess_choices(texts, hashing, decimal)
    numeric = 1 - unusual_share + share(_is_number)
    strays = [text for text in texts if not _is_number(text)]
    # A stray word among numbers is a fault to report; letters among digits make a code.
    coded = [text for text in strays if re.search("[0-9]", text)]
    units = {unit for text in coded if (unit := unit_in(text))}
    measured = 0 < len(units) <= _MAX_UNITS and len(cells) > 5 and all(map(unit_in, coded))
    measured = measured and numeric + share(unit_in) >= _MIN_SHARE and not named_as_code(column)
    if hashing and measured and (unit := shared_unit(units, numeric > 0)):
        guess = _guess_number(sample, column, target, hashing, unit)
        if numeric > 0:
            return replace(guess, warning="has a unit on some numbers, and takes it for all")
        return guess
    if (numeric >= _MIN_SHARE or (len(strays) == 1 and len(cells) > 4)) and len(coded) < 3:
        if pc.any(pc.match_substring_regex(cells, r"^(0[0-9]+|\+?[0-9]{16,})$")).as_py():
            guess = Guess({}, "digits with leading zeros, or too many for a quantity: a code")
        else:
            guess = _guess_number(sample, column, target, hashing)
    else:
        guess = _guess_text(cells, counts)
        if measured:
            warning = (
                "holds numbers with units, and is read as text; use one unit to keep their size"
            )
        elif share(_TIMESTAMP_LIKE.match) >= _MIN_SHARE:
            warning = (
                'seems to hold dates in an unknown spelling; give it as = "date" and a `format`'
            )
        elif not coded and len(strays) <= 5 and len(cells) > 20 and numeric > 0.5:
            warning = "holds numbers and a few marks, and is read as text; `missing=` names marks"
        else:
            warning = None
        guess = replace(guess, warning=warning)
    valued = numeric + share(lambda text: re.fullmatch(CLOCK, text)) >= _MIN_SHARE_BY_VALUE
    if hashing and valued and "as" not in guess.settings:
        return _by_value(guess, cells)
    return guess


def _bare(cells: pa.Array, spellings: Array) -> list[str]:
    return list(cells.filter(spellings != OTHER)[:_CELLS_JUDGED].to_pylist())


def _guess_choices(texts: list[str], hashing: bool, decimal: str | None) -> Guess:
    doubt = decimal is None and all(map(_is_number, texts))
    warning = "seems to hold lists of choices; if they are numbers, pass `decimal=','`"
    settings = {"as": "words"} if hashing else {}
    return Guess(
        settings, "lists of choices, each of which gets a token", warning if doubt else None
    )


def _by_value(guess: Guess, cells: pa.Array) -> Guess:
    # `007` and `7` in one column are two codes, which must stay apart.
    if "digits" not in guess.settings and len(cells_by_value(cells).unique()) < len(cells):
        return guess
    return replace(guess, settings={**guess.settings, "by_value": True})


def _is_number(text: str) -> bool:
    if _HAS_LETTER(text):
        return text in MISSING_SPELLINGS
    try:
        read_number(text)
    except ValueError as error:
        return isinstance(error, AmbiguousError)
    return True


def _date_in(text: str, day_first: bool | None) -> datetime.datetime | None:
    try:
        return read_moment(text, day_first=day_first)
    except ValueError:
        return None


def _is_date(text: str) -> bool:
    if text.isalnum():
        return False
    return any(_date_in(text, day_first) for day_first in (True, False)) and not re.fullmatch(
        r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{2}", text
    )


def _guess_number(
    sample: Sequence[Batch],
    column: str,
    target: Array | None,
    hashing: bool,
    unit: str | None = None,
) -> Guess:
    def read(percent: bool) -> Array:
        # The cells that are not numbers are reported when the rows are protected, not here.
        return np.concatenate(
            [read_numbers(batch.lenient(), column, 0, percent, unit) for batch in sample]
        )

    numbers = read(False)
    known = ~np.isnan(numbers)
    if not known.any():
        return Guess({}, "no number in the spelling that `decimal=` names")
    signed = np.array(pc.match_substring(_joined(sample, column), "%"), bool) & known
    bare = np.abs(numbers[known & ~signed & (numbers != 0)])
    # A spreadsheet stores 25% as 0.25, so small fractions may be shown as percentages.
    small = not len(bare) or (np.median(bare) < 2 and (bare % 1).any())
    percent = bool(hashing and small and not unit and (signed.any() or len(bare)))
    numbers = (read(True) if percent and signed.any() else numbers)[known]
    reason, exact = "numbers with fractions", False
    if unit or signed.any():
        reason = "amounts with a unit" if unit else "percentages"
    elif (numbers == np.floor(numbers)).all():
        verdict = judge_integers(column, numbers, None if target is None else target[known])
        if not verdict.is_quantity:
            return Guess({"digits": True}, verdict.reason)
        reason, exact = verdict.reason, verdict.exact
    chosen = {"as": "number", "exact": exact, "percent": percent, "unit": unit}
    settings = {name: value for name, value in chosen.items() if value}
    return Guess({**settings, "edges": choose_edges(numbers)}, reason)


def _guess_date(sample: Sequence[Batch], column: str, texts: list[str]) -> Guess:
    day_first = sample[0].options.get("day_first")
    unclear = [text for text in texts if not _date_in(text, None) and _is_date(text)]
    date_format = ISO_FORMAT
    if unclear:
        if day_first is None:
            fits = [all(_date_in(text, order) for text in unclear) for order in (True, False)]
            if fits[0] == fits[1]:
                raise sample[0].error(0, column, AMBIGUOUS_ORDER)
            day_first = fits[0]
        date_format = "%d/%m/%Y" if day_first else "%m/%d/%Y"
    settings: dict[str, Any] = {"as": "date", "format": date_format}
    if any((moment := _date_in(text, day_first)) and moment.hour for text in texts):
        return Guess({**settings, "parts": [*DEFAULT_DATE_PARTS, "hour"]}, "dates with times")
    return Guess(settings, "dates")


def _guess_text(cells: pa.Array, counts: Array) -> Guess:
    rows, spaces = counts.sum(), pc.count_substring(cells, " ").to_numpy()
    if np.average(spaces, weights=counts) >= 2 and len(cells) > max(20, rows / 4):
        return Guess({"as": "words"}, "prose, in which each word gets a token")
    if len(cells) > max(50, 0.98 * rows):
        return Guess({}, "nearly every row differs; if it only identifies people, delete it")
    return Guess({}, "names or categories")
