"""A plan that gains a column, and a release that passes through other tools."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from samples import customers
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import hideleaf
from hideleaf import HideleafError, MismatchError, StoredFileError, TableError

WIDER = [{"hint": f"says {row['churned']}", **row} for row in customers(1000, seed=3)]


@pytest.fixture(scope="module")
def later(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("later")
    files = SimpleNamespace(plan=folder / "plan.toml", release=folder / "release")
    assert hideleaf.plan(WIDER, extend=shop.model, key=shop.key, output=files.plan).added == [
        "hint"
    ]
    hideleaf.protect(WIDER, plan=files.plan, key=shop.key, output=files.release)
    return files


def test_old_columns_keep_their_tokens_and_an_old_model_its_scores(shop, later, tmp_path, caplog):
    hideleaf.protect(WIDER, plan=shop.plan, key=shop.key, output=tmp_path / "narrow")
    narrow = pq.read_table(tmp_path / "narrow")
    assert pq.read_table(later.release, columns=narrow.column_names).equals(narrow)
    expected = hideleaf.predict(shop.model, tmp_path / "narrow").table
    assert hideleaf.predict(shop.model, later.release).table == expected
    assert "before 1 column(s) were added" in caplog.text
    resumed = hideleaf.train(later.release, resume=shop.model, output=tmp_path / "model")
    assert hideleaf.evaluate(resumed.output, shop.test_release).auc > 0.75


def test_old_and_new_releases_train_together(shop, later, tmp_path):
    both = hideleaf.train([shop.release, later.release], passes=3, output=tmp_path / "model")
    assert both.rows == 5000
    new = hideleaf.evaluate(both.output, WIDER, key=shop.key)
    assert (new.auc > 0.99, new.drifted) == (True, [])
    assert hideleaf.evaluate(both.output, shop.test_release).auc > 0.78
    hideleaf.train(later.release, passes=1, bits=10, output=tmp_path / "new")
    with pytest.raises(MismatchError, match="lacks some of the columns"):
        hideleaf.predict(tmp_path / "new", shop.test_release)


def test_a_plan_is_extended_twice_or_by_hand_and_with_min_count(shop, tmp_path):
    rows = [row | {"tags": "red blue", "code": n % 300} for n, row in enumerate(WIDER)]
    plans = [tmp_path / f"{n}.toml" for n in range(3)]
    plans[0].write_text(shop.plan.read_text() + "min_count = 5\n")
    hideleaf.plan(rows, extend=plans[0], columns=["hint"], output=plans[1])
    plans[2].write_text(
        plans[1].read_text() + '[columns.tags]\nmethod = "hash"\nas = "words"\nmin_count = 5\n'
        '[columns.code]\nmethod = "keep"\n'
    )
    releases = [
        hideleaf.protect(rows, plan=plan, key=shop.key, output=plan.with_suffix("")).output
        for plan in plans
    ]
    for trained_on in (releases[0], releases):
        model = hideleaf.train(trained_on, passes=1, bits=14, output=tmp_path / "model").output
        assert hideleaf.evaluate(model, releases).auc > 0.75


def test_a_second_draft_is_refused_with_the_remedy(shop, tmp_path):
    hideleaf.plan(WIDER, label="churned", output=tmp_path / "plan")
    hideleaf.protect(WIDER, plan=tmp_path / "plan", key=shop.key, output=tmp_path / "new")
    for releases in ([shop.release, tmp_path / "new"], [tmp_path / "new", shop.release]):
        with pytest.raises(MismatchError, match=f"--extend {shop.release}"):
            hideleaf.train(releases, output=tmp_path / "model")
    with pytest.raises(HideleafError, match="no column to add"):
        hideleaf.plan(shop.test_table, extend=shop.plan)


def rewritten(tool, release, path):
    """Keep the rows of one class."""
    query = f"select * from '{release}' where churned = 'yes'"
    if tool == "pandas":
        return pd.read_parquet(release).query("churned == 'yes'")
    if tool == "polars":
        return pl.read_parquet(release).filter(churned="yes")
    if tool == "duckdb":
        return pytest.importorskip("duckdb").sql(query)
    pytest.importorskip("duckdb").sql(query).write_parquet(str(path))
    return path


@pytest.mark.parametrize("tool", ["pandas", "polars", "duckdb", "file"])
def test_a_filtered_release_works_again_with_its_plan(shop, tmp_path, tool):
    rows = rewritten(tool, shop.test_release, tmp_path / "part.parquet")
    with pytest.raises(StoredFileError, match="`plan=`"):
        hideleaf.predict(shop.model, rows)
    kept = hideleaf.features(shop.test_release, bits=8).y == "yes"
    expected = hideleaf.predict(shop.model, shop.test_release).table.filter(kept)
    assert hideleaf.predict(shop.model, rows, plan=shop.test_release).table == expected


def test_a_split_release_trains_with_no_key_and_damage_is_refused(shop, later, tmp_path):
    frame, model = pd.read_parquet(shop.release), tmp_path / "model"
    hideleaf.train(frame[:3000], plan=shop.release, passes=2, output=model)
    assert hideleaf.evaluate(model, frame[3000:], plan=model).auc > 0.78
    with pytest.raises(MismatchError, match="does not have the hashed columns"):
        hideleaf.train(frame, plan=later.release, output=model)
    field = frame.select_dtypes("uint32").columns[0]
    for cell in (None, -1, "Leeds"):
        with pytest.raises(TableError, match="not as the release had them") as caught:
            hideleaf.train(frame[:5].assign(**{field: cell}), plan=shop.release, output=model)
        assert "Leeds" not in str(caught.value)


def test_a_release_as_a_matrix_serves_another_learner(shop):
    data, test = (hideleaf.features(each, bits=14) for each in (shop.release, shop.test_release))
    chances = LogisticRegression(C=0.3).fit(data.X, data.y).predict_proba(test.X)
    expected = hideleaf.evaluate(shop.model, shop.test_release).log_loss
    assert log_loss(test.y, chances) == pytest.approx(expected, abs=0.01)


def test_a_release_as_a_frame_has_its_tokens_as_categories(shop):
    frame, stored = (
        hideleaf.features(shop.release, format="pandas").X,
        pd.read_parquet(shop.release),
    )
    assert list(frame) == list(stored.drop(columns="churned"))
    for name in frame:
        if frame[name].dtype == "category":
            assert np.array_equal(frame[name].astype("int64"), stored[name])
        else:
            assert frame[name][0].split() == list(map(str, stored[name][0]))
