"""Draft a plan that randomizes a table's columns within a total epsilon."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from hideleaf.core.kinds import guess_kinds
from hideleaf.core.methods.randomize import MIN_EPSILON
from hideleaf.core.methods.randomized import MAX_EPSILON
from hideleaf.core.tables import Batch
from hideleaf.owner.domains import draft_range, draft_values
from hideleaf.owner.drafting import Goal, column_table, opening, task_of
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import log

# Every column is learned against the label, so its noise costs the most.
MIN_SHARE_OF_THE_LABEL = Decimal("0.25")
LOW_EPSILON = 0.5

_OPENING = """\
# A draft from {rows:,} rows. Read it before you use it.
#
# Names, ranges and value lists go into every release in the clear. These were read from your
# data, so no epsilon covers them: put in ones that are public knowledge, and delete `domain`.
#
# One row costs the sum of the epsilons. Delete a column's table to leave that column out, and
# give its epsilon to the others: fewer columns help more than any algorithm.
"""


def draft_randomized(sample: Sequence[Batch], goal: Goal, epsilon: float) -> str:
    """Return the TOML of a plan that randomizes the label and each column with a small domain."""
    source, label = sample[0].source, goal.label
    domains = {label: _label_domain(sample, label, task_of(sample, goal))} if label else {}
    features = [name for name in sample[0].columns if name not in (label, goal.weight)]
    for name, guess in guess_kinds(sample, features).items():
        kind = guess.settings.get("as")
        domain = draft_range(sample, name) if kind == "number" else None
        if kind is None:
            domain = draft_values(sample, name, is_label=False)
        if domain:
            domains[name] = domain
        else:
            log.warning(
                "column %r is left out: it is no quantity, and has no short list of common values",
                name,
            )
    if not domains:
        raise TableError("no column can be randomized; give more rows, or write a plan", source)
    shares = _share_out(epsilon, list(domains), label)
    log.warning(
        "the ranges and value lists were read from the data, and every release makes them public"
    )
    if len(shares) > 1 and min(shares.values()) < LOW_EPSILON:
        log.warning(
            "epsilon %g for a column says little; name the few that matter with `columns=`",
            min(shares.values()),
        )
    sections = [opening(_OPENING, sample, goal)]
    if goal.weight and goal.weight != label:
        sections.append(
            column_table(goal.weight, "each row's weight, in the clear", {"method": "keep"})
        )
    for name, domain in domains.items():
        settings = {"method": "randomize", "epsilon": shares[name], **domain, "domain": "data"}
        comment = (
            "the label" if name == label else "a number" if "range" in domain else "a category"
        )
        sections.append(column_table(name, comment, settings))
    return "\n".join(sections)


def _label_domain(sample: Sequence[Batch], label: str, task: str) -> dict[str, Any]:
    domain = draft_range(sample, label) if task == "regress" else draft_values(sample, label, True)
    if domain is None:
        cause = "the label has too few common values to draft from; give more rows, or write a plan"
        raise TableError(cause, sample[0].source, column=label)
    domain.pop("missing", None)
    return domain


def _share_out(epsilon: float, names: Sequence[str], label: str | None) -> dict[str, float]:
    """Split the total, rounding each part down so that their sum never exceeds it."""
    total = Decimal(repr(float(epsilon)))
    parts = dict.fromkeys(names, total / len(names))
    if label and parts[label] < total * MIN_SHARE_OF_THE_LABEL:
        parts = dict.fromkeys(names, total * (1 - MIN_SHARE_OF_THE_LABEL) / (len(names) - 1))
        parts[label] = total * MIN_SHARE_OF_THE_LABEL
    shares = {
        name: min(MAX_EPSILON, math.floor(part * 1000) / 1000) for name, part in parts.items()
    }
    if min(shares.values()) < MIN_EPSILON:
        raise HideleafError(
            "`epsilon=` is too small for so many columns; name fewer with `columns=`"
        )
    return shares
