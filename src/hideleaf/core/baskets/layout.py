"""The ways in which a file lays baskets out, and how to tell them apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from hideleaf.core.tables import Lines, ReadOptions
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_choice

Kind = Literal["lines", "long", "list", "one-hot"]
PRESENT = frozenset(["1", "true", "t", "yes", "y", "x"])
ABSENT = frozenset(["", "0", "false", "f", "no", "n", "?"])
WHICH_LAYOUT = (
    "pass `group=` and `item=` for one row per item, `item=` for a column of lists, "
    "`layout='one-hot'` for one column per item, or `layout='lines'` for one basket per line"
)
_TITLE_ROWS = 5
_ENOUGH_ROWS = 20
_REMARK = re.compile(r"#|sep=|.*:($| )")
_HEADING = re.compile(r"(item|product|article|basket|transaction|col(umn)?|v)(s|\(s\))?[ _]?\d*")
_ONE_ITEM = re.compile(r"(item|product|article)([ _]?(id|name|code|description))?")
_HEADING_OF_AN_ITEM = re.compile(r"(item|product|article)[ _]?\d+")


class BasketOptions(ReadOptions, total=False):
    """Keywords that every function takes along with baskets. docs/baskets.md explains each."""

    layout: str | None
    group: str | None
    item: str | None
    quantity: str | None
    item_name: str | None


@dataclass(frozen=True)
class BasketLayout:
    kind: Kind | None = None
    """None until the file has been seen."""
    group: str | None = None
    item: str | None = None
    quantity: str | None = None
    item_name: str | None = None
    delimiter: str | None = None
    """What separated the items when the file was last seen."""

    def __post_init__(self) -> None:
        require_choice("layout", self.kind, get_args(Kind))
        if self.kind == "long" and not (self.group and self.item):
            raise HideleafError("long form needs both `group=` and `item=`; name the columns")
        if self.kind != "long" and (self.quantity or self.item_name):
            raise HideleafError(
                "`quantity=` and `item_name=` go with `group=` and `item=`; add them"
            )
        if (self.item and self.kind not in ("long", "list")) or (
            self.group and self.kind not in ("long", "one-hot")
        ):
            raise HideleafError(f"`layout='{self.kind}'` takes no such column; {WHICH_LAYOUT}")
        if len(set(map(fold, filter(None, [self.group, self.item])))) == 1 and self.kind == "long":
            raise HideleafError("`group=` and `item=` name the same column; name two")

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.group, self.item, self.quantity, self.item_name) if name]


def split_options(options: BasketOptions) -> tuple[BasketLayout, ReadOptions]:
    rest: Any = dict(options)
    named = {name: rest.pop(name, None) for name in ("group", "item", "quantity", "item_name")}
    implied: Any = "long" if named["group"] else "list" if named["item"] else None
    return BasketLayout(rest.pop("layout", None) or implied, **named), rest


def is_flag(cell: str) -> bool:
    return cell in PRESENT or cell in ABSENT


def is_bracketed(cell: str) -> bool:
    return cell[:1] + cell[-1:] in ("[]", "{}")


def long_form_of(lines: Lines) -> BasketLayout | None:
    """Recognise two columns: one that is named as an item, and one of ids that repeat."""
    header, *body = [row for row in lines.head if any(map(str.strip, row))] or [[]]
    items = [bool(_ONE_ITEM.fullmatch(fold(name))) for name in header]
    if sorted(items) != [False, True] or _HEADING_OF_AN_ITEM.fullmatch(fold(header[items[0]])):
        return None
    ids, goods = ([row[at].strip() for row in body if len(row) == 2] for at in (items[0], items[1]))
    if len(set(ids)) == len(ids) or len(ids) < 0.9 * len(body) or not all(map(str.strip, header)):
        return None
    if set(ids) & set(goods) and not all(map(str.isdigit, ids)):
        return None
    log.warning("%s: took each row for one item, and the other column for its basket", lines.source)
    return BasketLayout("long", header[items[0]].strip(), header[items[1]].strip())


def is_table(lines: Lines) -> bool:
    """Tell whether the rows are records under a header, and so not a basket each."""
    rows = [row for row in _folded(lines.head) if any(row)]
    if not rows:
        return False
    width = Counter(map(len, rows)).most_common(1)[0][0]
    titles = next(
        (at for at, row in enumerate(rows[:_TITLE_ROWS]) if 2 * sum(map(bool, row)) > width), 0
    )
    header, *body = rows[titles:]
    even = [row for row in body if len(row) == width]
    if len(header) != width or len(even) < max(2, 0.9 * len(body)):
        return False
    if _holds_lists(header, body):
        return True
    if width == 1:
        return sum(bool(re.search("[,;|]", row[0])) for row in body) > len(body) / 4
    if all(is_flag(cell) for row in even for cell in row[1:]):
        return not all(map(is_flag, header[1:]))
    if _is_heading(header):
        # `transaction,item` names two fields, where `item 1,item 2` counts places.
        return all(name and not name[-1].isdigit() for name in header) and len(set(header)) == width
    # In a table a value stays in one column. In baskets an item may be at any position.
    places = defaultdict(list)
    for row in even:
        for position, cell in enumerate(row):
            places[cell].append(position)
    places.pop("", None)
    if any(name in places for name in header):
        return False
    if all(map(str.isdigit, places)):
        return not any(map(str.isdigit, header))
    repeated = [set(found) for cell, found in places.items() if len(found) > 1]
    settled = sum(len(found) == 1 for found in repeated) > len(repeated) / 2
    return settled or any(re.search(r"[,;|\[]", cell) for cell in places)


def _holds_lists(header: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    return sum(any(map(is_bracketed, row)) for row in body) * 2 > len(body) and not any(
        map(is_bracketed, header)
    )


def rows_above_baskets(lines: Lines, options: ReadOptions) -> int:
    """Return how many rows a title or a heading such as `item 1,item 2` takes."""
    if header_row := options.get("header_row"):
        return header_row
    rows = _folded(lines.head)
    filled = [at for at, row in enumerate(rows) if any(row)]
    if sum(is_bracketed("".join(rows[at])) for at in filled) * 2 > len(filled):
        cause = "each line is a list in brackets; save the baskets without brackets, or as JSON "
        raise TableError(cause + 'Lines such as {"items": ["a", "b"]}', lines.source)
    above = max((at + 1 for at in filled[:_TITLE_ROWS] if _is_no_basket(rows, at)), default=0)
    if above:
        log.warning("%s: took the first %d line(s) for a heading, not baskets", lines.source, above)
    _warn_of_odd_lines([rows[at] for at in filled if at >= above], lines.source)
    return above


def _is_no_basket(rows: Sequence[Sequence[str]], at: int) -> bool:
    row, below = rows[at], [other for other in rows[at + 1 :] if any(other)]
    items = {cell for other in below for cell in other if cell}
    if not below or any(items.intersection(other) for other in rows[: at + 1]):
        return False
    if _REMARK.match(row[0]) and not any(map(_REMARK.match, below[-1])):
        return True
    if _is_heading(row):
        return not any(map(_HEADING.fullmatch, items))
    numbered = row == list(map(str, range(len(row)))) and not any(map(str.isdigit, items))
    blanks = len(rows) - at - 1 - len(below)
    return len(below) >= _ENOUGH_ROWS and (numbered or (not any(rows[at + 1]) and blanks <= 3))


def _warn_of_odd_lines(rows: Sequence[Sequence[str]], source: str) -> None:
    if len(rows) < _ENOUGH_ROWS:
        return
    counts = Counter(cell for row in rows for cell in set(row) if cell)
    alone = [all(counts[cell] <= 1 for cell in row) for row in rows]
    if alone[0] and sum(alone) < len(rows) / 10:
        log.warning(
            "%s: the first basket shares no item with the next ones; if it is a heading, "
            "pass `header_row=`",
            source,
        )
    if len({row[0] for row in rows}) == len(rows):
        log.warning(
            "%s: every line starts differently; if that is an id, remove it, as it is read as "
            "an item",
            source,
        )


def _is_heading(row: Sequence[str]) -> bool:
    return all(_HEADING.fullmatch(cell) for cell in row if cell)


def _folded(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    return [[fold(cell) for cell in row] for row in rows]
