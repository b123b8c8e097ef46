"""Findings on randomized and noisy columns, after Srikant's list of privacy breaches."""

import math
from collections.abc import Mapping

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.channel import Channel, additive_noise
from hideleaf.core.mechanisms.domains import Bins
from hideleaf.core.plans import Noise
from hideleaf.owner.audit.inference import Evidence, narrowed_share, sharpened
from hideleaf.owner.audit.results import ColumnAudit, Finding
from hideleaf.spec.wording import percent

SPIKE, NARROW, SURE, NOTABLE_GAIN = 0.8, 0.25, 0.75, 0.05
MIN_ROWS_TO_CORRELATE = 100
_USE_RANDOMIZE = 'Use method = "randomize" with an epsilon of 1 or 2.'


def posterior_bound(epsilon: float, prior: float) -> float:
    """Return the most that reports of this total loss can raise a belief to."""
    return prior / (prior + (1 - prior) * math.exp(-epsilon))


def epsilon_finding(epsilon: float, releases: int, uncovered: bool) -> Finding:
    def beliefs(loss: float) -> str:
        rises = [
            f"{prior:.0%} to at most {_percent_up(posterior_bound(loss, prior))}"
            for prior in (0.01, 0.5)
        ]
        return f"a belief about someone can rise from {rises[0]}, or from {rises[1]}"

    total = epsilon * releases
    text = f"A row's reports cost epsilon {epsilon:g} in all, so {beliefs(epsilon)}."
    if releases > 1:
        text += f" After {releases} releases it is {total:g}, and {beliefs(total)}."
    if uncovered:
        text += " The other columns are outside this bound, and so is what they imply."
    severity = "high" if total > 8 else "medium" if total > 3 else "low"
    mend = "Lower `epsilon` or release fewer columns; send the same release again, not a fresh one."
    return Finding("epsilon", severity, None, text, mend)


def _percent_up(share: float) -> str:
    return f"{min(100, math.ceil(share * 1000) / 10):g}%"


def audit_noise(audit: ColumnAudit, column: Noise) -> None:
    loss = additive_noise(column).equivalent_epsilon()
    like = f"is like epsilon {loss:g} but for a chance of 1e-5" if loss else "has no finite epsilon"
    severity = "medium" if loss and loss <= 8 else "high"
    audit.note(
        "noise",
        severity,
        f"Its added noise is outside the row's epsilon, and {like}.",
        _USE_RANDOMIZE,
    )


def audit_reports(audit: ColumnAudit, channel: Channel, tally: Array, evidence: Evidence) -> None:
    posteriors = evidence.posteriors()
    audit.recovered = evidence.accuracy(posteriors)
    audit.baseline = float(evidence.prior[: evidence.named].max())
    one = "one tenth of the range" if isinstance(channel.domain, Bins) else "one value"
    mend = _USE_RANDOMIZE if audit.method == "noise" else "Lower its `epsilon`."
    if evidence.least_top_share() >= SPIKE:
        audit.note(
            "spike",
            "high" if audit.baseline >= 0.95 else "medium",
            f"About {percent(audit.baseline)} of people have {one}. The crowd's distribution can "
            "be recovered, and it tells that about each of them, whatever their report.",
            "No randomization hides this. Leave the column out if its usual value is sensitive.",
        )
    if share := narrowed_share(channel, tally, NARROW):
        audit.note(
            "narrow-range",
            "high" if share >= 0.01 else "medium",
            f"Only a quarter of the range or less can produce {percent(share)} of the reports, "
            "so those give the value away that closely.",
            mend,
        )
    named = posteriors[:, : evidence.named]
    exposed = (named.max(axis=1) >= SURE) & (evidence.prior[named.argmax(axis=1)] <= 0.5)
    if (share := float(exposed.mean())) >= 0.01:
        audit.note(
            "telling-reports",
            "high" if share >= 0.25 else "medium",
            f"For {percent(share)} of rows, at least {SURE:.0%} of reports like theirs come from "
            f"{one}, which at most half of all people have.",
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
