"""`guard policy` drafts what `guard query` can use, and copies nothing that only a few have."""

import tomllib

import pytest

from hideleaf import HideleafError, guard

PANEL = [
    {"user_id": f"u{n // 4}", "wave": 2001 + n % 4, "pay": n % 61 / 6.2, "town": "AB"[n // 200]}
    for n in range(400)
]


def drafted(table, **options):
    return tomllib.loads(guard.policy(table, **options).text)


def test_a_draft_answers_queries_and_says_what_it_does_not_cover(office, cli):
    flags = "-o", office.policy, "--budget", 1, *(f"--researcher={n}" for n in ("a.b", "c", "d"))
    assert cli("guard", "policy", office.table, *flags, "--json").json["columns"] == {
        **dict.fromkeys(["name", "region", "sex"], "text"),
        "age": "number",
        "income": "number",
        "joined": "date",
    }
    settings = tomllib.loads(text := office.policy.read_text())
    assert settings["researchers"] == dict.fromkeys(["a.b", "c", "d"], 0.333333)
    assert settings["columns"]["age"] == {"range": [10, 80]}
    sql = "SELECT region, avg(income) FROM staff WHERE joined > '2024-03-01' GROUP BY region"
    result = office.ask(sql)
    assert [each.by["region"] for each in result.groups] == ["East", "North", "South"]
    assert "took from the table" in result.privacy.uncovered[0]
    office.policy.write_text(text.replace("drafted = true", ""))
    checked = office.ask(sql)
    assert (checked.privacy.uncovered, checked.cost) == ([], 0)


def test_a_panel(caplog):
    assert drafted(PANEL)["unit"] == "row"
    assert "'user_id' may name people" in caplog.text
    settings = drafted(PANEL, person="USER_ID")
    assert (settings["rows_per_person"], settings["one_row_per"]) == (4, ["wave"])
    assert settings["columns"] == {
        "wave": {"range": [2001, 2004], "values": [2001, 2002, 2003, 2004]},
        "pay": {"range": [0, 10]},
        "town": {"values": ["A", "B"]},
    }


def test_one_person_with_many_odd_rows_leaves_no_value_of_theirs():
    odd = [{"user_id": "x", "wave": 1777, "pay": 987654.3, "town": "Quex"}] * 30
    settings = drafted(PANEL + odd, person="user_id")
    assert settings["rows_per_person"] == 4
    assert settings["columns"] == {
        "wave": {"range": [2001, 2004]},
        "pay": {"range": [0, 10]},
        "town": {},
    }


def test_awkward_columns():
    name, values = 'a "b"\n[c]', ['x"\\', "#y\x7f", ""]
    table = {name: values * 20, "same": [-7] * 60, "zero": [0] * 60, "none": [""] * 60}
    table |= {"vast": [n * 1.5e20 + 0.5 for n in range(60)], "few": [1.5, 2.5] + [None] * 58}
    columns = drafted(table)["columns"]
    assert sorted(columns[name]["values"]) == sorted(values)
    assert [columns[each]["range"] for each in ("same", "zero")] == [[-7, 0], [0, 1]]
    assert columns["few"] == {"as": "number"}
    assert "range" not in columns["vast"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"person": "nobody"}, "nobody"), ({"budget": 0}, "budget"), ({"researcher": "../x"}, "name")],
)
def test_bad_options_write_nothing(tmp_path, options, cause):
    with pytest.raises(HideleafError, match=cause):
        guard.policy(PANEL, output=tmp_path / "p.toml", **options)
    assert list(tmp_path.iterdir()) == []
