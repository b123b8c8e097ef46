"""Users' text stays text in a chart and in a notice."""

import warnings
from xml.etree import ElementTree

import pytest

from hideleaf.report.charts import chart
from hideleaf.spec.notices import log

ODD = "a\x1b[2J\x00\x9b\uffff--><b>$x$"


@pytest.mark.parametrize("suffix", ["svg", "png", "pdf"])
def test_control_characters_are_spelled_out_wherever_they_stand(tmp_path, caplog, suffix):
    path = tmp_path / f"chart.{suffix}"
    with warnings.catch_warnings(action="error"), chart(path, 8, 4) as figure:
        left, right = figure.subplots(1, 2)
        left.bar([ODD, "b"], [1, 2], label=ODD)
        left.set(title=f"two\nlines {ODD}", xlabel=ODD)
        right.set_yticks([0], [ODD])
        right.annotate(ODD, (0, 0))
        figure.legend()
    assert not caplog.text
    if suffix == "svg":
        ElementTree.parse(path)
        assert path.read_text().count(r"a\x1b[2J") == 6


def test_a_letter_that_the_font_lacks_is_not_quoted(tmp_path, caplog):
    with warnings.catch_warnings(action="error"), chart(tmp_path / "chart.png", 2, 2) as figure:
        figure.suptitle("秘密")
    assert "the font lacks some letters" in caplog.text
    assert "秘" not in caplog.text


def test_a_notice_holds_no_control_character_in_python_either(caplog):
    log.warning("column %s is 100%% empty", "\x1b[2J")
    assert caplog.messages == [r"column \x1b[2J is 100% empty"]
