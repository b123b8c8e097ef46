"""Find the incoming items that the master already has.

A wrong match would drop a product from the merged catalogue, and a missed one only lists it twice.
So no word may contradict: `mouse, red` is never `mouse, black`.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from hideleaf.catalog._items import Items
from hideleaf.core.arrays import Array
from hideleaf.spec.canonical import fold
from hideleaf.spec.notices import report_progress

Key = tuple[str, ...]

_GAPS = re.compile(r"(?:[\s;:!()\[\]|_®™]|(?<=[^\W\d])-|[-–.,/](?!\d)|(?<!\d)[,/])+")
_SPACING = re.compile(r"(?<!\d) | (?![-.]?\d)")
_HYPHEN = re.compile(r"(?<=[^\W\d])-|(?<=\d)-(?=[^\W\d])")
_WORD = re.compile(r"[^\s,;:!()\[\]|®™]+")
_MODEL_NUMBER = re.compile(r"(?=.*[a-z])(?=(?:\D*\d){3})(?![\d.x]+[a-z]*$)[a-z\d]{5,30}|\d{8,14}")
_ANOTHER_THING = re.compile(
    r".*\d.*|for|für|pour|para|fits|with|and|[&+]|compatible|replacement|spare|pack|set|kit|bundle"
    r"|used|refurbished|renewed|pro|plus|max|mini|lite|xl|ii|iii"
)
"""One more word like these makes an accessory, a bundle or a variant."""
_MIN_SHARED = 0.6


def duplicates(master: Items, incoming: Items) -> Array:
    """Return each incoming item's place in the master, or -1. No place is given twice."""
    report_progress("looking for items that the master has")
    ours, theirs = (list(map(_unspaced, items.texts)) for items in (master, incoming))
    found = np.full(len(theirs), -1)
    # Variants may share a text, so equal ids settle which is which.
    _pair_off(zip(ours, master.ids, strict=True), zip(theirs, incoming.ids, strict=True), found)
    _pair_off(zip(ours), zip(theirs), found)
    taken = set(found.tolist())
    for item, place in _by_model_number(master.texts, incoming.texts):
        if found[item] < 0 and place not in taken:
            found[item] = place
            taken.add(place)
    return found


def _unspaced(text: str) -> str:
    """Drop spaces and punctuation, but not those that make a number: `1.5`, `1 5`, `-15`."""
    return _SPACING.sub("", _GAPS.sub(" ", fold(text)))


def _pair_off(ours: Iterable[Key], theirs: Iterable[Key], found: Array) -> None:
    """Pair free items whose keys are equal, in order. A key starts with the text."""
    free: dict[Key, list[int]] = {}
    taken = set(found.tolist())
    for place, key in reversed(list(enumerate(ours))):
        if key[0] and place not in taken:
            free.setdefault(key, []).append(place)
    for item, key in enumerate(theirs):
        if found[item] < 0 and free.get(key):
            found[item] = free[key].pop()


def _by_model_number(ours: list[str], theirs: list[str]) -> Iterator[tuple[int, int]]:
    """Yield pairs that share a model number, where one text only adds a few words to the other."""
    only_holder: dict[str, int] = {}
    for place, text in enumerate(ours):
        for word in filter(_MODEL_NUMBER.fullmatch, _words(text)):
            only_holder[word] = -1 if word in only_holder else place
    for item, text in enumerate(theirs):
        words = _words(text)
        for place in sorted({only_holder.get(word, -1) for word in words} - {-1}):
            fewer, more = sorted([words, _words(ours[place])], key=len)
            is_near = fewer <= more and len(fewer) >= _MIN_SHARED * len(more)
            if is_near and not any(map(_ANOTHER_THING.fullmatch, more - fewer)):
                yield item, place


def _words(text: str) -> set[str]:
    return {word.rstrip(".") for word in _WORD.findall(_HYPHEN.sub("", fold(text)))} - {"", "-"}
