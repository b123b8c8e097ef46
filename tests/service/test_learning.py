"""A collector that learns as rows arrive."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sql
from collector_samples import report, submission
from samples import customers

import hideleaf
from hideleaf.core.mechanisms import randomness
from hideleaf.core.model_file import ModelFile
from hideleaf.service.database import blocks

FROZEN = Path(__file__).parents[1] / "frozen"
TOWN_PLAN = """
format = 1
label = "y"
task = "{}"
columns = {{ y = {{ method = "keep" }}, town = {{ method = "hash" }} }}
"""


def send(collector, rows, key, **options):
    token = collector.served.sender_token
    return hideleaf.send(rows, server=collector.url, key=key, token=token, **options)


def weights(store, folder):
    hideleaf.export(store=store, output=folder / "model")
    return ModelFile.read(folder / "model").tensors["table"].copy()


@pytest.fixture
def town_plan(tmp_path, shop):
    def town_plan(task):
        (tmp_path / "plan.toml").write_text(TOWN_PLAN.format(task))
        output = tmp_path / "public.json"
        hideleaf.plan(tmp_path / "plan.toml", public=True, key=shop.key, output=output)
        return output

    return town_plan


def test_it_learns_as_well_as_train_stores_no_row_and_predicts(
    start, place, shop, public_plan, tmp_path
):
    collector = start(public_plan, place, learn=True)
    send(collector, shop.table, shop.key)
    with collector.served._collector.store.database.reading() as connection:
        assert not connection.execute(sql.select(blocks)).all()
    assert collector.http.get("export", headers=collector.analyst).status_code == 404
    model = tmp_path / "model.safetensors"
    model.write_bytes(collector.http.get("model", headers=collector.analyst).content)
    hideleaf.train(shop.release, output=tmp_path / "offline", passes=1)
    online, offline = (
        hideleaf.evaluate(each, shop.test_table, key=shop.key).log_loss
        for each in (model, tmp_path / "offline")
    )
    assert online < offline + 0.02
    assert online < collector.figures()["model"]["log_loss"] < 0.65

    rows = pq.read_table(shop.test_release).drop_columns("churned")[:5].to_pylist()
    fingerprint = collector.http.get("plan").json()["plan"]["public"]["fingerprint"]
    question = {"format": 1, "plan": fingerprint, "rows": rows}
    answer = collector.http.post("predict", json=question, headers=collector.analyst).json()
    expected = hideleaf.predict(model, shop.test_release).table[:5].to_pylist()
    assert answer["predictions"] == expected


def test_restarts_and_a_second_process_change_no_weight(start, place, shop, public_plan, tmp_path):
    parts = [customers(count, seed=count) for count in (120, 30, 40, 50, 7)]
    steady = start(public_plan, tmp_path / "steady", learn=True)
    first = start(public_plan, place, learn=True)
    token = first.served.sender_token
    for number, part in enumerate(parts):
        collector = start(public_plan, place, learn=True) if number % 2 else first
        # `send` shuffles, and both must learn the rows in one order.
        with randomness._seeded(number):
            send(steady, part, shop.key)
        with randomness._seeded(number):
            hideleaf.send(part, server=collector.url, key=shop.key, token=token)
    assert np.array_equal(weights(place, tmp_path), weights(tmp_path / "steady", tmp_path))


def test_the_served_model_moves_only_in_steps(start, shop, public_plan):
    collector = start(public_plan, learn=True, min_batch=50)

    def served():
        response = collector.http.get("model", headers=collector.analyst)
        return response.status_code, response.content, collector.figures()

    send(collector, customers(49, seed=1), shop.key)
    assert served()[0] == 409
    send(collector, customers(1, seed=2), shop.key)
    before = served()
    send(collector, customers(49, seed=3), shop.key)
    assert served() == before
    send(collector, customers(1, seed=4), shop.key)
    assert served()[1] != before[1]


@pytest.mark.parametrize(
    ("task", "labels"), [("classify", ["red", "green", "blue"]), ("regress", [100, 200, 600])]
)
def test_rows_sent_singly_teach_late_classes_and_numbers(
    start, shop, town_plan, tmp_path, task, labels
):
    rows = [{"town": town, "y": y} for town, y in zip(["Ur", "Ys", "Ai"], labels, strict=True)]
    collector = start(town_plan(task), learn=True, bits=12)
    send(collector, rows, shop.key, batch_size=1)
    collector.close()
    send(start(town_plan(task), learn=True), rows * 300, shop.key)
    assert len(weights(tmp_path / "store", tmp_path)) == 1 << 12
    found = hideleaf.predict(tmp_path / "model", rows, key=shop.key).table["prediction"].to_pylist()
    assert found == (labels if task == "classify" else pytest.approx(labels, rel=0.05))


def test_a_request_that_the_learner_refuses_leaves_no_trace(start, shop, town_plan, tmp_path):
    collector = start(town_plan("classify"), learn=True)
    send(collector, [{"town": "Ur", "y": "yes"}, {"town": "Ys", "y": "no"}], shop.key)
    before = weights(tmp_path / "store", tmp_path)
    public = collector.http.get("plan").json()["plan"]["public"]
    (field,) = (name for column in public["columns"].values() for name in column.get("fields", ()))
    good, bad = (report() | {"values": {field: 5, "y": y}} for y in ("no", "TRUE"))

    def post(*reports):
        body = submission(reports, public["fingerprint"])
        return collector.http.post("reports", json=body, headers=collector.sender)

    refusal = post(good, bad)
    assert refusal.status_code == 422 and "spelled two ways" in refusal.text
    assert np.array_equal(weights(tmp_path / "store", tmp_path), before)
    assert post(good).json()["accepted"] == 1


def test_the_frozen_learning_store_still_predicts(tmp_path):
    shutil.copytree(FROZEN / "collector-1" / "model", tmp_path / "store")
    result = hideleaf.export(store=tmp_path / "store", output=tmp_path / "model")
    assert (result.kind, result.rows) == ("model", 61)
    rows, key = [{"town": "Ur"}, {"town": "Ys"}], FROZEN / "hashed-1" / "test.key"
    scores = hideleaf.predict(tmp_path / "model", rows, key=key).table
    assert scores["p_yes"].to_pylist() == pytest.approx([0.8799, 0.1260], abs=1e-4)
