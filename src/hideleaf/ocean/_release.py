"""Open the release that is on offer, and say what protects it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from hideleaf.core.guarantee import Guarantee, statement
from hideleaf.core.methods.base import LINKED_ID, guarantee_of
from hideleaf.core.release import Release, ReleaseFile
from hideleaf.core.tables import open_input
from hideleaf.owner.pooling import ROW_ORDER
from hideleaf.spec.errors import TableError
from hideleaf.spec.output import PathName


@dataclass(frozen=True)
class Privacy:
    """What anyone may read of a release on the exchange. It holds no value or range."""

    rows: int | None
    """None for a clear table, whose exact size no guarantee covers."""
    label: str | None
    epsilon: float | None
    """The row's total local differential privacy loss, over the columns in `randomized`. For a
    clear table, the most that one job costs."""
    randomized: list[str]
    noisy: list[str]
    """Columns under additive noise or a breach level, which have no epsilon."""
    clear: list[str]
    hashed: int
    """A count, because even keyed names would link one owner's releases."""
    domains_from_data: list[str]
    kind: Literal["local", "central"] | None = None
    delta: float = 0.0
    unit: Literal["row", "person"] = "row"
    uncovered: list[str] = field(default_factory=list)
    """With `kind`, `epsilon`, `delta` and `unit`, a `Guarantee`. Hashed columns are counted."""

    def sentences(self) -> Iterator[str]:
        if self.rows is None:
            each = Guarantee("central", self.epsilon or 0, self.delta, self.unit, self.uncovered)
            yield f"The node holds a clear table. {statement(each)}"
            yield "That is the cost of one job, and the costs of several add up."
            return
        yield f"The release has {self.rows:,} rows."
        guarantee = self.epsilon and Guarantee(
            self.kind or "local", self.epsilon, self.delta, self.unit
        )
        yield statement(guarantee or None)
        outside = {
            "are covered by it": len(self.randomized),
            "have noise with no epsilon": len(self.noisy),
            "are pseudonymised, which hides neither frequencies nor linkage": self.hashed,
            "are in the clear": len(self.clear),
            "have a range or list read from the data, outside any epsilon": len(
                self.domains_from_data
            ),
        }
        yield from (f"{count} column(s) {state}." for state, count in outside.items() if count)


def open_labelled(path: PathName) -> Release:
    opened = open_input(path)
    with opened.file:
        file = ReleaseFile.open(opened) if opened.path else None
    if file is None:
        raise TableError(
            "this is not a release's file; `hideleaf protect` makes one, and `epsilon=` offers a "
            "clear table",
            opened.name,
        )
    release = Release([file], {})
    release.require_label()
    return release


def privacy_of(release: Release) -> Privacy:
    public = release.plan.public
    named = {name: each for name, each in public.columns.items() if name not in public.hashed}
    guarantee = guarantee_of(named)
    uncovered = guarantee.uncovered if guarantee else list(named)
    uncovered = uncovered + [LINKED_ID] * bool(release.with_link())
    # Whether the order tells is not recorded, and a DDO's claim cannot be taken back.
    uncovered += [ROW_ORDER] * bool(guarantee and not release.shuffled)
    return Privacy(
        rows=release.rows,
        label=str(public.label),
        epsilon=guarantee and guarantee.epsilon,
        randomized=[name for name, each in named.items() if each.guarantee()],
        noisy=[name for name, each in named.items() if each.randomizes and not each.guarantee()],
        clear=public.showing("text"),
        hashed=len(public.hashed),
        domains_from_data=[name for name, each in named.items() if each.domain_from_data],
        kind=guarantee and guarantee.kind,
        uncovered=uncovered + [f"{len(public.hashed)} hashed column(s)"] * bool(public.hashed),
    )
