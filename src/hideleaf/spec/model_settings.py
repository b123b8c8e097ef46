"""The `model` member of an online model's header, for the compiled learner and the plain one."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.learner import Recipe

# A model of several owners' columns is in format 2. Any other is still in format 1.
MODEL_FORMAT = 2
ONLINE_MODELS = ("linear", "pairs", "ffm")


def model_format(plan: Mapping[str, Any]) -> int:
    return 2 if "owners" in plan else 1


def model_type(recipe: Recipe) -> str:
    return "ffm" if recipe.factored else "pairs" if recipe.pairs else "linear"


def stored_recipe(recipe: Recipe) -> dict[str, Any]:
    """Leave defaults out, so that a setting can be added later."""
    return {
        field.name: value
        for field in dataclasses.fields(recipe)
        if (value := getattr(recipe, field.name)) != field.default
    }


def read_recipe(settings: Mapping[str, Any], source: str) -> Recipe:
    known = {field.name for field in dataclasses.fields(Recipe)}
    if settings["type"] not in ONLINE_MODELS or not known.issuperset(settings["recipe"]):
        raise StoredFileError(
            f"{source} holds a {settings['type']!r} model that cannot be used here; train one with "
            "`model='linear'`"
        )
    return Recipe(**settings["recipe"])


def describe_tensor(dtype: str, shape: Sequence[int], content: memoryview) -> dict[str, Any]:
    return {"dtype": dtype, "shape": list(shape), "sha256": hashlib.sha256(content).hexdigest()}
