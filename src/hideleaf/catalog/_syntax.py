"""Take a query's `or` and `not` apart, leaving plain queries."""

import itertools
import math
import re
from collections.abc import Callable
from typing import NamedTuple

from hideleaf.catalog._extract import extract
from hideleaf.catalog._quantities import QUANTITY_PATTERN
from hideleaf.catalog._units import DIMENSIONS
from hideleaf.spec.errors import HideleafError

MAX_ALTERNATIVES = 64

_NUMBER = r"[-+$€£¥₹]?\.?[0-9]"
_SIGNS = {
    "<=": "at most|up to|(?:no|not) (?:more than|over|above)",
    ">=": "at least|(?:no|not) (?:less than|under|below)",
    "<": "under|below|(?:less|fewer|lower|smaller|lighter|shorter) than",
    ">": "over|above|(?:more|greater|higher|larger|bigger|heavier|longer) than",
    "price <": "cheaper than",
}
_RELATION = re.compile(rf"\b(?:({')|('.join(_SIGNS.values())})) (?={_NUMBER})", re.I)
_BETWEEN = re.compile(rf"\bbetween ({_NUMBER}\S*(?: \S+)?) and (?={_NUMBER})", re.I)
_OR_BEYOND = re.compile(
    rf"(?<![^ (])({QUANTITY_PATTERN})((?: [^\W\d]+)??) (?i:(?:or|and) "
    r"(?:(?P<up>more|above|over|up|higher|larger|bigger|greater|better)"
    rf"|less|fewer|below|under|lower|smaller|lighter|cheaper))\b(?! {_NUMBER}| than)"
)
_TOKEN = re.compile(
    r'(?P<minus>(?<![^ (,])[-−–](?=[^\W\d]|["“(]))'
    r'|(?<![^ \-−–])(?P<group>["“][^"“”]+["”]|\([^()]+\))(?![^ ,;])'
    rf"|(?P<number>(?:[<>]=? ?|[≤≥] ?)?{QUANTITY_PATTERN})(?![^ ,;])"
    r"|[,;]|[^ ,;]+"
)
_NOT, _OR = ("-", "not", "except", "excluding", "neither"), ("or", "nor")
_SOMETIMES_NOT = ("no", "without")
"""These negate unless documents have the very phrase, as they may `no frost`."""
_NEVER_NEGATIVE = frozenset(map(DIMENSIONS.index, ("data", "length", "mass", "frequency")))


class Choices(NamedTuple):
    alternatives: list[str]
    """A hit answers one of these."""
    excluded: list[str]
    """It answers none of these."""


class _Item(NamedTuple):
    """What `or` and `not` apply to: a word, a group, or a number with the words that name it."""

    before: str
    core: str
    after: str = ""
    is_number: bool = False

    def __str__(self) -> str:
        return " ".join(filter(None, self[:3]))


def with_signs(text: str) -> str:
    """Rewrite conditions in words, such as `under 2 kg` and `16gb or more`."""
    text = _BETWEEN.sub(r"\1 to ", text)
    text = _OR_BEYOND.sub(lambda found: (">=" if found["up"] else "<=") + found[1] + found[2], text)
    return _RELATION.sub(lambda found: list(_SIGNS)[(found.lastindex or 1) - 1], text)


def choices(
    text: str, is_attribute: Callable[[str], bool], has_phrase: Callable[[str], bool]
) -> Choices:
    items = _items(text, is_attribute, has_phrase)
    wanted: list[list[str]] = []
    excluded: list[str] = []
    at = 0
    while at < len(items):
        word = str(items[at]).casefold()
        negates = at + 1 < len(items) and (
            word in _NOT
            or (word in _SOMETIMES_NOT and _is_negation(word, items[at + 1], has_phrase))
        )
        options, at = _options(items, at + negates)
        if negates:
            excluded += options
        else:
            wanted.append(options)
    if math.prod(map(len, wanted)) > MAX_ALTERNATIVES:
        raise HideleafError(f"the query's `or`s are over the limit of {MAX_ALTERNATIVES} choices")
    if not excluded and all(len(options) == 1 for options in wanted):
        return Choices([text], [])
    return Choices(list(map(" ".join, itertools.product(*wanted))), excluded)


def _is_negation(word: str, item: _Item, has_phrase: Callable[[str], bool]) -> bool:
    return not item.core.isdigit() and not has_phrase(f"{word} {item}".casefold())


def _options(items: list[_Item], at: int) -> tuple[list[str], int]:
    """Read `a`, `a or b` or `a, b or c`. Return the options, and where they end."""
    stop = end = at + 1
    while stop + 1 < len(items) and (joint := str(items[stop]).casefold()) in (*_OR, ","):
        if joint == "," and items[stop + 1].is_number != items[at].is_number:
            break
        # The comma in `a, b, or c` stands before the joint.
        stop += 2 + (joint == "," and str(items[stop + 1]).casefold() in _OR)
        if str(items[min(stop, len(items)) - 2]).casefold() in _OR and stop <= len(items):
            end = stop
        elif end > at + 1:
            break
    options = [item for item in items[at:end] if str(item).casefold() not in (*_OR, ",")]
    if end == at + 1 or not options:
        return [str(items[at])], at + 1
    first, last = options[0], options[-1]
    if all(option.is_number for option in options):
        # `16 or 32gb ram` and `rtx 4060 or 4070` say their unit and their words once.
        unit = re.sub(r"^[^0-9]*[0-9.,]+", "", last.core)
        options = [
            _Item(
                option.before or first.before,
                option.core + unit * option.core[-1].isdigit(),
                option.after or last.after,
            )
            for option in options
        ]
    return [re.sub(r"^\((.*)\)$", r"\1", str(option)) for option in options], end


def _items(
    text: str, is_attribute: Callable[[str], bool], has_phrase: Callable[[str], bool]
) -> list[_Item]:
    items: list[_Item] = []
    for token in _TOKEN.finditer(text):
        last, core = items[-1] if items else _Item("", ""), token[0]
        if token["minus"]:
            items.append(_Item("", "-"))
        elif (
            token["group"] and re.search(r" or | not |[ (]-[^\W\d]", core, re.I) and core[0] == "("
        ):
            items += _items(core[1:-1], is_attribute, has_phrase)
        elif token["number"]:
            numbers = extract(core).numbers if core[0] == "-" else []
            if len(numbers) == 1 and numbers[0].dimension in _NEVER_NEGATIVE:
                items += [_Item("", "-"), _Item("", core[1:], is_number=True)]
                continue
            word = last.core.casefold()
            is_word = word.isalnum() and not last.is_number
            leads = is_word and word not in (*_NOT, *_OR, *_SOMETIMES_NOT) and (
                is_attribute(word) or (core.isdigit() and has_phrase(f"{word} {core}"))
            )  # fmt: skip
            items.append(_Item(items.pop().core if leads else "", core, is_number=True))
        elif last.is_number and not (last.before or last.after) and is_attribute(core.casefold()):
            items[-1] = last._replace(after=core)
        else:
            items.append(_Item("", core))
    return items
