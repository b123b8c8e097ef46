import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file
from samples import SECRET, customers

import hideleaf
from hideleaf.core.model_file import ModelFile
from hideleaf.edge import Model

ROWS = [row for row in customers(700, seed=6) if row["monthly_spend"]]


def trained(folder, **options):
    options = {"label": "churned", "passes": 1, "bits": 18, **options}
    return hideleaf.train(ROWS[:600], key=SECRET, output=folder / "m", **options).output


@pytest.mark.parametrize(
    "options",
    [{}, {"model": "pairs"}, {"label": "hometown"}, {"label": "monthly_spend"}, {"l1": 1}],
)
def test_it_predicts_as_predict_does(tmp_path, options):
    path = trained(tmp_path, **options)
    model = Model(path, key=SECRET)
    expected = hideleaf.predict(path, ROWS[600:], key=SECRET).table.to_pylist()
    for row, scores in zip(ROWS[600:], expected, strict=True):
        number = scores.pop("prediction")
        chances = {name.removeprefix("p_"): chance for name, chance in scores.items()}
        assert model.predict(row) == pytest.approx(chances or number, abs=1e-5, rel=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"model": "pairs"}, {"label": "hometown"}, {"label": "monthly_spend"}]
)
def test_it_learns_as_resuming_does_and_saves_a_model_for_all(tmp_path, options):
    path = trained(tmp_path, **options)
    model = Model(path, key=SECRET)
    for row in ROWS[600:]:
        model.learn(row)
    model.save(tmp_path / "edge")
    hideleaf.train(ROWS[600:], resume=path, key=SECRET, output=path)
    tables = (load_file(each)["table"] for each in (tmp_path / "edge", path))
    np.testing.assert_allclose(*tables, rtol=1e-3, atol=1e-5)
    assert hideleaf.predict(tmp_path / "edge", ROWS, key=SECRET).rows == len(ROWS)


def test_its_tokens_are_those_of_a_release(shop):
    released = pq.read_table(shop.release).drop_columns("churned").to_pylist()[0]
    record = {name.upper(): cell for name, cell in customers(1, seed=1)[0].items()}
    assert Model(shop.model, key=shop.key).tokens(record) == released


def test_faults_are_named_and_no_cell_is_quoted(shop, tmp_path):
    model = Model(shop.model, key=shop.key)
    content = shop.model.read_bytes()
    (tmp_path / "cut").write_bytes(content[:-4])
    (tmp_path / "flipped").write_bytes(content[:-1] + b"\x01")
    for attempt, message in [
        (lambda: Model(shop.model, key=bytes(32)), "not the key"),
        (lambda: Model(tmp_path / "cut", key=shop.key), "cut off"),
        (lambda: Model(tmp_path / "flipped", key=shop.key), "altered"),
        (lambda: Model(shop.release, key=shop.key), "not a model"),
        (lambda: Model(trained(tmp_path, model="ffm", bits=10), key=SECRET), "linear or pairs"),
        (lambda: model.predict({"hometown": "SECRET"}), "has no"),
        (lambda: model.predict(ROWS[0] | {"monthly_spend": "SECRET"}), "not a number"),
        (lambda: model.learn(ROWS[0], "SECRET"), "none of the model's classes"),
    ]:
        with pytest.raises(hideleaf.HideleafError, match=message) as caught:
            attempt()
        assert "SECRET" not in str(caught.value)


def test_it_imports_only_the_standard_library_and_cryptography():
    code = (
        "import sys; before = set(sys.modules); import hideleaf.edge;"
        "new = {name.split('.')[0] for name in set(sys.modules) - before};"
        "print(*new - sys.stdlib_module_names)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {name for name in loaded.stdout.split() if name[0] != "_"} == {
        "hideleaf",
        "cryptography",
    }


def test_it_saves_no_claim_that_it_does_not_understand(tmp_path):
    file = ModelFile.read(trained(tmp_path))
    claims = {"privacy": {"kind": "central", "epsilon": 1}, "later": True}
    ModelFile(file.plan, {**file.model, **claims}, file.tensors).write(tmp_path / "claiming")
    model = Model(tmp_path / "claiming", key=SECRET)
    model.learn(ROWS[600])
    model.save(tmp_path / "saved")
    assert ModelFile.read(tmp_path / "saved").model == file.model
