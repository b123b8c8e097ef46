"""Match the owners' rows by their link tokens, and write them side by side as one release."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.analyst.joining.engine import JoinEngine, open_engine
from hideleaf.analyst.joining.plans import joined_plan
from hideleaf.analyst.joining.results import JoinedOwner, JoinResult
from hideleaf.analyst.joining.sides import Side
from hideleaf.core.methods.base import Protector, guarantee_of
from hideleaf.core.plans import SealedPlan
from hideleaf.core.release import absent_cells, write_release
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.notices import log, report_progress
from hideleaf.spec.wording import listed, percent

LOW_MATCH_RATE = 0.2
SHARED_PEOPLE = "which people the owners share"
_LIKELY_CAUSES = (
    "the owners may have linked different ids, named an id's columns in another order, or left "
    'many empty; or they write ids differently, as 007 and 7 or 555-0100 and 5550100, which "code" '
    "under [link] in their plans evens out"
)


def join_sides(
    sides: Sequence[Side], output: Path, keep_unmatched: bool, repeats: str | None
) -> JoinResult:
    plan, lead = joined_plan(sides, keep_unmatched), sides[0]
    parts = [_Filler.of(side, plan, keep_unmatched and side is not lead) for side in sides]
    with open_engine(sides) as engine:
        repeated = [_load(engine, number, side, repeats) for number, side in enumerate(sides)]
        if repeats == "all":
            _require_one_to_many(engine, sides, repeated)
        matched = _count_matches(engine, sides, keep_unmatched)
        batches = _batches(engine.rows(keep_unmatched), parts)
        rows = write_release(output, plan, batches, lead.labelled, lead.release.shuffled)
    for part in parts:
        part.warn()
    owners = [
        JoinedOwner(side.name, side.release.source, side.release.rows, *counts)
        for side, *counts in zip(sides, matched, repeated, strict=True)
    ]
    public = plan.public
    held = public.columns if lead.labelled else {n: public.columns[n] for n in public.features}
    if privacy := guarantee_of(held):
        # The tokens are gone, but they chose the rows.
        privacy = replace(privacy, uncovered=[*privacy.uncovered, SHARED_PEOPLE])
    return JoinResult(rows, owners, output, privacy)


def _load(engine: JoinEngine, number: int, side: Side, repeats: str | None) -> int:
    """Return how many of the side's rows share their id with another."""
    engine.load(number)
    ids, rows = engine.find_repeats(number)
    if ids and repeats is None:
        raise HideleafError(
            f"in {side.release.source}, {rows:,} rows share {ids:,} id(s), where letter case and "
            "spaces make no difference; say which of them to join with `repeats=`: first, last, "
            "all, or drop for none"
        )
    if ids and repeats and repeats != "all":
        engine.remove_repeats(number, repeats)
    return rows


def _require_one_to_many(engine: JoinEngine, sides: Sequence[Side], repeated: list[int]) -> None:
    """Many rows against many could multiply without bound."""
    for first, second in itertools.combinations(np.flatnonzero(repeated).tolist(), 2):
        if ids := engine.shared_repeats(first, second):
            raise HideleafError(
                f"{ids:,} id(s) repeat in both {sides[first].release.source} and "
                f"{sides[second].release.source}, so their rows cannot be paired; pass "
                "`repeats='first'`, or have one owner give a row for each person"
            )
    if any(repeated):
        log.warning(
            "some people have several rows, so rows that `train` holds out may flatter the model; "
            "evaluate it on other people"
        )


def _count_matches(engine: JoinEngine, sides: Sequence[Side], keep_unmatched: bool) -> list[int]:
    report_progress("matching ids")
    numbers, with_lead = range(len(sides)), []
    for number, side in enumerate(sides[1:], 1):
        with_lead.append(count := engine.matching(number, [0]))
        both = f"{sides[0].release.source} and {side.release.source}"
        if not count:
            raise MismatchError(f"{both} have no id in common; {_LIKELY_CAUSES}")
        if (rate := count / min(side.release.rows, sides[0].release.rows)) < LOW_MATCH_RATE:
            message = "%s have few ids in common, %s of the smaller; if you expected more, %s"
            log.warning(message, both, percent(rate), _LIKELY_CAUSES)
    of_lead = engine.matching(0, numbers[1:])
    if keep_unmatched or len(sides) == 2:
        return [of_lead, *with_lead]
    if not of_lead:
        raise MismatchError("no id is in all of the releases; pass `keep_unmatched=True`")
    return [of_lead, *(engine.matching(n, [m for m in numbers if m != n]) for n in numbers[1:])]


@dataclass(repr=False)
class _Filler:
    """Gives a side's fields their joined names, and stands in for the rows that it lacks."""

    side: Side
    renamed: dict[str, str]
    randomizers: dict[str, Protector]
    filled: int = 0

    @classmethod
    def of(cls, side: Side, plan: SealedPlan, may_lack_rows: bool) -> "_Filler":
        public = side.release.plan.public
        if may_lack_rows and public.basket:
            raise HideleafError(
                f"{side.release.source} holds baskets, and none can stand in for a person whom it "
                "lacks; leave out `keep_unmatched=True`"
            )
        randomizers = {
            name: column.protector(name, truthful=False)
            for name, column in public.columns.items()
            if may_lack_rows and column.randomizes
        }
        (owner,) = (owner for owner in plan.owners if owner.name == side.name)
        return cls(side, dict(owner.renamed), randomizers)

    def __call__(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        fields = dict(zip(rows.schema.names, rows.columns, strict=True))
        if count := sum(cells.null_count for cells in rows.columns[:1]):
            self.filled += count
            lacking = np.array(pc.is_null(rows.columns[0]), bool)
            places = np.where(lacking, len(rows) + lacking.cumsum() - 1, np.arange(len(rows)))
            for field in rows.schema:
                both = pa.concat_arrays([fields[field.name], self._stand_ins(field, count)])
                fields[field.name] = both.take(places)
        return {self.renamed.get(name) or name: cells for name, cells in fields.items()}

    def _stand_ins(self, field: pa.Field, count: int) -> pa.Array:
        """A randomized column has no way to say `absent`, so it reports an empty cell."""
        if randomize := self.randomizers.get(field.name):
            empty = Batch({field.name: pa.repeat("", count)}, np.arange(count), "the join", {})
            return randomize(empty)[field.name].cast(field.type)
        return absent_cells(field, count)

    def warn(self) -> None:
        if self.filled and self.randomizers:
            log.warning(
                "%s row(s) have no match in %s, and count as empty cells in %s; where a column has "
                "no `missing = true`, that is a random value, which flattens estimates",
                f"{self.filled:,}",
                self.side.release.source,
                listed(list(self.randomizers)),
            )


def _batches(rows: Iterator[list[pa.RecordBatch]], parts: Sequence[_Filler]) -> Iterator[Batch]:
    done = 0
    for by_side in rows:
        fields: dict[str, pa.Array] = {}
        for part, own in zip(parts, by_side, strict=True):
            fields |= part(own)
        yield Batch(fields, np.arange(done, done := done + max(map(len, by_side))), "the join", {})
        report_progress(f"joined {done:,} rows")
