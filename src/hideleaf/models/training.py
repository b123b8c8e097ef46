"""Choose a kind of model, train it and save it. `train` and Ocean's jobs both come here."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from hideleaf.analyst.distributions.limits import too_many_columns
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.plans import PublicPlan
from hideleaf.models import KINDS, kind_named
from hideleaf.models.base import Job, ModelKind, Options
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_choice


@dataclass(frozen=True)
class TrainResult:
    """The model that `train` wrote, and its loss."""

    rows: int
    skipped: int | None
    """None under central privacy, where no exact count is shown."""
    log_loss: float | None
    rmse: float | None
    """In place of `log_loss`, for a number."""
    measured_on: str
    """`held-out` rows where the table fits in memory, or else `progressive`. Under central privacy
    it is an `estimate`."""
    labels: str
    """`true`, or `randomized` where the losses include the noise of the label."""
    model: str
    classes: list[str]
    seconds: float | None
    """None under central privacy too, since the time depends on the rows."""
    output: Path
    privacy: Guarantee | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """The figures of this kind of model. Those of the first kinds are repeated below."""
    summary: list[str] = field(default_factory=list, repr=False)
    method: str | None = None
    rules: list[str] | None = None
    """A tree, in words."""
    passes: int | None = None
    rate: float | None = None
    bits: int | None = None
    weights: int | None = None
    """How many weights are not zero."""
    load: float | None = None
    """The share of the table's slots in use: the chance that a token shares its slot."""
    suggested_bits: int | None = None
    progressive_log_loss: float | None = None
    """The mean loss of each row in the first pass, taken before it was learned from."""


def kind_taking(options: Options, on_cluster: bool = False) -> ModelKind:
    """Return the kind that was named or, if none was, the earliest that takes these options."""
    require_choice("model", options.model, KINDS)
    for count, option in enumerate(options.given, 1):
        if not next(_kinds(options.model, options.given[:count]), None):
            takers = (f"`model={kind.name!r}`" for kind in _kinds(None, [option]))
            raise HideleafError(f"`{option}=` goes with {' or '.join(takers)}")
    kind = next(_kinds(options.model, options.given))
    kind.check(options, on_cluster)
    return kind


def _kinds(named: str | None, options: list[str]) -> Iterator[ModelKind]:
    """Each kind is imported only when it is reached."""
    kinds = map(kind_named, [named] if named else KINDS)
    return (kind for kind in kinds if all(option in kind.options for option in options))


def _suited(kind: ModelKind, options: Options, public: PublicPlan) -> ModelKind:
    if public.showing("reports", "answers"):
        others = _kinds(options.model, options.given)
        kind = next((other for other in others if other.is_default_for(public)), kind)
    if public.questionnaire and "answers" not in kind.reads:
        log.warning("sampled questions give an additive model of bands, which is saved as `boost`")
        kind = kind_named("boost")
    if cause := too_many_columns(public):
        raise HideleafError(cause)
    if cause := kind.refusal(public):
        raise HideleafError(f"`model={kind.name!r}` {cause}")
    for name in public.features:
        if public.columns[name].shows not in kind.reads:
            from hideleaf.analyst.distributions.choosing import warn_of_unused

            warn_of_unused(name, public.columns[name])
    return kind


def train_model(kind: ModelKind, job: Job, started: float) -> TrainResult:
    kind = _suited(kind, job.options, job.rows.plan.public) if kind.reads else kind
    if job.cluster and not kind.uses_cluster:
        log.warning("`model=%r` is trained here; the cluster is not used", kind.name)
    trained = kind.train(job)
    model, loss, public = trained.model, trained.loss, trained.model.plan.public
    model.to_file().write(job.output)
    repeated = {each.name for each in fields(TrainResult)} & trained.details.keys()
    return TrainResult(
        rows=trained.rows,
        skipped=trained.skipped,
        log_loss=loss if model.classes else None,
        rmse=None if model.classes or loss is None else math.sqrt(loss),
        measured_on=trained.measured_on,
        labels="true" if public.keeps_label else "randomized",
        model=model.type,
        classes=model.classes,
        seconds=None if trained.privacy else time.perf_counter() - started,
        output=job.output,
        privacy=trained.privacy or public.guarantee,
        details=trained.details,
        summary=trained.summary,
        **{name: trained.details[name] for name in repeated},
    )
