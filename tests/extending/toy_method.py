"""A column method in one module: it releases the first letters of each cell."""

from typing import Literal

import pyarrow.compute as pc

from hideleaf.core.methods.base import Caution, Method


class Prefix(Method):
    method: Literal["prefix"]
    letters: int = 1

    def protection(self):
        return "Cut short", f"{self.letters} letter(s)"

    def protector(self, name, truthful):
        return lambda batch: {name: pc.utf8_slice_codeunits(batch[name], 0, self.letters)}

    def cautions(self, is_label):
        yield Caution("prefix", "medium", "Its first letters are in the clear.", "Hash it.")
