"""From a table to a plan: sample its rows, draft, and write the file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hideleaf.analyst.distributions.limits import too_many_columns
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.kinds import SAMPLE_ROWS
from hideleaf.core.plans import read_plan
from hideleaf.core.tables import Batch, Table, TableLike, even_sample
from hideleaf.owner.drafting import Goal, draft, with_link
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.link_drafting import draft_link, without_columns
from hideleaf.owner.public_plans import write_public_plan
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import log, report_progress
from hideleaf.spec.options import require_choice
from hideleaf.spec.output import replacing

if TYPE_CHECKING:
    from hideleaf.owner.budgeting import Spending

# Training drafts from the start of a big table only, so that drafting has a bounded cost.
ROWS_SCANNED_BEFORE_TRAINING = 1 << 20
ROWS_SEEN_BEFORE_ONE_PASS = SAMPLE_ROWS // 4


@dataclass(frozen=True)
class PlanResult:
    """The plan that `plan` drafted or sealed."""

    label: str | None
    columns: dict[str, str]
    """Each column's treatment: `keep`, `randomize`, `basket`, `link`, or its kind if hashed."""
    epsilon: float | None
    """The total for one row, if any column is randomized."""
    output: Path | None
    text: str = field(repr=False)
    """The plan's TOML."""
    privacy: Guarantee | None = None
    added: list[str] | None = None
    """Under `extend`, the columns that are new."""
    design: str | None = None
    """Of a draft that randomizes a table: `sampled` or `split`."""


def draft_table(
    source: Source,
    goal: Goal,
    spending: "Spending | None",
    columns: Sequence[str] | None,
    path: Path | None,
    link: Sequence[str] = (),
) -> PlanResult:
    others = [columns] if isinstance(columns, str) else columns or ()
    named = [name for name in (goal.label, goal.weight, *others) if name]
    opened = source.table([*named, *link])
    ids = list(dict.fromkeys(map(opened.find, link)))
    goal = _as_spelled(opened, goal)
    wanted = list(dict.fromkeys(map(opened.find, [*named, *ids]))) if others else None
    sizes: list[int] = []
    sample = even_sample(_with_progress(opened.batches(wanted, lazily=True), sizes), SAMPLE_ROWS)
    rest = without_columns(sample, set(ids) - set(map(opened.find, named)))
    text = _draft(opened, rest, goal, spending, sum(sizes))
    return finish_draft(with_link(text, draft_link(sample, ids)) if ids else text, goal.label, path)


def publish(plan: TableLike, key: KeyLike, path: Path | None) -> PlanResult:
    source, *others = plan if isinstance(plan, list | tuple) and plan else [plan]
    if others or not isinstance(source, str | os.PathLike) or path is None:
        raise HideleafError("`public=True` takes the path of one plan, and an output")
    published = write_public_plan(source, key, path)
    shown = published.sealed.public
    methods = {name: column.method for name, column in shown.columns.items()}
    privacy = shown.guarantee
    return PlanResult(
        shown.label, methods, privacy and privacy.epsilon, path, published.text(), privacy
    )


def finish_draft(text: str, label: str | None, path: Path | None) -> PlanResult:
    drafted = read_plan(text.encode(), "the draft")
    treatments = {name: column.treatment for name, column in drafted.columns.items()}
    treatments |= {name: "link" for name in drafted.link or () if name not in treatments}
    privacy = drafted.guarantee
    if path:
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    if cause := too_many_columns(drafted):
        log.warning("`train` will refuse this plan's releases: %s", cause)
    design = "sampled" if drafted.questionnaire else "split" if drafted.through_channels else None
    return PlanResult(
        label, treatments, privacy and privacy.epsilon, path, text, privacy, design=design
    )


def draft_for_training(table: Table, goal: Goal, one_pass: bool) -> str:
    goal = _as_spelled(table, goal)
    if one_pass or not table.rereadable:
        return _draft(table, table.head(ROWS_SEEN_BEFORE_ONE_PASS), goal)
    batches = _with_progress(table.batches(lazily=True), [])
    return _draft(table, even_sample(batches, SAMPLE_ROWS, ROWS_SCANNED_BEFORE_TRAINING), goal)


def _as_spelled(table: Table, goal: Goal) -> Goal:
    require_choice("task", goal.task, ("classify", "regress"))
    label, weight = (name and table.find(name) for name in (goal.label, goal.weight))
    return Goal(label, goal.task, weight)


def _draft(
    table: Table, sample: list[Batch], goal: Goal, spending: "Spending | None" = None, rows: int = 0
) -> str:
    if not sample:
        raise TableError("every row was skipped, so there is nothing to draft from", table.source)
    if not spending:
        return draft(sample, goal)
    from hideleaf.owner.budgeting import draft_randomized

    return draft_randomized(sample, goal, spending, rows)


def _with_progress(batches: Iterable[Batch], sizes: list[int]) -> Iterator[Batch]:
    """Also note each batch's size in `sizes`."""
    for batch in batches:
        sizes.append(len(batch))
        report_progress(f"sampled from {sum(sizes):,} rows")
        yield batch
