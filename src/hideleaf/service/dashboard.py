"""The dashboard's figures. They are worked out in the background, from whole steps only.

The latest are kept in the store, so an answer takes the same time however much is stored.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.core.guarantee import statement
from hideleaf.core.methods.sample import ANSWERS_FIELD
from hideleaf.service import analysis
from hideleaf.service.database import MAX_PARAMETERS, blocks
from hideleaf.service.guarding import log_failure
from hideleaf.service.learning import SHOWN
from hideleaf.service.store import Store, StoreCounts, joined, shuffled
from hideleaf.service.wire import as_batch

_SAMPLE_ROWS, _SAMPLE_BYTES = 1_000_000, 64 << 20
_UNWATCHED_SECONDS, _PATIENCE_SECONDS = 60, 0.3


class Dashboard:
    def __init__(self, store: Store, min_batch: int) -> None:
        self._store, self._min_batch = store, min_batch
        channels = store.plan.sealed.public.channels()
        self._channels = {name: channels[name] for name in store.plan.names if name in channels}
        self._asked, self._done, self._closing = (threading.Event() for _ in range(3))
        self._failed = False
        with store.database.reading() as connection:
            self._figures = store.note(connection, "dashboard") or {"steps": 0, "tallied": 0}
        self._thread = threading.Thread(target=self._run, daemon=True)
        if not store.learns:
            self._thread.start()

    def view(self) -> dict[str, Any]:
        store = self._store
        with store.database.reading() as connection:
            counts, model = store.counts(connection), store.note(connection, SHOWN)
        if self._is_behind(counts):
            self._done.clear()
            self._asked.set()
            self._done.wait(_PATIENCE_SECONDS)
        public, figures = store.plan.sealed.public, self._figures
        columns = []
        for name in store.plan.names:
            column, own = public.columns[name], public.columns[name].guarantee()
            about = {"name": name, "method": column.method, "epsilon": own and own.epsilon}
            estimate = figures.get("columns", {}).get(name)
            columns.append(
                about | {"question": getattr(column, "question", None), "estimate": estimate}
            )
        privacy = public.guarantee
        return {
            "title": store.plan.title,
            "reports": counts.shown,
            "min_batch": self._min_batch,
            "updating": self._is_behind(counts) and not self._failed,
            "failed": self._failed,
            "epsilon": privacy and privacy.epsilon,
            "privacy": privacy and asdict(privacy),
            "statement": statement(privacy),
            "uncovered": [column["name"] for column in columns if not column["epsilon"]],
            "learns": store.learns,
            "columns": columns,
            "baskets": figures.get("baskets"),
            "groups": figures.get("groups"),
            "model": model and _describe_model(model),
        }

    def close(self) -> None:
        self._closing.set()
        self._asked.set()
        if self._thread.is_alive():
            self._thread.join()

    def _is_behind(self, counts: StoreCounts) -> bool:
        return not self._store.learns and self._figures["steps"] < counts.steps

    def _run(self) -> None:
        took = 0.0
        # Wait as long as the last refresh took, so that refreshing takes half the time at most.
        while not self._closing.wait(took):
            self._asked.wait(max(_UNWATCHED_SECONDS, 20 * took))
            self._asked.clear()
            started = time.monotonic()
            try:
                self._refresh()
                self._failed = False
            except Exception as error:
                log_failure(error)
                self._failed = True
            took = time.monotonic() - started
            self._done.set()

    def _refresh(self) -> None:
        store = self._store
        with store.database.reading() as connection:
            counts = store.counts(connection)
        if self._closing.is_set() or not self._is_behind(counts):
            return
        tallies, sample = self._tallies(counts), self._sample(counts)
        self._figures = {**self._figures, "tallies": tallies, "tallied": counts.steps}
        public, shown = store.plan.sealed.public, counts.shown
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
            if self._closing.is_set():
                return
            self._figures = {**self._figures, part: work_out()}
        figures = {**self._figures, "steps": counts.steps}
        with store.database.writing() as connection:
            store.set_note(connection, "dashboard", figures)
        self._figures = figures

    def _tallies(self, counts: StoreCounts) -> dict[str, list[int]]:
        """Tallies add up, so only the new steps are read."""
        earlier, channels = self._figures.get("tallies", {}), self._channels
        asked = self._store.plan.sealed.public.questionnaire
        fields = [*channels, *[ANSWERS_FIELD] * bool(asked)]
        tallies = {name: np.array(earlier.get(name, 0)) for name in fields}
        new = blocks.c.number.between(self._figures["tallied"] + 1, counts.steps)
        with self._store.database.reading() as connection:
            for batch in map(as_batch, joined(self._store.rows(connection, new))):
                for name, channel in channels.items():
                    added = channel.mechanism.tally(channel.reports(batch, name))
                    tallies[name] = tallies[name] + added
                if asked:
                    tallies[ANSWERS_FIELD] = tallies[ANSWERS_FIELD] + asked.tally(batch)
        return {name: tally.tolist() for name, tally in tallies.items()}

    def _sample(self, counts: StoreCounts) -> pa.RecordBatch:
        """Return all the steps or, of a large store, random ones."""
        generator = np.random.default_rng(counts.steps)
        numbers = (generator.permutation(counts.steps) + 1).tolist()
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


def _describe_model(note: dict[str, Any]) -> dict[str, Any]:
    mean = note["loss"] / (note["weight"] or 1)
    loss = {"log_loss": mean} if note["classes"] else {"rmse": math.sqrt(mean)}
    return {"classes": sorted(note["classes"]), **loss}
