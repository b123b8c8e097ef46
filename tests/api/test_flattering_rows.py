"""Rows that would make a model look better than it is."""

import numpy as np
import pyarrow as pa
from samples import SECRET

import hideleaf


def accounts(seed, scale=1):
    """Five neighbouring rows for each of 200 customers, who have one label each."""
    generator, owners = np.random.default_rng(seed), np.repeat(np.arange(200), 5)
    age = generator.normal(40, 10, 200).round(1)
    left = generator.logistic(size=200) < (age - 40) / 8
    names = [f"c{seed}x{each}" for each in owners]
    return pa.table({"customer": names, "age": scale * age[owners], "left": left[owners]})


def test_neighbours_of_one_customer_are_held_out_together(tmp_path):
    options = {"label": "left", "key": SECRET, "output": tmp_path / "model"}
    trained = hideleaf.train(accounts(1), model="auto", **options)
    assert trained.log_loss > 0.45
    assert hideleaf.evaluate(trained.output, accounts(2), key=SECRET).log_loss < 0.8


def test_scattered_rows_of_one_customer_get_a_warning(tmp_path, caplog):
    rows = accounts(1).take(np.random.default_rng(0).permutation(1000))
    trained = hideleaf.train(rows, model="boost", label="left", key=SECRET, output=tmp_path / "m")
    assert "looks like an id whose rows share their label" in caplog.text
    assert "guard it like the rows" in " ".join(trained.summary)


def test_a_rescaled_number_is_named(tmp_path):
    def rows(seed, scale):
        age = np.random.default_rng(seed).normal(40, 8, 4000)
        return pa.table({"age": (scale * age).round(2), "left": age > 40})

    model = hideleaf.train(rows(1, 1), label="left", key=SECRET, output=tmp_path / "m").output
    found = [hideleaf.predict(model, rows(2, scale), key=SECRET).drifted for scale in (1, 0.85)]
    assert found == [[], ["age"]]
