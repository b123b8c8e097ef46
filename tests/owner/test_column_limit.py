import pytest

import hideleaf


@pytest.mark.parametrize("design", ["split", "sampled"])
def test_plan_tells_of_the_limit_on_randomized_columns(design, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("hideleaf.analyst.distributions.limits.MAX_VARIABLES", 2)
    rows, plan = [dict.fromkeys("abcy", answer) for answer in ["yes", "no"] * 50], tmp_path / "plan"
    hideleaf.plan(rows, label="y", epsilon=4, design=design, columns=["a", "b"])
    assert "at most" not in caplog.text
    hideleaf.plan(rows, label="y", epsilon=4, design=design, output=plan)
    said = "at most 2 randomized columns besides the label, and the plan has 3; .*--columns"
    assert "`train` will refuse" in caplog.text
    hideleaf.protect(rows, plan=plan, output=tmp_path / "release")
    with pytest.raises(hideleaf.HideleafError, match=said):
        hideleaf.train(tmp_path / "release", output=tmp_path / "model")
