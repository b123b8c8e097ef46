"""The link column: a token of each row's id, under a key that the owners share."""

import secrets
import threading
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.cells.cmac import BatchCmac
from hideleaf.core.cells.distinct import distinct, read_distinct
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.tables import Batch
from hideleaf.spec.keys import Key
from hideleaf.spec.links import (
    LINK_BYTES,
    LINK_FIELD,
    SEPARATOR,
    IdKind,
    canonical_id,
    link_subkey,
)
from hideleaf.spec.notices import log
from hideleaf.spec.numbers import MISSING_MARKS, MISSING_SPELLINGS

_CELLS_CHECKED = 512
_ROUNDED = r"^[0-9][.,][0-9]+e\+[0-9]+$"
# These may tell two ids apart, or only be how one owner's program shows them.
_DOUBTFUL_FORMS = {
    r"^0[0-9]+$": "leading zeros, so 007 will not match 7",
    r"^[0-9 ()+,.-]*[ ()+,.-][0-9 ()+,.-]*$": (
        "spaces or marks among digits, so 12-34, 1,234 and 1234.00 will not match 1234"
    ),
    r"^[a-z0-9 ]*([0-9] | [0-9])[a-z0-9 ]*$": "inner spaces, so AB 12 will not match AB12",
}


class Linker:
    """The protector of the link field. `spec.links.link_token` is its plain twin."""

    def __init__(self, columns: Mapping[str, IdKind], key: Key) -> None:
        self._columns, self._cmac = columns, BatchCmac(link_subkey(key))
        self._lock = threading.Lock()
        self._without_id = 0
        self._doubts: dict[str, str] = {}

    def __call__(self, batch: Batch) -> dict[str, pa.Array]:
        parts, empty = [], np.zeros(len(batch), bool)
        for name, kind in self._columns.items():
            parts.append(self._canonical(batch, name, kind))
            empty |= pc.binary_length(parts[-1]).to_numpy() == 0
        tokens = self._cmac.macs(pc.binary_join_element_wise(*parts, SEPARATOR))
        # A random token matches nobody, and does not show that its row has no id.
        unmatchable = secrets.token_bytes(LINK_BYTES * int(empty.sum()))
        tokens[empty] = np.frombuffer(unmatchable, np.uint8).reshape(-1, LINK_BYTES)
        with self._lock:
            self._without_id += int((empty & ~batch.skipped).sum())
        buffers = [None, pa.py_buffer(tokens)]
        return {LINK_FIELD: pa.Array.from_buffers(pa.binary(LINK_BYTES), len(batch), buffers)}

    def warn(self) -> None:
        """Tell the owner what may keep the rows that were read from matching."""
        if self._without_id:
            log.warning(
                "%s row(s) have an empty id, or a mark such as N/A, and will match nobody",
                f"{self._without_id:,}",
            )
        for name, form in self._doubts.items():
            log.warning(
                "the ids in column %r have %s; unless every owner writes them so, all should "
                'change "text" to "code" under [link] in their plans',
                name,
                form,
            )

    def _canonical(self, batch: Batch, name: str, kind: IdKind) -> pa.Array:
        folded = fold_cells(batch[name])
        if pc.match_substring(folded, "e+").true_count:
            rounded = np.array(pc.match_substring_regex(folded, _ROUNDED), bool)
            cause = "a spreadsheet has rounded this id to a form like 1.2E+15, which others share"
            batch.reject(rounded, name, cause, "export the ids again as text, ")
        if kind == "text":
            self._check_form(name, folded)
            missing = pc.or_(
                pc.is_in(folded, pa.array(sorted(MISSING_SPELLINGS))),
                pc.match_substring_regex(folded, f"^({MISSING_MARKS})$"),
            )
            return pc.if_else(missing, "", folded)
        if kind == "date":
            order = batch.options.get("day_first")
            ids, places = read_distinct(batch, name, lambda c: canonical_id(c, kind, order), "")
        else:
            cells, places = distinct(batch[name])
            ids = [canonical_id(cell, kind) for cell in cells]
        return pa.array(ids, pa.string()).take(places)

    def _check_form(self, name: str, folded: pa.Array) -> None:
        some = folded.take(np.arange(0, len(folded), 1 + len(folded) // _CELLS_CHECKED))
        some = some.filter(pc.match_substring_regex(some, "[0-9]"))
        for pattern, form in _DOUBTFUL_FORMS.items():
            if name not in self._doubts and pc.match_substring_regex(some, pattern).true_count:
                self._doubts[name] = form
