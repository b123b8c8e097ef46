"""Explain a model to its owner."""

from typing import Unpack

from hideleaf.analyst.explanation import ExplainResult
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.models import kind_named, open_model
from hideleaf.models.base import Question
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import Source
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_chart


def explain(
    model: PathName,
    table: TableLike = None,
    *,
    key: KeyLike = None,
    row: int | None = None,
    top: int = 20,
    plot: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> ExplainResult:
    """Give the strongest columns, values and pairs in a table, or the reasons for one row.

    The result shows cells in the clear.

    Args:
        model: A file that `train` wrote.
        table: Clear rows, from which averages and counts are taken. An additive model needs
            them only for `row`.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        row: The data row to explain, counted from 1, as `predict` writes them.
        top: How many columns, values and pairs to list.
        plot: A .png, .svg or .pdf file for a chart of them.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.explain("model.safetensors", "people.csv", key="owner.key", top=3)
        >>> len(result.features)
        3
    """
    require_range("top", top, 1)
    require_range("row", row, 1)
    check_chart(plot)
    loaded = open_model(model)
    rows = None if table is None else Source(table, reading)
    result = kind_named(loaded.type).explain(loaded, Question(str(model), rows, key, row, top))
    if plot is not None:
        from hideleaf.report.effects import draw_effects
        from hideleaf.report.explanation import draw_explanation

        draw = draw_effects if result.effects and row is None else draw_explanation
        draw(plot, str(loaded.plan.public.label), result)
    return result
