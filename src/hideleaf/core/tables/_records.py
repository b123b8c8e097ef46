"""JSON Lines and iterables of dicts.

Arrow's JSON reader refuses a column that mixes numbers with text, and rewrites text that looks
like a date, so lines go through the json module.
"""

import functools
import itertools
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from hideleaf.core.tables._input import reading
from hideleaf.core.tables._isolating import readable_record
from hideleaf.core.tables._options import MAX_ROW_BYTES, TOO_LONG, Request
from hideleaf.core.tables._part import BATCH_ROWS, Block, Part
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log

Numbered = list[tuple[int, Any]]

_canonical_name = functools.lru_cache(maxsize=65_536)(lambda name: fold(str(name)))


def open_json_lines(source: str, stream: IO[bytes], start: bytes, request: Request) -> Part:
    fault = "this line is not one JSON object (is the file cut off, or not JSON Lines?)"
    return _open(source, _parsed_lines(source, stream, start), fault, request)


def open_records(source: str, records: Iterable[Any], request: Request) -> Part:
    return _open(source, enumerate(records, 1), "this row is not a dict", request)


def _parsed_lines(source: str, stream: IO[bytes], text: bytes) -> Iterator[tuple[int, Any]]:
    row = 0
    with reading(source):
        while text:
            more = stream.read(1 << 20)
            lines = text.splitlines(keepends=True)
            text = lines.pop() + more if more else b""
            for row, line in enumerate(lines, row + 1):  # noqa: B020
                if decoded := line.decode().strip():
                    yield row, _parse(decoded)
            if len(text) > MAX_ROW_BYTES + len(more):
                raise TableError(f"{TOO_LONG}; mend it", source, row + 1)


def _parse(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _open(source: str, records: Iterator[tuple[int, Any]], fault: str, request: Request) -> Part:
    if not request.guess:
        records = ((row, readable_record(record)) for row, record in records)
    groups = iter(lambda: list(itertools.islice(records, BATCH_ROWS)), [])
    first: Numbered = next(groups, [])
    names: dict[str, str] = {}
    for _, record in first:
        for name in record if isinstance(record, Mapping) else ():
            names.setdefault(_canonical_name(name), str(name))
    if not request.guess:
        names = _usual(names, first, request, source)
    if not names:
        cause = fault if first and not isinstance(first[0][1], Mapping) else "the table is empty"
        raise TableError(
            f"{cause}; give one object for each row", source, first[0][0] if first else 0
        )
    blocks = (_block(source, group, names, fault) for group in itertools.chain([first], groups))
    return Part(source, list(names.values()), blocks)


def _usual(names: dict[str, str], first: Numbered, request: Request, source: str) -> dict[str, str]:
    """Names are published, so a key that was not asked for needs most rows behind it."""
    records = [record for _, record in first if isinstance(record, Mapping)]
    uses = Counter(name for record in records for name in set(map(_canonical_name, record)))
    usual = {name: names[name] for name in names if uses[name] * 2 > len(records)}
    usual |= {fold(name): name for name in request.expected if fold(name) in names.keys() - usual}
    if len(usual) < len(names):
        log.warning("%s: keys that most rows lack are left out, unless a plan names them", source)
    return usual


def _block(source: str, group: Numbered, names: Collection[str], fault: str) -> Block:
    rows, records, faults = [], [], {}
    for row, record in group:
        if not isinstance(record, Mapping):
            faults[row] = fault
            continue
        renamed = {_canonical_name(name): value for name, value in record.items()}
        if len(renamed) < len(record):
            faults[row] = "two keys of this row differ only in letter case or spaces"
            continue
        rows.append(row)
        records.append(renamed)
    with reading(source):
        columns = [[record.get(name) for record in records] for name in names]
        return Block.of_values(columns, np.array(rows, np.int64), faults)
