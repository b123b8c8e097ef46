import pickle

import numpy as np
import pytest
from samples import SECRET, customers, write_csv

import hideleaf
from hideleaf import TableError
from hideleaf.analyst.learning.changes import Change
from hideleaf.workers.tasks import Workers


@pytest.mark.parametrize("width", [2, 5])
def test_a_tree_of_averages_is_the_weighted_mean(width):
    generator = np.random.default_rng(0)
    old = generator.random((203, width), np.float32)
    added = generator.random((5, *old.shape), np.float32) * (generator.random((5, 203, 1)) < 0.3)
    a, b, c, d, e = (Change.between(old, (old + each).astype(np.float32)) for each in added)
    assert len(a.added) == added[0].any(axis=1).sum()
    mean = a.averaged(b, False).averaged(c.averaged(d, False), False).averaged(e, True)
    says = added[..., -1:]
    expected = old + (added * says).sum(axis=0) / says.sum(axis=0).clip(min=1e-30)
    mean.add_to(old)
    assert old == pytest.approx(expected, abs=1e-4)


def test_rows_that_fit_in_memory_are_learned_here(parts, scheduler, tmp_path, caplog):
    hideleaf.train(parts, output=tmp_path / "alone", passes=2)
    hideleaf.train(parts, output=tmp_path / "spread", passes=2, cluster=scheduler.client)
    assert (tmp_path / "alone").read_bytes() == (tmp_path / "spread").read_bytes()
    assert "not on the cluster" in caplog.text


@pytest.mark.slow
@pytest.mark.usefixtures("small_shares")
@pytest.mark.parametrize(("model", "passes"), [("linear", 1), ("linear", None), ("ffm", None)])
def test_rounds_come_within_a_hundredth(shop, scheduler, tmp_path, monkeypatch, model, passes):
    for name in ("SHUFFLE_FEATURES", "ORDERED_TUNING_FEATURES"):
        monkeypatch.setattr(f"hideleaf.analyst.learning.training.{name}", 100_000)
    table = write_csv(tmp_path / "rows.csv", customers(40_000, seed=10))
    asked = {"plan": shop.plan, "key": shop.key, "model": model, "passes": passes, "bits": 18}
    output, losses = tmp_path / "model", []
    for cluster in (None, scheduler.client):
        trained = hideleaf.train(table, output=output, cluster=cluster, **asked)
        assert (trained.rows, trained.measured_on) == (40_000, "progressive")
        losses.append(hideleaf.evaluate(output, shop.test_release).log_loss)
    assert losses[0] != losses[1] < 1.01 * losses[0]


@pytest.mark.usefixtures("small_shares")
def test_the_caller_gets_the_weights_once(parts, scheduler, tmp_path, monkeypatch):
    sizes, result = [], Workers.result

    def measured(workers, remote):
        sizes.append(len(pickle.dumps(value := result(workers, remote))))
        return value

    monkeypatch.setattr(Workers, "result", measured)
    asked = {"passes": 2, "bits": 16, "cluster": scheduler.client}
    assert hideleaf.train(parts, output=tmp_path / "model", **asked).rows == 4000
    assert len(sizes) > 4 and max(sizes[:-1]) < 1000 and sizes[-1] > 8 << 16


@pytest.mark.usefixtures("small_shares")
def test_a_job_leaves_nothing_on_the_cluster(shop, scheduler, tmp_path, monkeypatch):
    """Even where something, such as a traceback, still refers to its weights."""
    kept, put = [], Workers.put
    monkeypatch.setattr(Workers, "put", lambda *call: kept.append(put(*call)) or kept[-1])
    asked = {"plan": shop.plan, "key": shop.key, "passes": 1, "bits": 12, "output": tmp_path / "m"}
    hideleaf.train(shop.table, cluster=scheduler.client, **asked)
    scheduler.client.submit(int, pure=False).result()
    held = scheduler.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
    assert kept and not [name for name in held if not name.startswith("int")]


@pytest.mark.usefixtures("small_shares")
@pytest.mark.parametrize("passes", [1, 2])
def test_classes_that_only_later_files_hold_are_learned(scheduler, tmp_path, passes):
    for number, classes in enumerate(["ab", "ab", "ab", "abcd", "badc", "ea"]):
        write_csv(tmp_path / f"{number}.csv", [{"x": c, "y": c} for c in classes * 1500])
    model, rows = tmp_path / "model", f"{tmp_path}/*.csv"
    asked = {"key": SECRET, "passes": passes, "bits": 12, "cluster": scheduler.client}
    trained = hideleaf.train(rows, label="y", output=model, **asked)
    assert (trained.classes, trained.rows) == (list("abcde"), 24_000)
    assert hideleaf.evaluate(model, rows, key=SECRET).accuracy == 1


@pytest.mark.slow
@pytest.mark.usefixtures("small_shares")
def test_a_fault_in_a_late_span_names_its_row(shop, scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("hideleaf.core.tables._delimited.PIECE_BYTES", 10_000)
    rows = customers(6000, seed=1)
    rows[5900]["churned"] = ""
    asked = {"plan": shop.plan, "key": shop.key, "passes": 1, "bits": 12, "output": tmp_path / "m"}
    with pytest.raises(TableError, match=r"row 5902, .*missing"):
        hideleaf.train(write_csv(tmp_path / "rows.csv", rows), cluster=scheduler.client, **asked)
