"""Synthetic rows from a release: fit a mixture, and turn draws from it into cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from hideleaf.analyst.answers.rows import AnsweredRows, sampled_among
from hideleaf.analyst.answers.tables import tally_answers
from hideleaf.analyst.distributions.choosing import choose_variables
from hideleaf.analyst.distributions.columns import columns_left_out, guarantee_over
from hideleaf.analyst.distributions.fitting import fit_mixture
from hideleaf.analyst.distributions.marginals import ColumnFit
from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.reports import Reports, gather, warn_if_too_few
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.mechanisms.domains import MISSING
from hideleaf.core.release import Release
from hideleaf.core.tables import write_or_hold
from hideleaf.spec.notices import log

BATCH_ROWS = 32_768
_MAX_EXACT_INTEGER = 2**53

Shaped = Variable | ColumnFit


@dataclass(frozen=True)
class SynthesizeResult:
    """The rows that `synthesize` drew, or where it wrote them."""

    rows: int
    columns: list[str]
    fitted_rows: int
    """How many of the release's rows the mixture was fitted to."""
    output: Path | None
    table: pa.Table | None = field(repr=False)
    """The rows, when no `output` was given."""
    privacy: Guarantee | None = None
    empty: list[str] = field(default_factory=list)
    """The columns of a clear table that could not be learned."""
    notes: list[str] = field(default_factory=list)


def synthesize_release(
    opened: Release, rows: int | None, columns: Sequence[str] | None, path: Path | None
) -> SynthesizeResult:
    public, rows = opened.plan.public, rows or opened.rows
    left_out = columns_left_out(opened, columns)
    names = sampled_among(public, [name for name in public.columns if name not in left_out])
    if public.questionnaire and names:
        answered = AnsweredRows(public.questionnaire, tally_answers(opened), names)
        shapes: Sequence[Shaped] = [each.marginal for each in answered.details]
        mixture, classes, fitted = answered.mixture(), [""], opened.rows
        schema = pa.schema(zip(names, map(_type_of, shapes), strict=True))
    else:
        reports, label = _gathered(opened, left_out)
        shapes, mixture, classes, fitted = (
            reports.variables,
            fit_mixture(reports),
            reports.classes,
            len(reports),
        )
        fields = [(variable.name, _type_of(variable)) for variable in reports.variables]
        schema = pa.schema(fields + ([(label, pa.string())] if label else []))
    batches = _batches(shapes, classes, mixture, schema, rows)
    table, privacy = write_or_hold(path, schema, batches), guarantee_over(opened, schema.names)
    return SynthesizeResult(rows, schema.names, fitted, path, table, privacy)


def _gathered(opened: Release, left_out: set[str]) -> tuple[Reports, str | None]:
    public, variables = opened.plan.public, choose_variables(opened, left_out, hashed=False)
    # A label with few classes gets components of its own, which keeps more of what predicts it.
    label = next((each for each in variables if each.name == public.label), None)
    divides = label and public.task == "classify" and len(variables) > 1 and label.states <= 10
    name = public.label if divides else None
    reports = gather(opened, [each for each in variables if each.name != name], name)
    warn_if_too_few(reports)
    if kept := [each.name for each in variables if each.exact]:
        log.warning("kept columns have no guarantee, in these rows either: %s", ", ".join(kept))
    return reports, name


def _batches(
    shapes: Sequence[Shaped], names: list[str], mixture: Mixture, schema: pa.Schema, rows: int
) -> Iterator[pa.RecordBatch]:
    """The draws use the reports alone, so they protect nobody and may be seeded."""
    generator = np.random.default_rng(0)
    for start in range(0, rows, BATCH_ROWS):
        classes, states = mixture.draw(min(BATCH_ROWS, rows - start), generator)
        columns = [
            _cells(variable, states[:, index], generator) for index, variable in enumerate(shapes)
        ]
        columns.append(pa.array(names, pa.string()).take(classes))
        yield pa.record_batch(columns[: len(schema)], schema=schema)


def _type_of(variable: Shaped) -> pa.DataType:
    if (scale := variable.scale) is None:
        return pa.string()
    return (
        pa.int64() if scale.whole and abs(scale.edges).max() < _MAX_EXACT_INTEGER else pa.float64()
    )


def _cells(variable: Shaped, states: Array, generator: np.random.Generator) -> pa.Array:
    if (scale := variable.scale) is None:
        names = [None if name == MISSING else name for name in variable.names]
        return pa.array(names, pa.string()).take(states)
    bins, missing = np.minimum(states, len(scale) - 1), states >= len(scale)
    low, high = scale.edges[bins], scale.edges[bins + 1]
    if variable.exact:
        # A kept bin may be wide and lopsided, so its values stay centred on its mean.
        centres = scale.centres[bins]
        reach = np.minimum(centres - low, high - centres) * (1 - 1e-9)
        low, high = centres - reach, centres + reach
    elif scale.whole:
        low, high = np.ceil(low) - 0.499, np.floor(high) + 0.499
    numbers = generator.uniform(low, high)
    numbers = np.where(np.isin(bins, variable.axis.spikes), scale.centres[bins], numbers)
    if _type_of(variable) == pa.int64():
        return pa.array(np.rint(numbers).astype(np.int64), mask=missing)
    return pa.array(numbers.round(scale.places).clip(*scale.edges[[0, -1]]), mask=missing)
