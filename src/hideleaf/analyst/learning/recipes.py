"""What training is asked for, and the recipe that it starts from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.analyst.learning.interactions import check_pair_count, crossed_fields, field_pairs
from hideleaf.analyst.learning.noisy_labels import NoisyLabel
from hideleaf.analyst.learning.weights import Layout, Weights
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.learner import Recipe
from hideleaf.spec.model_settings import ONLINE_MODELS
from hideleaf.spec.options import require_choice, require_range, require_whole

BITS = range(8, 29)
PASSES = range(1, 1001)
MIN_BITS, DEFAULT_BITS = 18, 22
# An ordered pass takes its settings from this many first rows, so stopping after them and
# resuming gives the same model.
OPENING_ROWS = 200
MIN_SKEW = 0.5


@dataclass(frozen=True)
class Hyperparameters:
    model: str = "linear"
    pairs: Sequence[tuple[str, str]] | None = None
    """Pairs of columns by their released names, if not all."""
    passes: int | None = None
    bits: int | None = None
    rate: float | None = None
    l1: float = 0.0

    def check(self) -> None:
        require_choice("model", str(self.model), ONLINE_MODELS)
        require_whole("passes", self.passes, PASSES)
        require_whole("bits", self.bits, BITS)
        if self.rate is not None and not 0 < self.rate <= 100:
            raise HideleafError("`rate=` must be above 0 and at most 100")
        require_range("l1", self.l1, 0, 1_000_000)
        if self.l1 and self.model == "ffm":
            raise HideleafError("`l1=` goes with `model='linear'` or `model='pairs'`")


@dataclass(frozen=True, repr=False)
class Initializer:
    """Makes untrained weights that differ only in their rates."""

    recipe: Recipe
    layout: Layout
    bits: int
    biases: Sequence[float]
    noise_rate: float = 0.0

    def weights(self, rate: float | None = None, pair_rate: float | None = None) -> Weights:
        recipe = self.recipe
        rate = rate or recipe.rate
        if recipe.pairs or recipe.factored:
            # Shrinking a stored slot needs its rate, so under L1 all slots share one.
            recipe = replace(recipe, pair_rate=rate if recipe.l1 else pair_rate or recipe.pair_rate)
        weights = Weights.untrained(replace(recipe, rate=rate), self.layout, self.bits, self.biases)
        weights.noise_rate = self.noise_rate
        return weights


def first_recipe(
    request: Hyperparameters, featurizer: Featurizer, sample: Examples, regress: bool
) -> Recipe:
    """Return a recipe whose rates suit the width of a row, before any tuning."""
    weights = sample.weights if sample.weights.any() else np.ones(sample.rows)
    center = float(np.average(sample.targets, weights=weights))
    spread = math.sqrt(np.average((sample.targets - center) ** 2, weights=weights))
    recipe = Recipe(
        rate=request.rate or _rate_for(sample.size / sample.rows),
        l1=request.l1,
        regress=regress,
        baseline=not regress and bool(sample.targets.max() <= 1),
        center=center if regress else 0.0,
        scale=spread or abs(center) or 1.0 if regress else 1.0,
        usual_weight=float(weights.mean()),
    )
    if request.model == "linear":
        return recipe
    crossed = crossed_fields(featurizer, sample.slice(0, OPENING_ROWS))
    if request.model == "pairs":
        pairs = field_pairs(crossed, request.pairs)
        recipe = replace(
            recipe, pairs=pairs, pair_rate=_rate_for(len(pairs) + sample.size / sample.rows) / 2
        )
    else:
        factored = sorted(
            {name for names in crossed.values() for name in names} - {*featurizer.layout.lists}
        )
        check_pair_count(len(factored))
        recipe = replace(recipe, factored=factored, pair_rate=_rate_for(len(factored) or 1) / 2)
    if not recipe.pairs and len(recipe.factored) < 2:
        raise HideleafError(f"`model='{request.model}'` needs two columns to combine")
    return recipe


def suits_poisson(examples: Examples) -> bool:
    """Say whether the labels are counts or amounts with a long right tail."""
    labels = examples.targets
    if labels.min() < 0 or not labels.std() or not (labels * examples.weights).any():
        return False
    return bool((((labels - labels.mean()) / labels.std()) ** 3).mean() > MIN_SKEW)


def _rate_for(terms: float) -> float:
    return 0.4 / math.sqrt(terms)


def prior_biases(
    recipe: Recipe, examples: Examples, noisy: NoisyLabel | None = None
) -> list[float]:
    if recipe.regress:
        return [0.0]
    shares = examples.weights / recipe.usual_weight
    tally = np.bincount(examples.targets.astype(int), shares, len(noisy.classes) if noisy else 2)
    odds = np.log(noisy.debiased_shares(tally + 0.5, examples.rows) if noisy else tally + 0.5)
    biases: list[float] = ((odds - odds[0])[1:] if recipe.baseline else odds - odds.mean()).tolist()
    return biases


def bits_for(recipe: Recipe, examples: Examples, outputs: int) -> int:
    """Return a table size at which about one feature in a hundred shares its slot."""
    used = np.zeros(1 << DEFAULT_BITS, bool)
    features = examples.used_features
    for start in range(0, len(features), 1 << 20):
        used[features[start : start + (1 << 20)] >> (32 - DEFAULT_BITS)] = True
    tokens = int(used.sum())
    pairs = min(tokens**2 // 2, len(recipe.pairs) * examples.rows) + tokens * len(recipe.factored)
    return min(DEFAULT_BITS, max(MIN_BITS, (64 * (tokens + pairs) * outputs).bit_length()))
