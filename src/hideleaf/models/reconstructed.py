"""The kinds `bayes`, `boost` and `tree`, which first reconstruct randomized columns."""

from typing import ClassVar

from hideleaf.analyst.answers.training import train_on_answers
from hideleaf.analyst.distributions.classifier import Classifier
from hideleaf.analyst.distributions.rules import rules_of
from hideleaf.analyst.distributions.training import train_classifier
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import PublicPlan
from hideleaf.core.release import Release
from hideleaf.models.base import Job, ModelKind, Options, Trained
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_choice
from hideleaf.spec.wording import listed


class Reconstructed(ModelKind):
    reads: ClassVar = ("text", "tokens", "reports", "answers")

    def refusal(self, public: PublicPlan) -> str | None:
        if public.questionnaire:
            numeric = public.task != "classify" and self.name == "tree"
            return "takes classes; use boost" if numeric else None
        if not public.showing("reports"):
            return "is for plans with randomized columns; use linear, pairs or ffm"
        if public.task != "classify" or public.weight:
            return "takes classes, and no row weights; use linear"
        return None

    def train(self, job: Job) -> Trained:
        assert isinstance(job.rows, Release)
        trainer = train_on_answers if job.rows.plan.public.questionnaire else train_classifier
        fit = trainer(job.rows, self.name, job.options.method)
        model, loss = fit.model, fit.loss
        if not fit.informative:
            log.warning(
                "at this noise the model cannot be told from a constant, and stays near the base "
                "rate; it needs more people, a larger epsilon or fewer columns"
            )
        measured = (
            f"Log loss on held-out reports: {loss:.4f}"
            if fit.measured_on == "held-out"
            else f"It expects a log loss of about {loss:.3f}"
            if model.classes
            else f"It expects an RMSE of about {loss**0.5:.3g}"
        )
        tree = model.forest if model.method else None
        rules = tree and rules_of(tree, model.variables, model.classes)
        kept = [each.name for each in model.variables if each.stored().get("values")]
        summary = [
            *[f"The file spells out the common values of {listed(kept)}."] * bool(kept),
            *([f"Its rules, by the method {model.method}:"] if rules else []),
            *(f"  {rule}" for rule in rules or ()),
            f"{measured}. For the quality on clear rows, their owner can run `evaluate`.",
        ]
        details = {"method": model.method, "rules": rules, "informative": fit.informative}
        return Trained(model, fit.rows, loss, fit.measured_on, job.rows.skipped, details, summary)

    def load(self, file: ModelFile, source: str) -> Classifier:
        return Classifier.from_file(file, source)


class Boost(Reconstructed):
    def is_default_for(self, public: PublicPlan) -> bool:
        randomized = set(public.showing("reports")) - {public.label}
        return bool(public.questionnaire or randomized) and not (
            public.hashed or self.refusal(public)
        )


class Tree(Reconstructed):
    options: ClassVar = ("method",)

    def check(self, options: Options, on_cluster: bool) -> None:
        require_choice("method", options.method, ("mixture", "global", "byclass", "local"))
