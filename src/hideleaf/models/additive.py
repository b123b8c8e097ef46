"""The kind `additive`: trained on the clear table, under central differential privacy."""

import math
from typing import ClassVar

import numpy as np

from hideleaf.analyst.additive import AdditiveModel
from hideleaf.analyst.additive_explanation import explain_model, explain_row
from hideleaf.analyst.explanation import ExplainResult
from hideleaf.core.model_file import ModelFile
from hideleaf.models.base import Job, ModelKind, Options, Question, Trained
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.wording import listed


class Additive(ModelKind):
    options: ClassVar = ("epsilon", "delta", "person", "ledger", "budget")
    reads: ClassVar = ()

    def check(self, options: Options, on_cluster: bool) -> None:
        if options.epsilon is None:
            raise HideleafError("central privacy needs `epsilon=`, such as 1")

    def train(self, job: Job) -> Trained:
        from hideleaf.curator.terms import PrivacyTerms
        from hideleaf.curator.training import train_additive
        from hideleaf.owner.curating import ClearTable, curating

        terms = PrivacyTerms(*(getattr(job.options, name) for name in self.options))
        clear, notes = ClearTable(job.source, job.goal, job.plan, None, terms.person), list[str]()
        if not clear.label:
            raise HideleafError("name the column to be predicted with `label=`")
        with curating(clear, terms, "train", notes) as (table, domain):
            learned = train_additive(table, domain, notes)
        model, fit = learned.model, learned.fit
        name, shown = ("log loss", float) if model.classes else ("RMSE", math.sqrt)
        low, high = (shown(max(0, fit.loss + side * 1.96 * fit.error)) for side in (-1, 1))
        summary = [
            f"Expected {name} on new rows: {shown(fit.loss):.4g} ({low:.4g} to {high:.4g}), "
            f"against {shown(fit.constant_loss):.4g} for a constant guess.",
            "The model and these figures, the count of rows too, have noise and are safe to share. "
            f"Only the column names are public: {listed(clear.measured, len(clear.measured))}.",
        ]
        details = {"interval": [low, high], "constant": shown(fit.constant_loss), "notes": notes}
        return Trained(
            model, learned.rows, fit.loss, "estimate", None, details, summary, model.privacy
        )

    def load(self, file: ModelFile, source: str) -> AdditiveModel:
        return AdditiveModel.from_file(file, source)

    def explain(self, model: AdditiveModel, question: Question) -> ExplainResult:
        if question.row is None:
            return explain_model(model, question.top)
        table, before = question.table(list(model.binnings)), 0
        for batch in table.batches(list(model.binnings)):
            if (place := question.row - 1 - before) < len(batch) and not batch.skipped[place]:
                return explain_row(model, batch.take(np.array([place])), question.row, question.top)
            if (before := before + len(batch)) >= question.row:
                break
        raise TableError(f"there is no usable data row {question.row}; check `row=`", table.source)
