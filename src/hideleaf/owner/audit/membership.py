"""Judge attacks that tell the rows which were used from rows which were not."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.owner.audit.results import Finding
from hideleaf.spec.errors import TableError
from hideleaf.spec.wording import SEVERITIES

MIN_ROWS, FEW_ROWS = 20, 1000
# The chance of a bound above the true epsilon, over all the attacks together.
SIGNIFICANCE = 0.05
CAVEAT = (
    "These figures are lower bounds: a better attack can reach more, so a low one proves no "
    "privacy. They hold if the holdout was split from the original at random, with one row for "
    "each person."
)


class Scores(NamedTuple):
    """What an attack gives each row. A higher score says that the row was used."""

    used: Array
    unused: Array


@dataclass(frozen=True)
class MembershipAttack:
    """How well one attack tells rows that were used from rows that were not."""

    name: str
    auc: float
    """The chance that a used row scores above an unused one. 0.5 is a coin's."""
    interval: list[float]
    epsilon_lower_bound: float


@dataclass(frozen=True)
class MembershipResult:
    """What a model or a synthetic table tells of who was in its table, from `audit`."""

    subject: str
    """`model` or `synthetic table`."""
    rows: int
    holdout_rows: int
    auc: float
    """The highest among `attacks`, as is the bound."""
    epsilon_lower_bound: float
    """At 95% confidence, no smaller epsilon can be true."""
    epsilon: float | None
    """The one that is claimed."""
    attacks: list[MembershipAttack]
    findings: list[Finding]
    caveat: str
    privacy: Guarantee | None


def judge(
    subject: str, scores: Mapping[str, Scores], shared: float, claimed: Guarantee | None
) -> MembershipResult:
    """`shared` is the part of the holdout's rows that have a twin in the original."""
    rows, holdout_rows = (max(map(len, side)) for side in zip(*scores.values(), strict=True))
    significance, delta = SIGNIFICANCE / len(scores), claimed.delta if claimed else 0.0
    attacks = [
        MembershipAttack(name, *_auc(each, significance), lower_bound(each, delta, significance))
        for name, each in scores.items()
    ]
    findings = _findings(subject, attacks, claimed) + _cautions(min(rows, holdout_rows), shared)
    return MembershipResult(
        subject,
        rows,
        holdout_rows,
        max(each.auc for each in attacks),
        max(each.epsilon_lower_bound for each in attacks),
        claimed and claimed.epsilon,
        attacks,
        sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity)),
        CAVEAT,
        claimed,
    )


def require_rows(count: int, source: str) -> None:
    if count < MIN_ROWS:
        raise TableError(f"a test of membership needs at least {MIN_ROWS} usable rows", source)


def _auc(scores: Scores, significance: float) -> tuple[float, list[float]]:
    """The interval is DeLong's."""
    ranks = np.split(stats.rankdata(np.concatenate(scores)), [len(scores.used)])
    beaten = [
        (rank - stats.rankdata(own)) / len(other)
        for rank, own, other in zip(ranks, scores, scores[::-1], strict=True)
    ]
    auc, variance = float(beaten[0].mean()), sum(each.var() / len(each) for each in beaten)
    reach = float(stats.norm.isf(significance / 2)) * math.sqrt(variance)
    return auc, [max(0.0, auc - reach), min(1.0, auc + reach)]


def lower_bound(scores: Scores, delta: float, significance: float) -> float:
    """Choose how to guess on a third of the rows, and count the right guesses on the others."""
    # These draws protect nobody, and a fixed seed makes an audit repeatable.
    generator, size = np.random.default_rng(0), min(map(len, scores))
    # Thinned to the same size, so that each row's membership is a fair coin.
    kept = [side[generator.random(len(side)) < size / len(side)] for side in scores]
    values, used = np.concatenate(kept), np.repeat([True, False], list(map(len, kept)))
    trial = generator.random(len(values)) < 1 / 3
    tails = np.geomspace(0.0005, 0.5, 30)
    rules = [(cut, True) for cut in np.quantile(values, 1 - tails)]
    rules += [(cut, False) for cut in np.quantile(values, tails)]

    def tally(rule: tuple[float, bool], rows: Array) -> tuple[int, int]:
        guessed = rows & (values >= rule[0] if rule[1] else values <= rule[0])
        return int((used[guessed] == rule[1]).sum()), int(guessed.sum())

    def promise(rule: tuple[float, bool]) -> float:
        right, guesses = tally(rule, trial)
        return float(stats.beta.ppf(0.001, right + 1, guesses - right + 1))

    right, guesses = tally(max(rules, key=promise), ~trial)
    return proved_epsilon(right, guesses, int((~trial).sum()), delta, significance)


def proved_epsilon(right: int, guesses: int, rows: int, delta: float, significance: float) -> float:
    """Steinke, Nasr and Jagielski (2023), Corollary 5.4: under epsilon, guesses are right no more
    often than randomized response's, but for a term in delta."""
    shortfalls = np.arange(1, right + 1)

    def surplus(epsilon: float) -> float:
        tails = stats.binom.sf(
            right - 1 - np.append(0, shortfalls), guesses, special.expit(epsilon)
        )
        slack = ((tails[1:] - tails[0]) / shortfalls).max(initial=0)
        return float(tails[0] + 2 * rows * delta * slack - significance)

    return 0.0 if surplus(0) >= 0 else math.floor(100 * optimize.brentq(surplus, 0, 30)) / 100


def _findings(
    subject: str, attacks: list[MembershipAttack], claimed: Guarantee | None
) -> list[Finding]:
    best = max(attacks, key=lambda each: (each.epsilon_lower_bound, each.interval[0]))
    bound = best.epsilon_lower_bound
    text = (
        f"The attack by {best.name} tells who was in the table with an AUC of {best.auc:.3f}, and "
        f"proves an epsilon of at least {bound:g}."
    )
    if claimed and bound > claimed.epsilon and claimed.kind == "central":
        mend = (
            "Do not share it. Check that the holdout is a random part of the same table and that "
            "nobody has several rows. If so, report this as a fault."
        )
        return [Finding("claim", "high", None, f"{text} That is more than is claimed.", mend)]
    if claimed and claimed.kind == "central" and bound < 3:
        return []
    command = "train" if subject == "model" else "synthesize"
    mend = f"Make it with `hideleaf {command} TABLE --epsilon 1`, which bounds every such attack."
    if bound > 0 or best.interval[0] > 0.5:
        severity = "high" if bound >= 1 or best.interval[0] > 0.6 else "medium"
        return [Finding("membership", severity, None, text, mend)]
    text = "These attacks found nothing, but no guarantee is known that would stop a better one."
    mend += " If it was made so, give the claim with `--epsilon`." * (subject != "model")
    return [Finding("membership", "low", None, text, mend)]


def _cautions(rows: int, shared: float) -> list[Finding]:
    findings = []
    if shared > 0.95:
        text = (
            "Nearly every row of the holdout has a twin in the original. No attack can tell those "
            "apart, so the figures say little."
        )
        mend = "Give as `--holdout` rows that were left out of the original."
        findings.append(Finding("holdout", "medium", None, text, mend))
    if rows < FEW_ROWS:
        text = f"With {rows:,} rows on one side, only a gross leak would show."
        mend = f"Give {FEW_ROWS:,} rows or more on each side."
        findings.append(Finding("holdout", "low", None, text, mend))
    return findings
