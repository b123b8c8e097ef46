"""Decide which nearby words describe which number."""

import functools
import zlib
from collections.abc import Sequence

from hideleaf.catalog._units import DIMENSIONS, NONE

MAX_HINTS, MAX_ATTRIBUTES = 4, 12
"""Of one number; and known for one dimension."""

# Words that name an attribute, under the dimensions that it can have. A slash joins synonyms.
_ATTRIBUTES = {
    "data": "ram/memory/sdram/dram/arbeitsspeicher/memoria storage/disk/drive/festplatte ssd/nvme "
    "hdd emmc flash cache vram",
    "length": "screen/display/diagonal/bildschirm/pantalla length/long width/wide "
    "height/high/tall depth/deep thickness/thick diameter/dia radius pitch wavelength",
    "mass": "weight/weighs/weighing/mass/gewicht/peso load payload",
    "frequency": "frequency/freq cpu/processor/clock refresh bandwidth",
    "voltage": "voltage",
    "current": "current",
    "power": "power/wattage",
    "voltage current power": "input output supply forward reverse",
    "resistance": "resistance impedance esr",
    "capacitance": "capacitance",
    "inductance": "inductance",
    "ratio": "tolerance efficiency",
    "temperature": "temperature/temp",
    "charge energy time": "battery",
    "data volume charge energy mass": "capacity",
    "speed rotation frequency": "speed",
    "time": "warranty",
    "pressure": "pressure",
    "dollars euros yen rupees": "price/cost/costs/preis/precio/prix",
}
_BROADER = {"ssd": "storage", "hdd": "storage", "emmc": "storage"}

_MEANING = {
    word: (synonyms.split("/")[0], {NONE, *map(DIMENSIONS.index, dimensions.split())})
    for dimensions, attributes in _ATTRIBUTES.items()
    for synonyms in attributes.split()
    for word in synonyms.split("/")
}
_MEANING["price"][1].add(DIMENSIONS.index("pounds sterling"))


def names_attribute(word: str, dimension: int) -> bool:
    """Tell whether a word is known to name something that is measured in this dimension."""
    return word in _MEANING and dimension in _MEANING[word][1]


def dimensions_of(word: str) -> set[int]:
    """Return the dimensions that a known attribute can have, and none for any other word."""
    return set(_MEANING[word][1]) if word in _MEANING else set()


def usual_name(word: str) -> str:
    return _MEANING[word][0] if word in _MEANING else _singular(word)


@functools.cache
def attribute_codes(dimension: int) -> tuple[int, ...]:
    """Return the codes of the attributes that are measured in this dimension."""
    names = {usual_name(word) for word in _MEANING if names_attribute(word, dimension)}
    return tuple(hint_codes((name,))[0] for name in sorted(names)) if dimension != NONE else ()


@functools.lru_cache(1 << 16)
def hint_codes(words: tuple[str, ...]) -> tuple[int, ...]:
    """Return what an index stores for these words: the CRC-32 of each one's usual form, never 0."""
    usual = list(map(usual_name, words))
    usual += [_BROADER[word] for word in usual if word in _BROADER]
    return tuple(zlib.crc32(word.encode()) or 1 for word in dict.fromkeys(usual))[:MAX_HINTS]


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def assign_words(
    gaps: Sequence[list[str]], dimensions: Sequence[int], after_colon: Sequence[bool]
) -> list[tuple[str, ...]]:
    """Return the words that describe each number of a clause.

    `gaps` holds the words before, between and after the numbers. A number is `after_colon` if a
    colon joins it to the word before. Each word goes to one number at most, so that in
    `8GB RAM 16GB SSD` the 16 is not RAM.
    """
    before, after = [gaps[0][-2:]], []
    names_lead = len(dimensions) > 1 and _names_lead(gaps, dimensions, after_colon)
    for place in range(1, len(dimensions)):
        gap, left, right = gaps[place], dimensions[place - 1], dimensions[place]
        cut = max(len(gap) - 2, 0) if names_lead else min(2, len(gap))
        if gap and _names_both(gap[0], left, gap[-1], right):
            cut = min(max(cut, 1), len(gap) - 1)
        elif gap and not cut and _only_fits(gap[0], left, right) and not after_colon[place]:
            cut = 1
        elif gap and cut == len(gap) and (after_colon[place] or _only_fits(gap[-1], right, left)):
            cut -= 1
        after.append(gap[:cut][:2])
        before.append(gap[cut:][-2:])
    after.append(gaps[-1][:2])
    return [(*earlier, *later) for earlier, later in zip(before, after, strict=True)]


def _only_fits(word: str, dimension: int, other: int) -> bool:
    return names_attribute(word, dimension) and not names_attribute(word, other)


def _names_both(first: str, left: int, last: str, right: int) -> bool:
    """Tell `ram price`, which names two attributes, from `ssd storage`."""
    fit = names_attribute(first, left) and names_attribute(last, right)
    return fit and _MEANING[first][1] & _MEANING[last][1] == {NONE}


def _names_lead(
    gaps: Sequence[list[str]], dimensions: Sequence[int], after_colon: Sequence[bool]
) -> bool:
    """Tell `RAM 8GB SSD 16GB` from `8GB RAM 16GB SSD`."""
    votes = sum(after_colon)
    for earlier, dimension, later in zip(gaps, dimensions, gaps[1:], strict=False):
        votes += bool(earlier) and names_attribute(earlier[-1], dimension)
        votes -= bool(later) and names_attribute(later[0], dimension)
    return votes > 0 if votes else bool(gaps[0]) and not gaps[-1]
