"""One pass in the rows' own order, which can be stopped and resumed without changing its result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.progress import Progress
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.parallel import ordered_map
from hideleaf.spec.errors import MismatchError


@dataclass(frozen=True)
class Position:
    """How far a pass has come. The sum of its features tells one input from another."""

    rows: int = 0
    checksum: int = 0

    def after(self, examples: Examples) -> "Position":
        added = int(examples.used_features.sum(dtype=np.uint32))
        return Position(self.rows + examples.rows, (self.checksum + added) % 2**32)


class OrderedLearner:
    def __init__(
        self,
        weights: Weights,
        progress: Progress,
        every: int | None,
        checkpoint: Callable[[Position], None],
    ) -> None:
        self._weights, self._progress = weights, progress
        self._every, self._checkpoint = every, checkpoint
        self._position = Position()

    def skip_to(self, stopped: Position, stream: Iterable[Examples]) -> Iterator[Examples]:
        """Yield the rows after a checkpoint, once those before it are seen to be the same."""
        for examples in stream:
            if self._position.rows < stopped.rows:
                seen = examples.slice(0, stopped.rows - self._position.rows)
                self._position, examples = self._position.after(seen), examples.slice(seen.rows)
                if self._position.rows == stopped.rows and self._position != stopped:
                    break
            yield examples
        else:
            if self._position.rows >= stopped.rows:
                return
        raise MismatchError(
            f"this checkpoint stopped after {stopped.rows:,} rows of another input; "
            "resume it on the input that it was reading"
        )

    def learn(self, stream: Iterable[Examples]) -> None:
        # Learning has its own thread, so that this one can read on. Checkpoints are saved here.
        runs = self._runs(stream) if self._every else self._runs_beside_reading(stream)
        for run, loss in runs:
            self._progress.add(run.rows, float(run.weights.sum()), loss)
            if self._every:
                self._position = self._position.after(run)
                if self._position.rows % self._every == 0:
                    self._checkpoint(self._position)

    def _runs(self, stream: Iterable[Examples]) -> Iterator[tuple[Examples, float]]:
        for examples in stream:
            while examples.rows:
                run = examples.slice(0, self._rows_until_a_change(examples))
                yield run, self._weights.learn(run)
                examples = examples.slice(run.rows)

    def _runs_beside_reading(self, stream: Iterable[Examples]) -> Iterator[tuple[Examples, float]]:
        for runs in ordered_map(lambda examples: list(self._runs([examples])), stream, 1):
            yield from runs

    def _rows_until_a_change(self, examples: Examples) -> int:
        """A class gets its output at its first row, however the rows are batched."""
        weights, rows = self._weights, examples.rows
        if not weights.recipe.regress:
            weights.add_outputs(int(examples.targets[0]) + 1)
            unmet = examples.targets >= len(weights.bias) + weights.recipe.baseline
            rows = int(unmet.argmax()) or rows
        return min(rows, self._every - self._position.rows % self._every) if self._every else rows
