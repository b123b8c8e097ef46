"""Draft a plan."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from hideleaf.api._sources import Source
from hideleaf.core.baskets.layout import BasketOptions, Layout, split_options
from hideleaf.core.baskets.reader import BasketReader, as_table
from hideleaf.core.kinds import SAMPLE_ROWS
from hideleaf.core.plans import MIN_EPSILON, Hash, read_plan, total_epsilon
from hideleaf.core.tables import Batch, Table, TableLike, even_sample
from hideleaf.owner.basket_drafting import Request, draft_baskets
from hideleaf.owner.budgeting import draft_randomized
from hideleaf.owner.drafting import Goal, draft
from hideleaf.owner.keys import KeyLike
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import report_progress
from hideleaf.spec.output import PathName, check_output, replacing

# Training drafts from the start of a big table only, so that drafting has a bounded cost.
ROWS_SCANNED_BEFORE_TRAINING = 1 << 20
ROWS_SEEN_BEFORE_ONE_PASS = SAMPLE_ROWS // 2
MAX_TOTAL_EPSILON = 1000


@dataclass(frozen=True)
class PlanResult:
    label: str | None
    columns: dict[str, str]
    """Each column's treatment: `keep`, `randomize`, `basket`, or the kind as which it is hashed."""
    epsilon: float | None
    """The total for one row, if any column is randomized."""
    output: Path | None
    text: str = field(repr=False)
    """The plan's TOML."""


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
        return _published(table, key, path)
    if key is not None:
        raise HideleafError("a draft needs no key; `key=` goes with `public=True`")
    if baskets:
        if label or task or weight or columns:
            raise HideleafError(
                "`baskets=True` drafts the baskets alone; add other columns by hand"
            )
        request = Request(epsilon, *tuning)
        reader = BasketReader(Source(as_table(table), options).parts(), layout, options)
        return _finished(draft_baskets(reader, request), None, path)
    if layout != Layout() or any(setting is not None for setting in tuning):
        raise HideleafError("some of these flags are for baskets; add `baskets=True`")
    if epsilon is not None and not MIN_EPSILON <= epsilon <= MAX_TOTAL_EPSILON:
        raise HideleafError(f"`epsilon=` must be from {MIN_EPSILON} to {MAX_TOTAL_EPSILON:,}")
    others = [columns] if isinstance(columns, str) else columns or ()
    named = [name for name in (label, weight, *others) if name]
    opened = Source(table, options).table(named)
    goal = _as_spelled(opened, Goal(label, task, weight))
    wanted = list(dict.fromkeys(map(opened.find, named))) if others else None
    sample = even_sample(_with_progress(opened.batches(wanted)), SAMPLE_ROWS)
    return _finished(_draft(opened, sample, goal, epsilon), goal.label, path)


def _published(plan: TableLike, key: KeyLike, path: Path | None) -> PlanResult:
    from hideleaf.api._public_plan import write_public_plan

    source, *others = plan if isinstance(plan, list | tuple) and plan else [plan]
    if others or not isinstance(source, str | os.PathLike) or path is None:
        raise HideleafError("`public=True` takes the path of one plan, and an output")
    published = write_public_plan(source, key, path)
    shown = published.sealed.public
    methods: dict[str, str] = {name: column.method for name, column in shown.columns.items()}
    epsilon = total_epsilon(shown.columns.values())
    return PlanResult(shown.label, methods, epsilon, path, published.text())


def _finished(text: str, label: str | None, path: Path | None) -> PlanResult:
    drafted = read_plan(text.encode(), "the draft").columns
    treatments: dict[str, str] = {
        name: column.kind if isinstance(column, Hash) else column.method
        for name, column in drafted.items()
    }
    if path:
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return PlanResult(label, treatments, total_epsilon(drafted.values()), path, text)


def draft_for_training(table: Table, goal: Goal, one_pass: bool) -> str:
    goal = _as_spelled(table, goal)
    if one_pass or not table.rereadable:
        return _draft(table, table.head(ROWS_SEEN_BEFORE_ONE_PASS), goal)
    batches = _with_progress(table.batches())
    return _draft(table, even_sample(batches, SAMPLE_ROWS, ROWS_SCANNED_BEFORE_TRAINING), goal)


def _as_spelled(table: Table, goal: Goal) -> Goal:
    if goal.task not in (None, "classify", "regress"):
        raise HideleafError("`task=` must be `classify` or `regress`")
    label, weight = (name and table.find(name) for name in (goal.label, goal.weight))
    return Goal(label, goal.task, weight)


def _draft(table: Table, sample: list[Batch], goal: Goal, epsilon: float | None = None) -> str:
    if not sample:
        raise TableError("every row was skipped, so there is nothing to draft from", table.source)
    return draft(sample, goal) if epsilon is None else draft_randomized(sample, goal, epsilon)


def _with_progress(batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        rows += len(batch)
        report_progress(f"sampled from {rows:,} rows")
        yield batch
