"""Findings on randomized and noisy columns, after Srikant's list of privacy breaches."""

import math

from hideleaf.core.guarantee import Guarantee
from hideleaf.owner.audit.inference import Evidence
from hideleaf.owner.audit.results import ColumnAudit, Finding
from hideleaf.spec.wording import listed, percent

SPIKE_SHARE, NARROW_WIDTH, MIN_POSTERIOR, NOTABLE_GAIN = 0.8, 0.25, 0.75, 0.05


def epsilon_finding(guarantee: Guarantee, releases: int) -> Finding:
    def beliefs(loss: Guarantee) -> str:
        low, high = (f"{p:.0%} to at most {_percent_up(loss.belief_bound(p))}" for p in (0.01, 0.5))
        return f"a belief about someone can rise from {low}, or from {high}"

    total = guarantee * releases
    text = f"The reports cost {guarantee} in all, so {beliefs(guarantee)}."
    if releases > 1:
        text += f" After {releases} releases it is {total.epsilon:g}, and {beliefs(total)}."
    if guarantee.uncovered:
        text += f" It does not cover {listed(guarantee.uncovered)}, or what they imply."
    severity = epsilon_severity(total)
    mend = "Lower `epsilon` or release fewer columns; send the same release again, not a fresh one."
    return Finding("epsilon", severity, None, text, mend)


def epsilon_severity(total: Guarantee) -> str:
    return "high" if total.epsilon > 8 else "medium" if total.epsilon > 3 else "low"


def _percent_up(share: float) -> str:
    return f"{min(100, math.ceil(share * 1000) / 10):g}%"


def audit_reports(
    audit: ColumnAudit, evidence: Evidence, one: str, narrowed: float, mend: str
) -> None:
    """`one` names a state, and `narrowed` is the share of reports that pin a number down."""
    posteriors, commonest = evidence.posteriors(), audit.baseline or 0.0
    if evidence.top_share_lower_bound() >= SPIKE_SHARE:
        audit.note(
            "spike",
            "high" if commonest >= 0.95 else "medium",
            f"About {percent(commonest)} of people have {one}. The crowd's distribution can "
            "be recovered, and it tells that about each of them, whatever their report.",
            "No randomization hides this. Leave the column out if its usual value is sensitive.",
        )
    if share := narrowed:
        audit.note(
            "narrow-range",
            "high" if share >= 0.01 else "medium",
            f"Only a quarter of the range or less can produce {percent(share)} of the reports, "
            "so those give the value away that closely.",
            mend,
        )
    named = posteriors[:, evidence.named]
    exposed = (named.max(axis=1) >= MIN_POSTERIOR) & (evidence.prior[named.argmax(axis=1)] <= 0.5)
    if (share := float(exposed.mean())) >= 0.01:
        audit.note(
            "telling-reports",
            "high" if share >= 0.25 else "medium",
            f"For {percent(share)} of rows, at least {MIN_POSTERIOR:.0%} of reports like theirs "
            f"come from {one}, which at most half of all people have.",
            mend,
        )


def note_correlation(audit: ColumnAudit, reached: float, other: str) -> None:
    if reached <= (alone := audit.attacks["report"]):
        return
    audit.record("correlation", reached)
    audit.recovered_with_others, audit.sharpened_by = reached, other
    if reached >= alone + NOTABLE_GAIN:
        audit.note(
            "correlation",
            "high" if reached >= 0.85 else "medium",
            f"Its reports alone give {percent(alone)} of its values, and {percent(reached)} "
            f"when read with {other}. Its epsilon bounds only what its own report adds.",
            f"Leave out or randomize {other}.",
        )


def errors_removed(before: float, after: float) -> float:
    """Return the share of wrong guesses that an attack puts right."""
    return max(0.0, after - before) / max(1 - before, 1e-3)


def exposure(audit: ColumnAudit) -> tuple[float, float]:
    """Rank a basket's items. Among those that are about as exposed, the commonest comes first."""
    baseline = audit.baseline or 0.0
    return round(errors_removed(baseline, audit.recovered or 0.0), 1), -baseline
