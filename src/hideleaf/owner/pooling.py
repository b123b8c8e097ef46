"""Notice, as a table is protected, that a recipient could pool the reports of several rows.

An epsilon is for one row. Reports can be pooled where rows that have the same value stand together,
or share a person's id. Only bounded samples are studied, so the cost hardly grows with the table.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.tables import Batch
from hideleaf.owner.agreement import SharedStates, true_states
from hideleaf.owner.audit.codes import blank_code, field_codes
from hideleaf.owner.grouped_sample import KEY_FIELD, GroupedSample, RunSample, drawn
from hideleaf.owner.repeats import ID_ROWS, IdGroups, left_out_ids, likeliest_ids, named_as_person
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.canonical import fold
from hideleaf.spec.links import LINK_FIELD
from hideleaf.spec.notices import log
from hideleaf.spec.wording import listed

ROW_ORDER = "the order of the rows"
ORDER_ROWS, RUN_BITS, MAX_PERIOD = 1 << 15, 6, 12
MIN_ORDER_KAPPA, MIN_ID_KAPPA = 0.1, 0.8

ByColumn = Mapping[tuple[str, int], SharedStates]


def _added(first: ByColumn, second: ByColumn) -> ByColumn:
    return {**first, **second, **{key: first[key] + second[key] for key in first if key in second}}


@dataclass(frozen=True, repr=False)
class _Ids:
    """The codes of a `share` of a column's values, once for each row, and how their rows agree."""

    codes: Array
    share: float
    bits: int
    shared: ByColumn

    def __add__(self, other: "_Ids") -> "_Ids":
        codes, share = np.append(self.codes, other.codes), min(self.share, other.share)
        while len(codes := codes[drawn(codes, share)]) > ID_ROWS:
            share /= 2
        return _Ids(codes, share, self.bits, _added(self.shared, other.shared))

    @property
    def groups(self) -> IdGroups:
        return IdGroups.of(self.codes, self.share, self.bits)

    def are_people(self, name: str) -> bool:
        steady = any(each.overall(MIN_ID_KAPPA) for each in self.shared.values())
        return self.groups.are_people(name, steady)


@dataclass(frozen=True, repr=False)
class PoolingSigns:
    """What one file shows, or several added up. It holds totals and tokens, and no row's value."""

    order: ByColumn = field(default_factory=dict)
    ids: Mapping[str, _Ids] = field(default_factory=dict)

    def __add__(self, other: "PoolingSigns") -> "PoolingSigns":
        both = {name: ids + other.ids[name] for name, ids in self.ids.items() if name in other.ids}
        return PoolingSigns(_added(self.order, other.order), {**self.ids, **other.ids, **both})

    def warn(self, privacy: Guarantee | None, shuffled: bool) -> Guarantee | None:
        """Give the notices, and return the guarantee with what else it does not cover."""
        self._warn_of_people(privacy)
        told = [
            name
            for (name, _), each in self.order.items()
            if not shuffled and (each.overall(MIN_ORDER_KAPPA) or each.in_one_state())
        ]
        if not told:
            return privacy
        log.warning(
            "the order of the rows tells of %s, since a recipient can pool the reports of "
            "neighbours: %s without `shuffle=True`",
            listed(list(dict.fromkeys(told)), 5),
            "the epsilon does not hold" if privacy else "the noise hides little",
        )
        return privacy and replace(privacy, uncovered=[*privacy.uncovered, ROW_ORDER])

    def _warn_of_people(self, privacy: Guarantee | None) -> None:
        found = [
            (named_as_person(name), int(ids.groups.people.max()), name)
            for name, ids in self.ids.items()
            if ids.are_people(name)
        ]
        if found:
            _, most, name = max(found)
            log.warning(
                "%r looks like the id of people who have several rows, some %s or more. %s. "
                "Release one row for each person, or measure the loss with `audit` and `person=`",
                name,
                f"{most:,}",
                f"Epsilon {privacy.epsilon:g} is for one row, so such a person has "
                f"{(privacy * most).epsilon:g}"
                if privacy
                else "The noise in their rows averages away",
            )


class PoolingWatch:
    """Is shown each batch in turn, as it was read and as it is released."""

    def __init__(self, keyed: KeyedPlan, columns: list[str], table: object) -> None:
        self._keyed = keyed
        self._randomized = [name for name in columns if keyed.plan.columns[name].randomizes]
        self._runs = RunSample(ORDER_ROWS, RUN_BITS)
        self._by_id: dict[str, GroupedSample] | None = None
        left_out = left_out_ids(table, set(map(fold, columns)))
        self._left_out = {name: _Ids(codes, 1.0, 64, {}) for name, codes in left_out.items()}

    def add(self, clear: Batch, released: Batch) -> None:
        truths = replace(clear, columns={name: clear[name] for name in self._randomized})
        self._runs.extend(truths)
        if self._by_id is None:
            self._by_id = {name: GroupedSample(ID_ROWS) for name in self._likeliest_ids(released)}
        for name, sample in self._by_id.items():
            cells = self._cells(released, name)
            sample.add(
                truths, cells.to_numpy() if name in self._keyed.hashed else field_codes(cells)
            )

    def signs(self) -> PoolingSigns:
        order: ByColumn = {}
        if rows := self._runs.rows():
            at, lags = rows[KEY_FIELD].to_numpy(), range(1, MAX_PERIOD + 1)
            order = self._shared(rows, [at[lag:] - at[:-lag] == lag for lag in lags])
        ids = {name: self._ids(name, sample) for name, sample in (self._by_id or {}).items()}
        return PoolingSigns(order, ids | self._left_out)

    def _cells(self, released: Batch, name: str) -> pa.Array:
        hashed = self._keyed.hashed.get(name)
        return released[hashed.levels[-1].field if hashed else name.strip()]

    def _likeliest_ids(self, first: Batch) -> list[str]:
        plan = self._keyed.plan
        exact = [
            n for n in plan.showing("text") if n not in (plan.label_column, plan.weight_column)
        ]
        exact += [name for name, each in plan.hashed.items() if each.kind == "text" or each.exact]
        exact += [LINK_FIELD] * (LINK_FIELD in first.columns)
        return likeliest_ids({name: self._cells(first, name)[: 2 * ID_ROWS] for name in exact})

    def _ids(self, name: str, sample: GroupedSample) -> _Ids:
        hashed, codes, shared = self._keyed.hashed.get(name), np.zeros(0, np.uint64), None
        if rows := sample.rows():
            blank = hashed.levels[-1].missing if hashed else blank_code()
            codes = rows[KEY_FIELD].to_numpy()
            order = np.argsort(codes, kind="stable")
            codes = codes[order := order[codes[order] != blank]]
            if (linked := codes[1:] == codes[:-1]).any():
                shared = self._shared(rows.take(order), [linked])
        return _Ids(codes, sample.share, hashed.bits if hashed else 64, shared or {})

    def _shared(self, rows: Batch, links: list[Array]) -> ByColumn:
        columns = true_states(self._keyed.plan, rows)
        return {key: SharedStates.of(each, len(rows), links) for key, each in columns}
