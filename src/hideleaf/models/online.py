"""The kinds `linear`, `pairs` and `ffm`: the online learner, on hashed features."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hideleaf.analyst.learning.examples import FEW_ROWS
from hideleaf.analyst.learning.held_rows import HeldRows
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.recipes import BITS, Hyperparameters
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.training import Training, TrainingRun
from hideleaf.analyst.learning.validation import Validation
from hideleaf.core.model_file import ModelFile
from hideleaf.core.release import Release
from hideleaf.models.base import Job, ModelKind, Options, Question, Trained, loss_lines
from hideleaf.owner.sealing import KeyedPlan, own_part
from hideleaf.owner.training_rows import released_pairs
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.model_shape import loading
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_range
from hideleaf.spec.wording import listed

if TYPE_CHECKING:
    from hideleaf.analyst.explanation import ExplainResult
    from hideleaf.owner.attribution import TokenModel

# Past this share of used slots, collisions begin to cost accuracy.
MAX_LOAD = 0.5
MAX_ROWS_TO_SUGGEST_AUTO = 500_000


class Online(ModelKind):
    options: ClassVar[Collection[str]] = (
        "passes",
        "bits",
        "rate",
        "l1",
        "resume",
        "checkpoint_every",
        "validate",
    )
    uses_cluster: ClassVar = True

    def check(self, options: Options, on_cluster: bool) -> None:
        self._hyperparameters(options).check()
        require_range("checkpoint_every", options.checkpoint_every, 1)
        if options.checkpoint_every and (on_cluster or not options.ordered):
            other = "`cluster=`" if on_cluster else "`passes=`"
            raise HideleafError(f"checkpoints need one ordered pass; leave out {other}")
        Validation.parse(options.validate)
        if options.validate and (on_cluster or options.ordered or options.resume):
            raise HideleafError(
                "`validate=` tunes a new model here; leave out `resume=`, `cluster=`, "
                "`checkpoint_every=` and `passes=1`"
            )

    def train(self, job: Job) -> Trained:
        rows, options = job.rows, job.options
        with loading(source := str(options.resume)):
            resumed = self.load(job.resumed, source) if job.resumed else None
        if resumed:
            _check_resumable(resumed, options, options.ordered and not job.cluster)
        pairs = None if options.pairs is None else released_pairs(options.pairs, rows, job.key)
        held = job.held_rows() if options.validate else None
        earlier = (resumed.featurizer.views, resumed.classes_as_met) if resumed else (None, [])
        stream = held.stream if held else ExampleStream.of(rows, *earlier)
        training = Training(stream, replace(self._hyperparameters(options), pairs=pairs), resumed)
        if held:
            run = training.learn_tuned(held, training.tune_on(held))
        elif job.cluster:
            with job.cluster(rows) as replicas:
                run = training.in_rounds(replicas, options.ordered)
        elif options.ordered:
            every = options.checkpoint_every
            run = training.in_order(every, lambda model: model.to_file().write(job.output))
        else:
            run = training.shuffled()
        if not (held or resumed):
            stream.warn_if_too_few()
        if isinstance(rows, Release) and rows.plan.public.showing("reports"):
            from hideleaf.analyst.learning.corrections import corrected

            model, gain = corrected(run.model, rows)
            loss = run.held_out_loss and max(0.0, run.held_out_loss - gain)
            run = replace(run, model=model, skipped=run.skipped + rows.skipped, held_out_loss=loss)
        validation = held.validation if held else Validation("runs")
        trained = _described(run, validation, training.seems_ordered)
        if resumed and (added := stream.class_names[stream.known :]):
            log.warning("these rows add %d new class(es) to the model; check the label", len(added))
            trained.summary.append(f"Added to its classes: {listed(added)}.")
            trained.details["added_classes"] = added
        if held and held.is_sample:
            used = "It was tuned on" if rows.rereadable else "It learned from"
            trained.summary.extend(sample_lines(held, used))
        if not (options.model or options.given or rows.plan.public.randomizes) and (
            FEW_ROWS <= run.rows <= MAX_ROWS_TO_SUGGEST_AUTO and run.held_out_loss is not None
        ):
            trained.summary.append(
                "`model='auto'` also tries pairs and trees, and is often better."
            )
        return trained

    def load(self, file: ModelFile, source: str) -> OnlineModel:
        return OnlineModel.from_file(file, source)

    def explain(self, model: OnlineModel, question: Question) -> "ExplainResult":
        return explain_tokens(model, question)

    def _hyperparameters(self, asked: Options) -> Hyperparameters:
        return Hyperparameters(
            self.name, None, asked.passes, asked.bits, asked.rate, asked.l1 or 0.0
        )


class Pairs(Online):
    options: ClassVar = (*Online.options, "pairs")


def explain_tokens(model: "TokenModel", question: Question) -> "ExplainResult":
    from hideleaf.owner.attribution import Explainer
    from hideleaf.owner.explanations import explain_rows

    owner = own_part(model.plan, question.key, question.source) if model.plan.owners else None
    keyed = KeyedPlan.of_sealed(model.plan, question.key, question.source)
    if not (explainer := Explainer(model, keyed, owner)).columns:
        raise HideleafError(f"{question.source} has no hashed or kept column of yours to explain")
    table = question.table(list(explainer.columns))
    result = explain_rows(model.classes, explainer, table, question.row, question.top)
    if owner:
        log.warning(
            "these are your own columns' effects, with the other owners' columns unknown; for a "
            "row's whole score, run `hideleaf predict` on a joined release"
        )
        return replace(result, prediction=None, probability=None, average=None)
    return result


def sample_lines(rows: HeldRows, opening: str) -> list[str]:
    sample = f"{opening} a random sample of {rows.examples.rows:,} rows, which fits in memory."
    return [sample] * rows.is_sample


def _check_resumable(resumed: OnlineModel, asked: Options, ordered: bool) -> None:
    recipe = resumed.recipe
    stored = {
        "model": resumed.type,
        "bits": resumed.weights.bits,
        "rate": recipe.rate,
        "l1": recipe.l1,
    }
    for name, value in stored.items():
        if getattr(asked, name) not in (None, value):
            raise MismatchError(
                f"the resumed model has `{name}={value!r}`, and keeps it; leave that out"
            )
    if resumed.stopped_at and not ordered:
        raise HideleafError(
            "a checkpoint resumes one ordered pass; leave out `passes=` and `cluster=`"
        )


def _described(run: TrainingRun, validation: Validation, ordered: bool) -> Trained:
    model, bits = run.model, run.model.weights.bits
    loss = run.progressive_loss if run.held_out_loss is None else run.held_out_loss
    measured_on = "progressive" if run.held_out_loss is None else "held-out"
    weights = int(np.count_nonzero(model.weights.table[:, 0] != 0))
    details = {
        "passes": run.passes,
        "rate": model.recipe.rate,
        "bits": bits,
        "weights": weights,
        "load": run.load,
        "suggested_bits": _suggested_bits(run.load, bits),
        "progressive_log_loss": run.progressive_loss if model.classes else None,
    }
    summary = [
        f"It took {run.passes} pass(es) at rate {model.recipe.rate:.3g}.",
        f"Its table of 2^{bits} weights is {run.load:.1%} full; {weights:,} are not zero.",
    ]
    if model.recipe.log_link:
        summary.append("The label is skewed, so it is fitted by Poisson loss: effects multiply.")
    if model.classes:
        summary.append(f"Progressive log loss in the first pass: {run.progressive_loss:.4f}")
    elif run.held_out_loss is None:
        summary.append(f"Progressive RMSE in the first pass: {math.sqrt(loss):.5g}")
    if run.held_out_loss is not None:
        summary += loss_lines(model, loss, validation, ordered)
    return Trained(model, run.rows, loss, measured_on, run.skipped, details, summary)


def _suggested_bits(load: float, bits: int) -> int | None:
    if load <= MAX_LOAD or bits >= BITS[-1]:
        return None
    # With n tokens in m slots, the load is 1 - exp(-n / m).
    tokens_per_slot = -math.log1p(-min(load, 1 - 0.5**bits))
    suggested = min(BITS[-1], bits + math.ceil(math.log2(2 * tokens_per_slot)))
    crowded = "the weight table is %.0f%% full, so many tokens share a weight; try `bits=%d`"
    log.warning(crowded, 100 * load, suggested)
    return suggested
