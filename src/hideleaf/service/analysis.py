"""What the dashboard shows, as JSON values: distributions, groups and rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.analyst.answers.rows import AnsweredRows
from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.baskets.estimating import estimate_items, mine_reports
from hideleaf.analyst.baskets.explaining import explain_truncation
from hideleaf.analyst.baskets.results import Itemset
from hideleaf.analyst.baskets.rules import intervals_around, list_rules
from hideleaf.analyst.baskets.truncation import truncation_of
from hideleaf.analyst.distributions.cluster_summary import clusters_in_answers, describe_clusters
from hideleaf.analyst.distributions.discovery import discover
from hideleaf.analyst.distributions.histograms import distribution_of
from hideleaf.analyst.distributions.marginals import marginal_of
from hideleaf.analyst.distributions.reconstruction import MAX_INTERVAL_WIDTH, is_imprecise
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.variables import Reported, Variable
from hideleaf.core.arrays import Array
from hideleaf.core.baskets.randomizing import from_cells
from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.methods.discover import Discover
from hideleaf.core.methods.sampling import Questionnaire
from hideleaf.core.plans import PublicPlan
from hideleaf.service.wire import as_batch

GROUPS, MIN_GROUPED, MAX_GROUPED, MAX_GROUPED_COLUMNS = 3, 1000, 30_000, 20
TOP_ITEMS, TOP_RULES, MIN_SUPPORT, MIN_CONFIDENCE, MAX_ITEMSET_SIZE = 1024, 100, 0.005, 0.2, 3


def columns(
    channels: Mapping[str, Channel], tallies: Mapping[str, Sequence[int]], reports: int
) -> dict[str, Any]:
    estimates = {}
    for name, channel in channels.items():
        variable = Reported(name, channel)
        tally = np.add.reduceat(np.array(tallies[name]), variable.output_starts)
        estimates[name] = _estimate(variable, tally, reports)
    return estimates


def sampled(questionnaire: Questionnaire, tally: Array, reports: int) -> dict[str, Any]:
    variables = (Answered.of_tally(name, questionnaire, tally) for name in questionnaire.columns)
    return {each.name: _estimate(each, each.own_part(tally), reports) for each in variables}


def _estimate(variable: Variable, tally: Array, reports: int) -> dict[str, Any]:
    marginal = marginal_of(variable, tally)
    found = distribution_of(marginal, tally, reports)
    return {
        "reports": reports,
        "bins": list(map(asdict, found.bands)),
        "whole": bool(marginal.scale and marginal.scale.whole),
        "mean": found.mean and asdict(found.mean),
        "reliable": not is_imprecise(found),
    }


def strings(public: PublicPlan, sample: pa.RecordBatch) -> dict[str, Any]:
    estimates = {}
    for name, column in public.of_type(Discover).items():
        discovery = discover(column.mechanism(), column.reports(as_batch(sample), name))
        estimates[name] = {
            "reports": len(sample),
            "bins": list(map(asdict, discovery.found)),
            "whole": False,
            "mean": None,
            "reliable": discovery.smallest_share <= MAX_INTERVAL_WIDTH,
            "smallest_share": discovery.smallest_share,
        }
    return estimates


def sampled_groups(
    questionnaire: Questionnaire, tally: Array, reports: int
) -> dict[str, Any] | None:
    names = list(questionnaire.columns)[:MAX_GROUPED_COLUMNS]
    linked = any(len(each.columns) > 1 for each in questionnaire.sampling.questions)
    if not linked or reports < MIN_GROUPED:
        return None
    return asdict(clusters_in_answers(AnsweredRows(questionnaire, tally, names), reports, GROUPS))


def groups(channels: Mapping[str, Channel], sample: pa.RecordBatch) -> dict[str, Any] | None:
    batch = as_batch(sample.slice(0, MAX_GROUPED))
    if len(channels) < 2 or len(batch) < MIN_GROUPED:
        return None
    variables = [Reported.coarse(*each) for each in list(channels.items())[:MAX_GROUPED_COLUMNS]]
    members = np.hstack([variable.members(batch).astype(np.uint16) for variable in variables])
    reports = Reports(variables, members, np.zeros(len(batch), np.int32), np.eye(1), [""])
    return asdict(describe_clusters(reports, GROUPS))


def baskets(public: PublicPlan, sample: pa.RecordBatch) -> dict[str, Any] | None:
    if public.basket is None:
        return None
    name, column = public.basket
    packed = from_cells(sample.column(name))

    def reports(function: Callable[[Array], Any]) -> Iterator[Any]:
        return (function(packed[start : start + 32_768]) for start in range(0, len(packed), 32_768))

    singles, supports, sigmas = estimate_items(reports, column)
    intervals = intervals_around(supports, sigmas, 1)
    items = [
        Itemset([column.items[at]], float(supports[at]), float(sigmas[at]), intervals[at], True)
        for at in np.argsort(-supports, kind="stable")[:TOP_ITEMS]
    ]
    sizes = range(1, min(MAX_ITEMSET_SIZE, column.largest_itemset) + 1)
    lowest = [singles.lowest_discoverable(size) for size in sizes]
    # Searching below what noise lets one discover would find many rules, and all by chance.
    support = min(1.0, max(MIN_SUPPORT, lowest[:2][-1]))
    found = mine_reports(reports, column, support, len(sizes))
    rules = list_rules(found, column.items, lowest, MIN_CONFIDENCE).rules
    rules = [rule for rule in rules if rule.discoverable and rule.lift_interval[0] > 1]
    labels, truncation = column.labels, truncation_of(reports, column)

    def shown(items: Sequence[str]) -> list[str]:
        return [labels.get(item, item) for item in items]

    return {
        "column": name,
        "reports": len(packed),
        "min_support": support,
        "notes": list(explain_truncation(column, truncation)),
        "item_count": len(column.items),
        "rule_count": len(rules),
        "items": [
            {
                "item": one.items[0],
                "value": shown(one.items)[0],
                "share": min(1.0, max(0.0, one.support)),
                "interval": one.interval,
            }
            for one in truncation.widened(items)
        ],
        "rules": [
            {
                "if": shown(rule.antecedent),
                "then": shown(rule.consequent),
                "confidence": rule.confidence,
                "confidence_interval": rule.confidence_interval,
                "lift": rule.lift,
                "lift_interval": rule.lift_interval,
            }
            for rule in rules[:TOP_RULES]
        ],
    }
