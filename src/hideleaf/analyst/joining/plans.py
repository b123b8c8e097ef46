"""The plan of a joined release: all the owners' columns, and each owner's plan as it was sealed."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hideleaf.analyst.joining.sides import Side
from hideleaf.core.plans import SealedPlan
from hideleaf.core.vocabulary import vocabulary_of, with_tokens
from hideleaf.spec.canonical import fold
from hideleaf.spec.headers import canonical_json
from hideleaf.spec.tokens import ABSENT_TOKEN

_DIGITS_IN_A_NAME = 4


def joined_plan(sides: Sequence[Side], keep_unmatched: bool) -> SealedPlan:
    """Only the owners' names depend on how the files were named or ordered, so that a model of
    one join scores a later one."""
    columns: dict[str, Any] = {}
    vocabulary: dict[str, Any] = {}
    owners, ordered = [], sorted(sides, key=_rank)
    for side in ordered:
        plan, renamed = side.release.plan, {}
        taken = set(map(fold, columns))
        for name, settings in plan.stored["public"]["columns"].items():
            new = name
            while fold(new) in taken:
                new = renamed[name] = f"{new}_{str(plan.public.key_check)[:_DIGITS_IN_A_NAME]}"
            taken.add(fold(new))
            columns[new] = settings
        stored = {name: each for name, each in plan.stored.items() if name != "vocabulary"}
        optional = {"optional": True} if keep_unmatched and side is not sides[0] else {}
        owners.append({"name": side.name, "plan": stored, "renamed": renamed, **optional})
        # The model learns what absence means, so scoring must not take it for a rare value.
        absent = np.array([ABSENT_TOKEN] * bool(optional), np.uint64)
        vocabulary |= {name: np.union1d(each, absent) for name, each in vocabulary_of(plan).items()}
    lead = sides[0].release.plan.public
    fingerprints = [side.release.plan.public.fingerprint for side in ordered]
    public = {
        "label": lead.label,
        "task": lead.task,
        **({"weight": lead.weight} if lead.weight else {}),
        "fingerprint": hashlib.sha256(canonical_json(fingerprints)).hexdigest(),
        "columns": dict(sorted(columns.items())),
    }
    joined = SealedPlan.from_stored({"public": public, "sealed": None, "owners": owners}, "a join")
    return with_tokens(joined, vocabulary) if vocabulary else joined


def _rank(side: Side) -> tuple[bool, str]:
    public = side.release.plan.public
    return not public.training_columns, str(public.key_check)
