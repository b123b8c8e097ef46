"""What each row's answers show of each sampled column's band."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from hideleaf.analyst.answers.rows import AnsweredRows
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import NO_STATE
from hideleaf.core.mechanisms.randomness import integers
from hideleaf.core.methods.sampling import Interviewer, Questionnaire
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.inference import Evidence


def sampled_evidence(
    questionnaire: Questionnaire, tally: Array, sample: Batch, clear: bool
) -> Iterator[tuple[str, Evidence]]:
    """`sample` is of the release or, if `clear`, of the original. A question's other columns are
    taken as independent of this one, so the figures are lower bounds."""
    columns, questions = questionnaire.columns, questionnaire.mechanism
    details = dict(
        zip(columns, AnsweredRows(questionnaire, tally, list(columns)).details, strict=True)
    )
    priors: dict[str, Array] = {
        n: np.bincount(each.variable.band_of, each.marginal.shares) for n, each in details.items()
    }
    truths: dict[str, Array] = {}
    for name, column in columns.items() if clear else ():
        bands = column.bands_in(column.states.read(sample, name))
        truths[name] = np.where(bands == NO_STATE, integers(column.bands, len(bands)), bands)
        priors[name] = np.bincount(truths[name], minlength=column.bands) / len(bands)
    if clear:
        # The release may be shuffled, so the clear rows get reports of their own, never stored.
        fields = Interviewer(questionnaire, columns)(sample)
        sample = Batch(fields, sample.rows, sample.source, sample.options)
    rows, outputs = questionnaire.members(sample)
    firsts = np.flatnonzero(
        np.diff(
            rows * len(questions.starts) + questions.starts.searchsorted(outputs, "right"),
            prepend=-1,
        )
    )
    for name, column in columns.items():
        # For each output, a term of its answer's likelihood from each band.
        terms = np.ones((questions.starts[-1], column.bands), np.float32)
        for number, question in enumerate(questionnaire.sampling.questions):
            if name not in question.columns:
                continue
            if len(question.columns) == 1:
                states = details[name].variable.in_states @ details[name].by_band.T
            else:
                parts: list[Any] = [
                    np.eye(column.bands) if n == name else priors[n][:, None]
                    for n in question.columns
                ]
                states = functools.reduce(np.kron, parts)
            own = slice(*questions.starts[number : number + 2])
            terms[own] = questions.mechanisms[number].member_likelihoods() @ states
        logs = np.log(np.add.reduceat(terms[outputs], firsts) + 1e-30)
        logs = logs.reshape(len(sample), questions.answers, -1).sum(axis=1)
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
        yield name, Evidence(likelihoods, priors[name] + 1e-12, truths.get(name), column.bands)
