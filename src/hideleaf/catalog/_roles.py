"""The part that each number plays in its document, so that like can be compared with like."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hideleaf.catalog._hints import usual_name
from hideleaf.catalog._quantities import Number
from hideleaf.catalog._units import CODE, LENGTH, NONE

# A slot's `role` byte: its lowest three bits are flags, and the rest are a place.
NAMED, MINOR, IN_SIZE, PLACE_SHIFT = 1, 2, 4, 3
"""A minor length may not be the item's: a second width, a range, or one with no unit or side."""
WIDTH, HEIGHT, LONG_SIDE, DEPTH, SECOND_SIDE, PLACES = 1, 2, 3, 4, 5, 6
"""A length's place is its side, or 0. Any other's is its rank in its dimension, largest first."""

_BY_NAME = {
    "width": WIDTH, "diameter": WIDTH, "height": HEIGHT, "length": LONG_SIDE, "depth": DEPTH,
}  # fmt: skip
_BY_POSITION = (0, WIDTH, SECOND_SIDE, HEIGHT, 0)
_LAST_RANK, _RECENT = 2, 4


class Mention(NamedTuple):
    """A number in a document."""

    number: Number
    hints: tuple[str, ...]
    names: tuple[str, ...]
    """The hints that name an attribute."""
    shown: str

    @property
    def side_name(self) -> str:
        return next((n for n in map(usual_name, self.names[::-1]) if n in _BY_NAME), "")


def without_repeats(mentions: Sequence[Mention]) -> list[Mention]:
    """Join a title's `36"` to its description's `36" wide`, lest one side answer for two."""
    kept: list[Mention] = []
    equal: dict[tuple[float, float], list[int]] = {}
    for mention in mentions:
        number = mention.number
        if number.dimension == LENGTH:
            earlier = equal.setdefault((number.value, number.far), [])
            same = [at for at in earlier[-_RECENT:] if _repeats(kept[at], mention, kept[-1])]
            if same:
                kept[same[0]] = _joined(kept[same[0]], mention)
                continue
            earlier.append(len(kept))
        kept.append(mention)
    return kept


def _repeats(first: Mention, second: Mention, previous: Mention) -> bool:
    if first.names and second.names:
        return usual_name(first.names[-1]) == usual_name(second.names[-1])
    if first.number.side and second.number.side:
        return first.number.side == second.number.side
    return first is not previous or bool(first.names or second.names)


def _joined(first: Mention, second: Mention) -> Mention:
    fuller, other = (second, first) if second.names and not first.names else (first, second)
    number = fuller.number._replace(side=first.number.side or second.number.side)
    return fuller._replace(number=number, hints=fuller.hints + other.hints)


def roles(mentions: Sequence[Mention]) -> list[int]:
    """Return the `role` byte of each number of one document."""
    found = [NAMED * bool(mention.names) for mention in mentions]
    dimensions = defaultdict(list)
    for at, (number, *_) in enumerate(mentions):
        dimensions[LENGTH if number.side else number.dimension].append(at)
    for dimension, members in dimensions.items():
        if dimension == LENGTH:
            for at, role in zip(members, _sides([mentions[at] for at in members]), strict=True):
                found[at] |= role
        elif len(members) > 1 and dimension not in (NONE, CODE):
            largest = sorted({mentions[at].number.value for at in members})[: -_LAST_RANK - 1 : -1]
            for at in members:
                rank = sum(value > mentions[at].number.value for value in largest)
                found[at] |= rank << PLACE_SHIFT
    return found


def _sides(lengths: Sequence[Mention]) -> list[int]:
    names = [length.side_name if length.names else "" for length in lengths]
    has_sides = any(names) or any(n.side and n.dimension == LENGTH for n, *_ in lengths)
    found: list[int] = []
    seen: set[str | int] = set()
    for name, (number, *_) in zip(names, lengths, strict=True):
        place = _BY_NAME.get(name) or _BY_POSITION[number.side]
        is_minor = name in seen or number.side in seen if place else has_sides
        is_minor |= number.dimension == NONE or number.far != number.value
        seen.update(filter(None, (name, number.side)))
        found.append(place << PLACE_SHIFT | MINOR * is_minor | IN_SIZE * bool(number.side))
    return found
