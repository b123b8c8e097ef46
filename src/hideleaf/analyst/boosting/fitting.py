"""Grow boosted trees with LightGBM, choosing their size, loss and number on held-out rows."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hideleaf.analyst.boosting.encoding import Encoder
from hideleaf.analyst.boosting.ensemble import Ensemble
from hideleaf.analyst.boosting.model import BoostedModel, TreeLink
from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.held_rows import HeldRows
from hideleaf.analyst.learning.recipes import suits_poisson
from hideleaf.core.arrays import Array
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress

MAX_CLASSES, MAX_ENCODED_CLASSES = 100, 8
# Trials take big steps, to be quick. The model takes steps half as big, and twice as many.
TRIAL_RATE, MAX_TRIAL_ROUNDS, PATIENCE = 0.1, 1000, 30
FEW_LEAVES, MANY_LEAVES, ROWS_TO_COMPARE_ON = 10, 40, 2000
# Past this many numbers to learn from, the bigger trees are taken without a trial.
MAX_CELLS_TO_COMPARE = 6_000_000
MAX_CELLS_FOR_RANDOM_SPLITS = 1_000_000
# LightGBM's threads wait for each other by spinning, which only a big table repays.
MIN_CELLS_FOR_THREADS = 10_000_000


@dataclass(frozen=True, repr=False)
class TreeTrial:
    link: TreeLink
    leaves: int
    random_splits: bool
    rounds: float
    margins: Array
    """Of each fold's held rows in turn."""
    loss: float


class Boosting:
    def __init__(self, rows: HeldRows) -> None:
        _require_lightgbm()
        self._rows, self._examples = rows, rows.examples
        self._classes = len(rows.stream.class_names)
        if self._classes > MAX_CLASSES:
            raise HideleafError(f"trees take at most {MAX_CLASSES} classes; use `model='linear'`")
        self._skewed = not self._classes and suits_poisson(rows.examples)

    def tune(self) -> TreeTrial:
        folds = []
        for fold in self._rows.folds:
            learned, held = map(self._examples.take, fold)
            encoder, inputs = self._encoded(learned)
            folds.append((inputs, learned, encoder.encode(held), held))

        @functools.cache
        def stopped(
            link: TreeLink, leaves: int, random_splits: bool, fold: int
        ) -> tuple[int, Array]:
            return self._stopped(link, leaves, random_splits, *folds[fold])

        def trial(
            link: TreeLink, leaves: int, count: int, random_splits: bool = False
        ) -> TreeTrial:
            report_progress(f"trying trees of {leaves} leaves")
            rounds, scores = zip(
                *(stopped(link, leaves, random_splits, n) for n in range(count)), strict=True
            )
            margins = link.margins(np.vstack(scores))
            if bounds := self._rows.stream.range:
                margins = margins.clip(bounds[0], bounds[1])
            return TreeTrial(
                link,
                leaves,
                random_splits,
                float(np.mean(rounds)),
                margins,
                self._rows.loss(margins),
            )

        first, *others = self._links()
        count = min(len(folds), -(-ROWS_TO_COMPARE_ON // folds[0][3].rows))
        best = trial(first, MANY_LEAVES, count)
        cells = folds[0][0].size * max(1, self._classes - 1)
        if cells <= MAX_CELLS_TO_COMPARE:
            best = min(best, trial(first, FEW_LEAVES, count), key=lambda each: each.loss)
        for link in others:
            best = min(best, trial(link, best.leaves, count), key=lambda each: each.loss)
        best = trial(best.link, best.leaves, len(folds))
        # A yes or no says little about each row, so few rows are easily overfitted.
        if self._classes == 2 and cells <= MAX_CELLS_FOR_RANDOM_SPLITS:
            return min(best, trial(first, MANY_LEAVES, len(folds), True), key=lambda t: t.loss)
        return best

    def fit(self, chosen: TreeTrial) -> BoostedModel:
        """Learn from all the rows, which bear more rounds than a fold's did."""
        import lightgbm

        stream, examples = self._rows.stream, self._examples
        encoder, inputs = self._encoded(examples)
        rounds = round(2 * chosen.rounds * min(2, examples.rows / len(self._rows.folds[0].learned)))
        report_progress(f"growing {rounds:,} rounds of trees")
        settings = self._settings(chosen.link, chosen.leaves, chosen.random_splits, inputs)
        settings["learning_rate"] /= 2
        booster = lightgbm.train(settings, _dataset(inputs, examples, chosen.link), rounds)
        trees = Ensemble.of_lightgbm(booster.dump_model())
        model = BoostedModel(
            stream.plan, stream.class_names, encoder, trees, chosen.link, stream.range, None
        )
        return replace(model, profile=stream.profile(model.knows, 32, examples))

    def _links(self) -> list[TreeLink]:
        if self._classes:
            return [TreeLink("binary" if self._classes == 2 else "multiclass")]
        mean, spread = float(self._examples.targets.mean()), float(self._examples.targets.std())
        return [TreeLink("poisson", 0.0, mean)] * self._skewed + [
            TreeLink("l2", mean, spread or 1.0)
        ]

    def _encoded(self, examples: Examples) -> tuple[Encoder, Array]:
        targets = examples.targets[:, None]
        if self._classes > 2:
            commonest = np.argsort(-np.bincount(self._examples.targets.astype(int)), kind="stable")
            targets = targets == commonest[:MAX_ENCODED_CLASSES]
        elif self._skewed:
            # A few huge labels would otherwise decide the order of the tokens.
            targets = np.log(targets + self._examples.targets.mean() / 2)
        return Encoder.fit(self._rows.stream.featurizer, examples, targets.astype(float))

    def _stopped(
        self,
        link: TreeLink,
        leaves: int,
        random_splits: bool,
        inputs: Array,
        learned: Examples,
        held_inputs: Array,
        held: Examples,
    ) -> tuple[int, Array]:
        """Return the best number of rounds, and the held rows' scores after them."""
        import lightgbm

        if link.objective == "poisson" and not learned.targets.any():
            return 1, np.full((held.rows, 1), -np.inf)
        booster = lightgbm.train(
            self._settings(link, leaves, random_splits, inputs),
            _dataset(inputs, learned, link),
            MAX_TRIAL_ROUNDS,
            [_dataset(held_inputs, held, link)],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        scores = np.asarray(booster.predict(held_inputs, raw_score=True, num_threads=1))
        return max(1, booster.best_iteration), scores.reshape(held.rows, -1)

    def _settings(
        self, link: TreeLink, leaves: int, random_splits: bool, inputs: Array
    ) -> dict[str, Any]:
        threads = inputs.size >= MIN_CELLS_FOR_THREADS
        return {
            "objective": link.objective,
            "num_class": self._classes if self._classes > 2 else 1,
            "metric": link.objective if self._classes else "l2",
            "learning_rate": TRIAL_RATE,
            "num_leaves": leaves,
            "extra_trees": random_splits,
            "min_data_in_leaf": min(20, max(2, len(inputs) // 50)),
            "lambda_l2": min(10, len(inputs) / 200),
            "feature_fraction": min(1.0, max(0.35, 12 / inputs.shape[1])),
            "poisson_max_delta_step": 0.2,
            "max_bin": 127,
            "use_missing": False,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 0 if threads else 1,
            "verbose": -1,
        }


def _dataset(inputs: Array, examples: Examples, link: TreeLink) -> Any:
    import lightgbm

    labels = (examples.targets - link.center) / link.scale
    weights = examples.weights / examples.weights.mean()
    return lightgbm.Dataset(inputs, labels, weight=None if (weights == 1).all() else weights)


def _require_lightgbm() -> None:
    try:
        import lightgbm  # noqa: F401
    except OSError:
        raise HideleafError(
            "LightGBM needs OpenMP; run `apt install libgomp1`, or on a Mac `brew install libomp`"
        ) from None
