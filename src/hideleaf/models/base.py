"""The interface of a kind of model: what it accepts, and how it trains, opens and explains.

The model that it returns scores rows and saves itself, as `core.model.TrainedModel` describes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hideleaf.analyst.learning.held_rows import HeldRows
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.validation import Validation
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.model import TrainedModel
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import PublicPlan
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.release import Release
from hideleaf.core.tables import Table
from hideleaf.owner.drafting import Goal
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.protecting import ProtectedTable
from hideleaf.owner.sources import Source
from hideleaf.owner.training_rows import training_rows
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName

if TYPE_CHECKING:
    from hideleaf.analyst.explanation import ExplainResult
    from hideleaf.analyst.learning.rounds import Replicas


@dataclass(frozen=True)
class Options:
    """The keywords of `train` that only some kinds take. None is one that was left out."""

    model: str | None = None
    method: str | None = None
    pairs: str | Sequence[tuple[str, str]] | None = None
    passes: int | None = None
    bits: int | None = None
    rate: float | None = None
    l1: float | None = None
    resume: PathName | None = None
    checkpoint_every: int | None = None
    epsilon: float | None = None
    delta: float | None = None
    person: str | None = None
    ledger: PathName | None = None
    budget: float | None = None
    validate: str | None = None

    @property
    def given(self) -> list[str]:
        return [name for name, value in vars(self).items() if value is not None and name != "model"]

    @property
    def ordered(self) -> bool:
        """Whether the rows are to be read once, in their order."""
        return self.passes == 1 or (not self.passes and bool(self.resume or self.checkpoint_every))


@dataclass(frozen=True, repr=False)
class Job:
    source: Source
    options: Options
    output: Path
    goal: Goal = field(default_factory=Goal)
    plan: PathName | None = None
    key: KeyLike = None
    cluster: Callable[[ProtectedRows], AbstractContextManager["Replicas"]] | None = None
    """Connects to the workers."""

    @cached_property
    def resumed(self) -> ModelFile | None:
        return None if self.options.resume is None else ModelFile.read(self.options.resume)

    @cached_property
    def rows(self) -> Release | ProtectedTable:
        """The rows as a release holds them."""
        earlier = (self.resumed.plan, str(self.options.resume)) if self.resumed else None
        return training_rows(
            self.source, self.goal, self.plan, self.key, self.options.ordered, earlier
        )

    def held_rows(self) -> HeldRows:
        """Read the rows into memory, and split them as `validate` asks."""
        rows, validation = self.rows, Validation.parse(self.options.validate)
        if (
            validation.scheme == "last"
            and self.source.release
            and self.source.release.partly_shuffled
        ):
            raise HideleafError(
                f"{rows.source} is shuffled, so its last rows are not its latest; keep a time "
                "column in its plan, and pass `validate='time:COLUMN'`"
            )
        if validation.column:
            rows.carry_id(validation.column)
        return HeldRows.read(ExampleStream.of(rows), validation)


@dataclass(frozen=True, repr=False)
class Trained:
    model: TrainedModel
    rows: int
    loss: float | None
    """The log loss, or the mean squared error."""
    measured_on: str = "held-out"
    skipped: int | None = 0
    details: dict[str, Any] = field(default_factory=dict)
    """The kind's own figures, as JSON values."""
    summary: list[str] = field(default_factory=list)
    """The lines that `train` prints of them."""
    privacy: Guarantee | None = None
    """What training itself guarantees. By default, the model has its rows' guarantee."""


def loss_lines(
    model: TrainedModel, loss: float, validation: Validation, ordered: bool
) -> list[str]:
    """`ordered` says that the label changes along the rows."""
    name, figure = ("Log loss", f"{loss:.4f}") if model.classes else ("RMSE", f"{loss**0.5:.5g}")
    caution = "The label shifts along the rows, so later ones may score worse."
    caution += " `validate='last'` measures that."
    return [f"{name} on {validation}: {figure}"] + [caution] * (ordered and not validation.chosen)


@dataclass(frozen=True, repr=False)
class Question:
    """What `explain` is asked. `source` names the model's file."""

    source: str
    rows: Source | None
    key: KeyLike
    row: int | None
    top: int

    def table(self, columns: Collection[str]) -> Table:
        if self.rows is None:
            raise HideleafError("this needs rows to explain; give a clear table after the model")
        return self.rows.table(columns)


@dataclass(frozen=True)
class ModelKind(ABC):
    name: str

    options: ClassVar[Collection[str]] = ()
    """The names of the `Options` that it takes."""
    reads: ClassVar[Collection[str]] = ("text", "tokens", "reports")
    """The columns that it learns from, as `Method.shows` names them. Others get a notice.
    A kind that reads none is given no protected rows, and opens `Job.source` itself."""
    uses_cluster: ClassVar[bool] = False

    def check(self, options: Options, on_cluster: bool) -> None:  # noqa: B027
        """Refuse options that are out of range, before any row is read."""

    def refusal(self, public: PublicPlan) -> str | None:
        """Say why it cannot learn under this plan, and what to do, if that is so."""
        return None

    def is_default_for(self, public: PublicPlan) -> bool:
        """Under a plan that randomizes, say whether it suits better than the earliest kind."""
        return False

    @abstractmethod
    def train(self, job: Job) -> Trained: ...

    @abstractmethod
    def load(self, file: ModelFile, source: str) -> TrainedModel: ...

    def explain(self, model: Any, question: Question) -> "ExplainResult":
        raise HideleafError(
            f"{question.source} holds a {self.name} model, which cannot be explained; train one "
            "with `model='linear'`, or with `model='tree'`, which gives its rules"
        )
