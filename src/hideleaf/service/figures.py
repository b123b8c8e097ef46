"""Work out one period's figures from its whole steps. A plan with no period has one, unnamed."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.core.methods.sample import ANSWERS_FIELD
from hideleaf.service import analysis
from hideleaf.service.database import MAX_PARAMETERS, blocks
from hideleaf.service.store import Store, StoreCounts, block_base, joined, shuffled
from hideleaf.service.wire import as_batch

NO_FIGURES = {"steps": 0, "tallied": 0}
_SAMPLE_ROWS, _SAMPLE_BYTES = 1_000_000, 64 << 20


class FigureMaker:
    def __init__(self, store: Store) -> None:
        self._store, self._public = store, store.plan.sealed.public
        channels = self._public.channels()
        self._channels = {name: channels[name] for name in store.plan.names if name in channels}

    def updates(
        self, period: str, counts: StoreCounts, earlier: Mapping[str, Any]
    ) -> Iterator[dict[str, Any]]:
        """Yield the figures after each part is renewed. The last have caught up with `counts`."""
        base, public, shown = block_base(period), self._public, counts.shown
        tallies, sample = self._tallies(base, counts, earlier), self._sample(base, counts)
        yield (figures := {**earlier, "tallies": tallies, "tallied": counts.steps})
        asked, answers = public.questionnaire, np.array(tallies.get(ANSWERS_FIELD, ()))
        work: dict[str, Callable[[], Any]] = {
            "columns": lambda: (
                analysis.columns(self._channels, tallies, shown)
                | (analysis.sampled(asked, answers, shown) if asked else {})
                | analysis.strings(public, sample)
            ),
            "baskets": lambda: analysis.baskets(public, sample),
            "groups": lambda: (
                analysis.sampled_groups(asked, answers, shown)
                if asked
                else analysis.groups(self._channels, sample)
            ),
        }
        for part, work_out in work.items():
            yield (figures := {**figures, part: work_out()})
        yield {**figures, "steps": counts.steps}

    def _tallies(
        self, base: int, counts: StoreCounts, earlier: Mapping[str, Any]
    ) -> dict[str, list[int]]:
        """Tallies add up, so only the new steps are read."""
        channels, asked = self._channels, self._public.questionnaire
        fields = [*channels, *[ANSWERS_FIELD] * bool(asked)]
        tallies = {name: np.array(earlier.get("tallies", {}).get(name, 0)) for name in fields}
        new = blocks.c.number.between(base + earlier["tallied"] + 1, base + counts.steps)
        with self._store.database.reading() as connection:
            for batch in map(as_batch, joined(self._store.rows(connection, new))):
                for name, channel in channels.items():
                    added = channel.mechanism.tally(channel.reports(batch, name))
                    tallies[name] = tallies[name] + added
                if asked:
                    tallies[ANSWERS_FIELD] = tallies[ANSWERS_FIELD] + asked.tally(batch)
        return {name: tally.tolist() for name, tally in tallies.items()}

    def _sample(self, base: int, counts: StoreCounts) -> pa.RecordBatch:
        """Return all the steps or, of very many, random ones."""
        generator = np.random.default_rng(counts.steps)
        numbers = (generator.permutation(counts.steps) + base + 1).tolist()
        at_once = min(MAX_PARAMETERS, max(1, 20_000 * counts.steps // counts.shown))
        parts, rows, size = [], 0, 0
        with self._store.database.reading() as connection:
            for start in range(0, len(numbers), at_once):
                chosen = blocks.c.number.in_(numbers[start : start + at_once])
                parts.append(pa.concat_batches(list(self._store.rows(connection, chosen))))
                rows, size = rows + len(parts[-1]), size + parts[-1].nbytes
                if rows >= _SAMPLE_ROWS or size >= _SAMPLE_BYTES:
                    break
        return shuffled(pa.concat_batches(parts))
