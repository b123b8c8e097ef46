import dataclasses
import os
import pickle
import signal

import numpy as np
import pyarrow.parquet as pq
import pytest
from samples import SECRET, customers, write_csv

import hideleaf
from hideleaf import HideleafError, TableError
from hideleaf.workers import cluster as _workers

RANDOMIZED = """format = 1
[columns.hometown]
method = "randomize"
values = ["Zürich", "São Paulo", "Kraków"]
epsilon = 1.0
[columns.monthly_spend]
method = "randomize"
range = [0, 1000]
epsilon = 1.0
"""


@pytest.fixture(scope="module")
def parts(shop, files, scheduler, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    hideleaf.protect(files, plan=shop.plan, key=shop.key, output=folder, cluster=scheduler.address)
    return folder


@pytest.fixture
def too_long_to_hold(monkeypatch):
    monkeypatch.setattr("hideleaf.analyst.learning.training.SHUFFLE_FEATURES", 20_000)


@pytest.fixture
def one_worker_dies(scheduler, monkeypatch, tmp_path):
    """SIGKILL a worker once it has done a file, and before it can say so."""
    run, died = _workers._run, tmp_path / "died"

    def run_and_die(job, part):
        outcome = run(job, part)
        try:
            with died.open("xb") as file:
                written = tmp_path.glob("release/part-*")
                pickle.dump({path.name: path.read_bytes() for path in written}, file)
        except FileExistsError:
            return outcome
        if (tmp_path / "release").exists():
            (tmp_path / "release/.left.part").touch()
        return os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(_workers, "_run", run_and_die)
    yield died
    assert died.exists()
    scheduler.client.wait_for_workers(2, timeout=60)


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


def test_rows_that_fit_in_memory_are_learned_here(parts, scheduler, tmp_path, caplog):
    hideleaf.train(parts, output=tmp_path / "alone")
    hideleaf.train(parts, output=tmp_path / "spread", cluster=scheduler.client)
    assert (tmp_path / "alone").read_bytes() == (tmp_path / "spread").read_bytes()
    assert "not on the cluster" in caplog.text


@pytest.mark.parametrize("model", ["linear", "ffm"])
@pytest.mark.slow
def test_rounds_come_within_a_hundredth(shop, scheduler, tmp_path, monkeypatch, model):
    monkeypatch.setattr("hideleaf.analyst.learning.training.SHUFFLE_FEATURES", 100_000)
    tables = [write_csv(tmp_path / f"{n}.csv", customers(5000, seed=10 + n)) for n in range(8)]
    release, output, losses = tmp_path / "release", tmp_path / "model", []
    hideleaf.protect(tables, plan=shop.plan, key=shop.key, output=release, cluster=scheduler.client)
    for cluster in (None, scheduler.client):
        trained = hideleaf.train(release, model=model, output=output, cluster=cluster)
        assert (trained.rows, trained.measured_on) == (40_000, "progressive")
        losses.append(hideleaf.evaluate(output, shop.test_release).log_loss)
    assert losses[0] != losses[1] < 1.01 * losses[0]


def test_classes_that_only_later_files_hold_are_learned(scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("hideleaf.analyst.learning.training.SHUFFLE_FEATURES", 2000)
    for number, classes in enumerate(["ab", "ab", "abcd", "badc"]):
        write_csv(tmp_path / f"{number}.csv", [{"x": c, "y": c} for c in classes * 300])
    model, rows = tmp_path / "model", f"{tmp_path}/*.csv"
    trained = hideleaf.train(rows, label="y", key=SECRET, output=model, cluster=scheduler.client)
    assert trained.classes == list("abcd")
    assert hideleaf.evaluate(model, rows, key=SECRET).accuracy == 1


@pytest.mark.usefixtures("too_long_to_hold")
def test_the_key_stays_here_when_the_rows_are_a_release(shop, parts, scheduler, monkeypatch):
    sent, pack = [], _workers._Parcel.of
    monkeypatch.setattr(_workers._Parcel, "of", lambda job: sent.append(pack(job)) or sent[-1])
    hideleaf.evaluate(shop.model, parts, key=shop.key, cluster=scheduler.client)
    hideleaf.predict(shop.model, parts, key=shop.key, cluster=scheduler.client)
    hideleaf.train(
        parts, key=shop.key, passes=1, output=parts.parent / "model", cluster=scheduler.client
    )
    assert sent and not any(SECRET in parcel.content for parcel in sent)
    hideleaf.evaluate(shop.model, shop.table, key=shop.key, cluster=scheduler.client)
    assert any(SECRET in parcel.content for parcel in sent)


@pytest.mark.usefixtures("too_long_to_hold")
@pytest.mark.slow
def test_a_killed_worker_does_not_change_the_model(parts, scheduler, tmp_path, request):
    asked = {"passes": 2, "cluster": scheduler.client}
    hideleaf.train(parts, output=tmp_path / "calm", **asked)
    request.getfixturevalue("one_worker_dies")
    hideleaf.train(parts, output=tmp_path / "killed", **asked)
    assert (tmp_path / "calm").read_bytes() == (tmp_path / "killed").read_bytes()


def test_a_retried_file_gets_the_same_reports(files, scheduler, tmp_path, one_worker_dies):
    plan, release = tmp_path / "plan.toml", tmp_path / "release"
    plan.write_text(RANDOMIZED, encoding="utf-8")
    result = hideleaf.protect(files, plan=plan, output=release, cluster=scheduler.client)
    first_tries = pickle.loads(one_worker_dies.read_bytes())
    assert first_tries
    assert first_tries == {name: (release / name).read_bytes() for name in first_tries}
    assert len(list(release.iterdir())) == 5
    alone = hideleaf.protect(files, plan=plan, output=tmp_path / "alone")
    assert dataclasses.replace(result, output=alone.output) == alone
    asked = {"column": "monthly_spend", "by": "hometown"}
    spread = hideleaf.reconstruct(release, cluster=scheduler.client, **asked)
    assert spread == hideleaf.reconstruct(release, **asked)


def test_no_two_files_or_runs_share_their_coins(scheduler, tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text(RANDOMIZED, encoding="utf-8")
    table = write_csv(tmp_path / "same.csv", [{"hometown": "Kraków", "monthly_spend": 5}] * 200)
    for run in "ab":
        hideleaf.protect([table] * 2, plan=plan, output=tmp_path / run, cluster=scheduler.client)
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


def test_what_a_cluster_cannot_do_is_refused(shop, scheduler, tmp_path):
    owner = {"plan": shop.plan, "key": shop.key, "output": tmp_path / "out"}
    with pytest.raises(HideleafError, match="`shuffle=True`"):
        hideleaf.protect(shop.table, shuffle=True, cluster=scheduler.client, **owner)
    with pytest.raises(HideleafError, match="in memory"):
        hideleaf.protect(customers(5, seed=1), cluster=scheduler.client, **owner)
    assert not list(tmp_path.iterdir())


def test_a_local_cluster_from_the_command_line(shop, parts, cli):
    result = cli("evaluate", shop.model, parts, "--cluster", "local", "--json")
    assert result.json["rows"] == 4000
