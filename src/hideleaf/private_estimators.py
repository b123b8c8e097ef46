"""scikit-learn estimators under central differential privacy. `hideleaf.sklearn` exports them."""

import contextlib
import json
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from hideleaf.analyst.additive import AdditiveModel
from hideleaf.core.arrays import Array
from hideleaf.curator.terms import PrivacyTerms
from hideleaf.models import open_model
from hideleaf.owner.curating import ClearTable, curating
from hideleaf.owner.drafting import Goal
from hideleaf.owner.estimator_input import LABEL, as_table, with_columns
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.output import PathName


class _Private(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[str]

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        delta: float | None = None,
        person: str | None = None,
        ledger: PathName | None = None,
        budget: float | None = None,
    ) -> None:
        self.epsilon, self.delta, self.person = epsilon, delta, person
        self.ledger, self.budget = ledger, budget

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.non_deterministic = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Each call spends `epsilon` again."""
        from hideleaf.curator.training import train_additive

        terms = PrivacyTerms(self.epsilon, self.delta, self.person, self.ledger, self.budget)
        validate_data(self, X, skip_check_array=True)
        # A saved model looks for its label under this name.
        name = getattr(y, "name", None)
        label = name if isinstance(name, str) and name not in getattr(X, "columns", ()) else LABEL
        y, notes = column_or_1d(y, warn=True), list[str]()
        source = Source(with_columns(X, {label: y}), {})
        clear = ClearTable(source, Goal(label, self._task), None, None, self.person)
        with curating(clear, terms, "train", notes) as (table, domain):
            model = train_additive(table, domain, notes).model
        assert domain.label
        self._adopt(model, list(domain.label.binning.values))
        return self

    def _adopt(self, model: AdditiveModel, classes: list[str]) -> None:
        self._model, self.privacy_ = model, model.privacy
        if model.classes:
            self.classes_, self._order = np.unique(_typed(classes), return_index=True)

    def save(self, path: PathName) -> None:
        """Write a model that every hideleaf command can use."""
        check_is_fitted(self, "privacy_")
        self._model.to_file().write(path)

    @classmethod
    def load(cls, path: PathName) -> Self:
        """Open a model that `save` or `hideleaf train --epsilon` wrote."""
        model = open_model(path)
        if not isinstance(model, AdditiveModel) or model.plan.public.task != cls._task:
            raise StoredFileError(f"{path} holds no additive model that can {cls._task}")
        estimator = cls(model.privacy.epsilon, delta=model.privacy.delta)
        estimator._adopt(model, model.classes)
        return estimator

    def _margins(self, X: Any) -> Array:
        check_is_fitted(self, "privacy_")
        batches = as_table(X).batches(list(self._model.binnings))
        return np.vstack([self._model.margins(batch) for batch in batches])


def _typed(classes: list[str]) -> Array:
    """The type follows from the classes that were found, since one row can change that of `y`."""
    with contextlib.suppress(ValueError):
        values = [json.loads(each) for each in classes]
        if all(isinstance(each, int | float) for each in values):
            return np.array(values)
    return np.array(classes)


class PrivateClassifier(ClassifierMixin, _Private):  # type: ignore[misc]
    """The model of `hideleaf train --epsilon`, for classes. Fitted, it is safe to hand to anyone.

    `classes_` has those that stand out from the noise, as numbers or booleans if all read as such.

    Args:
        epsilon: The privacy loss of each `fit`.
        delta: The probability with which that guarantee may fail. By default 1e-6.
        person: The column that tells people apart, to protect all the rows of each.
        ledger: A file that is charged for each `fit`, and refuses it past the budget.
        budget: The total epsilon that the ledger allows. It is remembered.

    Example:
        >>> from hideleaf.sklearn import PrivateClassifier
        >>> records, labels = [{"town": "Leeds"}, {"town": "York"}] * 2000, ["no", "yes"] * 2000
        >>> PrivateClassifier(1.0).fit(records, labels).predict([{"town": "York"}]).tolist()
        ['yes']
    """

    _task = "classify"

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(special.softmax(self._margins(X), axis=1)[:, self._order])

    def predict(self, X: Any) -> Array:
        places = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[places])


class PrivateRegressor(RegressorMixin, _Private):  # type: ignore[misc]
    """The model of `hideleaf train --epsilon`, for a number. Fitted, it is safe to hand to anyone.

    Args:
        epsilon: The privacy loss of each `fit`.
        delta: The probability with which that guarantee may fail. By default 1e-6.
        person: The column that tells people apart, to protect all the rows of each.
        ledger: A file that is charged for each `fit`, and refuses it past the budget.
        budget: The total epsilon that the ledger allows. It is remembered.

    Example:
        >>> from hideleaf.sklearn import PrivateRegressor
        >>> records, rents = [{"town": "Leeds"}, {"town": "York"}] * 4000, [700, 900] * 4000
        >>> PrivateRegressor(1.0).fit(records, rents).predict([{"town": "York"}]).round(-2).tolist()
        [900.0]
    """

    _task = "regress"

    def predict(self, X: Any) -> Array:
        return self._margins(X)[:, 0]
