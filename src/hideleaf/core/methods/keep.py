"""The method `keep`: a column is released as it is."""

from collections.abc import Iterator
from typing import Literal, Self

import pyarrow.compute as pc

from hideleaf.core.methods.base import Caution, Method, Protector


class Keep(Method):
    method: Literal["keep"]

    def protection(self) -> tuple[str, str]:
        return "In the clear", ""

    def as_label(self, task: str) -> Self:
        return self

    def protector(self, name: str, truthful: bool) -> Protector:
        return lambda batch: {name.strip(): pc.utf8_trim_whitespace(batch[name])}

    def cautions(self, is_label: bool) -> Iterator[Caution]:
        if not is_label:
            yield from super().cautions(is_label)
            return
        text = "The label is in the clear, with its name: whoever finds a person's row reads it."
        yield Caution(
            "clear-label", "medium", text, 'If it is sensitive, use method = "randomize".'
        )
