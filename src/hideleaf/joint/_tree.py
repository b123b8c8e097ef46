"""`joint tree`: one decision tree from two owners' rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.labels import reject_unlabelled
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike
from hideleaf.joint._agreement import DEFAULT_TIMEOUT, MAX_VALUES, TreeTerms, join
from hideleaf.joint._cart import CartBuilder
from hideleaf.joint._edges import agree_on_edges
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

# An ID3 tree is still written in format 1.
TREE_KIND, TREE_FORMAT = "joint tree", 2

Values = dict[str, dict[str, str]]
"""For each column, the spelling of each canonical value."""


@dataclass(frozen=True)
class TreeResult:
    """The tree that the parties grew together."""

    label: str
    tree: dict[str, Any]
    """A leaf has `class`, and under `cart` also `probabilities`. Any other node has `column`: under
    `id3` with `branches`, a node for each value; under `cart` with `below` or `equals`, and the
    nodes `yes` and `no`."""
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
    """Grow the decision tree of two owners' pooled rows, on secret shares.

    The agreement chooses CART, which splits numbers and gives probabilities, or ID3, the task of
    Lindell and Pinkas (2000). Both owners and a third party call this at the same time, normally on
    their own machines. docs/joint.md says what each learns.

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
    cells = {name: np.concatenate(pieces) for name, pieces in own.cells.items()}
    root, values, unshared = run_in_child(_grow, roster, joined.owners, terms, own.values, cells)
    for name in unshared:
        log.warning(
            "the owners share no value of %r; if they write the same values in different forms, "
            "save both tables one way",
            name,
        )
    if path:
        body, version = {"label": terms.label, "tree": root}, 1
        if terms.method == "cart":
            named = {terms.label, *(node["column"] for node in inner_nodes(root))}
            body["values"], version = {name: values[name] for name in named & values.keys()}, 2
        text = write_header(TREE_KIND, version, body)
        with replacing(path) as temporary:
            temporary.write_bytes(text.encode() + b"\n")
    return TreeResult(terms.label, root, own.rows, own.skipped, path)


def inner_nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "column" in node:
        yield node
        for child in node["branches"].values() if "branches" in node else (node["yes"], node["no"]):
            yield from inner_nodes(child)


class _OwnRows:
    def __init__(self, terms: TreeTerms) -> None:
        self._terms, self.rows, self.skipped = terms, 0, 0
        self.values: Values = {
            name: {terms.key(name, value): value for value in terms.values.get(name, [])}
            for name in terms.categories
        }
        self.cells: dict[str, list[NDArray[Any]]] = {
            name: [np.zeros(0, float if name in terms.numbers else np.int16)]
            for name in terms.names
        }
        """A number as it is, and a category as its place in `values`."""

    def add(self, batch: Batch) -> None:
        reject_unlabelled(batch, self._terms.label)
        for name in self._terms.values:
            cells, places = distinct(batch[name])
            listed = np.array([self._terms.key(name, x) in self.values[name] for x in cells], bool)
            batch.reject(~listed[places], name, "this value is not in the agreement's `values`")
        read = {name: read_numbers(batch, name) for name in self._terms.numbers}
        for name, each in read.items():
            self.cells[name].append(each[~batch.skipped])
        usable = batch.without_skipped()
        self.rows, self.skipped = self.rows + len(usable), self.skipped + len(batch) - len(usable)
        if self.rows > MAX_ROWS:
            raise TableError(f"the table is over the limit of {MAX_ROWS:,} rows", batch.source)
        for name, known in self.values.items():
            cells, places = distinct(usable[name])
            keys = [self._terms.key(name, cell) for cell in cells]
            for value, cell in zip(keys, cells, strict=True):
                known.setdefault(value, cell.strip())
            if len(known) > MAX_VALUES:
                cause = (
                    f"there are over {MAX_VALUES:,} values; group them or, if they are quantities, "
                    'list the column under `numbers`, with method = "cart"'
                )
                raise TableError(cause, batch.source, column=name)
            numbers = {value: number for number, value in enumerate(known)}
            self.cells[name].append(np.array([numbers[value] for value in keys], np.int16)[places])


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
    roster: Roster, owners: list[int], terms: TreeTerms, own: Values, cells: dict[str, NDArray[Any]]
) -> tuple[dict[str, Any], dict[str, list[str]], list[str]]:
    """Return the tree, each category's values, and those in which the owners share none."""
    async with connect(roster) as links:
        # Sorted, because the order of first appearance would leak the first rows.
        received = {roster.pid: {name: dict(sorted(own[name].items())) for name in own}}
        for pid, link in sorted(links.items()):
            received[pid] = await link.exchange(received[roster.pid], Values)
            if received[pid].keys() != own.keys():
                raise link.protocol_error()
        values, codes, unshared = {}, dict(cells), []
        for name in terms.categories:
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
            codes[name] = np.array([numbers[x] for x in own[name]], np.int16)[cells[name]]
        unlisted = {name: cells[name] for name in terms.numbers if name not in terms.edges}
        edges = terms.edges | await agree_on_edges(links, unlisted)
        for name, each in edges.items():
            # A missing number counts as below every edge.
            places = np.searchsorted(each, cells[name], "right").astype(np.int16)
            codes[name] = np.where(np.isnan(cells[name]), 0, places)

        async def grow(mpc: Any) -> dict[str, Any]:
            if terms.method == "id3":
                return await TreeBuilder(mpc, owners, values, [*codes.values()]).grow(terms.depth)
            builder = CartBuilder(mpc, owners, codes, values, edges, terms.min_rows)
            return await builder.grow(terms.depth)

        return await compute(links, roster.pid, grow), values, unshared
