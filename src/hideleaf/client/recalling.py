"""Pass protected rows through a memory, which decides what each device reports."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from hideleaf.client.accounting import Account
from hideleaf.client.memory import DeviceMemory
from hideleaf.client.responses import Responses
from hideleaf.core.plans import SealedPlan
from hideleaf.core.protected import ID_FIELD
from hideleaf.core.tables import Batch
from hideleaf.owner.protecting import ProtectedTable
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.headers import canonical_json
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName

_WORDING = "question", "names"


@dataclass(frozen=True, repr=False)
class MemoryTerms:
    path: Path
    person: str | None
    """The column that says whose row it is. Without one, the memory is of a single device."""
    cap: float

    @classmethod
    def of(cls, memory: PathName | None, person: str | None, cap: float) -> "MemoryTerms | None":
        if memory is None and person is not None:
            raise HideleafError("`person=` goes with `memory=`, the file that remembers each one")
        return None if memory is None else cls(Path(memory).absolute(), person, cap)


class Recall:
    """One table's way through the memory, in one period."""

    def __init__(self, terms: MemoryTerms, keyed: KeyedPlan, collection: str, period: str) -> None:
        self._terms, self._period, self._responses = terms, period, Responses(keyed.plan)
        public = keyed.sealed.public
        self._fields = public.release_schema().names
        self._store = f"{public.fingerprint} {collection}"
        self._survey = f"{_digest_of(keyed.sealed)} {collection}"
        self._cost = public.guarantee.epsilon if public.guarantee else 0.0
        self._seen: set[bytes] = set()
        self._again = self.held_back = 0
        self.spent = 0.0
        """The most that any of these devices has spent."""

    def batches(self, rows: ProtectedTable, memory: DeviceMemory) -> Iterator[Batch]:
        """Yield the rows with their settled reports, and each one's id under ID_FIELD."""
        rows.carry([], self._responses.true_fields)
        if self._terms.person:
            rows.carry_id(self._terms.person)
        yield from (self._settled(batch, memory) for batch in rows.usable() if len(batch))
        if self._again:
            again = "%s device(s) have reported%s already; that report is sent again, to count once"
            log.warning(again, f"{self._again:,}", self._period and f" for {self._period}")
        if self.held_back:
            log.warning(
                "%s changed answer(s) would pass `max_epsilon=%g`; the last report on each is "
                "repeated instead, so trends will show too little change",
                f"{self.held_back:,}",
                self._terms.cap,
            )

    def _settled(self, batch: Batch, memory: DeviceMemory) -> Batch:
        keys, cap = self._keys(batch, memory), self._terms.cap
        accounts = [Account(memory.read(key), self._survey) for key in keys]
        picks = self._responses.picks(accounts)
        responses = self._responses.of(batch, picks)
        for row, account in enumerate(accounts):
            if not (account.history or account.join(self._cost, cap, picks[row])):
                cause = (
                    f"this device has spent epsilon {account.record['spent']:g}, and "
                    f"{self._cost:g} more would pass `max_epsilon={cap:g}`"
                )
                raise batch.error(row, None, cause)
            if account.history["period"] == self._period:
                self._again += 1
            else:
                self.held_back += account.answer(self._period, responses[row], cap)
                memory.write(keys[row], account.record)
            self.spent = max(self.spent, account.record["spent"])
        fields = {name: batch.columns[name] for name in self._fields if name in batch.columns}
        fields |= self._responses.fields(accounts)
        return replace(batch, columns=fields | {ID_FIELD: self._ids(keys, memory)})

    def _keys(self, batch: Batch, memory: DeviceMemory) -> list[bytes]:
        person, keys = self._terms.person, []
        names = map(fold, batch[ID_FIELD].to_pylist()) if person else [""] * len(batch)
        for row, name in enumerate(names):
            if person and not name:
                raise batch.error(row, person, "it does not say whose row this is")
            keys.append(memory.derive(f"device {name}"))
            if keys[-1] in self._seen:
                alone = "a memory is of one device, unless `person=` names the column of ids"
                twice = "an earlier row is of the same person, who can have only one report"
                raise batch.error(row, person, twice if person else alone)
            self._seen.add(keys[-1])
        return keys

    def _ids(self, keys: list[bytes], memory: DeviceMemory) -> pa.Array:
        """An id is the same all through a period, and tells nothing of that in another."""
        occasion = json.dumps([self._store, self._period])
        start = memory.derive(occasion)[:8].hex()
        return pa.array([start + memory.derive(occasion + key.hex())[:8].hex() for key in keys])


def _digest_of(plan: SealedPlan) -> str:
    """Name a plan by all that it says but its wording, which a sender never reads.

    The fingerprint would not do: a collector could keep it, and change what is asked.
    """
    public = plan.stored["public"]
    columns = {
        name: {setting: value for setting, value in column.items() if setting not in _WORDING}
        for name, column in public["columns"].items()
    }
    return hashlib.sha256(canonical_json({**public, "columns": columns})).hexdigest()
