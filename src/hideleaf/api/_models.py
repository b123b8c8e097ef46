"""Which model a release gets, and how a stored one is opened."""

from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.scoring import Scorer
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import HashedFields, Noise, PublicPlan, Randomize
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.model_settings import ONLINE_MODELS
from hideleaf.spec.output import PathName

RECONSTRUCTING_MODELS = ("tree", "bayes", "boost")
TREE_METHODS = ("mixture", "global", "byclass", "local")


def open_model(path: PathName) -> Scorer:
    file = ModelFile.read(path)
    if file.model["type"] in RECONSTRUCTING_MODELS:
        from hideleaf.analyst.distributions.classifier import Classifier

        return Classifier.from_file(file, str(path))
    return OnlineModel.from_file(file, str(path))


def randomized_columns(public: PublicPlan) -> list[str]:
    return [name for name, each in public.columns.items() if isinstance(each, Randomize | Noise)]


def check_model_flags(model: str | None, method: str | None, online_flags: list[str]) -> None:
    """`online_flags` are those given that only the online learner takes."""
    if model not in (None, *ONLINE_MODELS, *RECONSTRUCTING_MODELS):
        raise HideleafError(
            f"`model=` must be one of: {', '.join(ONLINE_MODELS + RECONSTRUCTING_MODELS)}"
        )
    if method not in (None, *TREE_METHODS):
        raise HideleafError(f"`method=` must be one of: {', '.join(TREE_METHODS)}")
    if method and model not in (None, "tree"):
        raise HideleafError("`method=` goes with `model='tree'`")
    if online_flags and (method or model in RECONSTRUCTING_MODELS):
        raise HideleafError(f"{online_flags[0]} goes with `model=` linear, pairs or ffm")


def reconstructing_model(public: PublicPlan, asked: str | None) -> str | None:
    """Return `tree`, `bayes` or `boost`, or None where the online learner is to be used."""
    randomized = randomized_columns(public)
    plain = public.task == "classify" and not public.weight
    if asked is None:
        hashed = any(isinstance(column, HashedFields) for column in public.columns.values())
        return "boost" if plain and not hashed and set(randomized) - {public.label} else None
    if asked not in RECONSTRUCTING_MODELS:
        return None
    if not randomized:
        raise HideleafError(
            f"`model='{asked}'` is for plans with randomized columns; use linear, pairs or ffm"
        )
    if not plain:
        raise HideleafError(f"`model='{asked}'` takes classes, and no row weights; use linear")
    return asked
