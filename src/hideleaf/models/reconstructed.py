"""The kinds `bayes`, `boost` and `tree`, which first reconstruct randomized columns."""

from typing import ClassVar

from hideleaf.analyst.distributions.classifier import Classifier
from hideleaf.analyst.distributions.rules import rules_of
from hideleaf.analyst.distributions.training import train_classifier
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import PublicPlan
from hideleaf.core.release import Release
from hideleaf.models.base import Job, ModelKind, Options, Trained
from hideleaf.spec.options import require_choice


class Reconstructed(ModelKind):
    def refusal(self, public: PublicPlan) -> str | None:
        if not public.showing("reports"):
            return "is for plans with randomized columns; use linear, pairs or ffm"
        if public.task != "classify" or public.weight:
            return "takes classes, and no row weights; use linear"
        return None

    def train(self, job: Job) -> Trained:
        assert isinstance(job.rows, Release)
        model, rows, loss = train_classifier(job.rows, self.name, job.options.method)
        tree = model.forest if model.method else None
        rules = tree and rules_of(tree, model.variables, model.classes)
        summary = [
            *([f"Its rules, by the method {model.method}:"] if rules else []),
            *(f"  {rule}" for rule in rules or ()),
            f"Log loss on held-out reports: {loss:.4f}. For the quality on clear rows, their "
            "owner can run `evaluate`.",
        ]
        details = {"method": model.method, "rules": rules}
        return Trained(model, rows, loss, "held-out", job.rows.skipped, details, summary)

    def load(self, file: ModelFile, source: str) -> Classifier:
        return Classifier.from_file(file, source)


class Boost(Reconstructed):
    def is_default_for(self, public: PublicPlan) -> bool:
        randomized = set(public.showing("reports")) - {public.label}
        return bool(randomized) and not (public.hashed or self.refusal(public))


class Tree(Reconstructed):
    options: ClassVar = ("method",)

    def check(self, options: Options, on_cluster: bool) -> None:
        require_choice("method", options.method, ("mixture", "global", "byclass", "local"))
