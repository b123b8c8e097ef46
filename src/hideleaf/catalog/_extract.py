"""Split a text into its numbers, the words that describe each, and its keywords."""

import functools
import re
import unicodedata
from dataclasses import dataclass, field

from hideleaf.catalog._hints import assign_words
from hideleaf.catalog._quantities import (
    ALPHANUMERIC,
    IDEOGRAPH,
    QUANTITY_PATTERN,
    WITH_UNIT_PATTERN,
    Number,
    read_quantity,
)
from hideleaf.catalog._units import CODE, LENGTH

STOP_WORDS = frozenset(["a", "an", "the", "of", "is", "about", "around", "approx", "de", "von"])
CONJUNCTIONS = frozenset(["and", "or", "with", "for", "und", "mit", "con"])

_SMALL_PREFIXES = str.maketrans("NUP", "nup")
_SIDES = {"w": "width", "d": "depth", "h": "height", "l": "length"}
_LETTERS = rf"(?:{ALPHANUMERIC}|[\u0300-\u036f\u0900-\u0dff])+"
_TOKEN = re.compile(
    rf" ?(?:((?=[-+.0-9$€£¥₹]){QUANTITY_PATTERN})"
    rf"|({_LETTERS}(?:(?:-(?!{WITH_UNIT_PATTERN})|(?<=[0-9])\.(?=[0-9])){_LETTERS})*"
    rf"|[{IDEOGRAPH}]+)"
    r"|([<>]=?|[:=,;/|+@\n•、。]|[-.](?= )))"
)
_PIECE = re.compile(rf"[0-9]+(?:\.[0-9]+)*|[{IDEOGRAPH}]|[^-0-9{IDEOGRAPH}]+")
_BEFORE_NFKC = str.maketrans(
    {
        **dict.fromkeys("“”″", '"'),
        **dict.fromkeys("‘’′´", "'"),
        **dict.fromkeys("−‐‑", "-"),
        **dict.fromkeys("™®©", " "),
        **dict.fromkeys("º˚", "°"),
        **{sign: f" {sign}" for sign in "¼½¾⅛⅜⅝⅞⅓⅔"},
        "≤": "<=",
        "≥": ">=",
    }
)
_THIN_GROUPING = re.compile(r"(?<=[0-9])[\u202f\u2009'](?=[0-9]{3}(?![0-9]))")


@dataclass
class Extraction:
    numbers: list[Number] = field(default_factory=list)
    hints: list[tuple[str, ...]] = field(default_factory=list)
    """For each number, the words that describe it."""
    relations: dict[int, str] = field(default_factory=dict)
    """The sign, such as `<=`, that stands before the number at each of these positions."""
    words: list[str] = field(default_factory=list)
    """Words and identifiers, folded."""
    codes: list[Number] = field(default_factory=list)
    """The longer runs of digits inside identifiers, and the values that some may spell."""
    searchable: list[str] = field(default_factory=list)
    """What goes to the keyword index."""


def extract(text: str, decimal: str | None = None) -> Extraction:
    """Read a document or a query. `decimal` settles `1,299` and `1.299`, and nothing else."""
    extracted = Extraction()
    gaps: list[list[str]] = [[]]
    quantities: list[tuple[Number, ...]] = []
    after_colon: list[bool] = []
    last_mark = ""
    for quantity, word, mark in [*_TOKEN.findall(_normalized(text)), ("", "", ";")]:
        if quantity:
            numbers = read_quantity(quantity, decimal)
            if last_mark.startswith(("<", ">")):
                extracted.relations[len(extracted.numbers)] = last_mark
            extracted.numbers += numbers
            quantities.append(numbers)
            after_colon.append(last_mark in (":", "="))
            gaps.append([])
            # A whole number may be half of a name, as `RTX 3070` is of `RTX3070`.
            if quantity.isdigit():
                extracted.searchable.append(quantity)
        elif word:
            folded, pieces, codes = _read_word(word)
            # In `24"W x 18"D` a letter names the side.
            if folded in _SIDES and not gaps[-1] and quantities:
                folded = _SIDES[folded] if quantities[-1][-1].dimension == LENGTH else folded
            extracted.words.append(folded)
            extracted.searchable.append(pieces)
            extracted.codes += codes
            if folded in CONJUNCTIONS:
                mark = ";"
            elif folded not in STOP_WORDS:
                gaps[-1].append(folded)
        if mark and mark[0] not in ":=<>":
            if quantities:
                dimensions = [numbers[0].dimension for numbers in quantities]
                hints = assign_words(gaps, dimensions, after_colon)
                for words, numbers in zip(hints, quantities, strict=True):
                    extracted.hints += [words] * len(numbers)
            gaps, quantities, after_colon = [[]], [], []
        last_mark = mark
    return extracted


def pieces_of(word: str) -> str:
    """Return a word as the keyword index sees it: `i5-7200u` is the phrase `i 5 7200 u`."""
    return " ".join(_PIECE.findall(word)).replace(".", "p")


@functools.lru_cache(1 << 16)
def _read_word(word: str) -> tuple[str, str, tuple[Number, ...]]:
    folded = word.casefold()
    runs = (float(run) for run in re.findall(r"(?<![0-9.])[1-9][0-9]{2,14}(?![0-9.])", word))
    numbers = [Number(word, CODE, run, run, run) for run in runs]
    # In capitals `4N7` may be a name, so it stays a word too. `4N25` is far more often one.
    if re.fullmatch("[0-9]{1,3}[NUP][0-9][FH]?", word):
        value = read_quantity(word.translate(_SMALL_PREFIXES), None)[0]
        numbers.append(value._replace(text=word))
    return folded, pieces_of(folded), tuple(numbers)


def _normalized(text: str) -> str:
    if not text.isascii() or "'" in text:
        text = _THIN_GROUPING.sub("", text.translate(_BEFORE_NFKC))
        text = unicodedata.normalize("NFKC", text).replace("⁄", "/")
    return re.sub(r"[ \t\r]{2,}|[\t\r]", " ", text)
