"""The kind `boost`: trees over tokens or, where columns are randomized, over a reconstruction."""

from typing import Any, ClassVar

from hideleaf.analyst.boosting.fitting import Boosting
from hideleaf.analyst.boosting.model import BoostedModel
from hideleaf.analyst.explanation import ExplainResult
from hideleaf.analyst.learning.held_rows import HeldRows
from hideleaf.analyst.learning.validation import Validation
from hideleaf.core.model import TrainedModel
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import PublicPlan
from hideleaf.models import reconstructed
from hideleaf.models.base import Job, ModelKind, Options, Question, Trained, loss_lines
from hideleaf.models.online import explain_tokens, sample_lines
from hideleaf.spec.errors import HideleafError

HOLDS_LABELS = "The file shows the label of any row that has a rare value: guard it like the rows."
_RECONSTRUCTED = reconstructed.Boost("boost")


class Boosted(ModelKind):
    options: ClassVar = ("validate",)
    reads: ClassVar = _RECONSTRUCTED.reads

    def check(self, options: Options, on_cluster: bool) -> None:
        Validation.parse(options.validate)

    def is_default_for(self, public: PublicPlan) -> bool:
        return _RECONSTRUCTED.is_default_for(public)

    def refusal(self, public: PublicPlan) -> str | None:
        return _RECONSTRUCTED.refusal(public) if public.showing("reports", "answers") else None

    def train(self, job: Job) -> Trained:
        if job.rows.plan.public.showing("reports", "answers"):
            if job.options.validate and job.rows.plan.public.questionnaire:
                raise HideleafError("sampled questions give no rows to hold out; drop `validate=`")
            if job.options.validate:
                raise HideleafError("on randomized columns, `validate=` needs `model='linear'`")
            return _RECONSTRUCTED.train(job)
        return boosted(job.held_rows())

    def load(self, file: ModelFile, source: str) -> TrainedModel:
        if "link" in file.model:
            return BoostedModel.from_file(file, source)
        return _RECONSTRUCTED.load(file, source)

    def explain(self, model: Any, question: Question) -> ExplainResult:
        if isinstance(model, BoostedModel):
            return explain_tokens(model, question)
        raise HideleafError(
            f"{question.source} holds a boost model of randomized columns, which cannot be "
            "explained; train one with `model='tree'`, which gives its rules"
        )


def boosted(rows: HeldRows) -> Trained:
    boosting = Boosting(rows)
    chosen = boosting.tune()
    model = boosting.fit(chosen)
    details = {
        "trees": model.trees.roots.size,
        "leaves": chosen.leaves,
        "objective": chosen.link.objective,
        "sample": rows.examples.rows if rows.is_sample else None,
    }
    summary = [
        f"It has {details['trees']:,} trees of up to {chosen.leaves} leaves"
        + ", fitted by Poisson loss" * (chosen.link.objective == "poisson")
        + ".",
        HOLDS_LABELS,
        *sample_lines(rows, "The trees learned from"),
        *loss_lines(model, chosen.loss, rows.validation, rows.examples.looks_ordered),
    ]
    stream = rows.stream
    return Trained(model, stream.rows, chosen.loss, "held-out", stream.skipped, details, summary)
