"""One record at a time, for small devices. It needs only the standard library and cryptography."""

import math
from array import array
from collections.abc import Mapping
from typing import Any

from hideleaf.spec.additive import PlainAdditive
from hideleaf.spec.canonical import MISSING_LABELS, fold, fold_label, spell
from hideleaf.spec.errors import HideleafError, StoredFileError, TableError
from hideleaf.spec.keys import Key
from hideleaf.spec.label_range import widened
from hideleaf.spec.learner import PlainLearner, Row
from hideleaf.spec.model_settings import read_recipe
from hideleaf.spec.model_shape import loading, misshapen
from hideleaf.spec.numbers import read_number
from hideleaf.spec.output import PathName
from hideleaf.spec.seal import unseal
from hideleaf.spec.tensor_file import Tensors, read_model, write_model
from hideleaf.spec.tokens import OPEN_KEY, HashedColumn, feature, field_salt
from hideleaf.spec.vocabulary import read_vocabulary

__all__ = ["Model"]

Record = Mapping[str, object]
# What a saved model says of itself. Any other claim, such as a guarantee, may not outlast learning.
_UNDERSTOOD = ("type", "classes", "bits", "recipe", "views", "range", "profile")


class Model:
    """A model that scores one record at a time. A linear or pairs model also learns so.

    Args:
        path: A file that `hideleaf train` wrote.
        key: The owner's key, as a file's path or 32 bytes. Hashed columns need it.

    Example:
        >>> from hideleaf.edge import Model
        >>> model = Model("model.safetensors", key="owner.key")
        >>> list(model.predict({"age": 39, "sex": "Male", "marital_status": "Divorced"}))
        ['<=50K', '>50K']
    """

    def __init__(self, path: PathName, *, key: PathName | bytes | None = None) -> None:
        source = str(path)
        header, tensors = read_model(path)
        self._plan, self._settings = header["plan"], header["model"]
        self._additive: PlainAdditive | None = None
        self._hashed: dict[str, HashedColumn] = {}
        with loading(source):
            if self._settings["type"] == "additive":
                self._additive = PlainAdditive(self._settings, tensors["effects"])
            else:
                self._open_online(tensors, key, source)
            # Scoring looks up members that loading does not.
            names = self._additive.binnings if self._additive else [*self._hashed, *self._kept]
            self.predict(dict.fromkeys(names))

    def _open_online(self, tensors: Tensors, key: PathName | bytes | None, source: str) -> None:
        recipe = read_recipe(self._settings, source)
        methods = {column["method"] for column in self._plan["public"]["columns"].values()}
        if recipe.factored or not methods <= {"hash", "keep"}:
            raise StoredFileError(
                f"{source} is not a linear or pairs model of hashed and kept columns; train one"
            )
        table, size = tensors["table"], 2 << self._settings["bits"]
        if len(table) != (2 * len(tensors["slots"]) if "slots" in tensors else size):
            raise misshapen(source)
        if "slots" in tensors:
            table = array("f", [0]) * size
            for place, slot in enumerate(tensors["slots"]):
                table[2 * slot : 2 * slot + 2] = tensors["table"][2 * place : 2 * place + 2]
        self._learner = PlainLearner(recipe, table, tensors["bias"])
        self._tensors = {"table": table, "bias": tensors["bias"]}
        self._hashed = self._hashed_columns(key, source)
        views = self._settings["views"]
        self._kept = {name: HashedColumn(OPEN_KEY, "", name, views[name]) for name in views}

    def __repr__(self) -> str:
        bits = "" if self._additive else f", bits={self._settings['bits']}"
        return f"Model({self._settings['type']}{bits})"

    def tokens(self, record: Record) -> dict[str, int | list[int]]:
        """Return the hashed fields that a release of this record would hold."""
        tokens = _tokens(self._hashed, record)
        lists = {column.released_name for column in self._hashed.values() if column.kind == "words"}
        return {field: each if field in lists else each[0] for field, each in tokens.items()}

    def predict(self, record: Record) -> dict[str, float] | float:
        """Return each class's probability or, from a model of a number, the number."""
        if additive := self._additive:
            predicted = additive.predict([_cell(record, name) for name in additive.binnings])
        else:
            predicted = self._learner.predict(self._features(record))
        if not self._settings["classes"]:
            low, high = self._settings.get("range") or (-math.inf, math.inf)
            return float(min(max(predicted[0], low), high))
        chances = zip(self._settings["classes"], predicted, strict=True)
        return dict(sorted(chances, key=lambda chance: fold_label(chance[0])))

    def learn(self, record: Record, label: object = None, *, weight: float | None = None) -> None:
        """Take one step. The label and the weight come from the record unless given."""
        self._require_dense()
        public = self._plan["public"]
        cell = _cell(record, public["label"]) if label is None else spell(label)
        if weight is None:
            weight = _number(record, public["weight"]) if public.get("weight") else 1.0
        if not 0 <= weight < math.inf:
            raise TableError("a weight must be a number that is not negative")
        if fold_label(cell) in MISSING_LABELS:
            raise TableError("the label is missing", column=public["label"])
        classes = [fold_label(name) for name in self._settings["classes"]]
        if not classes:
            target = _number({public["label"]: cell}, public["label"])
        elif fold_label(cell) in classes:
            target = classes.index(fold_label(cell))
        else:
            raise TableError("this label is none of the model's classes", column=public["label"])
        self._learner.learn(self._features(record), target, weight)
        if weight and self._settings.get("range"):
            self._settings["range"] = widened(self._settings["range"], target, target)

    def save(self, path: PathName) -> None:
        """Write a model that every hideleaf command can use.

        Whatever else the opened file claimed, and this class does not understand, is left out.
        """
        self._require_dense()
        settings = {name: self._settings[name] for name in _UNDERSTOOD if name in self._settings}
        settings["stopped_at"] = None
        write_model(path, {"plan": self._plan, "model": settings}, self._tensors)

    def _require_dense(self) -> None:
        if self._additive:
            raise HideleafError(
                "an additive model only predicts: learning would void its guarantee"
            )
        if self._learner.recipe.l1:
            raise HideleafError("a model trained with `l1=` only predicts here; train one without")

    def _hashed_columns(self, key: PathName | bytes | None, source: str) -> dict[str, HashedColumn]:
        if not self._plan["sealed"]:
            return {}
        if key is None:
            raise HideleafError("hashed columns need the owner's key; pass `key=`")
        secret = Key(key) if isinstance(key, bytes) else Key.read(key)
        private = unseal(secret, self._plan["sealed"], self._plan["public"], source)
        columns, vocabulary = {}, read_vocabulary(self._plan)
        for name, settings in private["columns"].items():
            columns[name] = HashedColumn(secret, private["scope"], name, settings)
            columns[name].vocabulary = vocabulary
        return columns

    def _features(self, record: Record) -> Row:
        tokens = _tokens(self._hashed, record) | _tokens(self._kept, record)
        return {
            field: [feature(token, field_salt(field)) for token in tokens[field]]
            for field in sorted(tokens)
        }


def _tokens(columns: Mapping[str, HashedColumn], record: Record) -> dict[str, list[int]]:
    by_folded_name = {fold(str(name)): value for name, value in record.items()}
    tokens: dict[str, list[int]] = {}
    for name, column in columns.items():
        cell = _cell(by_folded_name, name)
        try:
            levels = column.tokens(cell)
        except ValueError as error:
            raise TableError(str(error), column=name) from None
        tokens |= {level.field: each for level, each in zip(column.levels, levels, strict=True)}
    return tokens


def _cell(record: Mapping[str, Any], column: str) -> str:
    wanted = fold(column)
    name = wanted if wanted in record else next((n for n in record if fold(str(n)) == wanted), None)
    if name is None:
        raise TableError(f"the record has no {column!r}; give None for a value that is missing")
    try:
        return spell(record[name])
    except (TypeError, UnicodeError):
        raise TableError("this is not a single text, number or date", column=column) from None


def _number(record: Record, column: str) -> float:
    try:
        number, _ = read_number(fold(_cell(record, column)))
    except ValueError as error:
        raise TableError(str(error), column=column) from None
    if math.isnan(number):
        raise TableError("the number is missing", column=column)
    return number
