"""What `serve` and `export` return. These names can be imported without the extra `serve`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.periods import Period

if TYPE_CHECKING:
    from hideleaf.service.running import Collector


@dataclass(frozen=True)
class ServeResult:
    """A running collector. Leaving its `with` block closes it."""

    url: str
    store: str
    epsilon: float | None
    uncovered: list[str]
    survey: bool
    """Whether the survey page will take this plan."""
    new_tokens: dict[str, str] | None
    """The `analyst` and `sender` tokens, if this start made them."""
    token_folder: Path | None
    analyst_token: str | None = field(repr=False)
    """None after a restart on PostgreSQL, which holds only digests."""
    sender_token: str | None = field(repr=False)
    _collector: "Collector" = field(repr=False)
    privacy: Guarantee | None = None
    every: Period | None = None
    """The plan's `period`: how often a device reports."""

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        with self:
            self._collector.server.wait()

    def close(self) -> None:
        self._collector.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class ExportResult:
    """The release or model that `export` wrote."""

    rows: int
    kind: str
    """`release` or, from a collector that learns, `model`."""
    epsilon: float | None
    uncovered: list[str]
    output: Path
    privacy: Guarantee | None = None
    periods: dict[str, int] | None = None
    """The rows of each period, if the plan has one."""
