"""What `protect` tells the owner of a release."""

from dataclasses import dataclass, field
from pathlib import Path

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.locations import shown
from hideleaf.core.methods.base import beside_link, guarantee_of, uncovered_columns
from hideleaf.core.methods.noise import Noise
from hideleaf.owner.protecting import needed_columns
from hideleaf.owner.releasing import Counts
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.output import PathName, is_url
from hideleaf.spec.wording import listed


@dataclass(frozen=True)
class ProtectResult:
    """The release that `protect` wrote, and what protects it."""

    rows: int
    skipped: int
    epsilon: float | None
    """The row's total local differential privacy loss, or None if no column has a guarantee."""
    uncovered: list[str]
    """The released columns that `epsilon` does not cover."""
    clear: list[str]
    """The columns released as they are."""
    left_out: int
    """How many of the table's columns the plan does not name."""
    epsilons: dict[str, float]
    """The columns that `epsilon` covers, each with its part of it. Sampled columns have one
    part between them, which each shows."""
    noise_epsilons: dict[str, float | None]
    """Each `noise` column's equivalent epsilon at a delta of 1e-5, or None if it has none."""
    domains_from_data: list[str]
    """The columns whose range or value list was read from the data, and is outside `epsilon`."""
    odd_cells: dict[str, dict[str, int]]
    """For the owner alone: each randomized column's `missing`, `unlisted`, `out_of_range` and
    `unreadable` cells."""
    breach_levels: dict[str, float]
    """The level that a basket column is tuned to in place of an epsilon. It reveals size."""
    returns: int
    """For the owner alone: the rows of baskets that were left out for their quantity."""
    unlisted_items: int
    """For the owner alone: how often a basket held an item that the plan does not list."""
    vw_labels: dict[str, int] | None
    """In Vowpal Wabbit's format, the number that stands for each class."""
    output: Path | str
    """A string is a URL."""
    privacy: Guarantee | None = None
    protections: list[str] = field(default_factory=list, repr=False)
    """For each method, a sentence on what it did to which columns."""


def describe_release(
    keyed: KeyedPlan,
    labelled: bool,
    counts: Counts,
    vw_labels: dict[str, int] | None,
    output: PathName,
    shuffled: bool,
) -> ProtectResult:
    plan = keyed.plan
    columns = {name: plan.columns[name] for name in needed_columns(keyed, labelled)}
    privacy = beside_link(counts.pooling.warn(guarantee_of(columns), shuffled), plan.link)
    basket = plan.basket
    protections: dict[str, list[str]] = {}
    for name, column in columns.items():
        heading, detail = column.protection()
        protections.setdefault(heading, []).append(f"{name} ({detail})" if detail else name)
    if plan.link:
        protections["Linked, so whoever has the link key can find a person's row"] = list(plan.link)
    return ProtectResult(
        rows=counts.rows,
        skipped=counts.skipped,
        epsilon=privacy and privacy.epsilon,
        uncovered=list(dict.fromkeys([*uncovered_columns(columns), *(plan.link or ())])),
        clear=[name for name, column in columns.items() if column.method == "keep"],
        left_out=counts.left_out,
        epsilons={name: own.epsilon for name in columns if (own := columns[name].guarantee())},
        noise_epsilons={
            name: column.mechanism().equivalent_epsilon()
            for name, column in plan.of_type(Noise).items()
            if name in columns
        },
        domains_from_data=[name for name, column in columns.items() if column.domain_from_data],
        odd_cells=counts.odd_cells,
        breach_levels={basket[0]: basket[1].breach} if basket and basket[1].breach else {},
        returns=counts.returns,
        unlisted_items=counts.unlisted_items,
        vw_labels=vw_labels,
        output=shown(output) if is_url(output) else Path(output),
        privacy=privacy,
        protections=[f"{heading}: {listed(names)}." for heading, names in protections.items()],
    )
