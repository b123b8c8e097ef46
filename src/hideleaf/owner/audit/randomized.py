"""Findings on randomized and noisy columns, after Srikant's list of privacy breaches."""

import math
from collections.abc import Mapping

from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.owner.audit.inference import Evidence, sharpened
from hideleaf.owner.audit.results import ColumnAudit, Finding
from hideleaf.spec.wording import listed, percent

SPIKE_SHARE, NARROW_WIDTH, MIN_POSTERIOR, NOTABLE_GAIN = 0.8, 0.25, 0.75, 0.05
MIN_ROWS_TO_CORRELATE = 100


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
    severity = "high" if total.epsilon > 8 else "medium" if total.epsilon > 3 else "low"
    mend = "Lower `epsilon` or release fewer columns; send the same release again, not a fresh one."
    return Finding("epsilon", severity, None, text, mend)


def _percent_up(share: float) -> str:
    return f"{min(100, math.ceil(share * 1000) / 10):g}%"


def audit_reports(
    audit: ColumnAudit, evidence: Evidence, one: str, narrowed: float, mend: str
) -> None:
    """`one` names a state, and `narrowed` is the share of reports that pin a number down."""
    posteriors = evidence.posteriors()
    audit.recovered = evidence.accuracy(posteriors)
    audit.baseline = float(evidence.prior[: evidence.named].max())
    if evidence.top_share_lower_bound() >= SPIKE_SHARE:
        audit.note(
            "spike",
            "high" if audit.baseline >= 0.95 else "medium",
            f"About {percent(audit.baseline)} of people have {one}. The crowd's distribution can "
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
    named = posteriors[:, : evidence.named]
    exposed = (named.max(axis=1) >= MIN_POSTERIOR) & (evidence.prior[named.argmax(axis=1)] <= 0.5)
    if (share := float(exposed.mean())) >= 0.01:
        audit.note(
            "telling-reports",
            "high" if share >= 0.25 else "medium",
            f"For {percent(share)} of rows, at least {MIN_POSTERIOR:.0%} of reports like theirs "
            f"come from {one}, which at most half of all people have.",
            mend,
        )


def audit_correlations(
    audit: ColumnAudit, evidence: Evidence, others: Mapping[str, Evidence], scored: Array
) -> None:
    if len(scored) < MIN_ROWS_TO_CORRELATE:
        return
    reached = {name: sharpened(evidence, other, scored) or 0.0 for name, other in others.items()}
    best, alone = max(reached, key=reached.__getitem__, default=None), audit.recovered or 0.0
    if best is None or reached[best] <= alone:
        return
    audit.recovered_with_others, audit.sharpened_by = reached[best], best
    if reached[best] >= alone + NOTABLE_GAIN:
        audit.note(
            "correlation",
            "high" if reached[best] >= 0.85 else "medium",
            f"Its reports alone give {percent(alone)} of its values, and {percent(reached[best])} "
            f"when read with {best}. Its epsilon bounds only what its own report adds.",
            f"Leave out {best}, or randomize it more.",
        )
