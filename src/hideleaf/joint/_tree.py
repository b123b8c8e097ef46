"""`joint tree`: one decision tree from two owners' rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.labels import reject_unlabelled
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike
from hideleaf.joint._agreement import DEFAULT_TIMEOUT, TreeTerms, join
from hideleaf.joint._id3 import MAX_ROWS, TreeBuilder
from hideleaf.joint._links import Roster, connect
from hideleaf.joint._process import run_in_child
from hideleaf.joint._sharing import compute
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.headers import write_header
from hideleaf.spec.notices import log
from hideleaf.spec.numbers import without_grouping
from hideleaf.spec.output import PathName, check_output, replacing
from hideleaf.spec.values import by_value

TREE_KIND, TREE_FORMAT = "joint tree", 1
MAX_VALUES = 1000

Values = dict[str, dict[str, str]]
"""For each column, the spelling of each canonical value."""


@dataclass(frozen=True)
class TreeResult:
    """The tree that the parties grew together."""

    label: str
    tree: dict[str, Any]
    """A leaf has `class`. Any other node has `column`, and in `branches` a node for each value."""
    rows: int
    """This party's own rows."""
    skipped: int
    output: Path | None


def tree(
    table: TableLike = None,
    *,
    agreement: PathName,
    key: PathName,
    output: PathName | None = None,
    listen: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    **reading: Unpack[ReadOptions],
) -> TreeResult:
    """Grow the ID3 tree of two owners' pooled rows, on secret shares.

    The task is that of Lindell and Pinkas (2000). Both owners and a third party call this at the
    same time, normally on their own machines. docs/joint.md says what each learns.

    Args:
        table: This owner's rows. The third party gives none.
        agreement: The TOML file that all parties share, with a `[tree]` table.
        key: This party's key file, from `keygen`.
        output: A JSON file to write the tree to, for `predict`.
        listen: A `HOST:PORT` to listen on, instead of this party's address in the agreement.
        timeout: How many seconds to wait for an absent or silent party.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> from concurrent.futures import ThreadPoolExecutor
        >>> import hideleaf
        >>> def run(party, table):
        ...     return hideleaf.joint.tree(table, agreement="agreement.toml", key=f"{party}.key")
        >>> tables = {"north": "people.csv", "south": "new_people.csv", "notary": None}
        >>> with ThreadPoolExecutor() as pool:
        ...     north, south, notary = pool.map(run, tables, tables.values())
        >>> north.tree["column"], north.tree == south.tree
        ('sex', True)
    """
    require_extra("joint", "mpyc")
    path = None if output is None else check_output(output, [table, agreement])
    joined = join(agreement, "tree", key, listen, timeout)
    terms, roster = joined.agreement.tree, joined.roster
    assert terms
    if (table is None) == (roster.pid in joined.owners):
        role = "an owner, so give its" if table is None else "the third party, so give no"
        raise HideleafError(f"this key's party, {roster.names[roster.pid]}, is {role} table")
    own = _OwnRows(terms)
    if table is not None:
        for batch in Table(table, reading, terms.names).batches(terms.names):
            own.add(batch)
    codes = [np.concatenate(pieces) for pieces in own.codes]
    root, unshared = run_in_child(_grow, roster, joined.owners, terms, own.values, codes)
    for name in unshared:
        log.warning(
            "the owners share no value of %r; if they write the same values in different forms, "
            "save both tables one way",
            name,
        )
    if path:
        text = write_header(TREE_KIND, TREE_FORMAT, {"label": terms.label, "tree": root})
        with replacing(path) as temporary:
            temporary.write_bytes(text.encode() + b"\n")
    return TreeResult(terms.label, root, own.rows, own.skipped, path)


class _OwnRows:
    def __init__(self, terms: TreeTerms) -> None:
        self._terms, self.rows, self.skipped = terms, 0, 0
        self.values: Values = {
            name: {terms.key(name, value): value for value in terms.values.get(name, [])}
            for name in terms.names
        }
        self.codes = [[np.zeros(0, np.int16)] for _ in terms.names]

    def add(self, batch: Batch) -> None:
        reject_unlabelled(batch, self._terms.label)
        for name in self._terms.values:
            cells, places = distinct(batch[name])
            listed = np.array([self._terms.key(name, x) in self.values[name] for x in cells], bool)
            batch.reject(~listed[places], name, "this value is not in the agreement's `values`")
        usable = batch.without_skipped()
        self.rows, self.skipped = self.rows + len(usable), self.skipped + len(batch) - len(usable)
        if self.rows > MAX_ROWS:
            raise TableError(f"the table is over the limit of {MAX_ROWS:,} rows", batch.source)
        for pieces, (name, known) in zip(self.codes, self.values.items(), strict=True):
            cells, places = distinct(usable[name])
            keys = [self._terms.key(name, cell) for cell in cells]
            for value, cell in zip(keys, cells, strict=True):
                known.setdefault(value, cell.strip())
            if len(known) > MAX_VALUES:
                cause = (
                    f"there are over {MAX_VALUES:,} values, and ID3 takes categories; group them"
                )
                raise TableError(cause, batch.source, column=name)
            numbers = {value: number for number, value in enumerate(known)}
            pieces.append(np.array([numbers[value] for value in keys], np.int16)[places])


def _require_one_form(name: str, first: Mapping[str, str], second: Mapping[str, str]) -> None:
    """One owner's `1.00` or `25%` is the other's `1` or `0.25`, saved another way."""
    only_first, only_second = (
        {
            by_value(reading)
            for text in own.keys() - other.keys()
            for reading in (text, without_grouping(text), text.replace(",", "."))
        }
        for own, other in ((first, second), (second, first))
    )
    if (only_first & only_second) - {""}:
        raise HideleafError(
            f"the owners write the same values of {name!r} in different forms, as a spreadsheet "
            "and its CSV may; save both tables one way, or list the agreement's `values`"
        )


async def _grow(
    roster: Roster, owners: list[int], terms: TreeTerms, own: Values, codes: list[NDArray[Any]]
) -> tuple[dict[str, Any], list[str]]:
    """Return the tree, and the columns in which the owners share no value."""
    async with connect(roster) as links:
        # Sorted, because the order of first appearance would leak the first rows.
        received = {roster.pid: {name: dict(sorted(own[name].items())) for name in own}}
        for pid, link in sorted(links.items()):
            received[pid] = await link.exchange(received[roster.pid], Values)
            if received[pid].keys() != own.keys():
                raise link.protocol_error()
        values, shared_codes, unshared = {}, [], []
        for name, own_codes in zip(terms.names, codes, strict=True):
            first, second = (received[owner][name] for owner in owners)
            merged = dict(sorted((second | first).items()))
            if not merged:
                raise HideleafError("every row of both owners was skipped; check the tables")
            if name not in terms.values:
                _require_one_form(name, first, second)
            if first and second and first.keys().isdisjoint(second):
                unshared.append(name)
            numbers = {value: number for number, value in enumerate(merged)}
            values[name] = list(merged.values())
            shared_codes.append(np.array([numbers[x] for x in own[name]], np.int16)[own_codes])
        root = await compute(
            links,
            roster.pid,
            lambda mpc: TreeBuilder(mpc, owners, values, shared_codes).grow(terms.depth),
        )
        return root, unshared
