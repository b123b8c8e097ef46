import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import hideleaf
from hideleaf import HideleafError, MismatchError, StoredFileError

COUNT = "SELECT count(*) FROM t"
FROZEN = Path(__file__).parents[1] / "frozen/ledger-1"


def test_every_aggregate_is_charged_and_the_budget_is_exact(office):
    office.rule("budget = 0.3")
    priced = office.ask("SELECT count(*), avg(age) FROM t", cost=True)
    assert (priced.groups, priced.cost, priced.remaining) == ([], 0.2, 0.3)
    assert office.ask("SELECT count(*), avg(age) FROM t").remaining == 0.1
    with pytest.raises(HideleafError, match=r"costs epsilon 0\.2, and the budget has 0\.1 left"):
        office.ask("SELECT sum(age), sum(income) FROM t")
    assert office.ask("SELECT count(*), sum(age) FROM t").remaining == 0
    assert office.ask(COUNT).cost == 0
    for epsilon in (0.0001, 0, -1, float("nan")):
        with pytest.raises(HideleafError):
            office.ask(COUNT, epsilon=epsilon)


def test_a_repeat_is_the_same_and_free_however_it_is_worded(office):
    first = office.ask(
        "SELECT sum(income) s FROM t WHERE age > 40 AND name IN ('a', 'b') GROUP BY sex, region"
    )
    again = office.ask(
        "select SUM(Income) as s from T where (name in ('B','a')) and 40.0 < AGE "
        "group by region, sex",
        office.rows,
    )
    assert again.cost == 0
    assert all(group in first.groups for group in again.groups)


def test_concurrent_callers_cannot_overspend(office):
    office.rule("budget = 0.5")

    def ask(age):
        try:
            return office.ask(f"{COUNT} WHERE age > {age}").cost
        except HideleafError as error:
            assert "budget" in str(error)
            return 0

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(ask, range(12))) == [0] * 7 + [0.1] * 5


@pytest.mark.slow
def test_a_crash_leaves_a_charge_with_its_answer_or_neither(office):
    script = """if True:
        import os, sys, hideleaf.guard
        from hideleaf.core.ledger import Ledger
        from hideleaf.guard import _desk
        table, policy, moment = sys.argv[1:]
        charge = Ledger.charge
        if moment == "before":
            Ledger.charge = lambda *parts, **about: (charge(*parts, **about), os._exit(9))
        _desk.Presenter = lambda *parts: os._exit(9)
        hideleaf.guard.query(table, f"SELECT count(*) FROM t WHERE name='{moment}'", policy=policy)
    """
    office.rule("budget = 1")
    command = [sys.executable, "-c", script, office.table, office.policy]
    callers = [subprocess.Popen([*command, moment]) for moment in ("before", "after")]
    assert [caller.wait() for caller in callers] == [9, 9]
    before, after = (
        office.ask(f"{COUNT} WHERE name = '{x}'", cost=True) for x in ("before", "after")
    )
    assert (before.cost, after.cost, after.remaining) == (0.1, 0, 0.9)


def test_a_ledger_belongs_to_one_snapshot_and_one_method(office):
    office.ask(COUNT)
    changed = [{**office.rows[0], "age": 99}, *office.rows[1:]]
    for other in (changed, office.rows[1:]):
        with pytest.raises(MismatchError, match="another snapshot"):
            office.ask(COUNT, other)
    office.rule("budget = 2", "[columns.sex]")
    assert office.ask(COUNT).remaining == 1.9
    office.rule('method = "classical"\nmin_set = 1')
    with pytest.raises(MismatchError, match="another method"):
        office.ask(COUNT)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (0, "cut off"),
        (5000, "cut off"),
        ("UPDATE head SET header = replace(header, '1/10', '0')", "altered"),
        ("UPDATE entries SET header = replace(header, '[[', '[[1')", "altered"),
        ("DELETE FROM entries", "altered"),
        ("DELETE FROM head", "altered"),
        ("""UPDATE head SET header = replace(header, '"format":1', '"format":2')""", "newer"),
    ],
)
def test_a_damaged_ledger_is_no_fresh_budget(office, change, cause):
    office.ask(COUNT)
    if isinstance(change, int):
        office.ledger.write_bytes(office.ledger.read_bytes()[:change])
    else:
        sqlite3.connect(office.ledger, isolation_level=None).execute(change).connection.close()
    with pytest.raises(StoredFileError, match=cause):
        office.ask(COUNT)


def test_the_frozen_ledger_still_gives_its_answer(office, tmp_path):
    folder = shutil.copytree(FROZEN, tmp_path / "frozen")
    sql = "SELECT count(*) FROM t WHERE age > 30 OR joined < '2024-01-01' GROUP BY town"
    result = hideleaf.guard.query(folder / "table.csv", sql, policy=folder / "policy.toml")
    assert (result.cost, result.remaining) == (0, 0.9)
    assert [group.answers["count(*)"].value for group in result.groups] == [0, 25]


def test_an_answer_from_each_persons_first_rows_is_recalled_with_a_warning(office, monkeypatch):
    office.rule('unit = "person"\nperson = "name"\nrows_per_person = 1\nbudget = 9')
    with monkeypatch.context() as as_released:
        as_released.setattr(
            "hideleaf.guard._desk._stored", lambda _: {"answers": [[549, [540, 558], None]]}
        )
        office.ask(COUNT)
    recalled, fresh = office.ask(COUNT), office.ask(COUNT, epsilon=0.2)
    assert recalled.cost == 0 and recalled.groups[0].answers["count(*)"].value == 549
    assert "first rows" in recalled.notes[0] and fresh.notes == []
