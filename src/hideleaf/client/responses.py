"""Read each row's answers as its mechanisms see them, and pair them with fresh reports."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.client.accounting import Account, Response
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.methods.discover import Discover
from hideleaf.core.methods.randomized import true_field
from hideleaf.core.methods.sample import ANSWERS_FIELD, Sample
from hideleaf.core.methods.sampling import Interviewer
from hideleaf.core.plans import Plan
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError


class Responses:
    """A column is one question. Sampled columns make as many as a device picks."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._channels, self._asked = plan, plan.channels(), plan.questionnaire
        self._interviewer = self._asked and Interviewer(self._asked, plan.of_type(Sample))
        self._epsilons = {}
        for name, column in plan.columns.items():
            if column.randomizes and not column.shares_epsilon:
                if (guarantee := column.guarantee()) is None:
                    raise HideleafError(f"`memory=` counts epsilon, and {name!r} has none")
                self._epsilons[name.strip()] = guarantee.epsilon
        self._codecs = {name.strip(): column.codec() for name, column in plan.columns.items()}

    def true_fields(self, clear: Batch) -> dict[str, pa.Array]:
        """Return the answers, as fields that `of` takes and that are never sent."""
        plan, found = self._plan, {}
        for name, channel in self._channels.items():
            found[name] = pa.array(channel.domain.read(clear, name).states).cast(pa.string())
        for name, column in plan.of_type(Discover).items():
            texts, places = distinct(clear[name])
            symbols = column.mechanism().encode(texts)
            found[name] = pa.array([each.tobytes().hex() for each in symbols]).take(places)
        if plan.basket:
            baskets = clear[plan.basket[0]].to_pylist()
            found[plan.basket[0]] = pa.array([str(sorted(set(each))) for each in baskets])
        if self._interviewer:
            table = self._interviewer.read(clear)
            found[ANSWERS_FIELD] = pa.FixedSizeListArray.from_arrays(table.ravel(), table.shape[1])
        return {true_field(name.strip()): cells for name, cells in found.items()}

    def picks(self, accounts: Sequence[Account]) -> list[list[int]]:
        """Return each device's sampled questions. Picking anew would cost epsilon each period."""
        count, asked = len(accounts), self._asked
        fresh = asked.mechanism.pick(count).tolist() if asked else [[]] * count
        return [each.history.get("picks", own) for each, own in zip(accounts, fresh, strict=True)]

    def of(self, batch: Batch, picks: list[list[int]]) -> list[list[Response]]:
        rows: list[list[Response]] = [[] for _ in picks]
        for name, epsilon in self._epsilons.items():
            answers, fresh = batch[true_field(name)], self._codecs[name].to_json(batch, name)
            for row, answer, report in zip(rows, answers.to_pylist(), fresh, strict=True):
                row.append(Response(name, epsilon, answer, report))
        for row, sampled in zip(rows, self._sampled(batch, picks), strict=False):
            row += sampled
        return rows

    def fields(self, accounts: Sequence[Account]) -> dict[str, pa.Array]:
        """Return the randomized fields, holding the reports that the accounts settled on."""
        fields = {
            name: self._codecs[name].to_cells([each.report(name) for each in accounts])
            for name in self._epsilons
        }
        if self._asked:
            fields[ANSWERS_FIELD] = self._asked.codec.to_cells(list(map(_members, accounts)))
        return fields

    def _sampled(self, batch: Batch, picks: list[list[int]]) -> Iterator[list[Response]]:
        if not (self._asked and self._interviewer):
            return
        table = batch[true_field(ANSWERS_FIELD)].flatten().to_numpy().reshape(len(batch), -1)
        picked, epsilon = np.array(picks), self._asked.epsilon_each
        truths = self._interviewer.truths(table, picked).tolist()
        members = iter(self._interviewer.answer(table, picked).flatten().to_pylist())
        sizes = self._asked.mechanism.sizes.tolist()
        for numbers, answers in zip(picks, truths, strict=True):
            yield [
                Response(_named(n), epsilon, str(answer), list(itertools.islice(members, sizes[n])))
                for n, answer in zip(numbers, answers, strict=True)
            ]


def _named(sampled_question: int) -> str:
    """No column's name starts with a space."""
    return f" {sampled_question}"


def _members(account: Account) -> list[Any]:
    return [member for n in account.history["picks"] for member in account.report(_named(n))]
