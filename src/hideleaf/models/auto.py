"""The kind `auto`: try the other kinds on the same held-out rows, and blend those that help."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from hideleaf.analyst.boosting.blend import BlendedModel, Member, blend_weights, blended
from hideleaf.analyst.boosting.fitting import MAX_CLASSES, Boosting
from hideleaf.analyst.explanation import ExplainResult
from hideleaf.analyst.learning.held_rows import HeldRows
from hideleaf.analyst.learning.recipes import Hyperparameters
from hideleaf.analyst.learning.training import Training
from hideleaf.analyst.learning.validation import Validation
from hideleaf.core.arrays import Array
from hideleaf.core.model_file import ModelFile
from hideleaf.models.base import Job, ModelKind, Options, Question, Trained, loss_lines
from hideleaf.models.boost import HOLDS_LABELS, Boosted
from hideleaf.models.online import Online, explain_tokens, sample_lines

# Pairs are tried only if one pass over them makes fewer updates than this.
MAX_PAIR_UPDATES, MAX_PAIRED_COLUMNS = 1_000_000_000, 120
# Where the label shifts along the rows, rows held out at random flatter trees most: they learn
# the passing conditions that such rows share with their neighbours.
TREE_HANDICAP = 0.003


@dataclass(frozen=True, repr=False)
class _Candidate:
    name: str
    margins: Array
    finish: Callable[[], Member]


class Auto(ModelKind):
    options: ClassVar = ("validate",)

    def check(self, options: Options, on_cluster: bool) -> None:
        Validation.parse(options.validate)

    def train(self, job: Job) -> Trained:
        public = job.rows.plan.public
        if public.showing("reports", "answers"):
            boosts = Boosted("boost").is_default_for(public) and not job.options.validate
            trained = (Boosted("boost") if boosts else Online("linear")).train(job)
            reason = "Randomized rows are too noisy to compare models on, so this is the default."
            return replace(trained, summary=[reason, *trained.summary])
        return compared(job.held_rows())

    def load(self, file: ModelFile, source: str) -> BlendedModel:
        return BlendedModel.from_file(file, source)

    def explain(self, model: BlendedModel, question: Question) -> ExplainResult:
        return explain_tokens(model, question)


def compared(rows: HeldRows) -> Trained:
    stream, candidates = rows.stream, _candidates(rows)
    margins = [each.margins for each in candidates]
    ordered = rows.examples.looks_ordered
    flattered = ordered and not rows.validation.chosen and candidates[-1].name == "boost"
    weights = blend_weights(margins, rows.loss, TREE_HANDICAP * flattered)
    members = [each.finish() for each, weight in zip(candidates, weights, strict=True) if weight]
    model = BlendedModel(members, list(filter(None, weights))) if members[1:] else members[0]
    loss = rows.loss(blended(margins, weights))
    figure, title, shown = (
        ("log_loss", "Log loss", float) if model.classes else ("rmse", "RMSE", math.sqrt)
    )
    results: list[dict[str, Any]] = [
        {"model": each.name, figure: shown(rows.loss(each.margins)), "weight": weight}
        for each, weight in zip(candidates, weights, strict=True)
    ]
    summary = [
        f"  Compared  {title:<11} Weight",
        *(f"  {each['model']:<9} {each[figure]:<11.5g} {each['weight']:.1f}" for each in results),
        *[HOLDS_LABELS] * (members[-1].type == "boost"),
        *sample_lines(rows, "The comparison, and any trees, used"),
        *loss_lines(model, loss, rows.validation, ordered),
    ]
    details = {"compared": results, "sample": rows.examples.rows if rows.is_sample else None}
    return Trained(model, stream.rows, loss, "held-out", stream.skipped, details, summary)


def _candidates(rows: HeldRows) -> list[_Candidate]:
    stream = rows.stream
    columns, classes = len(stream.featurizer.columns), len(stream.class_names)
    updates = rows.examples.rows * columns * (columns - 1) // 2 * max(1, classes - 1)
    pairs = 0 < updates <= MAX_PAIR_UPDATES and columns <= MAX_PAIRED_COLUMNS

    def online(name: str) -> _Candidate:
        training = Training(stream, Hyperparameters(name))
        choice = training.tune_on(rows)
        margins = training.held_out_margins(rows, choice)
        return _Candidate(name, margins, lambda: training.learn_tuned(rows, choice).model)

    def trees() -> _Candidate:
        boosting = Boosting(rows)
        chosen = boosting.tune()
        return _Candidate("boost", chosen.margins, lambda: boosting.fit(chosen))

    # Both learners release the GIL. The trees, which may take long, stay where Ctrl-C reaches.
    with ThreadPoolExecutor(1) as pool:
        others = pool.map(online, ["linear"] + ["pairs"] * pairs)
        boosted = [trees()] if classes <= MAX_CLASSES else []
        return [*others, *boosted]
