"""What all charts share. They are drawn without pyplot, so no window or global state is used."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.text import Text

from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_chart, replacing
from hideleaf.spec.wording import printable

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
        _spell_out_controls(figure)
        # matplotlib warns of each letter that its font lacks, and so would quote cells.
        with replacing(output) as temporary, warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            figure.savefig(temporary, format=Path(output).suffix.lower()[1:], dpi=130)
    if any(str(each.message).startswith("Glyph") for each in warned):
        log.warning(
            "the font lacks some letters of %s, which show as boxes; set another `font.family` in "
            "matplotlibrc",
            output,
        )


def _spell_out_controls(figure: Figure) -> None:
    def spelled(text: Text) -> str:
        return "\n".join(map(printable, text.get_text().split("\n")))

    # An axis writes its labels afresh each time that it is drawn.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = axis.get_ticklabels()
        if any(spelled(label) != label.get_text() for label in labels):
            axis.set_ticks(axis.get_ticklocs(), list(map(spelled, labels)))
    for text in figure.findobj(Text):
        text.set_text(spelled(text))
