"""Draft a plan."""

from collections.abc import Sequence
from typing import Unpack

from hideleaf.core.baskets.layout import BasketLayout, BasketOptions, split_options
from hideleaf.core.baskets.reader import BasketReader, as_table
from hideleaf.core.methods.randomize import MIN_EPSILON
from hideleaf.core.tables import TableLike
from hideleaf.owner.basket_drafting import BasketGoal, draft_baskets
from hideleaf.owner.budgeting import Spending
from hideleaf.owner.drafting import Goal
from hideleaf.owner.extending import extend_plan
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.planning import PlanResult, draft_table, finish_draft, publish
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_choice, require_range
from hideleaf.spec.output import PathName, check_output

MAX_TOTAL_EPSILON = 1000


def plan(
    table: TableLike,
    *,
    label: str | None = None,
    task: str | None = None,
    weight: str | None = None,
    link: Sequence[str] | None = None,
    epsilon: float | None = None,
    design: str | None = None,
    columns: Sequence[str] | None = None,
    baskets: bool = False,
    top: int | None = None,
    operator: str | None = None,
    breach: float | None = None,
    size: int | None = None,
    rows: int | None = None,
    extend: PathName | None = None,
    public: bool = False,
    key: KeyLike = None,
    output: PathName | None = None,
    **reading: Unpack[BasketOptions],
) -> PlanResult:
    """Draft a commented plan. By default it keeps the label and hashes every other column.

    Args:
        table: The clear rows or, with `public`, the path of a finished plan.
        label: The column to be predicted.
        task: `classify` or `regress`. By default it follows the label's values.
        weight: A column of row weights, which is kept in the clear.
        link: The column, or columns, that identify a person to other owners too, for `join`.
        epsilon: Randomize the label and the other columns instead, within this total for one row.
        design: With `epsilon`, `sampled` asks each row a few questions, and `split` asks it all
            of them. By default it is the one with the smaller expected error.
        columns: The only columns to draft, besides the label and the weight.
        baskets: The table holds sets of items, to be randomized within `epsilon` or `breach`.
        top: For baskets, list only this many of the commonest items.
        operator: For baskets, `select-a-size` (the default), `cut-and-paste` or `mask`.
        breach: For baskets, a breach level in place of an epsilon. It reveals each basket's size.
        size: For baskets, how many items each is padded or cut to. By default it is tuned.
        rows: How many people or baskets to expect, if the table is only a pilot.
        extend: A plan, release or model. Its columns stay as they are, and new ones are added.
        public: Draft nothing, and write the sealed form of a plan, for a collector.
        key: With `public` or `extend`, the owner's key, as a file's path or 32 bytes.
        output: The file to write. The result's `text` holds the same.
        **reading: How to read the table and its baskets; see docs/tables.md and docs/baskets.md.

    Example:
        >>> import hideleaf
        >>> hideleaf.plan("people.csv", label="income", columns=["sex"], output="new.toml").columns
        {'income': 'keep', 'sex': 'text'}
    """
    path = None if output is None else check_output(output, [table, extend])
    layout, options = split_options(reading)
    tuning = breach, operator, top, size
    require_choice("design", design, ("sampled", "split"))
    if design and (epsilon is None or baskets):
        raise HideleafError("`design=` goes with `epsilon=`, for a table")
    if link and (baskets or public or extend is not None or design == "sampled"):
        raise HideleafError(
            "`link=` goes with a new draft of whole rows; leave out `baskets=True`, `public=True`, "
            "`extend=` and `design='sampled'`"
        )
    if extend is not None:
        if (
            any((label, task, weight, epsilon, baskets, public, rows, *tuning))
            or layout != BasketLayout()
        ):
            raise HideleafError(
                "`extend=` keeps that plan's settings; give only `columns=` with it"
            )
        return extend_plan(Source(table, options), extend, key, columns, path)
    if public:
        if any((label, task, weight, epsilon, columns, baskets, rows, *tuning, *reading.values())):
            raise HideleafError(
                "`public=True` seals a finished plan; leave out the options for drafting"
            )
        return publish(table, key, path)
    if key is not None:
        raise HideleafError("a draft needs no key; `key=` goes with `public=True`")
    if baskets:
        if label or task or weight or columns:
            raise HideleafError(
                "`baskets=True` drafts the baskets alone; add other columns by hand"
            )
        request = BasketGoal(epsilon, *tuning, rows)
        reader = BasketReader(Source(as_table(table), options).parts(), layout, options)
        return finish_draft(draft_baskets(reader, request), None, path)
    if layout != BasketLayout() or any(setting is not None for setting in tuning):
        raise HideleafError("some of these options are for baskets; add `baskets=True`")
    require_range("epsilon", epsilon, MIN_EPSILON, MAX_TOTAL_EPSILON)
    require_range("rows", rows, 1)
    if rows and epsilon is None:
        raise HideleafError("`rows=` goes with `epsilon=`, or with `baskets=True`")
    spending = None if epsilon is None else Spending(epsilon, "split" if link else design, rows)
    goal, ids = Goal(label, task, weight), [link] if isinstance(link, str) else link or ()
    return draft_table(Source(table, options), goal, spending, columns, path, ids)
