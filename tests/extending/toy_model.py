"""A kind of model in one module: it predicts each class's share, whatever the row."""

from dataclasses import dataclass

import numpy as np

from hideleaf.core.cells.labels import Classes
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import SealedPlan
from hideleaf.models.base import ModelKind, Trained


@dataclass
class SharesModel:
    plan: SealedPlan
    classes: list[str]
    shares: np.ndarray
    type = "shares"

    def margins(self, batch):
        return np.tile(np.log(self.shares), (np.count_nonzero(~batch.skipped), 1))

    def to_file(self):
        settings = {"type": self.type, "classes": self.classes}
        return ModelFile(self.plan, settings, {"shares": self.shares})


class Shares(ModelKind):
    def refusal(self, public):
        return None if public.task == "classify" else "takes classes; use linear"

    def train(self, job):
        found = Classes(job.rows.plan.public.label)
        numbers = np.concatenate([found.number(rows) for rows in job.rows.map(lambda each: each)])
        order = found.sorted_order()
        shares = np.bincount(numbers)[order] / len(numbers)
        model = SharesModel(job.rows.plan, [found.names[number] for number in order], shares)
        loss, details = float(-shares @ np.log(shares)), {"commonest": float(shares.max())}
        return Trained(model, len(numbers), loss, "training", details=details, summary=["A toy."])

    def load(self, file, source):
        return SharesModel(file.plan, file.model["classes"], file.tensors["shares"])
