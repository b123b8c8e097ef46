"""The dashboard's figures. They are worked out in the background, from whole steps only.

The latest are kept in the store, so an answer takes the same time however much is stored.
"""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from hideleaf.core.guarantee import statement
from hideleaf.core.periods import first_day, statement_over_time
from hideleaf.core.routing import log_failure
from hideleaf.service.figures import NO_FIGURES, FigureMaker
from hideleaf.service.learning import SHOWN
from hideleaf.service.needs import people_needed
from hideleaf.service.store import Store, StoreCounts, figures_note
from hideleaf.service.trends import trend_of, trend_of_means
from hideleaf.service.wire import suits_the_survey

MAX_TREND_PERIODS = 104
_UNWATCHED_SECONDS, _PATIENCE_SECONDS = 60, 0.3


class Dashboard:
    def __init__(
        self, store: Store, min_batch: int, max_epsilon: float, senders_only: bool
    ) -> None:
        self._store, self._min_batch, self._max_epsilon = store, min_batch, max_epsilon
        self._public, self._maker = store.plan.sealed.public, FigureMaker(store)
        self.has_survey = not senders_only and suits_the_survey(self._public, max_epsilon)
        self._asked, self._done, self._closing = (threading.Event() for _ in range(3))
        self._failed = False
        self._needs: dict[str, int] | None = None
        with store.database.reading() as connection:
            self._figures = {
                period: store.note(connection, figures_note(period)) or NO_FIGURES
                for period in store.periods(connection)
            }
        self._thread = threading.Thread(target=self._run, daemon=True)
        if not store.learns:
            self._thread.start()

    def view(self, wanted: str | None = None) -> dict[str, Any]:
        """Describe the `wanted` period if it has a whole step, and else the latest that has."""
        store, public = self._store, self._public
        with store.database.reading() as connection:
            shown, model = _with_steps(store.periods(connection)), store.note(connection, SHOWN)
        if self._is_behind(shown):
            self._done.clear()
            self._asked.set()
            self._done.wait(_PATIENCE_SECONDS)
        period = wanted if wanted in shown else max(shown, default="")
        figures, privacy = self._figures.get(period, {}), public.guarantee
        columns = [self._column(name, figures) for name in store.plan.names]
        view = {
            "title": store.plan.title,
            "reports": shown[period].shown if shown else 0,
            "min_batch": self._min_batch,
            "updating": self._is_behind(shown) and not self._failed,
            "failed": self._failed,
            "epsilon": privacy and privacy.epsilon,
            "privacy": privacy and asdict(privacy),
            "statement": statement(privacy),
            "uncovered": [column["name"] for column in columns if not column["epsilon"]],
            "learns": store.learns,
            "survey": self.has_survey,
            "columns": columns,
            "baskets": figures.get("baskets"),
            "groups": figures.get("groups"),
            "model": model and _describe_model(model),
            "time": None,
        }
        if public.period:
            labels = list(shown)
            first = min(labels.index(period) if shown else 0, len(labels) - MAX_TREND_PERIODS)
            traced = labels[max(0, first) :][:MAX_TREND_PERIODS]
            view["time"] = {
                "every": public.period,
                "statement": statement_over_time(public.period, self._max_epsilon),
                "period": period or None,
                "periods": [
                    {"period": label, "start": first_day(label).isoformat(), "reports": each.shown}
                    for label, each in shown.items()
                ],
                "traced": traced,
                "trends": _trends(figures, [self._figures.get(label, {}) for label in traced]),
            }
        return view

    def close(self) -> None:
        self._closing.set()
        self._asked.set()
        if self._thread.is_alive():
            self._thread.join()

    def _column(self, name: str, figures: Mapping[str, Any]) -> dict[str, Any]:
        column = self._public.columns[name]
        own = column.guarantee()
        return {
            "name": name,
            "method": column.method,
            "epsilon": own and own.epsilon,
            "question": getattr(column, "question", None),
            "estimate": figures.get("columns", {}).get(name),
            "people_needed": None if figures.get("steps") else (self._needs or {}).get(name),
        }

    def _is_behind(self, shown: Mapping[str, StoreCounts]) -> bool:
        if self._store.learns:
            return False
        if not shown:
            return self._needs is None
        return any(self._lags(period, counts) for period, counts in shown.items())

    def _lags(self, period: str, counts: StoreCounts) -> bool:
        return bool(self._figures.get(period, NO_FIGURES)["steps"] < counts.steps)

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
        with self._store.database.reading() as connection:
            shown = _with_steps(self._store.periods(connection))
        self._figures = {period: self._figures.get(period, NO_FIGURES) for period in shown}
        if not shown and self._needs is None and not self._closing.is_set():
            self._needs = dict(people_needed(self._public))
        for period, counts in reversed(shown.items()):
            if self._lags(period, counts) and not self._closing.is_set():
                self._catch_up(period, counts)

    def _catch_up(self, period: str, counts: StoreCounts) -> None:
        store = self._store
        for figures in self._maker.updates(period, counts, self._figures[period]):
            if self._closing.is_set():
                return
            if figures["steps"] == counts.steps:
                with store.database.writing() as connection:
                    # The period may have been deleted meanwhile.
                    if store.counts(connection, period).steps:
                        store.set_note(connection, figures_note(period), figures)
            self._figures[period] = figures


def _with_steps(periods: Mapping[str, StoreCounts]) -> dict[str, StoreCounts]:
    """Even to name a period that has less than a batch would show that someone reported."""
    return {period: counts for period, counts in periods.items() if counts.steps}


def _trends(own: Mapping[str, Any], periods: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    trends = {}
    for name, estimate in own.get("columns", {}).items():
        estimates = [each.get("columns", {}).get(name, {}) for each in periods]
        trends[name] = {
            "bins": trend_of(estimate["bins"], [each.get("bins", ()) for each in estimates]),
            "mean": estimate["mean"] and trend_of_means([each.get("mean") for each in estimates]),
        }
    if baskets := own.get("baskets"):
        items = [(each.get("baskets") or {}).get("items", ()) for each in periods]
        trends[baskets["column"]] = {"bins": trend_of(baskets["items"], items), "mean": None}
    return trends


def _describe_model(note: dict[str, Any]) -> dict[str, Any]:
    mean = note["loss"] / (note["weight"] or 1)
    loss = {"log_loss": mean} if note["classes"] else {"rmse": math.sqrt(mean)}
    return {"classes": sorted(note["classes"]), **loss}
