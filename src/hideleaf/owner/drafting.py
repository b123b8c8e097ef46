"""Draft a commented plan from a sample of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hideleaf.core.kinds import guess_kinds, guess_task
from hideleaf.core.plans import Plan
from hideleaf.core.tables import Batch
from hideleaf.core.toml_text import column_table, toml_key, toml_settings, toml_value
from hideleaf.spec.notices import log

_OPENING = """\
# A draft from {rows:,} rows. Read it before you use it, and keep it private: it holds the
# names of your columns and, as bucket edges, figures from your data.
#
# Delete a column's table to leave that column out of the release. Hashing hides names and
# values, but not how often each occurs or which rows share one: docs/privacy.md says more.
"""
_ON_LINKS = """\
# The id by which `hideleaf join` matches rows. All owners list its parts in one order, and compare
# them in one way: "text" ignores letter case and outer spaces; "code" also leading zeros, inner
# spaces, brackets, + and -; "exact" keeps letter case; "date" reads any spelling of a date.
"""


@dataclass(frozen=True)
class Goal:
    """What the table is to be learned for. The columns are spelled as the table spells them."""

    label: str | None = None
    task: str | None = None
    weight: str | None = None


def draft(sample: Sequence[Batch], goal: Goal) -> str:
    """Return the TOML of a plan that keeps the label and hashes every other column."""
    label, weight = goal.label, goal.weight
    features = [name for name in sample[0].columns if name not in (label, weight)]
    sections = [opening(_OPENING, sample, goal)]
    if label:
        sections.append(column_table(label, "the label, released in the clear", {"method": "keep"}))
    if weight and weight != label:
        sections.append(column_table(weight, "each row's weight, in the clear", {"method": "keep"}))
    return "\n".join([*sections, *hashed_tables(sample, features, label)])


def hashed_tables(sample: Sequence[Batch], features: Sequence[str], label: str | None) -> list[str]:
    sections = []
    for name, guess in guess_kinds(sample, features, label, for_hashing=True).items():
        if guess.warning:
            log.warning("%s: column %r %s", sample[0].source, name, guess.warning)
        kind = guess.settings.get("as", "code" if guess.settings.get("digits") else "text")
        settings = {"method": "hash", **guess.settings}
        sections.append(column_table(name, f"{kind}: {guess.warning or guess.reason}", settings))
    return sections


def plan_text(plan: Plan) -> str:
    """Return the TOML of a plan that was read from a release or a model."""
    top = {name: value for name, value in plan.stored().items() if name not in ("columns", "link")}
    tables = (column_table(n, "as before", column.stored()) for n, column in plan.columns.items())
    text = "\n".join(["# Keep this plan private.\n" + toml_settings(top), *tables])
    return with_link(text, plan.link) if plan.link else text


def with_link(text: str, link: Mapping[str, str]) -> str:
    """Put a `[link]` table before a plan's columns."""
    table = _ON_LINKS + toml_settings({toml_key(name): kind for name, kind in link.items()})
    return text.replace("\n[columns.", f"\n[link]\n{table}\n[columns.", 1)


def task_of(sample: Sequence[Batch], goal: Goal) -> str:
    return goal.task or (guess_task(sample, goal.label) if goal.label else "classify")


def opening(comment: str, sample: Sequence[Batch], goal: Goal) -> str:
    """Return a draft's first lines. `comment` has a place for the number of `rows`."""
    task = task_of(sample, goal)
    chosen = {"label": goal.label, "task": task != "classify" and task, "weight": goal.weight}
    top = {"format": 1, **{name: value for name, value in chosen.items() if value}}
    return comment.format(rows=sum(map(len, sample))) + toml_settings(top)


def sampling_table(
    comment: str, settings: Mapping[str, object], questions: Sequence[Mapping[str, object]]
) -> str:
    rows = (
        ", ".join(f"{name} = {toml_value(value)}" for name, value in each.items())
        for each in questions
    )
    listed = "".join(f"    {{{row}}},\n" for row in rows)
    return f"[sampling]\n{comment}{toml_settings(settings)}questions = [\n{listed}]\n"
