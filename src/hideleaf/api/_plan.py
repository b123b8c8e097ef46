"""Draft a plan."""

from collections.abc import Sequence
from typing import Unpack

from hideleaf.core.baskets.layout import BasketLayout, BasketOptions, split_options
from hideleaf.core.baskets.reader import BasketReader, as_table
from hideleaf.core.methods.randomize import MIN_EPSILON
from hideleaf.core.tables import TableLike
from hideleaf.owner.basket_drafting import BasketGoal, draft_baskets
from hideleaf.owner.drafting import Goal
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.planning import PlanResult, draft_table, finish_draft, publish
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_output

MAX_TOTAL_EPSILON = 1000


def plan(
    table: TableLike,
    *,
    label: str | None = None,
    task: str | None = None,
    weight: str | None = None,
    epsilon: float | None = None,
    columns: Sequence[str] | None = None,
    baskets: bool = False,
    top: int | None = None,
    operator: str | None = None,
    breach: float | None = None,
    size: int | None = None,
    rows: int | None = None,
    public: bool = False,
    key: KeyLike = None,
    output: PathName | None = None,
    **reading: Unpack[BasketOptions],
) -> PlanResult:
    """Draft a commented plan that keeps `label` in the clear and hashes every other column.

    `task` is `classify` or `regress`, and by default follows the label's values. `weight` names a
    column of row weights, which is kept in the clear too. With `epsilon`, the label and the other
    columns are randomized instead, within that total. `columns` names the only others to draft.

    With `baskets`, the table holds sets of items, and the plan randomizes them within `epsilon` or
    a `breach` level. docs/baskets.md explains `top`, `operator`, `size` and `rows`.

    With `public`, `table` is a plan, and the output is its sealed form, for a collector.

    Example: `hideleaf.plan("people.csv", label="income", output="plan.toml")`
    """
    path = None if output is None else check_output(output, [table])
    layout, options = split_options(reading)
    tuning = breach, operator, top, size, rows
    if public:
        if any((label, task, weight, epsilon, columns, baskets, *tuning, *reading.values())):
            raise HideleafError(
                "`public=True` seals a finished plan; leave out the flags for drafting"
            )
        return publish(table, key, path)
    if key is not None:
        raise HideleafError("a draft needs no key; `key=` goes with `public=True`")
    if baskets:
        if label or task or weight or columns:
            raise HideleafError(
                "`baskets=True` drafts the baskets alone; add other columns by hand"
            )
        request = BasketGoal(epsilon, *tuning)
        reader = BasketReader(Source(as_table(table), options).parts(), layout, options)
        return finish_draft(draft_baskets(reader, request), None, path)
    if layout != BasketLayout() or any(setting is not None for setting in tuning):
        raise HideleafError("some of these flags are for baskets; add `baskets=True`")
    require_range("epsilon", epsilon, MIN_EPSILON, MAX_TOTAL_EPSILON)
    return draft_table(Source(table, options), Goal(label, task, weight), epsilon, columns, path)
