"""What the dashboard shows, as JSON values: distributions, groups and rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.analyst.baskets.estimating import mine_reports
from hideleaf.analyst.baskets.rules import list_itemsets, list_rules
from hideleaf.analyst.distributions.cluster_summary import describe_clusters
from hideleaf.analyst.distributions.histograms import distribution_of
from hideleaf.analyst.distributions.reconstruction import is_imprecise
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.variables import Reported
from hideleaf.core.arrays import Array
from hideleaf.core.baskets.randomizing import from_cells
from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.plans import PublicPlan
from hideleaf.service.wire import as_batch

GROUPS, MIN_GROUPED, MAX_GROUPED, MAX_GROUPED_COLUMNS = 3, 1000, 30_000, 20
TOP_ITEMS, TOP_RULES, MIN_SUPPORT, MIN_CONFIDENCE, MAX_ITEMSET_SIZE = 15, 10, 0.005, 0.2, 3


def columns(
    channels: Mapping[str, Channel], tallies: Mapping[str, Sequence[int]], reports: int
) -> dict[str, Any]:
    estimates = {}
    for name, channel in channels.items():
        variable = Reported(name, channel)
        tally = np.add.reduceat(np.array(tallies[name]), variable.output_starts)
        found, _ = distribution_of(variable, tally[None], reports)
        estimates[name] = {
            "reports": reports,
            "bins": list(map(asdict, found.bands)),
            "whole": bool(variable.scale and variable.scale.whole),
            "mean": found.mean and asdict(found.mean),
            "reliable": not is_imprecise(found),
        }
    return estimates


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

    singles = mine_reports(reports, column, MIN_SUPPORT, 1)
    sizes = range(1, min(MAX_ITEMSET_SIZE, column.largest_itemset) + 1)
    lowest = [singles.lowest_discoverable(size) for size in sizes]
    # Searching below what noise lets one discover would find many rules, and all by chance.
    support = min(1.0, max(MIN_SUPPORT, lowest[:2][-1]))
    found = mine_reports(reports, column, support, len(sizes))
    rules = list_rules(found, column.items, lowest, MIN_CONFIDENCE).rules
    rules = [rule for rule in rules if rule.discoverable and rule.lift_interval[0] > 1]
    labels = column.labels

    def shown(items: Sequence[str]) -> list[str]:
        return [labels.get(item, item) for item in items]

    return {
        "column": name,
        "reports": len(packed),
        "min_support": support,
        "items": [
            {"value": shown(one.items)[0], "share": min(1.0, one.support), "interval": one.interval}
            for one in list_itemsets(singles, column.items, lowest)[:TOP_ITEMS]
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
