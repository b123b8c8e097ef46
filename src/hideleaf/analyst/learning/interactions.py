"""Choose the fields that stand for each column in pairs and factors."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.spec.errors import HideleafError

MAX_PAIRS = 20_000
# Fine buckets crossed with other columns are mostly seen once, so a coarser level serves better.
MAX_TOKENS_TO_CROSS = 24


def crossed_fields(featurizer: Featurizer, sample: Examples) -> dict[str, list[str]]:
    """Return, for each column, its one field or else its levels that have few tokens."""
    singles = featurizer.layout.singles
    tokens = sample.features[sample.starts[:-1, None] + np.arange(len(singles))]
    distinct = {name: len(np.unique(tokens[:, place])) for place, name in enumerate(singles)}
    chosen = {}
    for column, (kind, fields) in featurizer.columns.items():
        coarse = [name for name in fields if distinct.get(name, 0) <= MAX_TOKENS_TO_CROSS]
        coarse = coarse or [min(fields, key=distinct.__getitem__)]
        chosen[column] = coarse if kind == "date" else coarse[:1]
    return chosen


def field_pairs(
    crossed: Mapping[str, Sequence[str]], named: Sequence[tuple[str, str]] | None
) -> list[list[str]]:
    """Return the pairs of fields for the named pairs of columns, or for all."""
    if named is None:
        check_pair_count(sum(map(len, crossed.values())))
    columns = itertools.combinations(crossed, 2) if named is None else named
    pairs = {
        tuple(sorted(pair))
        for left, right in columns
        for pair in itertools.product(crossed[left], crossed[right])
    }
    return [list(pair) for pair in sorted(pairs)]


def check_pair_count(fields: int) -> None:
    if fields * (fields - 1) // 2 > MAX_PAIRS:
        raise HideleafError(
            f"{fields:,} fields make more than the limit of {MAX_PAIRS:,} pairs; "
            "name those that matter with `model='pairs'` and `pairs='a:b,c:d'`"
        )
