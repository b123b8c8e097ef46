from samples import SECRET, write_csv

import hideleaf

PLAN = """format = 1
[columns]
answer = { method = "randomize", epsilon = 1, values = ["a", "b", "c"] }
patient = { method = "hash" }
"""


def test_what_no_one_file_shows_is_noticed(scheduler, tmp_path, caplog):
    """Each file has one answer, and each person once."""
    files = [
        write_csv(tmp_path / f"{x}.csv", [{"answer": x, "patient": f"p{n}"} for n in range(300)])
        for x in "abc"
    ]
    (plan := tmp_path / "plan").write_text(PLAN)
    hideleaf.protect(files, plan=plan, key=SECRET, output=tmp_path / "r", cluster=scheduler.client)
    assert "does not hold without" in caplog.text and "some 3 or more" in caplog.text
