"""Tokens, one value at a time. The batch kernels are tested against this module."""

import bisect
import copy
import functools
import hashlib
import math
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

from hideleaf.spec.canonical import fold, words
from hideleaf.spec.dates import date_part, read_moment
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.keys import KEY_BYTES, Key
from hideleaf.spec.numbers import read_amount, without_grouping
from hideleaf.spec.values import by_value

DEFAULT_BITS = 32
BUCKET_WIDTHS = (1, 8)
DEFAULT_DATE_PARTS = ("year", "month", "weekday", "day")
# Stands in for a column that was added to the plan after a release was made.
ABSENT_TOKEN = 2**32 - 1
EXACT_LEVEL = "exact"
HASHED_FIELD = re.compile(r"h_[0-9a-f]{16}(_[0-9]+)?")
FEATURE_MULTIPLIER = 0x9E3779B97F4A7C15
# Kept columns are already in the clear, so they become tokens under a key that hides nothing.
OPEN_KEY = Key(bytes(KEY_BYTES))


def token(subkey: bytes, message: bytes, bits: int) -> int:
    """Return the leading bits of AES-128-CMAC, as a big-endian integer."""
    mac = CMAC(AES(subkey))
    mac.update(message)
    return int.from_bytes(mac.finalize()[:8], "big") >> (64 - bits)


def bucket_bounds(edges: Sequence[float], bucket: int, width: int) -> tuple[float, float]:
    """Return the bounds of the run of `width` finest buckets that holds `bucket`."""
    first = bucket - bucket % width
    low = edges[first - 1] if first else -math.inf
    high = edges[first + width - 1] if first + width <= len(edges) else math.inf
    return low + 0.0, high + 0.0


def bucket_message(edges: Sequence[float], bucket: int, width: int) -> bytes:
    return struct.pack(">dd", *bucket_bounds(edges, bucket, width))


@functools.lru_cache(maxsize=4096)
def field_salt(field: str) -> int:
    return int.from_bytes(hashlib.sha256(field.encode()).digest()[:8], "big")


def feature(field_token: int, salt: int) -> int:
    """Return the learner's 32-bit number for a token, which differs from field to field."""
    return ((field_token ^ salt) * FEATURE_MULTIPLIER & (2**64 - 1)) >> 32


@dataclass(frozen=True, repr=False)
class Level:
    """One released field of a hashed column."""

    name: str
    field: str
    subkey: bytes
    missing: int
    rare: int


class HashedColumn:
    """The released name, levels and subkeys of a column. `settings` is its table in the plan."""

    # A column in an older pickle has none of these.
    by_value: bool = False
    percent: bool = False
    unit: str | None = None

    def __init__(self, key: Key, scope: str, name: str, settings: Mapping[str, Any]) -> None:
        self.kind: str = settings.get("as", "text")
        self.bits: int = settings.get("bits", DEFAULT_BITS)
        self.edges: Sequence[float] = settings.get("edges") or ()
        self.date_format: str | None = settings.get("format")
        self.digits: bool = settings.get("digits", False)
        self.by_value = settings.get("by_value", False)
        self.percent = settings.get("percent", False)
        self.unit = fold(settings.get("unit") or "") or None
        self.min_count: int = settings.get("min_count", 1)
        self.vocabulary: Mapping[str, Sequence[int]] | None = None
        """Under `min_count`, once a table has been counted: each field's common tokens, sorted."""
        column = fold(name)
        self.released_name = "h_" + key.derive("name", 8, scope=scope, column=column).hex()
        self.levels: list[Level] = []
        for index, level in enumerate(self._level_names(settings)):
            place = {"scope": scope, "column": column, "kind": self.kind, "level": level}
            field = f"{self.released_name}_{index}" if level else self.released_name
            markers = (
                token(key.derive(use, 16, **place), b"", self.bits) for use in ("missing", "rare")
            )
            self.levels.append(Level(level, field, key.derive("token", 16, **place), *markers))

    def _level_names(self, settings: Mapping[str, Any]) -> list[str]:
        if self.kind == "date":
            return list(settings.get("parts") or DEFAULT_DATE_PARTS)
        if self.kind == "number":
            widths = [str(width) for width in BUCKET_WIDTHS if width <= len(self.edges)]
            return widths + [EXACT_LEVEL] * settings.get("exact", False)
        return [""]

    def tokens(self, cell: str) -> list[list[int]]:
        """Return each level's tokens for one cell: one token, or for words a sorted list."""
        folded, levels = fold(cell), []
        for level in self.levels:
            messages = self._messages(folded, level.name)
            tokens = {token(level.subkey, each, self.bits) for each in messages} or {level.missing}
            levels.append(sorted({self.released_token(level, each) for each in tokens}))
        return levels

    def common_tokens(self, level: Level) -> Sequence[int] | None:
        """Return the tokens that escape the rare marker, or None if all do."""
        if self.min_count == 1:
            return None
        if self.vocabulary is None:
            raise HideleafError("`min_count` needs a whole table to count; run `protect` on one")
        return self.vocabulary[level.field]

    def released_token(self, level: Level, own: int) -> int:
        if (common := self.common_tokens(level)) is None:
            return own
        place = bisect.bisect_left(common, own)
        return own if place < len(common) and common[place] == own else level.rare

    def uncounted(self) -> "HashedColumn":
        """Return the column as it is before rare values are merged."""
        column = copy.copy(self)
        column.min_count = 1
        return column

    def _messages(self, folded: str, level: str) -> list[bytes]:
        if self.kind == "words":
            return [word.encode() for word in words(folded)]
        if self.kind == "date":
            moment = read_moment(folded, self.date_format)
            return [date_part(moment, level).encode()] if moment else []
        if self.kind == "number":
            number, _ = read_amount(folded, None, self.percent, self.unit)
            if math.isnan(number):
                return []
            if level == EXACT_LEVEL:
                return [struct.pack(">d", number)]
            return [bucket_message(self.edges, bisect.bisect_right(self.edges, number), int(level))]
        text = without_grouping(folded) if self.digits else folded
        text = by_value(text) if self.by_value else text
        return [text.encode()] if text else []
