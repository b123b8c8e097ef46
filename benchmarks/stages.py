"""Where a command's CPU time goes, over all its threads. The arguments are hideleaf's own."""

import functools
import pkgutil
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

STAGES = {
    "drafting the plan": "owner.training_rows:draft_for_training",
    "tuning the rate": "analyst.learning.tuning:rate_for_ordered_pass",
    "finding rows and cells": "core.tables._grid:Grid.__init__",
    "hashing": "owner.protecting:ProtectedTable._protect",
    "reading, checking and decoding pages": "core.release:Release._read",
    "laying out features": "analyst.learning.features:Featurizer.of_usable",
    "learning": "analyst.learning.weights:Weights.learn",
    "summing up the rows": "analyst.learning.training:Training._finished",
    "saving": "core.model_file:ModelFile.write",
}
spent: dict[str, list[float]] = defaultdict(list)
own = threading.local()


def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A stage that another calls counts towards its caller."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if getattr(own, "busy", False):
            return function(*arguments, **keywords)
        # Drafting waits for threads of its own, while nothing else runs.
        clock = time.process_time if stage == "drafting the plan" else time.thread_time
        own.busy, started = True, clock()
        try:
            return function(*arguments, **keywords)
        finally:
            own.busy = False
            spent[stage].append(clock() - started)

    return call


def main() -> None:
    from hideleaf import cli

    for stage, place in STAGES.items():
        module, _, name = place.partition(":")
        holder, _, name = name.rpartition(".")
        owner = pkgutil.resolve_name(f"hideleaf.{module}:{holder}")
        setattr(owner, name, timed(stage, getattr(owner, name)))
    spent["importing"].append(time.process_time())
    try:
        cli.main()
    finally:
        seconds, total = {stage: sum(each) for stage, each in spent.items()}, time.process_time()
        for stage, part in {**seconds, "the rest": total - sum(seconds.values())}.items():
            print(f"{stage:38}{part:6.2f} s {part / total:4.0%}", file=sys.stderr)


if __name__ == "__main__":
    main()
