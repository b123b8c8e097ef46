"""What each row's answers show of each sampled column's band."""

import functools
from typing import Any

import numpy as np
from scipy import sparse

from hideleaf.analyst.answers.rows import AnsweredRows
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import NO_STATE
from hideleaf.core.methods.sampling import Interviewer, Questionnaire
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.inference import TINY, Evidence, as_prior


class Answers:
    """A question's other columns are taken as independent, so the figures are lower bounds."""

    def __init__(self, questionnaire: Questionnaire, tally: Array, original: Batch | None) -> None:
        self._questionnaire, names = questionnaire, list(questionnaire.columns)
        details = AnsweredRows(questionnaire, tally, names).details
        self._details = dict(zip(names, details, strict=True))
        self._priors = {}
        for name, each in self._details.items():
            shares = np.bincount(each.variable.band_of, each.marginal.shares)
            if original:
                bands = self._bands(name, original)
                shares = np.bincount(bands[bands != NO_STATE], minlength=len(shares))
            self._priors[name] = as_prior(shares)
        # Each batch is kept beside its answers, so that no other can take its id.
        self._read: dict[int, tuple[Batch, sparse.csr_array]] = {}

    def evidence(self, name: str, rows: Batch, clear: bool) -> Evidence:
        if id(rows) not in self._read:
            self._read[id(rows)] = rows, self._answers(rows, clear)
        logs = np.log(self._read[id(rows)][1] @ self._terms(name) + TINY)
        logs = logs.reshape(len(rows), self._questionnaire.mechanism.answers, -1).sum(axis=1)
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
        return Evidence(likelihoods, self._priors[name], self._bands(name, rows) if clear else None)

    def _bands(self, name: str, clear: Batch) -> Array:
        column = self._questionnaire.columns[name]
        return column.bands_in(column.states.read(clear, name))

    def _answers(self, batch: Batch, clear: bool) -> sparse.csr_array:
        """Return a row for each answer, which marks its outputs."""
        questionnaire, starts = self._questionnaire, self._questionnaire.mechanism.starts
        if clear:
            fields = Interviewer(questionnaire, questionnaire.columns)(batch)
            batch = Batch(fields, batch.rows, batch.source, batch.options)
        rows, outputs = questionnaire.members(batch)
        asked = rows * len(starts) + starts.searchsorted(outputs, "right")
        bounds = np.flatnonzero(np.diff(asked, prepend=-1, append=-1))
        marks = np.ones(len(outputs), np.float32), outputs, bounds
        return sparse.csr_array(marks, shape=(len(bounds) - 1, starts[-1]))

    def _terms(self, name: str) -> Array:
        """Return for each output a term of its answer's likelihood from each band."""
        questions, detail = self._questionnaire.mechanism, self._details[name]
        bands = len(self._priors[name])
        terms = np.ones((questions.starts[-1], bands), np.float32)
        for number, question in enumerate(self._questionnaire.sampling.questions):
            if name not in question.columns:
                continue
            if len(question.columns) == 1:
                states = detail.variable.in_states @ detail.by_band.T
            else:
                parts: list[Any] = [
                    np.eye(bands) if n == name else self._priors[n][:, None]
                    for n in question.columns
                ]
                states = functools.reduce(np.kron, parts)
            own = slice(*questions.starts[number : number + 2])
            terms[own] = questions.mechanisms[number].member_likelihoods() @ states
        return terms
