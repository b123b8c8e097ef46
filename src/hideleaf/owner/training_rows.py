"""The rows that `train` learns from, and the columns that its options name."""

from collections.abc import Sequence

import pyarrow as pa

from hideleaf.core.plans import SealedPlan, read_plan
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.release import Release
from hideleaf.owner.drafting import Goal
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.planning import draft_for_training
from hideleaf.owner.protecting import ProtectedTable
from hideleaf.owner.sealing import KeyedPlan, require_one_owner
from hideleaf.owner.sources import Source, open_plan, sealed_plan
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.output import PathName


def training_rows(
    source: Source,
    goal: Goal,
    plan: PathName | None,
    key: KeyLike,
    one_pass: bool,
    resumed: tuple[SealedPlan, str] | None,
) -> Release | ProtectedTable:
    """`resumed` is the plan and the name of a model that is to learn further."""
    rows: Release | ProtectedTable
    if resumed and not source.release:
        require_one_owner(*resumed)
        rows = source.protected(KeyedPlan.of_sealed(resumed[0], key, resumed[1]))
    elif resumed:
        rows = source.rows_for_model(*resumed, key, labelled=True)
    elif source.release:
        rows = source.release
        if key is not None:
            KeyedPlan.of_sealed(rows.plan, key, rows.source)
    elif plan is not None:
        rows = source.protected(open_plan(plan, key))
    elif goal.label is not None:
        table = source.table([name for name in (goal.label, goal.weight) if name])
        drafted = read_plan(draft_for_training(table, goal, one_pass).encode(), "the draft")
        pa.default_memory_pool().release_unused()
        rows = ProtectedTable(table, KeyedPlan.of_plan(drafted, key))
    else:
        raise HideleafError(
            "this is a clear table, not a release; pass `label=` or `plan=`, and `key=`"
        )
    if plan is not None and (resumed or source.release):
        named = sealed_plan(plan, key)
        if not (named.covers(rows.plan) or rows.plan.covers(named)):
            raise named.mismatch(rows.plan, str(plan), rows.source)
    _check_goal(rows, goal)
    if source.release:
        source.release.require_label()
    if source.release and rows.plan.public.period:
        from hideleaf.analyst.distributions.trends import warn_of_repeats

        warn_of_repeats(source.release)
    return rows


def _check_goal(rows: ProtectedRows, goal: Goal) -> None:
    public = rows.plan.public
    if public.label is None:
        raise HideleafError("the plan names no label; draft one with `hideleaf plan --label`")
    for setting in ("label", "task", "weight"):
        asked, planned = getattr(goal, setting), getattr(public, setting)
        if asked is not None and fold(asked) != fold(planned or ""):
            found = (
                f"the plan's {setting} is {planned!r}" if planned else f"the plan has no {setting}"
            )
            raise MismatchError(f"{found}; leave out `{setting}=`, or change the plan")


def released_pairs(
    pairs: str | Sequence[tuple[str, str]], rows: ProtectedRows, key: KeyLike
) -> list[tuple[str, str]]:
    """Return pairs of columns by their released names. Clear names of hashed ones need the key."""
    named = [pair.split(":") for pair in pairs.split(",")] if isinstance(pairs, str) else pairs
    if not named or any(len(pair) != 2 or fold(pair[0]) == fold(pair[1]) for pair in named):
        raise HideleafError("`pairs=` takes pairs of different columns, as in a:b,c:d")
    public = rows.plan.public
    released = {fold(name): name for name in public.columns if name not in public.training_columns}
    wanted = [name for pair in named for name in pair]
    if not released.keys() >= set(map(fold, wanted)):
        hashed = KeyedPlan.of_sealed(rows.plan, key, rows.source).hashed
        released |= {fold(name): column.released_name for name, column in hashed.items()}
    for name in wanted:
        if fold(name) not in released:
            raise HideleafError(f"`pairs=` names {name!r}, which is not among the plan's features")
    return [(released[fold(left)], released[fold(right)]) for left, right in named]
