"""Estimators that 0.1.0 pickled still load, predict and learn.

A pickle names private classes and their attributes, so this fails when one is renamed or moved.
Running this file under that release made the frozen files. Never mend a failure by a new run.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from hideleaf.sklearn import TokenClassifier, TokenTransformer

FOLDER = Path(__file__).parents[1] / "frozen" / "sklearn-1"
RECORDS = [
    {
        "town": ["Leeds", "York", "Hull"][n % 3],
        "height": 150.5 + n % 40,
        "day": f"2024-02-{1 + n % 28:02}",
    }
    for n in range(240)
]
LABELS = ["yes" if n % 3 == 0 or n % 40 > 30 else "no" for n in range(240)]


def readings(classifier, transformer):
    asked = RECORDS[:6]
    before = classifier.predict_proba(asked).tolist()
    classifier.partial_fit(RECORDS[:50], LABELS[:50])
    return {
        "tokens": transformer.transform(asked).indices.tolist(),
        "probabilities": before,
        "after partial_fit": classifier.predict_proba(asked).tolist(),
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickled_estimators_behave_as_they_did():
    found = readings(*pickle.loads((FOLDER / "estimators.pickle").read_bytes()))
    for name, expected in json.loads((FOLDER / "readings.json").read_text()).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-4, err_msg=name)


if __name__ == "__main__":
    key = bytes(range(32))
    estimators = TokenClassifier(key, model="pairs", bits=8), TokenTransformer(key, bits=8)
    fitted = [estimator.fit(RECORDS, LABELS) for estimator in estimators]
    FOLDER.mkdir()
    (FOLDER / "estimators.pickle").write_bytes(pickle.dumps(fitted))
    (FOLDER / "readings.json").write_text(json.dumps(readings(*fitted)) + "\n")
