"""Draft a plan that randomizes a table's columns within a total epsilon."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from hideleaf.analyst.distributions.reports import MAX_CLASSES
from hideleaf.core.kinds import guess_kinds
from hideleaf.core.methods.randomize import MIN_EPSILON
from hideleaf.core.methods.randomized import MAX_EPSILON
from hideleaf.core.methods.sample import Sample
from hideleaf.core.tables import Batch
from hideleaf.core.toml_text import column_table
from hideleaf.owner.designing import Design
from hideleaf.owner.domains import (
    draft_common,
    draft_edges,
    draft_range,
    draft_values,
    value_shares,
)
from hideleaf.owner.drafting import Goal, opening, sampling_table, task_of
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import log

# Every column is learned against the label, so its noise costs the most.
MIN_SHARE_OF_THE_LABEL = Decimal("0.25")
LOW_EPSILON = 0.5
# Below this, a share has a standard error of over 6 points.
MIN_PRECISION = 280
# A split's label has no `missing` state. Below this share of blanks, no class moves by a point.
FEW_BLANK_LABELS = 0.01

_OPENING = """\
# A draft from {rows:,} rows. Read it before you use it.
#
# Names, ranges and value lists go into every release in the clear. These were read from your
# data, so no epsilon covers them: put in ones that are public knowledge, and delete `domain`.
"""
_ON_SPLITS = """\
#
# One row costs the sum of the epsilons. Delete a column's table to leave that column out, and
# give its epsilon to the others: fewer columns help more than any algorithm.
"""
_ON_SAMPLING = """\
# Each row answers so many of these questions, picked at random by weight, and costs this epsilon
# in all. A "*" stands for each column but the label. Alone, a column is asked in full detail; with
# others, as one of the bands that its `edges` or `common` values make. Delete a column's table to
# leave that column out: fewer columns help more than any algorithm.
#
# Every `weight`, `edges`, `common` and `missing` below was read from your data too, and is public
# in each release. Keep `domain` until you have replaced those as well.
"""

Domains = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Spending:
    epsilon: float
    design: str | None = None
    rows: int | None = None
    """How many people will report. By default, as many as the table has."""


def draft_randomized(sample: Sequence[Batch], goal: Goal, spending: Spending, rows: int) -> str:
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
    log.warning(
        "the ranges and value lists, and any bands and weights, were read from the data, and "
        "every release makes them public"
    )
    parts = _parts(spending.epsilon, list(domains), label)
    features = [name for name in domains if name != label]
    classes = len(domains[label].get("values", "ab")) if label else 1
    design = Design(spending.epsilon, spending.rows or rows, len(features), classes)
    each = min(MAX_EPSILON, float(parts[features[0]])) if features else 0.0
    unlabelled = bool(label and _blank_share(sample, label, domains[label]) > FEW_BLANK_LABELS)
    of_label = min(MAX_EPSILON, float(parts[label])) if label else None
    if spending.design != "split" and (cause := _why_not_sampled(design, goal)):
        if spending.design:
            raise HideleafError(f"`design='sampled'` {cause}")
    elif spending.design != "split" and (
        spending.design or unlabelled or design.beats(each, of_label)
    ):
        return _sampled(sample, goal, domains, design, each)
    if unlabelled:
        log.warning(
            "a split gives each row that lacks the label %r a random one, which flattens its "
            "shares and any model; leave those rows out, or use `design='sampled'`",
            label,
        )
    return _split(sample, goal, domains, parts)


def _why_not_sampled(design: Design, goal: Goal) -> str | None:
    if goal.weight:
        return "takes no row weights"
    if not design.columns or design.epsilon > MAX_EPSILON * design.columns:
        return "needs more columns for this epsilon"
    return (
        f"takes a label of at most {MAX_CLASSES} classes" if design.classes > MAX_CLASSES else None
    )


def _sampled(
    sample: Sequence[Batch], goal: Goal, domains: Domains, design: Design, split_each: float
) -> str:
    of_number, of_category, min_share = design.resolution
    rates, settings = None, {}
    for name, domain in domains.items():
        bands: dict[str, Any] = {}
        if "range" in domain:
            count = (
                of_number
                if name != goal.label
                else 2
                if design.precision < 3000
                else min(5, of_number - 1)
            )
            bands["edges"] = draft_edges(sample, name, count, min_share)
        elif name == goal.label:
            rates = np.array(list(value_shares(sample, name, domain).values())).clip(min=1e-4)
        else:
            bands["common"] = draft_common(
                value_shares(sample, name, domain), of_category, min_share
            )
        if name == goal.label and _blank_share(sample, name, domain):
            bands["missing"] = True
        settings[name] = {"method": "sample", **domain, **bands, "domain": "data"}
    sizes = {name: Sample.model_validate(each).bands for name, each in settings.items()}
    for name, weight in _weights(sample, settings, goal.label).items():
        settings[name]["weight"] = weight
    questions = design.questions(sizes, goal.label, rates, split_each)
    if design.precision < MIN_PRECISION:
        log.warning(
            "%s people at this epsilon will show little of so many columns; name the few that "
            "matter with `columns=`",
            f"{design.rows:,}",
        )
    spent = {"epsilon": design.epsilon, "answers": design.answers}
    sections = [opening(_OPENING, sample, goal), sampling_table(_ON_SAMPLING, spent, questions)]
    return "\n".join(sections + [_table(name, each, goal) for name, each in settings.items()])


def _weights(sample: Sequence[Batch], settings: Domains, label: str | None) -> dict[str, float]:
    """A column in which nearly everyone is alike can say less of the label, and is asked less."""
    spreads = {}
    for name in settings.keys() - {label} if label else ():
        column = Sample.model_validate(settings[name])
        bands = np.concatenate([column.bands_in(column.states.read(each, name)) for each in sample])
        spreads[name] = math.sqrt(1.02 - ((np.bincount(bands + 1) / len(bands)) ** 2).sum())
    return {
        name: round(each * len(spreads) / sum(spreads.values()), 1)
        for name, each in spreads.items()
    }


def _blank_share(sample: Sequence[Batch], label: str, domain: Mapping[str, Any]) -> float:
    states = Sample.model_validate({"method": "sample", **domain}).states
    blanks = (np.sum(states.read(batch, label).odd.get("missing", 0)) for batch in sample)
    return float(sum(blanks) / sum(map(len, sample)))


def _split(
    sample: Sequence[Batch], goal: Goal, domains: Domains, parts: Mapping[str, Decimal]
) -> str:
    # Each part is rounded down, so that their sum never exceeds the total.
    shares = {
        name: min(MAX_EPSILON, math.floor(part * 1000) / 1000) for name, part in parts.items()
    }
    if (least := min(shares.values())) < MIN_EPSILON:
        raise HideleafError(
            "`epsilon=` is too small for so many columns; name fewer with `columns=`"
        )
    if len(shares) > 1 and least < LOW_EPSILON:
        log.warning(
            "epsilon %g for a column says little; name the few that matter with `columns=`", least
        )
    sections = [opening(_OPENING + _ON_SPLITS, sample, goal)]
    if goal.weight and goal.weight != goal.label:
        sections.append(
            column_table(goal.weight, "each row's weight, in the clear", {"method": "keep"})
        )
    for name, domain in domains.items():
        settings = {"method": "randomize", "epsilon": shares[name], **domain, "domain": "data"}
        sections.append(_table(name, settings, goal))
    return "\n".join(sections)


def _table(name: str, settings: Mapping[str, Any], goal: Goal) -> str:
    kind = "a number" if "range" in settings else "a category"
    return column_table(name, "the label" if name == goal.label else kind, settings)


def _label_domain(sample: Sequence[Batch], label: str, task: str) -> dict[str, Any]:
    domain = draft_range(sample, label) if task == "regress" else draft_values(sample, label, True)
    if domain is None:
        cause = "the label has too few common values to draft from; give more rows, or write a plan"
        raise TableError(cause, sample[0].source, column=label)
    domain.pop("missing", None)
    return domain


def _parts(epsilon: float, names: Sequence[str], label: str | None) -> dict[str, Decimal]:
    total = Decimal(repr(float(epsilon)))
    parts = dict.fromkeys(names, total / len(names))
    if label and parts[label] < total * MIN_SHARE_OF_THE_LABEL:
        parts = dict.fromkeys(names, total * (1 - MIN_SHARE_OF_THE_LABEL) / (len(names) - 1))
        parts[label] = total * MIN_SHARE_OF_THE_LABEL
    return parts
