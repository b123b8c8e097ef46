"""Each test that takes `place` runs on SQLite and on PostgreSQL."""

import contextlib
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import sqlalchemy as sql
from collector_samples import NUMBERED, SURVEY, numbered, published
from scipy import stats

import hideleaf
from hideleaf.core.mechanisms import randomness
from hideleaf.owner.sources import Source
from hideleaf.service import database
from hideleaf.service.intake import Intake
from hideleaf.service.store import RowKeeper, Store
from hideleaf.service.tokens import Tokens
from hideleaf.service.wire import RefusedError, Wire
from hideleaf.spec.headers import write_header

PLAN = published(NUMBERED)
FROZEN = Path(__file__).parents[1] / "frozen" / "collector-1"


@pytest.fixture
def opened(place):
    with contextlib.ExitStack() as stack:

        def opened(plan=PLAN, learns=False):
            store = Store.start(place, plan, learns)
            stack.callback(store.database.close)
            return store

        yield opened


def arrival(serials):
    return Wire(PLAN.sealed.public).read_reports(numbered(serials))


def add(store, *requests, min_batch=10):
    return store.add(list(map(arrival, requests)), RowKeeper(store), min_batch)


def counts(store):
    with store.database.reading() as connection:
        return store.counts(connection)


def exported(place, folder):
    hideleaf.export(store=place, output=folder / "release.parquet")
    return list(map(int, pq.read_table(folder / "release.parquet")["serial"].to_pylist()))


def test_an_id_counts_once_in_a_request_a_commit_or_a_later_run(opened, place, tmp_path):
    assert add(opened(), [1, 2, 2], [2, 3], [1]) == [2, 1, 0]
    assert add(opened(), range(2500)) == [2497]
    assert sorted(exported(place, tmp_path)) == list(range(2500))


def test_what_is_shown_moves_only_by_a_minimum_batch(opened):
    store, shown = opened(), []
    for serial in range(25):
        add(store, [serial])
        shown.append(counts(store).shown)
    assert shown == [0] * 9 + [10] * 10 + [20] * 6
    add(store, range(25, 100))
    assert counts(store) == (3, 100, 100)


def test_neither_a_step_nor_an_export_keeps_the_order_of_arrival(opened, place, tmp_path):
    store = opened()
    with randomness._seeded(0):
        for start in range(0, 2000, 100):
            add(store, range(start, start + 100), min_batch=500)
        serials = exported(place, tmp_path)
    with store.database.reading() as connection:
        steps = [list(map(int, block["serial"].to_pylist())) for block in store.rows(connection)]
    assert [len(step) for step in steps] == [500] * 4
    for order in (serials, *steps):
        assert stats.kendalltau(order, range(len(order))).pvalue > 1e-6
    assert pq.read_schema(tmp_path / "release.parquet").names == ["serial"]
    assert Source(tmp_path / "release.parquet", {}).release.shuffled


def test_two_collectors_share_a_store(opened, place, tmp_path):
    def offer(store):
        return sum(add(store, range(start, start + 9))[0] for start in range(0, 200, 7))

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(offer, [opened(), opened()])) == 205
    assert sorted(exported(place, tmp_path)) == list(range(205))


def test_a_refused_request_leaves_no_id_and_fails_no_other(opened):
    class Choosy(RowKeeper):
        def keep(self, connection, rows, before, step):
            if "13" in rows["serial"].to_pylist():
                raise RefusedError("unlucky")
            super().keep(connection, rows, before, step)

    store = opened()
    with contextlib.closing(Intake(store, Choosy(store), 10)) as intake:
        # While another writer holds the store, the requests queue up for one commit.
        with store.database.writing():
            futures = [intake.submit(arrival(each)) for each in ([1], [2], [12, 13], [3])]
        assert [bool(future.exception()) for future in futures] == [False, False, True, False]
    assert add(store, [1, 2, 3], [12, 13]) == [0, 2]


def test_a_store_refuses_a_changed_plan_but_takes_new_wording(opened):
    text = SURVEY.read_text("utf-8")
    collection = opened(published(text)).collection
    reworded = opened(published(text.replace("How old are you?", "Your age?")))
    assert reworded.plan.sealed.public.columns["age"].question == "Your age?"
    assert reworded.collection == collection
    for old, new in [("1.5", "1.6"), ("89", "90"), ("Soup", "Stew"), ("s.age", "s.years")]:
        with pytest.raises(hideleaf.MismatchError, match="another plan"):
            opened(published(text.replace(old, new)))
    with pytest.raises(hideleaf.MismatchError, match="without `learn=True`"):
        opened(published(text), learns=True)


def test_tokens_last_until_renewed_and_only_digests_are_in_the_database(opened):
    first, second, third = (Tokens(opened()) for _ in range(3))
    assert not first.admits("analyst", "")
    assert first.issue(renew=False) and not second.issue(renew=False)
    analyst, sender = first.known["analyst"], first.known["sender"]
    assert second.admits("analyst", analyst) and not second.admits("analyst", sender)
    with opened().database.reading() as connection:
        assert analyst not in str(connection.execute(sql.select(database.notes)).all())
    assert third.issue(renew=True) and not third.admits("analyst", analyst)


@pytest.mark.parametrize("fault", ["flipped", "lost", "newer"])
def test_a_damaged_or_newer_store_is_refused(opened, place, tmp_path, fault):
    store, blocks, notes = opened(), database.blocks, database.notes
    add(store, range(10)), add(store, range(10, 20))
    with store.database.writing() as connection:
        content = connection.scalar(sql.select(blocks.c.content))
        flipped = content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
        newer = write_header("store", 3, {})
        changes = {
            "flipped": blocks.update().values(content=flipped),
            "lost": blocks.delete().where(blocks.c.number == 1),
            "newer": notes.update().where(notes.c.name == "store").values(content=newer),
        }
        connection.execute(changes[fault])
    cause = "needs a newer hideleaf" if fault == "newer" else "cut off or altered"
    with pytest.raises(hideleaf.StoredFileError, match=cause):
        exported(place, tmp_path)
    assert not (tmp_path / "release.parquet").exists()


def test_a_commit_waits_for_the_disk(opened):
    store = opened()
    with store.database.writing() as connection:
        if store.database.folder:
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
        else:
            name = connection.exec_driver_sql("SELECT current_database()").scalar()
            connection.exec_driver_sql(f"ALTER DATABASE {name} SET synchronous_commit = off")
    if not store.database.folder:
        with opened().database.reading() as connection:
            assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"


def test_export_names_an_absent_or_empty_store(opened, place, tmp_path, cli):
    command = "export", "--store", place, "-o", tmp_path / "release.parquet"
    assert "holds no store" in cli(*command, status=2).err
    opened()
    assert "does not hold any report yet" in cli(*command, status=2).err


def test_a_store_that_cannot_be_used_gives_one_sentence(tmp_path, cli):
    store = Store.start(tmp_path / "store", PLAN)
    add(store, range(5000))
    store.database.close()
    file, output = tmp_path / "store" / database.FILE_NAME, tmp_path / "release.parquet"
    assert "also an input" in cli("export", "--store", file.parent, "-o", file, status=2).err
    file.write_bytes(file.read_bytes()[:20_000])
    for place, cause in [
        (file.parent, "cannot be used (SQLITE_CORRUPT)"),
        (file, "is a file"),
        ("mysql://ada:hunter2@127.0.0.1/db", "takes a folder, or a URL"),
    ]:
        message = cli("export", "--store", place, "-o", output, status=2).err
        assert cause in message and "hunter2" not in message


def test_a_backup_of_a_running_store_is_a_store(tmp_path):
    store = Store.start(tmp_path / "store", PLAN)
    add(store, range(15)), add(store, [15])
    (tmp_path / "copy").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "store" / database.FILE_NAME)) as live:
        live.execute("VACUUM INTO ?", [str(tmp_path / "copy" / database.FILE_NAME)])
    store.database.close()
    assert sorted(exported(tmp_path / "copy", tmp_path)) == list(range(16))


def test_the_frozen_store_and_request_still_work(tmp_path, start):
    shutil.copytree(FROZEN / "rows", tmp_path / "store")
    collector = start(FROZEN / "plan.toml", min_batch=2)
    body, headers = (FROZEN / "request.json").read_bytes(), {"Content-Type": "application/json"}
    receipt = collector.http.post("reports", content=body, headers=headers).json()
    assert receipt == {"accepted": 0, "duplicates": 3}
    assert collector.figures()["reports"] == 2
    hideleaf.export(store=tmp_path / "store", output=tmp_path / "release.parquet")
    assert pq.read_table(tmp_path / "release.parquet").sort_by("age").to_pydict() == {
        "age": [-3.0, 27.0, 90.0],
        "order": [b"\x00", b"\x09", b"\x80"],
        "visits": ["Most days", "Every week", "Now and then"],
    }
