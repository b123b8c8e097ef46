"""Generated baskets, and a plain miner to compare with."""

import itertools
from collections import Counter

import numpy as np

from hideleaf.core.baskets.sets import Baskets
from hideleaf.core.methods.basket import Basket

GOODS = ["tea", "whole milk", "scones", "jam", "rye bread", "butter", "eggs", "Äpfel"]


def shopping(count, seed=0):
    """Baskets of one to four goods, in which scones bring jam."""
    generator = np.random.default_rng(seed)
    chances = np.array([8, 6, 5, 1, 3, 2, 2, 1]) / 28
    baskets = []
    for picks, size, luck in zip(
        generator.choice(len(GOODS), (count, 3), p=chances).tolist(),
        generator.integers(1, 4, count),
        generator.random(count),
        strict=True,
    ):
        basket = [GOODS[pick] for pick in picks[:size]]
        baskets.append(
            list(dict.fromkeys(basket + ["jam"] * int("scones" in basket and luck < 0.8)))
        )
    return baskets


def plain_supports(baskets, min_support=0.0):
    counts = Counter(
        frozenset(subset)
        for basket in map(set, baskets)
        for size in range(1, len(basket) + 1)
        for subset in itertools.combinations(basket, size)
    )
    shares = {itemset: count / len(baskets) for itemset, count in counts.items()}
    return {itemset: share for itemset, share in shares.items() if share >= min_support}


def supports(result):
    return {frozenset(itemset.items): itemset.support for itemset in result.itemsets}


def write_lines(path, baskets, separator=",", end="\n"):
    path.write_bytes("".join(separator.join(basket) + end for basket in baskets).encode())
    return path


def coded(baskets):
    codes = np.array([code for basket in baskets for code in basket], np.int32)
    return Baskets.gather(np.array([len(basket) for basket in baskets]), codes)


def column(items, **settings):
    return Basket(method="basket", items=[f"i{code}" for code in range(items)], **settings)
