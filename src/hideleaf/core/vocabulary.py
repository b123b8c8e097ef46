"""Under `min_count`, the tokens that stand for themselves. All others become the rare marker."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.cells.token_arrays import merge_rare
from hideleaf.core.plans import SealedPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.vocabulary import MAX_VOCABULARY, read_vocabulary, stored_tokens


def rare_markers(plan: SealedPlan) -> dict[str, int]:
    return {
        field: marker
        for column in plan.public.hashed.values()
        if column.rare
        for field, marker in zip(column.fields, column.rare, strict=True)
    }


def vocabulary_of(plan: SealedPlan) -> dict[str, Array]:
    return {
        field: np.asarray(tokens) for field, tokens in (read_vocabulary(plan.stored) or {}).items()
    }


def with_tokens(plan: SealedPlan, more: Mapping[str, Array]) -> SealedPlan:
    """Return the plan with these tokens added to its vocabulary."""
    known = vocabulary_of(plan)
    merged = known | {
        field: np.union1d(known.get(field, tokens), tokens) for field, tokens in more.items()
    }
    check_size(sum(map(len, merged.values())))
    stored = {field: stored_tokens(tokens.tolist()) for field, tokens in merged.items()}
    return replace(plan, stored={**plan.stored, "vocabulary": stored})


def check_size(tokens: int) -> None:
    if tokens > MAX_VOCABULARY:
        raise HideleafError(
            f"over {MAX_VOCABULARY:,} tokens reach `min_count`, the limit; raise it"
        )


def merging_rare(plan: SealedPlan) -> Callable[[Batch], Batch]:
    """Return a function that gives released rows the rare markers of this plan's vocabulary."""
    known, markers = vocabulary_of(plan), rare_markers(plan)

    def merge(batch: Batch) -> Batch:
        fields = markers.keys() & batch.columns.keys()
        merged = {field: merge_rare(batch[field], known[field], markers[field]) for field in fields}
        return replace(batch, columns=batch.columns | merged)

    return merge
