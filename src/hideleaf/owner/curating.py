"""Open a clear table for the curator, and tell its owner what the noisy outputs cannot."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from hideleaf.analyst.forecasts import ForecastResult
from hideleaf.core.methods.base import DRAFTED_DOMAINS
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.plans import Plan
from hideleaf.core.spool import Spool
from hideleaf.core.tables import Batch, first_rows, joined
from hideleaf.curator.accounting import Accountant
from hideleaf.curator.domain import Domain, Known, learn_domain
from hideleaf.curator.measurements import PrivateTable
from hideleaf.curator.terms import WEAK_EPSILON, PrivacyTerms, charging
from hideleaf.owner.drafting import Goal
from hideleaf.owner.repeats import repeated_ids
from hideleaf.owner.sources import Source, read_without_key
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, MismatchError, NoRowsError, TableError
from hideleaf.spec.notices import log, report_progress
from hideleaf.spec.options import require_choice, require_range
from hideleaf.spec.output import PathName
from hideleaf.spec.wording import listed

MAX_COLUMNS = 500
ROWS_CHECKED_FOR_IDS = 50_000


class ClearTable:
    """A table's rows, as often as they are asked for. No single row makes that fail."""

    def __init__(
        self,
        source: Source,
        goal: Goal,
        plan: PathName | None,
        columns: Sequence[str] | None,
        person: str | None,
    ) -> None:
        require_choice("task", goal.task, ("classify", "regress"))
        planned = None if plan is None else read_without_key(plan)
        self._plan = planned if isinstance(planned, Plan | None) else planned.sealed.public
        label, self.task = self._goal(goal)
        asked = columns or (list(self._plan.columns) if self._plan else [])
        named = [name for name in (*asked, label, person) if name]
        # Whether a row is ragged, or looks like a total, must not decide whether a job succeeds.
        table = self._table = source.table(named, guess=False, totals="keep", skip_bad_rows=True)
        self.label, self.person = (name and table.find(name) for name in (label, person))
        chosen = {table.find(name) for name in (named if asked else table.names)}
        self.names = [name for name in table.names if name in chosen]
        self.measured = [name for name in self.names if name != self.person]
        if self.label and self.label == self.person:
            raise HideleafError("`person=` and `label=` name the same column; name two")
        if not 0 < len(self.measured) - bool(self.label) <= MAX_COLUMNS:
            cause = (
                f"this needs from 1 to {MAX_COLUMNS} columns to learn from; a plan can name them"
            )
            raise TableError(cause, table.source)
        self._was_read = False
        self._piped = None if table.rereadable else Spool(self._from_file())

    def _goal(self, goal: Goal) -> tuple[str | None, str | None]:
        plan = self._plan
        if goal.weight or (plan and plan.weight):
            raise HideleafError("`epsilon=` takes no row weights, since each row must count alike")
        if not (plan and plan.label):
            return goal.label, goal.task
        if goal.label and fold(goal.label) != fold(plan.label):
            raise MismatchError(
                f"the plan's label is {plan.label!r}; leave out `label=`, or change the plan"
            )
        return plan.label, goal.task or (plan.task if "task" in plan.model_fields_set else None)

    def known(self) -> tuple[Known, list[str]]:
        """Return what is public, and the columns for which that came from the data."""
        columns = {
            fold(name): each for name, each in (self._plan.columns if self._plan else {}).items()
        }
        own = {name: columns[fold(name)] for name in self.measured if fold(name) in columns}
        ranges, values = (
            {name: given for name, each in own.items() if (given := getattr(each, setting, None))}
            for setting in ("range", "values")
        )
        options = self._table.options
        drafted = [name for name in [*ranges, *values] if own[name].domain_from_data]
        return Known(ranges, values, options.get("decimal"), options.get("day_first")), drafted

    def __call__(self) -> Iterator[Batch]:
        return iter(self._piped or self._from_file())

    def _from_file(self) -> Iterator[Batch]:
        comma, warned = self._table.options.get("decimal") == ",", self._was_read
        self._was_read = True
        with contextlib.suppress(NoRowsError):
            for whole in self._table.batches(self.names):
                if whole.skipped.any() and not warned:
                    warned = True
                    tell_owner(
                        "rows with too few or too many cells are left out, from row %d on",
                        whole.rows[whole.skipped][0],
                    )
                batch = whole.without_skipped()
                # A typed number is spelled with a point, whatever the mark of those in text.
                for name, rows in batch.typed.items() if comma else ():
                    respelled = pc.replace_substring(batch[name], ".", ",")
                    batch.columns[name] = pc.if_else(
                        np.isin(batch.rows, rows), respelled, batch[name]
                    )
                yield batch

    def warn_of_people(self) -> None:
        if not (head := first_rows(self(), ROWS_CHECKED_FOR_IDS)):
            return
        rows = joined(head)
        if self.person:
            if pc.equal(pc.utf8_trim_whitespace(rows[self.person]), "").true_count:
                tell_owner(
                    "rows with no %r count as one person, so few of them are used", self.person
                )
        elif found := [name for name in repeated_ids(rows) if name != self.label]:
            tell_owner(
                "%s may be a repeated id. The guarantee is for one row, and a person with several "
                "has less; `person=` names the column that tells people apart",
                listed(found, 3),
            )


def tell_owner(message: str, *values: object) -> None:
    """These notices come from the clear rows. No guarantee covers them, so no result holds them."""
    log.warning(f"for you alone: {message}", *values)


@contextlib.contextmanager
def curating(
    clear: ClearTable, terms: PrivacyTerms, job: str, notes: list[str]
) -> Iterator[tuple[PrivateTable, Domain]]:
    """Yield the table, with its domain learned. When the block ends, the ledger has been charged,
    and `notes` has what should be said with the result. All of those are inside the guarantee."""
    known, drafted = clear.known()
    accountant = Accountant(terms.guarantee(*[DRAFTED_DOMAINS] * bool(drafted)))
    if drafted:
        notes.append(
            f"the plan's ranges or values came from the data, and are outside the guarantee, for "
            f"{listed(drafted)}; write them from public knowledge and delete `domain`"
        )
    if terms.epsilon > WEAK_EPSILON:
        notes.append(f"an epsilon over {WEAK_EPSILON} promises next to nothing")
    with charging(terms, accountant, job, notes), one_blas_thread():
        report_progress("reading the table")
        table = PrivateTable(clear, clear.measured, clear.person, accountant)
        clear.warn_of_people()
        domain = learn_domain(table, known, clear.label, clear.task)
        if terms.person:
            notes.append(
                f"at most {table.rows_each} row(s) of each person are used, picked at random"
            )
        if domain.rows / table.rows_each * accountant.guarantee.delta > 1:
            notes.append(
                "delta is over one in the number of people; a smaller `delta=` costs little"
            )
        yield table, domain
    for note in notes:
        log.warning("%s", note)


def forecast_central(
    source: Source | None, terms: PrivacyTerms, rows: int | None, columns: int | None
) -> ForecastResult:
    """Only the table's size is read. That is exact, so the result is for the owner alone."""
    from hideleaf.curator.forecasting import forecast_table

    require_range("columns", columns, 2, MAX_COLUMNS + 1)
    if source:
        clear = ClearTable(source, Goal(), None, None, None)
        rows, columns = rows or sum(map(len, clear())), columns or max(2, len(clear.names))
        tell_owner("this forecast rests on the table's exact size")
    if not (rows and columns):
        raise HideleafError("give a table with rows in it, or its size as `rows=` and `columns=`")
    privacy = terms.guarantee()
    central = forecast_table(privacy, rows, columns)
    return ForecastResult(rows, privacy.epsilon, [], None, privacy, central)
