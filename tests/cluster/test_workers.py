import time
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from samples import SECRET, customers, write_csv

import hideleaf
from hideleaf import HideleafError, TableError
from hideleaf.core.folder_writer import Folder
from hideleaf.owner.sources import open_release
from hideleaf.workers import tasks


def test_tokens_equal_one_machines(shop, parts):
    assert len(list(parts.glob("part-*"))) == 4
    assert pq.read_table(parts).to_pydict() == pq.read_table(shop.release).to_pydict()


def test_min_count_counts_across_files(shop, files, scheduler, tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text('format = 1\n[columns.branch_office]\nmethod = "hash"\nmin_count = 40\n')
    hideleaf.protect(files, plan=plan, key=shop.key, output=tmp_path / "one")
    hideleaf.protect(
        files, plan=plan, key=shop.key, output=tmp_path / "many", cluster=scheduler.client
    )
    tokens = pq.read_table(tmp_path / "many")
    assert tokens.to_pydict() == pq.read_table(tmp_path / "one").to_pydict()
    assert 30 < len(tokens[0].unique()) < 70


def test_scores_equal_one_machines(shop, files, parts, scheduler):
    alone = hideleaf.evaluate(shop.model, shop.release)
    for source in (parts, files):
        spread = hideleaf.evaluate(shop.model, source, key=shop.key, cluster=scheduler.client)
        for name in ("rows", "log_loss", "auc", "accuracy", "mean_prediction"):
            assert getattr(spread, name) == pytest.approx(getattr(alone, name))
        assert spread.intervals["log_loss"] == pytest.approx(alone.intervals["log_loss"])
    asked = {"key": shop.key, "id": "hometown"}
    spread = hideleaf.predict(shop.model, files, cluster=scheduler.client, **asked)
    assert spread.table == hideleaf.predict(shop.model, shop.table, **asked).table


@pytest.mark.usefixtures("small_shares")
def test_the_key_stays_here_when_the_rows_are_a_release(shop, parts, scheduler, monkeypatch):
    sent, pack = [], tasks._Parcel.of
    monkeypatch.setattr(tasks._Parcel, "of", lambda job: sent.append(pack(job)) or sent[-1])
    hideleaf.evaluate(shop.model, parts, key=shop.key, cluster=scheduler.client)
    hideleaf.predict(shop.model, parts, key=shop.key, cluster=scheduler.client)
    hideleaf.train(
        parts, key=shop.key, passes=1, output=parts.parent / "model", cluster=scheduler.client
    )
    assert sent and not any(SECRET in parcel.content for parcel in sent)
    hideleaf.evaluate(shop.model, shop.table, key=shop.key, cluster=scheduler.client)
    assert any(SECRET in parcel.content for parcel in sent)


def test_no_two_files_or_runs_share_their_coins(scheduler, survey, tmp_path):
    table = write_csv(tmp_path / "same.csv", [{"hometown": "Kraków", "monthly_spend": 5}] * 200)
    for run in "ab":
        hideleaf.protect([table] * 2, plan=survey, output=tmp_path / run, cluster=scheduler.client)
    reports = [pq.read_table(part)["monthly_spend"] for part in tmp_path.glob("*/part-*")]
    assert len({tuple(each.to_pylist()) for each in reports}) == 4


def test_mining_equals_one_machines(scheduler, tmp_path):
    generator, clear = np.random.default_rng(0), tmp_path / "clear"
    clear.mkdir()
    for number in range(3):
        items = np.array(list("ABCDEFG" if number else "gfe"))
        baskets = (items[generator.random(len(items)) < 0.6] for _ in range(500))
        (clear / f"{number}.csv").write_text("\n".join(",".join(basket) for basket in baskets))
    plan, release = tmp_path / "plan.toml", tmp_path / "release"
    hideleaf.plan(clear, baskets=True, epsilon=12, output=plan)
    hideleaf.protect(clear, plan=plan, output=release, cluster=scheduler.client)
    for source in (clear, release):
        alone = hideleaf.mine(source, min_support=0.1)
        assert max(len(itemset.items) for itemset in alone.itemsets) > 1
        assert hideleaf.mine(source, min_support=0.1, cluster=scheduler.client) == alone


@pytest.mark.parametrize(
    ("label", "message"), [("", r"1\.csv, row 2, .*missing"), ("y", r"1\.csv, .*two ways")]
)
def test_a_fault_in_one_file_leaves_no_folder(shop, scheduler, tmp_path, label, message):
    rows = customers(50, seed=3)
    tables = [
        write_csv(tmp_path / "0.csv", rows),
        write_csv(tmp_path / "1.csv", [{**rows[0], "churned": label}]),
    ]
    with pytest.raises(TableError, match=message):
        hideleaf.protect(
            tables, plan=shop.plan, key=shop.key, output=tmp_path / "out", cluster=scheduler.client
        )
    assert not (tmp_path / "out").exists()


def test_no_worker_writes_after_a_failure(shop, scheduler, tmp_path, monkeypatch):
    rows, write, outcomes = customers(50, seed=3), Folder.write_part, []
    tables = [write_csv(tmp_path / f"{number}.csv", rows) for number in range(9)]
    write_csv(tables[0], [{**rows[0], "churned": ""}])

    def slowly(folder, number, *arguments):
        time.sleep(0.3 * bool(number))
        outcomes.append("ends")
        return write(folder, number, *arguments)

    monkeypatch.setattr(Folder, "write_part", slowly)
    with pytest.raises(TableError):
        hideleaf.protect(
            tables, plan=shop.plan, key=shop.key, output=tmp_path / "out", cluster=scheduler.client
        )
    assert not any(scheduler.client.processing().values())
    assert 1 < len(outcomes) < 9 and not (tmp_path / "out").exists()


def test_plain_tcp_gets_a_warning_only_where_secrets_travel(shop, parts, scheduler, caplog):
    hideleaf.evaluate(shop.model, parts, key=shop.key, cluster=scheduler.client)
    assert "TLS" not in caplog.text
    hideleaf.evaluate(shop.model, shop.table, key=shop.key, cluster=scheduler.client)
    assert "no TLS" in caplog.text


@pytest.mark.usefixtures("small_shares")
def test_one_file_is_cut_among_the_workers(shop, scheduler, tmp_path):
    release, owner = tmp_path / "release", {"plan": shop.plan, "key": shop.key}
    hideleaf.protect(shop.table, output=release, cluster=scheduler.client, **owner)
    assert len(list(release.glob("part-*"))) == 3
    assert pq.read_table(release).to_pydict() == pq.read_table(shop.release).to_pydict()
    hideleaf.protect(shop.table, output=tmp_path / "one", **owner)
    for source in (shop.table, tmp_path / "one"):
        spread = hideleaf.predict(shop.model, source, key=shop.key, cluster=scheduler.client)
        assert spread.table[0].num_chunks >= 3
        assert spread.table == hideleaf.predict(shop.model, source, key=shop.key).table


@pytest.mark.usefixtures("small_shares")
def test_a_file_that_cannot_be_cut_gets_a_notice(shop, scheduler, caplog):
    asked = {"key": shop.key, "encoding": "utf-8", "cluster": scheduler.client}
    assert hideleaf.evaluate(shop.model, shop.table, **asked).rows == 4000
    assert "only 1 of the 3 workers" in caplog.text


@pytest.mark.usefixtures("small_shares")
@pytest.mark.parametrize("shuffle", [False, True])
def test_an_order_that_tells_is_noticed_across_spans(scheduler, survey, tmp_path, caplog, shuffle):
    towns = ["Zürich", "São Paulo", "Kraków"]
    rows = [{"hometown": town, "monthly_spend": 5} for town in towns for _ in range(3000)]
    table, output = write_csv(tmp_path / "sorted.csv", rows), tmp_path / "out"
    hideleaf.protect(table, plan=survey, output=output, shuffle=shuffle, cluster=scheduler.client)
    assert ("order of the rows tells" in caplog.text) != shuffle


def test_a_shuffle_mixes_all_the_files(scheduler, tmp_path, monkeypatch):
    """Of 3,000 rows. The three chi-squares raise a false alarm less than once in a million runs."""
    monkeypatch.setattr("hideleaf.workers.shuffling.BYTES_DEALT_AT_ONCE", 1)
    plan, output, left = tmp_path / "plan.toml", tmp_path / "out", []
    plan.write_text('format = 1\n[columns.n]\nmethod = "keep"\n')
    tables = [
        write_csv(tmp_path / f"{start}.csv", [{"n": f"row{n}"} for n in range(start, start + 1000)])
        for start in (0, 1000, 2000)
    ]
    finish = Folder.finish

    def finish_after_a_look(folder, numbers):
        left.extend(path.read_bytes() for path in output.glob(".*.part"))
        finish(folder, numbers)

    monkeypatch.setattr(Folder, "finish", finish_after_a_look)
    result = hideleaf.protect(
        tables, plan=plan, output=output, shuffle=True, cluster=scheduler.client
    )
    origins = np.array([int(cell[3:]) for cell in pq.read_table(output)["n"].to_pylist()])
    assert result.rows == 3000 and sorted(origins) == list(range(3000))
    sixths = origins // 500
    for before in (np.arange(3000) // 500, np.arange(3000) % 6, np.roll(sixths, 1)):
        counts = np.array(list(Counter(zip(before, sixths, strict=True)).values()))
        assert len(counts) == 36 and ((counts - 3000 / 36) ** 2).sum() / (3000 / 36) < 80
    assert open_release(output).shuffled and len(list(output.iterdir())) == 4
    assert len(left) == 3 and not any(b"row1" in content for content in left)


def test_what_a_cluster_cannot_do_is_refused(shop, scheduler, tmp_path):
    owner = {"plan": shop.plan, "key": shop.key, "output": tmp_path / "out"}
    with pytest.raises(HideleafError, match="in memory"):
        hideleaf.protect(customers(5, seed=1), cluster=scheduler.client, **owner)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_local_cluster_from_the_command_line(shop, parts, cli):
    result = cli("evaluate", shop.model, parts, "--cluster", "local", "--json")
    assert result.json["rows"] == 4000
