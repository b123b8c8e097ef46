"""A release's rows in memory, as the outputs that each variable reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hideleaf.analyst.distributions.choosing import thinned
from hideleaf.analyst.distributions.limits import MAX_VARIABLES
from hideleaf.analyst.distributions.mixture import Evidence, distinct_rows
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.mechanisms.domains import Values
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold_label
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log, report_progress

MAX_ROWS, MAX_MEMBERS = 1_000_000, 32_000_000
MAX_CLASSES = 32
FEW_ROWS = 200


@dataclass(frozen=True, repr=False)
class Reports:
    variables: Sequence[Variable]
    members: Array
    """For each row, the members of every variable's report, side by side."""
    labels: Array
    """Each row's reported class. Rows with no label are all of one class."""
    label_matrix: Array
    classes: list[str]

    def __len__(self) -> int:
        return len(self.members)

    @property
    def spans(self) -> Array:
        """Variable v has the columns of `members` from `spans[v]` up to `spans[v + 1]`."""
        return np.cumsum([0, *(variable.set_size for variable in self.variables)])

    def of(self, variable: int) -> Array:
        return self.members[:, self.spans[variable] : self.spans[variable + 1]]

    def evidence(self) -> list[Evidence]:
        return [(each.likelihoods, self.of(index)) for index, each in enumerate(self.variables)]

    def take(self, rows: Any) -> "Reports":
        return replace(self, members=self.members[rows], labels=self.labels[rows])

    @cached_property
    def distinct(self) -> tuple["Reports", Array]:
        """Each report that occurs, with its label, and how many rows have it."""
        firsts, places = distinct_rows(self.members, self.labels.astype(np.uint16))
        return self if len(firsts) == len(self) else self.take(firsts), np.bincount(places)


def warn_if_too_few(reports: Reports) -> None:
    """Warn if the effective sample size, in clear rows, is small."""
    matrices = [variable.axis.matrix for variable in reports.variables]
    efficiency = max(map(_efficiency, matrices, reports.variables))
    if len(reports.label_matrix) > 1:
        efficiency *= np.linalg.eigvalsh(reports.label_matrix).min() ** 2
    if len(reports) * efficiency < FEW_ROWS:
        log.warning(
            "%s rows at this noise are worth about %d clear ones, too few to mean much",
            f"{len(reports):,}",
            len(reports) * efficiency,
        )


def _efficiency(matrix: Array, variable: Variable) -> float:
    """Return the greatest squared correlation between a report and the truth."""
    scaled = matrix / np.sqrt(matrix.sum(axis=1, keepdims=True).clip(min=1e-300))
    return min(1.0, variable.set_size * float(np.linalg.eigvalsh(scaled.T @ scaled)[-2]))


def gather(release: Release, variables: Sequence[Variable], label: str | None) -> Reports:
    """Read the rows, or a random part of a very long release, and shuffle them."""
    if not 0 < len(variables) <= MAX_VARIABLES:
        cause = (
            f"this needs from 1 to {MAX_VARIABLES} usable columns, and there are {len(variables)}"
        )
        raise TableError(cause, release.source)
    channel = release.plan.public.channels().get(label or "")
    listed = channel.domain.names if channel and isinstance(channel.domain, Values) else []
    classes = Classes(label or "", listed)
    max_rows = min(MAX_ROWS, MAX_MEMBERS // sum(variable.set_size for variable in variables))
    if release.rows > max_rows:
        log.warning("fitting to a random %s of the %s rows", f"{max_rows:,}", f"{release.rows:,}")

    def read(batch: Batch) -> tuple[Array, Batch]:
        batch = thinned(batch, max_rows / release.rows)
        members = np.hstack([variable.members(batch).astype(np.uint16) for variable in variables])
        return members, batch

    members, labels = [], []
    for found, batch in release.map(read):
        members.append(found)
        if not label:
            labels.append(np.zeros(len(batch), np.int32))
        else:
            labels.append(channel.reports(batch, label) if channel else classes.number(batch))
        report_progress(f"read {sum(map(len, members)):,} rows")
    names = classes.names or [""]
    if len(names) > MAX_CLASSES:
        cause = f"this takes at most {MAX_CLASSES} classes"
        raise TableError(cause, release.source, column=label)
    order = sorted(range(len(names)), key=lambda number: fold_label(names[number]))
    matrix = channel.mechanism.matrix() if channel else np.eye(len(names))
    numbers = np.argsort(order)[np.concatenate(labels)].astype(np.int32)
    reports = Reports(variables, np.vstack(members), numbers, matrix, [names[i] for i in order])
    return reports.take(np.random.default_rng(0).permutation(len(reports)))
