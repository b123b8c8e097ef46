"""What all charts share. They are drawn without pyplot, so no window or global state is used."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from hideleaf.spec.output import PathName, check_chart, replacing

GREEN, ORANGE, GREY = "#1b7a4b", "#d9730d", "#8a8f98"


@contextlib.contextmanager
def chart(output: PathName, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure to draw on, and then save it."""
    check_chart(output)
    with mpl.rc_context(
        {
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            # A dollar sign in a user's text is not mathematics.
            "text.parse_math": False,
        }
    ):
        figure = Figure((width, height), layout="constrained")
        yield figure
        with replacing(output) as temporary:
            figure.savefig(temporary, format=Path(output).suffix.lower()[1:], dpi=130)
