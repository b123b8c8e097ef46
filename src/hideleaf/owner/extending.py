"""Add a table's new columns to a plan, so that the old ones keep their tokens."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hideleaf.core.kinds import SAMPLE_ROWS
from hideleaf.core.locations import shown
from hideleaf.core.plans import Plan
from hideleaf.core.tables import even_sample
from hideleaf.owner.drafting import hashed_tables, plan_text
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.planning import PlanResult, finish_draft
from hideleaf.owner.sealing import KeyedPlan, max_added_columns
from hideleaf.owner.sources import Source, read_without_key
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.output import PathName


def extend_plan(
    source: Source,
    earlier: PathName,
    key: KeyLike,
    columns: Sequence[str] | None,
    path: Path | None,
) -> PlanResult:
    found = read_without_key(earlier)
    old = (
        found
        if isinstance(found, Plan)
        else KeyedPlan.of_sealed(found.sealed, key, shown(earlier)).plan
    )
    if not old.hashed:
        raise HideleafError(f"{shown(earlier)} hashes no column, so it has no tokens to keep")
    if old.randomizes and not isinstance(found, Plan):
        raise HideleafError("this plan randomizes; give its TOML file in `extend=`")
    text = Path(earlier).read_text("utf-8-sig") if isinstance(found, Plan) else plan_text(old)
    table, planned = source.table(list(old.columns)), set(map(fold, old.columns))
    wanted = map(table.find, [columns] if isinstance(columns, str) else columns or table.names)
    added = [name for name in dict.fromkeys(wanted) if fold(name) not in planned]
    if not added:
        raise TableError(f"there is no column to add to {shown(earlier)}", table.source)
    if len(added) > (limit := max_added_columns(len(planned) + len(added))):
        raise HideleafError(f"at most {limit} columns can be added; choose them with `columns=`")
    label = next((name for name in table.names if fold(name) == fold(old.label or "")), None)
    sample = even_sample(table.batches([*added, *filter(None, [label])]), SAMPLE_ROWS)
    if not sample:
        raise TableError("every row was skipped, so there is nothing to draft from", table.source)
    text = "\n".join([text.rstrip() + "\n", *hashed_tables(sample, added, label)])
    return replace(finish_draft(text, old.label, path), added=added)
