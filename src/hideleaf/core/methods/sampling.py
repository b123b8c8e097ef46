"""A plan's `[sampling]` table: the questions through which its `sample` columns are reported."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import NO_STATE, Bins
from hideleaf.core.mechanisms.mechanism import Mechanism
from hideleaf.core.mechanisms.questions import FIELD_TYPE, Questions
from hideleaf.core.mechanisms.randomness import integers
from hideleaf.core.mechanisms.square_wave import RandomizedResponse, SquareWave, best_reach
from hideleaf.core.mechanisms.subset import SubsetSelection, best_size
from hideleaf.core.methods.base import Codec, json_integer, json_list
from hideleaf.core.methods.randomize import MAX_BINS, MIN_EPSILON
from hideleaf.core.methods.randomized import MAX_EPSILON, StateReader
from hideleaf.core.methods.sample import ANSWERS_FIELD, Sample
from hideleaf.core.settings_file import Settings
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold
from hideleaf.spec.headers import damaged

EACH = "*"
MAX_QUESTIONS, MAX_ANSWERS, MAX_TOGETHER, MAX_CELLS, MAX_WEIGHT = 5000, 64, 3, 1024, 100_000


class SampledQuestion(Settings):
    columns: list[str] = Field(min_length=1, max_length=MAX_TOGETHER)
    weight: int = Field(1, ge=1, le=MAX_WEIGHT)
    subset: int = Field(0, ge=1)
    reach: int | None = Field(None, ge=0, le=MAX_BINS)


class Sampling(Settings):
    epsilon: float = Field(ge=MIN_EPSILON)
    answers: int = Field(1, ge=1, le=MAX_ANSWERS)
    questions: list[SampledQuestion] = Field(min_length=1, max_length=MAX_QUESTIONS)

    def protective(self) -> dict[str, Any]:
        questions = [
            each.stored() | {"columns": list(map(fold, each.columns))} for each in self.questions
        ]
        return self.stored() | {"questions": questions}


class Questionnaire:
    """The sampled columns and their questions, in full: no `*`, and no setting left to a default.

    Raises ValueError for settings that do not agree.
    """

    def __init__(self, given: Sampling, columns: Mapping[str, Sample], label: str | None) -> None:
        self.columns = {name.strip(): column for name, column in columns.items()}
        self.epsilon_each = given.epsilon / given.answers
        if not MIN_EPSILON <= self.epsilon_each <= MAX_EPSILON:
            raise ValueError(
                f"`sampling.epsilon` must be from {MIN_EPSILON} to {MAX_EPSILON} for each answer"
            )
        spelled = (one for each in given.questions for one in self._spelled_out(each, label))
        questions = list(map(self._completed, itertools.islice(spelled, MAX_QUESTIONS + 1)))
        if not given.answers <= len(questions) <= MAX_QUESTIONS:
            raise ValueError(f"`sampling` needs from `answers` to {MAX_QUESTIONS:,} questions")
        asked = {name for each in questions for name in each.columns}
        if unasked := [name for name in self.columns if name not in asked]:
            raise ValueError(f"no question under `sampling` asks for {unasked[0]!r}")
        self.sampling = given.model_copy(update={"questions": questions})

    def _spelled_out(self, given: SampledQuestion, label: str | None) -> Iterator[SampledQuestion]:
        names = {fold(name): name for name in self.columns}
        named = [fold(name) for name in given.columns if name != EACH]
        if EACH in names or len(set(named)) < len(named) or not names.keys() >= set(named):
            raise ValueError(
                f'a question names different columns that have method = "sample", or "{EACH}"'
            )
        others = [name for key, name in names.items() if key not in (*named, fold(label or ""))]
        for chosen in itertools.combinations(others, given.columns.count(EACH)):
            weight = round(given.weight * math.prod(self.columns[name].weight for name in chosen))
            each = iter(chosen)
            columns = [next(each) if n == EACH else names[fold(n)] for n in given.columns]
            yield given.model_copy(
                update={"columns": columns, "weight": min(MAX_WEIGHT, max(1, weight))}
            )

    def _completed(self, question: SampledQuestion) -> SampledQuestion:
        if bins := self._bins(question):
            if question.subset:
                raise ValueError("a question on one number takes `reach`, not `subset`")
            reach = best_reach(bins.count, self.epsilon_each)
            return question.model_copy(update={"reach": reach} if question.reach is None else {})
        cells = math.prod(self.shape(question))
        if len(question.columns) > 1 and cells > MAX_CELLS:
            raise ValueError(
                f"a question on {' and '.join(map(repr, question.columns))} has over "
                f"{MAX_CELLS:,} answers; give them fewer `edges` or `common` values"
            )
        if question.reach is not None or question.subset >= cells:
            raise ValueError("this question takes no `reach`, and a `subset` below its answers")
        subset = question.subset or best_size(cells, self.epsilon_each)
        return question.model_copy(update={"subset": subset})

    def _bins(self, question: SampledQuestion) -> Bins | None:
        states = self.columns[question.columns[0]].states
        return states if len(question.columns) == 1 and isinstance(states, Bins) else None

    def shape(self, question: SampledQuestion) -> tuple[int, ...]:
        """Return how many states each column has in a question. The last varies fastest."""
        if len(question.columns) > 1:
            return tuple(self.columns[name].bands for name in question.columns)
        states = self.columns[question.columns[0]].states
        return (states.count + states.missing if isinstance(states, Bins) else len(states.names),)

    @cached_property
    def mechanism(self) -> Questions:
        questions, epsilon = self.sampling.questions, self.epsilon_each
        by_size: dict[tuple[int, int], Mechanism] = {}

        def of(question: SampledQuestion) -> Mechanism:
            if bins := self._bins(question):
                return SquareWave(bins.count, question.reach or 0, epsilon, bins.missing)
            cells, size = math.prod(self.shape(question)), question.subset
            if size == 1:
                return by_size.setdefault((cells, 1), RandomizedResponse(cells, epsilon))
            return by_size.setdefault((cells, size), SubsetSelection(cells, size, epsilon))

        weights = [each.weight for each in questions]
        return Questions(list(map(of, questions)), weights, self.sampling.answers)

    def expected_people(self, rows: int) -> Array:
        """Return about how many of so many people answer each question."""
        weights = self.mechanism.weights
        return np.asarray(rows * (self.sampling.answers * weights / weights.sum()).clip(max=1))

    def members(self, batch: Batch) -> tuple[Array, Array]:
        """As `Questions.read`, for rows of a release."""
        try:
            return self.mechanism.read(batch[ANSWERS_FIELD])
        except ValueError:
            raise damaged(batch.source) from None

    def tally(self, batch: Batch) -> Array:
        return np.bincount(self.members(batch)[1], minlength=self.mechanism.starts[-1])

    @cached_property
    def codec(self) -> Codec:
        mechanism = self.mechanism

        def to_cells(reports: list[Any]) -> pa.Array:
            mechanism.read(cells := pa.array(reports, FIELD_TYPE))
            return cells

        longest = int(mechanism.sizes.max()) * mechanism.answers
        return Codec(
            json_list(json_integer(int(mechanism.starts[-1])), max_length=longest), to_cells
        )


class Interviewer:
    """The protector of all the sampled columns. `names` are as the owner's plan spells them."""

    def __init__(self, questionnaire: Questionnaire, names: Mapping[str, Sample]) -> None:
        self._questions, self._columns = questionnaire.mechanism, list(names.values())
        self.readers = [StateReader(name, each, each.states, False) for name, each in names.items()]
        # A question's state is a sum over places in a table of each column's state and band.
        places = {name.strip(): 2 * place for place, name in enumerate(names)}
        self._places = np.zeros((len(self._questions.weights), MAX_TOGETHER), np.int64)
        self._strides, self._sizes = np.zeros_like(self._places), np.ones_like(self._places)
        for number, question in enumerate(questionnaire.sampling.questions):
            shape = questionnaire.shape(question)
            for part, name in enumerate(question.columns):
                self._places[number, part] = places[name] + (len(shape) > 1)
                self._strides[number, part] = math.prod(shape[part + 1 :])
                self._sizes[number, part] = shape[part]

    def __call__(self, batch: Batch) -> dict[str, pa.Array]:
        picked = self._questions.pick(len(batch))
        return {ANSWERS_FIELD: self.answer(self.read(batch), picked)}

    def read(self, batch: Batch) -> Array:
        """Return a table of each column's true state and band."""
        table = np.empty((len(batch), 2 * len(self.readers)), np.int16)
        for place, (reader, column) in enumerate(zip(self.readers, self._columns, strict=True)):
            reading = reader.read(batch)
            table[:, 2 * place], table[:, 2 * place + 1] = reading.states, column.bands_in(reading)
        return table

    def truths(self, table: Array, picked: Array) -> Array:
        """Return what each picked question asks of the table, padded with zeros."""
        parts = table[np.arange(len(table))[:, None, None], self._places[picked]]
        return np.where(self._strides[picked] > 0, parts, 0).astype(np.int64)

    def answer(self, table: Array, picked: Array) -> pa.Array:
        parts = self.truths(table, picked)
        # A cell with no state of its own is given a random one.
        stateless = parts == NO_STATE
        parts[stateless] = integers(self._sizes[picked][stateless], int(stateless.sum()))
        return self._questions.sample(picked, (parts * self._strides[picked]).sum(axis=2))
