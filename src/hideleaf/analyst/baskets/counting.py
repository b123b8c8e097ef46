"""Count itemsets in a block of baskets, held as a row of bits for each item."""

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.sets import Baskets
from hideleaf.core.kernels import count_ones, kernel, lowest_one, read_only, unsigned

_WORDS_AT_ONCE = 1 << 20


def slots_of(itemsets: Array, items: int) -> tuple[Array, Array]:
    """Number the items that these itemsets use. Return each item's slot, and the itemsets."""
    used = np.zeros(items, bool)
    used[itemsets] = True
    slots = np.where(used, used.cumsum() - 1, -1).astype(np.int32)
    return slots, slots[itemsets]


def count_in_baskets(baskets: Baskets, slots: Array, itemsets: Array) -> Array:
    """Return how many baskets hold each itemset, whose items are given as slots."""
    counts = np.zeros(len(itemsets), np.int64)
    step = 64 * max(1, _WORDS_AT_ONCE // (int(slots.max()) + 1))
    for start in range(0, len(baskets), step):
        part = baskets.slice(start, step)
        bits = _no_bits(slots, len(part))
        _pack_baskets(part.offsets, part.codes, slots, bits)
        _count(bits, itemsets, np.empty(bits.shape[1], np.uint64), counts)
    return counts


def count_in_reports(reports: Array, rows: Array, slots: Array, itemsets: Array) -> Array:
    """The same for some `rows` of reports, each of which has a bit for every item."""
    counts, bits = np.zeros(len(itemsets), np.int64), _no_bits(slots, len(rows))
    wanted = np.packbits(slots >= 0, bitorder="little")
    _pack_reports(read_only(reports), rows, wanted, slots, bits)
    _count(bits, itemsets, np.empty(bits.shape[1], np.uint64), counts)
    return counts


def _no_bits(slots: Array, baskets: int) -> Array:
    return np.zeros((int(slots.max()) + 1, (baskets + 63) // 64), np.uint64)


@kernel
def _pack_baskets(offsets: Array, codes: Array, slots: Array, bits: Array) -> None:
    for row in range(len(offsets) - 1):
        bit = np.uint64(1) << np.uint64(row & 63)
        for place in range(offsets[row], offsets[row + 1]):
            slot = slots[codes[place]]
            if slot >= 0:
                bits[slot, row >> 6] |= bit


@kernel
def _pack_reports(reports: Array, rows: Array, wanted: Array, slots: Array, bits: Array) -> None:
    for place in range(len(rows)):
        bit = np.uint64(1) << np.uint64(place & 63)
        for start in range(0, len(wanted), 8):
            word = np.uint64(0)
            for at in range(start, min(start + 8, len(wanted))):
                byte = np.uint64(reports[rows[place], at] & wanted[at])
                word |= byte << np.uint64(8 * (at - start))
            while word:
                bits[slots[8 * start + lowest_one(word)], place >> 6] |= bit
                word &= word - np.uint64(1)


@kernel
def _count(bits: Array, itemsets: Array, prefix: Array, counts: Array) -> None:
    """Neighbours in lexical order share all but their last item, so that much is done once."""
    last, words = itemsets.shape[1] - 1, unsigned(len(prefix))
    for row in range(len(itemsets)):
        shared = row > 0
        for position in range(last):
            shared = shared and itemsets[row, position] == itemsets[row - 1, position]
        if not shared:
            for word in range(words):
                prefix[word] = ~np.uint64(0)
            for position in range(last):
                item = unsigned(itemsets[row, position])
                for word in range(words):
                    prefix[word] &= bits[item, word]
        item, total = unsigned(itemsets[row, last]), 0
        for word in range(words):
            total += count_ones(prefix[word] & bits[item, word])
        counts[row] += total


@kernel
def count_pairs(offsets: Array, codes: Array, first: int, counts: Array) -> None:
    """Add one to `counts[a - first, b]` for each pair a < b in a basket, where `a` has a row."""
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            low = codes[place]
            if first <= low < first + len(counts):
                for other in range(offsets[row], offsets[row + 1]):
                    counts[low - first, codes[other]] += codes[other] > low
