"""Collection over time: the store, the routes, the export and the trend."""

import contextlib
import json
import re
import shutil
import sqlite3
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sql
from collector_samples import SURVEY, WEEKLY, answers, published, report, submission, visitors

import hideleaf
from hideleaf.core import periods
from hideleaf.core.mechanisms import randomness
from hideleaf.service import database
from hideleaf.service import periods as service_periods

FROZEN = Path(__file__).parents[1] / "frozen"
FINGERPRINT = published(WEEKLY).sealed.public.fingerprint


def post(collector, *labels):
    reports = [report() | {"values": {"smokes": 1, "period": label}} for label in labels]
    return collector.http.post("reports", json=submission(reports, FINGERPRINT))


def listed(collector):
    return {each["period"]: each["reports"] for each in collector.figures()["time"]["periods"]}


@pytest.mark.parametrize("period", ["day", "week", "month"])
def test_labels_sort_in_time_and_name_their_first_day(period):
    days = [date(2020, 12, 20) + timedelta(count) for count in range(1500)]
    labels = [periods.label_of(day, period) for day in days]
    assert labels == sorted(labels)
    for day, label, before in zip(days[1:], labels[1:], labels, strict=False):
        if label != before:
            assert (periods.first_day(label), periods.earlier(label, period)) == (day, before)


def test_only_this_period_and_the_last_take_reports(start, clock):
    collector = start(WEEKLY, min_batch=1)
    assert post(collector, "2026-W52", "2026-W51").json()["accepted"] == 2
    for label in ("2026-W50", "2026-W53", "2026-12-21", "Telltale"):
        refusal = post(collector, "2026-W52", label)
        assert refusal.status_code == 410 and "Telltale" not in refusal.text
    clock.now = datetime(2026, 12, 27, 23, 55, tzinfo=UTC)
    assert post(collector, "2026-W53").status_code == 200
    assert listed(collector) == {"2026-W51": 1, "2026-W52": 1, "2026-W53": 1}


def test_the_minimum_batch_holds_for_each_period(place, start, clock, tmp_path, cli):
    collector, release = start(WEEKLY, place, min_batch=10), tmp_path / "release.parquet"
    post(collector, *["2026-W51"] * 6, *["2026-W52"] * 6)
    assert listed(collector) == {}
    assert "a whole batch" in cli("export", "--store", place, "-o", release, status=2).err
    post(collector, *["2026-W51"] * 4)
    before = collector.figures()
    post(collector, "2026-W51", "2026-W52")
    assert collector.figures() == before and listed(collector) == {"2026-W51": 10}
    served = collector.http.get("export", headers=collector.analyst).content
    assert pq.read_table(pa.BufferReader(served))["period"].to_pylist() == ["2026-W51"] * 10
    exported = cli("export", "--store", place, "-o", release, "--json")
    assert exported.json["periods"] == {"2026-W51": 11} and "1 period(s) have less" in exported.err
    post(collector, *["2026-W52"] * 3)
    assert hideleaf.export(store=place, output=release, period="2026-w52").rows == 10
    with pytest.raises(hideleaf.HideleafError, match="from 2026-W51 to 2026-W52"):
        hideleaf.export(store=place, output=release, period="2026-W50")


def test_old_periods_are_deleted_at_the_start_and_as_time_passes(place, start, clock, monkeypatch):
    monkeypatch.setattr(service_periods, "_SECONDS_BETWEEN_SWEEPS", 0.02)
    collector = start(WEEKLY, place, min_batch=2)
    for _ in range(4):
        clock.pass_days(7)
        post(collector, *[periods.current("week")] * 2), post(collector, periods.current("week"))
    assert len(listed(collector)) == 4
    collector.close()
    collector = start(WEEKLY, place, min_batch=2, keep_periods=3, new_tokens=True)
    assert list(listed(collector)) == ["2027-W01", "2027-W02", "2027-W03"]
    clock.pass_days(14)
    while len(listed(collector)) > 1:
        pass
    store = collector.served._collector.store
    with store.database.reading() as connection:
        rows = [
            connection.execute(sql.select(each)).all() for each in database.tables.sorted_tables
        ]
        assert sum(map(len, store.rows(connection))) == 3
    assert "2027-W03" in str(rows) and not any(old in str(rows) for old in ("W53", "W01", "W02"))
    for file in store.database.own_files():
        assert b"2026-W53" not in file.read_bytes()


@pytest.mark.slow
def test_the_trend_agrees_on_the_dashboard_in_the_export_and_with_one_period(
    start, clock, tmp_path, cli
):
    collector, release, truth = start(WEEKLY), tmp_path / "release.parquet", [0.3, 0.3, 0.5]
    with randomness._seeded(0):
        for share in truth:
            clock.pass_days(7)
            options = {"memory": tmp_path / "memory", "person": "id"}
            hideleaf.send(answers(3000, share), server=collector.url, **options)
    assert "--by period" in cli("export", "--store", tmp_path / "store", "-o", release).out
    result = hideleaf.reconstruct(release, column="smokes", by="period", plot=tmp_path / "a.svg")
    found = [(each.bins[1].share, *each.bins[1].interval) for each in result.groups]
    assert [each.group.value for each in result.groups] == ["2026-W53", "2027-W01", "2027-W02"]
    assert found[0] == found[1] and [each[0] for each in found] == pytest.approx(truth, abs=0.03)
    shown = collector.figures()["time"]["trends"]["smokes"]["bins"][1]
    assert np.allclose(shown, found, atol=1e-4)
    # Three weeks of the same devices are no surer than one.
    assert np.ptp(result.bins[1].interval) == pytest.approx(np.ptp(found[0][1:]), rel=0.02)
    printed = cli("reconstruct", release, "--column", "smokes", "--by", "period").out
    assert f"{found[2][0]:.1%} ±" in printed.partition("2027-W02")[2]
    hideleaf.export(store=tmp_path / "store", output=release, period="2027-W02")
    assert hideleaf.reconstruct(release, column="smokes").bins == result.groups[2].bins


@pytest.mark.slow
def test_numbers_sampled_questions_strings_and_baskets_have_trends(start, clock, tmp_path, cli):
    collector = start(
        """format = 1
        period = "month"
        sampling = {epsilon = 4, questions = [{columns = ["*"]}, {columns = ["*", "*"]}]}
        [columns]
        age = {method = "sample", range = [15, 89], edges = [30, 50]}
        visits = {method = "sample", values = ["Most days", "Now and then"]}
        page = {method = "discover", epsilon = 4, max_bytes = 3}
        order = {method = "basket", epsilon = 4, size = 2, items = ["Tea", "Coffee", "Croissant"]}
        """
    )
    people, release = visitors(3000).append_column("id", [range(3000)]), tmp_path / "r.parquet"
    options = {"memory": tmp_path / "memory", "person": "id", "max_epsilon": 30}
    with randomness._seeded(0):
        for page in ("old", "new"):
            clock.pass_days(31)
            rows = people.append_column("page", [[page] * 3000])
            assert hideleaf.send(rows, server=collector.url, **options).held_back == 0
    trends = collector.figures()["time"]["trends"]
    assert trends["page"]["bins"][0][0] is None and trends["page"]["bins"][0][1][0] > 0.8
    for name in ("age", "visits", "order"):
        assert all(first == second for first, second in trends[name]["bins"])
    hideleaf.export(store=tmp_path / "store", output=release)
    ages = hideleaf.reconstruct(release, column="age", by="period", plot=tmp_path / "age.png")
    assert ages.groups[0].mean == ages.groups[1].mean
    assert ages.groups[0].mean.value == pytest.approx(41, abs=3)
    pages = cli("reconstruct", release, "--column", "page", "--by", "period")
    assert pages.out.count("not found") == 2 and "the list is 2027-02's" in pages.err
    assert "holds 2 periods" in cli("mine", release, "--min-support", 0.2).err


def test_a_store_of_the_first_release_is_read_as_it_is_and_migrated_when_served(
    place, start, tmp_path
):
    """On PostgreSQL, the frozen rows are copied into the tables that the release made."""
    frozen = shutil.copytree(FROZEN / "collector-1" / "rows", tmp_path / "frozen")
    copy = database.Database(place, create=True)
    with (
        contextlib.closing(copy),
        contextlib.closing(sqlite3.connect(frozen / database.FILE_NAME)) as old,
        copy.writing() as connection,
    ):
        database.tables.create_all(connection)
        connection.exec_driver_sql("ALTER TABLE hideleaf_counts DROP COLUMN period")
        for name in database.tables.tables:
            found = old.execute(f"SELECT * FROM {name}")
            table = sql.table(name, *(sql.column(each[0]) for each in found.description))
            for row in found:
                connection.execute(table.insert().values(row))

    def exported(store):
        hideleaf.export(store=store, output=tmp_path / "release.parquet")
        return sorted(map(str, pq.read_table(tmp_path / "release.parquet").to_pylist()))

    before = exported(place)
    assert before == exported(frozen) and len(before) == 3
    request = json.loads((FROZEN / "collector-1" / "request.json").read_text())
    for reports in (4, 6):
        collector = start(FROZEN / "collector-1" / "plan.toml", place, min_batch=2, new_tokens=True)
        assert collector.served._collector.store.format == 2
        assert collector.http.post("reports", json=request).json()["duplicates"] == 3
        more = [report() for _ in range(1 if reports == 4 else 2)]
        collector.http.post("reports", json=request | {"reports": more})
        assert collector.figures()["reports"] == reports
        collector.close()
    assert len(after := exported(place)) == 6 and set(before) < set(after)


def test_the_frozen_store_of_periods_and_its_senders_memory_still_work(start, clock, tmp_path):
    folder = shutil.copytree(FROZEN / "collector-2", tmp_path / "frozen")
    collector = start(folder / "plan.toml", folder / "store", min_batch=1)
    options = {"server": collector.url, "memory": folder / "memory", "person": "id"}
    sent = hideleaf.send(folder / "table.csv", **options, max_epsilon=12)
    assert (sent.period, sent.duplicates, sent.spent) == ("2026-W52", 3, 12)
    clock.pass_days(7)
    sent = hideleaf.send(folder / "table.csv", **options, max_epsilon=12)
    assert (sent.duplicates, sent.held_back) == (0, 0)
    hideleaf.export(store=folder / "store", output=tmp_path / "release.parquet")
    weeks = {}
    for row in pq.read_table(tmp_path / "release.parquet").to_pylist():
        weeks.setdefault(row.pop("period"), set()).add(str(row))
    assert weeks["2026-W51"] != weeks["2026-W52"] == weeks["2026-W53"]


def test_the_manuals_plan_and_sender_run(clock, tmp_path, monkeypatch):
    manual = (FROZEN.parents[1] / "docs" / "collector-periods.md").read_text("utf-8")
    plan, code = (
        re.search(rf"```{kind}\n(.*?)```", manual, re.S)[1] for kind in ("toml", "python")
    )
    monkeypatch.chdir(tmp_path)
    Path("weekly.toml").write_text(plan)
    for _ in range(2):
        exec(code, names := {})
    assert (names["sender"].sent, names["sender"].spent) == (1, 2)


def test_a_flag_for_periods_needs_a_plan_that_has_one(start, tmp_path, cli):
    command = "serve", "--plan", SURVEY, "--store", tmp_path / "store"
    assert "needs a plan with a `period`" in cli(*command, "--keep-periods", 4, status=2).err
    start()
    command = "export", "--store", tmp_path / "store", "-o", tmp_path / "release.parquet"
    assert "leave out --period" in cli(*command, "--period", "2027-01", status=2).err
