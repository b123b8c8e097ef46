"""Shuffle rows across workers: deal each at random to a part, then shuffle every part.

That gives each order of all the rows the same chance (Rao 1961; Sandelius 1962). Dealt rows wait in
the output's folder, the one place that all workers reach. Their order there would tell, and a store
may keep deleted files, so they are encrypted under keys that are never saved.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from hideleaf.core.arrays import Array
from hideleaf.core.folder_writer import Folder
from hideleaf.core.locations import inside, open_file, shown
from hideleaf.core.mechanisms.randomness import integers
from hideleaf.core.spool import Spool, shuffled
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError

BYTES_DEALT_AT_ONCE = 32 << 20


@dataclass(frozen=True, repr=False)
class Dealt:
    """One share's rows, in a file of sealed hands. Each try has its own file and key."""

    name: str
    key: bytes
    rows: int
    hands: Array
    """For each deal and part, where that hand starts and stops in the file."""

    def for_part(self, number: int) -> "Dealt":
        return replace(self, hands=self.hands[:, number : number + 1])


def deal(batches: Iterable[Batch], schema: pa.Schema, parts: int, folder: Folder) -> Dealt:
    name, key = f".{secrets.token_hex(16)}.part", secrets.token_bytes(32)
    cipher, rows, ends = AESGCM(key), 0, [0]
    with folder.new_file(name) as path, path.open("wb") as file:
        for table in _gathered(batches, schema):
            chosen = integers(parts, len(table))
            order, sizes = chosen.argsort(kind="stable"), np.bincount(chosen, minlength=parts)
            (cards,) = table.take(order).combine_chunks().to_batches()
            for start, stop in pairwise([0, *sizes.cumsum().tolist()]):
                hand = cards[start:stop].serialize().to_pybytes()
                ends.append(ends[-1] + file.write(cipher.encrypt(_nonce(ends[-1]), hand, None)))
            rows += len(table)
    return Dealt(name, key, rows, np.column_stack([ends[:-1], ends[1:]]).reshape(-1, parts, 2))


def picked_up(dealt: Sequence[Dealt], schema: pa.Schema, folder: Folder) -> Iterator[Batch]:
    """Yield the rows of these hands in a random order."""

    def hands() -> Iterator[Batch]:
        for each in dealt:
            with open_file(inside(folder.location, each.name)) as file:
                for start, stop in each.hands.reshape(-1, 2).tolist():
                    sealed = file.read_at(stop - start, start)
                    message = AESGCM(each.key).decrypt(_nonce(start), sealed, None)
                    hand = pa.ipc.read_record_batch(pa.py_buffer(message), schema)
                    columns = dict(zip(schema.names, hand.columns, strict=True))
                    yield Batch(columns, np.zeros(len(hand), np.int64), folder.location, {})

    try:
        return shuffled(Spool(hands()))
    except (FileNotFoundError, InvalidTag):
        raise HideleafError(
            f"a worker cannot read what another wrote in {shown(folder.location)}; name a shared "
            "folder that nothing else changes"
        ) from None


def _nonce(position: int) -> bytes:
    return position.to_bytes(12)


def _gathered(batches: Iterable[Batch], schema: pa.Schema) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for batch in filter(len, batches):
        waiting.append(pa.record_batch([batch[name] for name in schema.names], schema=schema))
        if (size := size + waiting[-1].nbytes) >= BYTES_DEALT_AT_ONCE:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)
