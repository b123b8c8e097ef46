"""A clear table on offer, from which a job may take only what central privacy lets out."""

import contextlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hideleaf.curator.terms import PrivacyTerms
from hideleaf.ocean._release import Privacy
from hideleaf.owner.curating import ClearTable
from hideleaf.owner.drafting import Goal
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError


@dataclass(frozen=True)
class TableOffer:
    """What the owner fixes. It is written into the script whose checksum the dataset trusts."""

    terms: PrivacyTerms
    goal: Goal

    @classmethod
    def of(cls, label: str | None, task: str | None, *terms: Any) -> "TableOffer | None":
        """`terms` are the fields of `PrivacyTerms`. With no epsilon, a release is on offer."""
        if terms[0] is not None:
            return cls(PrivacyTerms(*terms), Goal(label, task))
        if any(each is not None for each in (label, task, *terms)):
            raise HideleafError("the terms of a clear table go with `epsilon=`")
        return None

    @property
    def jobs(self) -> list[str]:
        return ["train"] * bool(self.goal.label) + ["synthesize"]

    def flags(self) -> list[str]:
        given = {**asdict(self.terms), "label": self.goal.label, "task": self.goal.task}
        return [f"--{name}={value}" for name, value in given.items() if value is not None]

    def read_through(self, path: Path) -> ClearTable:
        clear = ClearTable(Source(path, {}), self.goal, None, None, self.terms.person)
        sum(map(len, clear()))
        return clear

    def privacy(self) -> Privacy:
        nothing: dict[str, Any] = {"randomized": [], "noisy": [], "clear": [], "hashed": 0}
        guarantee = asdict(self.terms.guarantee())
        return Privacy(None, self.goal.label, **guarantee, **nothing, domains_from_data=[])

    def consumer_parameters(self) -> list[dict[str, Any]]:
        job = "job", "text", f"One of: {', '.join(self.jobs)}.", self.jobs[0]
        most = str(self.terms.epsilon)
        # Ocean's validator takes only text as a default.
        epsilon = "epsilon", "text", f"A number of at most {most}.", most
        return [
            {
                "name": name,
                "type": kind,
                "label": name.capitalize(),
                "required": False,
                "description": description,
                "default": default,
            }
            for name, kind, description, default in (job, epsilon)
        ]

    def as_asked(self, parameters: dict[str, Any]) -> tuple[str, PrivacyTerms]:
        """Return the consumer's job and terms. They may lower epsilon, and change nothing else."""
        job = str(parameters.get("job") or self.jobs[0]).strip().lower()
        if job not in self.jobs:
            raise HideleafError(f"`job` must be one of: {', '.join(self.jobs)}")
        epsilon = parameters.get("epsilon", self.terms.epsilon)
        with contextlib.suppress(ValueError):
            epsilon = float(epsilon if isinstance(epsilon, str) else json.dumps(epsilon))
        if not (isinstance(epsilon, float) and 0 < epsilon <= self.terms.epsilon):
            raise HideleafError(
                f"`epsilon` must be a positive number of at most the owner's {self.terms.epsilon:g}"
            )
        # A job's own disk is thrown away, so a ledger made there would count nothing.
        if self.terms.ledger and not Path(self.terms.ledger).is_file():
            raise HideleafError("the owner's ledger is not on this node, so no job can be counted")
        return job, replace(self.terms, epsilon=epsilon)
