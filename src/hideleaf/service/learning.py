"""Learn from rows as they arrive, and keep only the model.

The table of weights is stored in pages, so that a commit writes only those that it changed.
`shown_pages` is the model at the last step, and `newer_pages` overlays it with what came since.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sql

from hideleaf.analyst.learning.features import Featurizer
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.ordered import OrderedLearner
from hideleaf.analyst.learning.progress import Progress
from hideleaf.analyst.learning.recipes import Hyperparameters, Initializer, first_recipe
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.plans import PublicPlan, SealedPlan
from hideleaf.core.protected import Result
from hideleaf.core.tables import Batch
from hideleaf.service.database import newer_pages, shown_pages
from hideleaf.service.store import Store, StoreCounts, checked, unchecked
from hideleaf.service.wire import RefusedError, as_batch, refusal_of
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.model_settings import read_recipe, stored_recipe

BITS, DEFAULT_BITS = range(10, 25), 18
SHOWN, NEWEST = "shown model", "newest model"
_SLOTS_A_PAGE = 1024


def require_learnable(public: PublicPlan) -> None:
    if not (public.keeps_label and public.features and set(public.features) == set(public.hashed)):
        raise HideleafError(
            "`learn=True` needs a plan that keeps its label and hashes every other column, "
            "with no `period`; "
            "without it, you can `export` the rows and `train` on them"
        )


@dataclass(repr=False)
class Arrived:
    """One batch, as the learner expects rows."""

    plan: SealedPlan
    batch: Batch
    source: str = "the reports"
    rereadable: bool = True

    def head(self, rows: int) -> list[Batch]:
        return [self.batch]

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        yield function(self.batch)


@dataclass(repr=False)
class Learned:
    weights: Weights
    classes: list[str]
    loss: float = 0.0
    """Summed over the rows, each scored before it was learned."""
    weight: float = 0.0

    @classmethod
    def read(cls, store: Store, connection: sql.Connection, which: str) -> "Learned | None":
        if (note := store.note(connection, which)) is None:
            return None
        layout = Featurizer(store.plan.sealed.public, {}).layout
        weights = Weights.untrained(read_recipe(note, store.name), layout, note["bits"], [0.0])
        weights.bias = np.array(note["bias"], np.float32)
        pages = _pages(weights)
        for table in (shown_pages, newer_pages) if which == NEWEST else (shown_pages,):
            for number, content in connection.execute(sql.select(table)):
                pages[number] = np.frombuffer(unchecked(content, store.name), "<u8")
        return cls(weights, note["classes"], note["loss"], note["weight"])

    def note(self) -> dict[str, Any]:
        weights = self.weights
        shape = {"type": "linear", "recipe": stored_recipe(weights.recipe), "bits": weights.bits}
        state = {"classes": self.classes, "loss": self.loss, "weight": self.weight}
        return {**shape, **state, "bias": weights.bias.tolist()}

    def model(self, plan: SealedPlan) -> OnlineModel | None:
        """Return the model, unless it has met only one class."""
        if not self.weights.recipe.regress and len(self.classes) < 2:
            return None
        featurizer = Featurizer(plan.public, {})
        return OnlineModel.of_learner(plan, featurizer, self.classes, self.weights, None)


class ModelKeeper:
    def __init__(self, store: Store, bits: int) -> None:
        self._store, self._bits, self._plan = store, bits, store.plan.sealed
        self._featurizer = Featurizer(self._plan.public, {})
        self._learned: Learned | None = None
        self._reports: int | None = None
        """The store's count when `_learned` was committed. Another process may have moved on."""

    def keep(
        self, connection: sql.Connection, rows: pa.RecordBatch, before: StoreCounts, step: bool
    ) -> None:
        if self._reports != before.reports:
            self._learned = Learned.read(self._store, connection, NEWEST)
        earlier = _pages(self._learned.weights).copy() if self._learned else 0
        try:
            learned = self._learned = self._learn(as_batch(rows))
        except TableError as error:
            raise refusal_of(error) from None
        pages = _pages(learned.weights)
        changed = set(np.flatnonzero((pages != earlier).any(axis=1)).tolist())
        if step:
            changed.update(connection.scalars(sql.select(newer_pages.c.number)))
            connection.execute(newer_pages.delete())
        _write_pages(connection, shown_pages if step else newer_pages, pages, sorted(changed))
        for which in (NEWEST, SHOWN) if step else (NEWEST,):
            self._store.set_note(connection, which, learned.note())
        self._reports = before.reports + len(rows)

    def forget(self) -> None:
        self._reports = None

    def _learn(self, batch: Batch) -> Learned:
        public, learned = self._plan.public, self._learned
        regress = public.task == "regress"
        classes = Classes(str(public.label), learned.classes if learned else (), fixed=False)
        arrived = Arrived(self._plan, batch)
        (examples,) = ExampleStream(arrived, self._featurizer, None if regress else classes)
        if learned is None:
            recipe = first_recipe(Hyperparameters(), self._featurizer, examples, regress)
            initializer = Initializer(recipe, self._featurizer.layout, self._bits, [0.0])
            learned = Learned(initializer.weights(), [])
        progress, weight = Progress(regress), float(examples.weights.sum())
        OrderedLearner(learned.weights, progress, None, lambda _: None).learn([examples])
        loss = learned.loss + progress.mean * weight
        if not all(
            np.isfinite(x).all() for x in (loss, learned.weights.bias, learned.weights.table)
        ):
            raise RefusedError("a label or weight is so large that it would overflow the model")
        return Learned(learned.weights, classes.names, loss, learned.weight + weight)


class ShownModel:
    """The model as it stood at the last step."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: tuple[int, OnlineModel | None] = 0, None

    def get(self) -> OnlineModel | None:
        store, (known, model) = self._store, self._latest
        with store.database.reading() as connection:
            if (steps := store.counts(connection).steps) != known:
                learned = Learned.read(store, connection, SHOWN)
                model = learned.model(store.plan.sealed) if learned else None
                self._latest = steps, model
        return model


def _pages(weights: Weights) -> Array:
    return weights.table.reshape(-1).view(np.uint64).reshape(-1, _SLOTS_A_PAGE)


def _write_pages(
    connection: sql.Connection, table: sql.Table, pages: Array, numbers: list[int]
) -> None:
    if numbers:
        older = table.delete().where(table.c.number == sql.bindparam("page"))
        connection.execute(older, [{"page": number} for number in numbers])
        written = [{"number": n, "content": checked(pages[n].tobytes())} for n in numbers]
        connection.execute(table.insert(), written)
