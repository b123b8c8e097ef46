"""Read a query: its numbers and conditions, the words that describe them, and its keywords."""

import dataclasses
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from hideleaf.catalog._columns import ColumnName
from hideleaf.catalog._extract import CONJUNCTIONS, STOP_WORDS, extract
from hideleaf.catalog._hints import (
    MAX_ATTRIBUTES,
    MAX_HINTS,
    attribute_codes,
    hint_codes,
    names_attribute,
)
from hideleaf.catalog._matching import TERM, UNNAMED_COST, ZERO_SCALE
from hideleaf.catalog._quantities import Number
from hideleaf.catalog._units import NONE
from hideleaf.core.arrays import Array
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError

MAX_TERMS = 32
ORDER_SLACK = 0.05
"""When hits are put in an order, a quantity this near counts as exact."""
_CHATTER = "i me my want need looking show find please that which has have but in on to than either"
_FILLERS = STOP_WORDS | CONJUNCTIONS | frozenset(_CHATTER.split())
_NAME = re.compile(r"(?<![^ (\"])(?=([^\W\d]\w*) ([1-9][0-9]{2,})(?![^ ,;)\"]))")
_SHORTHAND = re.compile(
    r"(?<![^ <>=])(?P<whole>[0-9]{1,3})(?:(?P<decimals>[.,][0-9]{1,2})?(?P<last>[upUPN])"
    r"|(?P<point>[nupNUPµμ])(?P<fraction>[0-9]{1,2})(?: ?(?P<unit>[FH]))?)(?![^ ,;])"
)


@dataclass(frozen=True)
class Query:
    terms: Array
    """Conditions come first."""
    labels: list[tuple[int, str]]
    """For each term, its place in the query and how a hit shows it."""
    values: list[float | None]
    """For each term, the value asked for; None for a condition."""
    keywords: list[str]
    names: list[str]
    """Each keyword with a bare whole number after it, which may be a name, as `rtx 4060` is."""

    @property
    def is_empty(self) -> bool:
        return not (len(self.terms) or self.keywords)

    def loosened(self) -> "Query":
        """Return the query with near numbers as good as exact ones, for an order to decide."""
        terms = self.terms.copy()
        slack = ORDER_SLACK * ((terms["dimension"] != NONE) & ~terms["is_condition"])
        for face in ("", "written_"):
            terms[f"{face}low"] -= slack * terms[f"{face}scale"]
            terms[f"{face}high"] += slack * terms[f"{face}scale"]
        terms["unnamed_cost"] = 0
        return dataclasses.replace(self, terms=terms)


class KnownColumns:
    """The names of an index's columns, as a query may spell them."""

    def __init__(self, names: Collection[str]) -> None:
        columns = [ColumnName(name) for name in sorted(names)]
        self.words = {word for column in columns for word in column.hints}
        self._spellings = {
            " ".join(words): column.words
            for column in columns
            for words in (column.words, column.all_words)
            if words
        }
        longest_first = sorted(self._spellings, key=len, reverse=True)
        choices = "|".join(re.escape(name).replace(r"\ ", "[ (/.-]+") for name in longest_first)
        self._name = re.compile(rf"(?<![\w.-])({choices or '(?!)'})(?![\w-])\)?", re.I)

    def punctuated(self, text: str) -> str:
        """Set each name apart in `Na 13.6 Mg 4.4`, where it might be taken for a unit."""
        found = list(self._name.finditer(text))
        if not found or re.search(r"[0-9]\S* $", text[: found[0].start()]):
            return text

        def set_apart(name: re.Match[str]) -> str:
            words = self._spellings.get(" ".join(re.split("[ (/.-]+", fold(name[1]))))
            leads = re.match(r"[ :=<>≤≥]*[-+$€£¥₹]?\.?[0-9]", text[name.end() :])
            return f"; {' '.join(words[-2:])}: " if words and leads else name[0]

        return self._name.sub(set_apart, text)


@dataclass
class _Clause:
    """A number or, where `low` and `high` differ or one is None, a condition."""

    text: str
    low: Number | None
    high: Number | None
    words: tuple[str, ...]
    relation: str = ""

    @property
    def is_condition(self) -> bool:
        return self.low is not self.high

    @property
    def number(self) -> Number:
        number = self.high or self.low
        assert number
        return number


def parse_query(
    text: str,
    decimal: str | None,
    known_columns: KnownColumns,
    is_hint: Callable[[str, bool], bool],
    has_word: Callable[[str], bool],
    has_forces: bool,
) -> Query:
    """`is_hint` tells whether the index uses a word, known as an attribute or not, as one.

    `has_word` tells whether any document has a word, and `has_forces` whether any has newtons.
    """
    text = _SHORTHAND.sub(lambda found: _in_full(found, has_word, has_forces), text)
    clauses, words = _clauses(known_columns.punctuated(text), decimal)
    if len(clauses) > MAX_TERMS:
        raise HideleafError(f"the query is over the limit of {MAX_TERMS} numbers")
    terms, labels, attributes = [], [], set()
    for place, clause in sorted(enumerate(clauses), key=lambda pair: not pair[1].is_condition):
        columns = [
            word for word in clause.words if word in known_columns.words and is_hint(word, True)
        ]
        known = [word for word in clause.words if names_attribute(word, clause.number.dimension)]
        guessed = [] if columns or known else [word for word in clause.words if word.isalpha()]
        hints = [word for word in known + guessed if is_hint(word, bool(known))]
        attributes.update(columns + known)
        terms.append(_term(clause, tuple(columns), tuple(hints)))
        labels.append((place, " ".join([clause.text, *dict.fromkeys(columns + known)])))
    keywords = [word for word in dict.fromkeys(words) if word not in attributes]
    informative = [word for word in keywords if word not in _FILLERS]
    bare = {clause.text for clause in clauses}
    names = [
        f"{word} {number}"
        for word, number in _NAME.findall(text.casefold())
        if word in informative and number in bare
    ]
    array = np.array(terms, TERM)
    pairs = array[["low", "is_condition"]].tolist()
    values = [None if is_condition else low for low, is_condition in pairs]
    return Query(array, labels, values, informative if informative or terms else keywords, names)


def _in_full(found: re.Match[str], has_word: Callable[[str], bool], has_forces: bool) -> str:
    """Spell out `22p`, `100N` or `4U7`, unless it means something else here, as `720p` may."""
    is_name = has_word(found[0].casefold()) and len(found["fraction"] or "") != 1
    if is_name or (found["last"] == "N" and has_forces):
        return found[0]
    decimals = f".{found['fraction']}" if found["point"] else found["decimals"] or ""
    letter = (found["point"] or found["last"]).lower()
    prefix = {"n": "n", "p": "p" if found["unit"] else "e-12"}.get(letter, "μ")
    return found["whole"] + decimals.replace(",", ".") + prefix + (found["unit"] or "")


def _clauses(text: str, decimal: str | None) -> tuple[list[_Clause], list[str]]:
    extracted = extract(text, decimal)
    clauses: list[_Clause] = []
    numbers = iter(enumerate(extracted.numbers))
    for place, number in numbers:
        relation = extracted.relations.get(place, "")
        clause = _Clause(relation + number.text, number, number, extracted.hints[place], relation)
        if number.far != number.value:
            clause.low, clause.high = sorted([number, next(numbers)[1]], key=lambda n: n.value)
            clause.relation = ""
        elif relation:
            clause.low, clause.high = (None, number) if relation[0] == "<" else (number, None)
        if not (clauses and _merge_bounds(clauses[-1], clause)):
            clauses.append(clause)
    return clauses, extracted.words


def _merge_bounds(first: _Clause, second: _Clause) -> bool:
    """Join `>1kg <2kg` into one condition, which one number can meet."""
    joins = (
        {first.relation[:1], second.relation[:1]} == {"<", ">"}
        and not (first.low and first.high)
        and first.number.dimension == second.number.dimension
        and (not first.words or not second.words or set(first.words) & set(second.words))
    )
    low, high = first.low or second.low, first.high or second.high
    if not (joins and low and high and low.value < high.value):
        return False
    first.text, first.low, first.high = f"{first.text} {second.text}", low, high
    first.relation += f" {second.relation}"
    first.words = tuple(dict.fromkeys(first.words + second.words))
    return True


def _term(clause: _Clause, columns: tuple[str, ...], hints: tuple[str, ...]) -> tuple[Any, ...]:
    number, is_condition = clause.number, clause.is_condition
    signs = clause.relation.split()

    def interval(face: str, unit_size: float) -> tuple[float, float, float]:
        low = getattr(clause.low, face) if clause.low else -math.inf
        high = getattr(clause.high, face) if clause.high else math.inf
        low = math.nextafter(low, math.inf) if ">" in signs else low
        high = math.nextafter(high, -math.inf) if "<" in signs else high
        # A condition is met or not, so it needs no scale.
        return low, high, 1.0 if is_condition else abs(low) or ZERO_SCALE * unit_size

    if number.dimension == NONE:
        multiplied = number.size != 1
        as_written, as_scaled = not multiplied, multiplied or not is_condition
    else:
        as_written, as_scaled = True, number.prefixed and not is_condition
    required = hint_codes(columns)
    codes = tuple(dict.fromkeys(required + hint_codes(hints)))[:MAX_HINTS]
    return (
        *interval("value", number.size),
        *interval("written", 1.0),
        (*codes, *[0] * MAX_HINTS)[:MAX_HINTS],
        len(codes),
        len(required),
        number.dimension,
        is_condition,
        as_written,
        as_scaled,
        (*attribute_codes(number.dimension), *[0] * MAX_ATTRIBUTES)[:MAX_ATTRIBUTES],
        UNNAMED_COST,
        0.0,
        0.0,
    )
