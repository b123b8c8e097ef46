import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import SECRET, customers, matches
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator

import hideleaf
from hideleaf.sklearn import TokenClassifier, TokenRegressor, TokenTransformer


def split(rows, label="churned"):
    frame = pd.DataFrame(rows)
    return frame.drop(columns=label), frame[label]


TRAINING, TEST = split(customers(4000, seed=1)), split(customers(2000, seed=2))


def test_both_estimators_do_as_well_as_the_command(shop):
    expected = hideleaf.evaluate(shop.model, shop.test_release).log_loss
    pipeline = make_pipeline(TokenTransformer(shop.key, bits=14), LogisticRegression(C=0.3))
    for estimator in (pipeline, TokenClassifier(shop.key)):
        fitted = pickle.loads(pickle.dumps(clone(estimator).fit(*TRAINING)))
        assert log_loss(TEST[1], fitted.predict_proba(TEST[0])) == pytest.approx(expected, abs=0.01)
        assert set(fitted.predict(TEST[0])) == {"no", "yes"}


def test_a_grid_search_finds_the_pairs_model():
    search = GridSearchCV(TokenClassifier(SECRET, bits=12), {"model": ["linear", "pairs"]}, cv=2)
    assert search.fit(*split(matches(1200, 1), "y")).best_params_ == {"model": "pairs"}


def test_partial_fit_takes_batches_that_lack_a_class():
    model = TokenClassifier(SECRET, bits=12)
    model.partial_fit([{"x": "c"}], [30], classes=[30, 10, 2])
    for _ in range(30):
        model.partial_fit(pd.DataFrame({"x": ["a", "b", "c"]}), [2, 10, 30])
    assert model.predict([{"x": "b"}, {"x": "a"}, {"x": "c"}]).tolist() == [10, 2, 30]
    with pytest.raises(ValueError, match="did not list"):
        model.partial_fit([{"x": "c"}], [4])


def test_sample_weights():
    model = TokenClassifier(SECRET).fit([["a"]] * 1000, [True, False] * 500, [3, 1] * 500)
    np.testing.assert_allclose(model.predict_proba([["a"]]), [[0.25, 0.75]], atol=0.03)


def test_every_row_is_kept_from_every_kind_of_table():
    frame = pd.DataFrame({"n": [1.5, None, 3.0], "t": ["a", None, "b"]}, index=[7, 8, 9])
    transformer = TokenTransformer(SECRET, bits=10).fit(frame)
    matrix = transformer.transform(frame)
    assert matrix.shape == (3, 1024)
    assert matrix.sum(axis=1).tolist() == [[2]] * 3
    for other in (frame[["t", "n"]], pl.DataFrame({"n": [1.5, None, 3], "t": ["A", None, "b"]})):
        assert (transformer.transform(other) != matrix).nnz == 0
    assert (
        TokenTransformer(SECRET).fit_transform(np.array([[1.0, np.nan], [np.nan, np.nan]])).shape[0]
        == 2
    )
    with pytest.raises(NotFittedError):
        TokenTransformer(SECRET).transform(frame)


EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "a weight scales one step of descent, where a "
    "repeated row takes several; and buckets are drafted from the rows, whatever their weights"
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [TokenClassifier, TokenRegressor, TokenTransformer])
def test_scikit_learns_own_checks(kind):
    # Fixed settings spare the time of tuning.
    quick = {} if kind is TokenTransformer else {"passes": 1, "rate": 0.5}
    check_estimator(kind(SECRET, bits=12, **quick), expected_failed_checks=EXPECTED_FAILURES)


def test_an_extra_column_is_not_scored_in_silence():
    model = TokenClassifier(SECRET, passes=1, bits=10).fit([{"x": "a"}, {"x": "b"}], [0, 1])
    with pytest.raises(ValueError, match="unseen at fit time: z"):
        model.predict(pd.DataFrame({"x": ["a"], "z": [1]}))
    with pytest.warns(UserWarning, match="unseen at fit time: z"):
        assert model.predict([{"x": "b", "z": 1}]).tolist() == [1]


@pytest.mark.parametrize("model", ["pairs", "boost"])
def test_a_regressor_can_be_mapped_from_a_file(tmp_path, model):
    X, y = split(matches(600, 1), "y")
    fitted = TokenRegressor(SECRET, model=model, passes=5 if model == "pairs" else None)
    assert fitted.fit(X, y == "match").score(X, y == "match") > 0.5
    joblib.dump(fitted, tmp_path / "model")
    assert np.array_equal(joblib.load(tmp_path / "model", "r").predict(X), fitted.predict(X))


def test_probabilities_follow_the_order_of_many_classes():
    X = [[f"v{n}"] for n in range(12)] * 5
    model = TokenClassifier(SECRET, passes=1, bits=12).fit(X, [*range(12)] * 5)
    assert model.predict(X[:12]).tolist() == [*range(12)]


def test_a_key_is_in_no_repr():
    secret = b"thirty-two very secret key bytes"
    pipeline = make_pipeline(TokenTransformer(secret), TokenClassifier().set_params(key=secret))
    shown = [repr(clone(pipeline)), repr(pipeline.get_params()), estimator_html_repr(pipeline)]
    assert all("very secret" not in text and secret.hex() not in text for text in shown)
