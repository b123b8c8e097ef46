"""Measure a model against labelled rows."""

from dataclasses import replace
from typing import Unpack

from hideleaf.analyst.learning.decisions import DecisionRule
from hideleaf.analyst.learning.drift import watch_of
from hideleaf.analyst.learning.evaluation import EvaluateResult, summarize
from hideleaf.analyst.learning.noisy_labels import NoisyLabel
from hideleaf.analyst.learning.scoring import measure, total_of
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.models import open_model
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import ScoringInput, Source
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_chart
from hideleaf.workers.cluster import ClusterLike, by_file, workers_of


def evaluate(
    model: PathName,
    source: TableLike,
    *,
    key: KeyLike = None,
    plot: PathName | None = None,
    positive: str | None = None,
    threshold: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    plan: PathName | None = None,
    cluster: ClusterLike = None,
    **reading: Unpack[ReadOptions],
) -> EvaluateResult:
    """Measure a model on labelled rows, with a 95% interval for each figure.

    Args:
        model: A file that `train` wrote.
        source: A labelled release, or a clear table.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        plot: A .png, .svg or .pdf file for the curves and the confusion matrix or, for a number,
            for predictions against labels.
        positive: The class that a threshold is for. Of two, by default the second.
        threshold: Choose `positive` from this probability up, and otherwise the likeliest other.
        min_precision: Find the threshold with the best recall that gives this precision.
        min_recall: Find the threshold with the best precision that gives this recall.
        plan: For a release that another tool has rewritten, the one that it came from.
        cluster: `local`, a Dask scheduler's address or a `Client`, to share the rows among.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.evaluate("model.safetensors", "new_people.csv", key="owner.key")
        >>> result.rows, result.auc > 0.7
        (200, True)
    """
    check_chart(plot)
    loaded = open_model(model)
    aims = {"threshold": threshold, "min_precision": min_precision, "min_recall": min_recall}
    rule = DecisionRule.of(loaded.classes, positive, **aims)
    opened = Source(source, reading, plan, key)
    fitted = ScoringInput.of(opened, loaded.plan, str(model), key, labelled=True)
    watch = watch_of(loaded, fitted.known)
    noisy = NoisyLabel.of(loaded.plan.public) if opened.release else None
    if noisy and rule.has_threshold:
        raise HideleafError("these labels are randomized; judge a threshold on clear rows")
    with workers_of(cluster, secret=opened.release is None) as workers:
        parts = by_file(
            workers,
            opened,
            lambda part: measure(loaded, fitted.rows(part), noisy, rule, watch),
            fitted.columns,
        )
        measured = total_of(parts)
    if opened.release and set(loaded.plan.public.showing("reports")) - {loaded.plan.public.label}:
        log.warning("these rows are randomized, so the model will do better on clear ones")
    result = summarize(loaded, measured, noisy, watch.verdict(measured.tally))
    if loaded.plan.owners:
        from hideleaf.analyst.joining.gains import owner_gains

        gains = owner_gains(loaded, fitted.rows(opened), noisy, rule.positive)
        result = replace(result, owners=gains)
    if plot is not None:
        from hideleaf.report.evaluation import draw_scores

        draw_scores(plot, str(loaded.plan.public.label), measured.scores, result)
    return result
