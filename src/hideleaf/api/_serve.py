"""Run a collector."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hideleaf.analyst.baskets.results import read_rules
from hideleaf.api._public_plan import open_without_key
from hideleaf.api._sending import DEFAULT_MAX_EPSILON, check_max_epsilon, uncovered_columns
from hideleaf.core.plans import total_epsilon
from hideleaf.core.vocabulary import rare_markers, vocabulary_of
from hideleaf.spec.errors import HideleafError, PlanError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.output import PathName

if TYPE_CHECKING:
    from hideleaf.service.running import Collector

MAX_MIN_BATCH = 100_000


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


def serve(
    *,
    plan: PathName,
    store: PathName,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_origin: Sequence[str] | str = (),
    min_batch: int = 100,
    max_epsilon: float = DEFAULT_MAX_EPSILON,
    rules: PathName | None = None,
    learn: bool = False,
    bits: int | None = None,
    rate_limit: int = 1200,
    senders_only: bool = False,
    trust_proxy: Sequence[str] | str = (),
    new_tokens: bool = False,
) -> ServeResult:
    """Start a collector in the background. `store` is a folder or a PostgreSQL URL.

    Port 0 takes a free one. docs/collector.md describes the other options.

    Example: `hideleaf.serve(plan="survey.toml", store="answers").wait()`
    """
    require_extra("serve", "fastapi", "uvicorn", "sqlalchemy")
    from hideleaf.service.guarding import origin_of
    from hideleaf.service.learning import BITS, DEFAULT_BITS, require_learnable
    from hideleaf.service.routes import Policy
    from hideleaf.service.running import Collector

    check_max_epsilon(max_epsilon)
    if not 1 <= min_batch <= MAX_MIN_BATCH:
        raise HideleafError(f"`min_batch=` must be from 1 to {MAX_MIN_BATCH:,}")
    if rate_limit < 1:
        raise HideleafError("`rate_limit=` must be 1 or more")
    if bits is not None and not (learn and bits in BITS):
        raise HideleafError(f"`bits=` goes with `learn=True`, and is from {BITS[0]} to {BITS[-1]}")
    published = open_without_key(plan)
    public = published.sealed.public
    if rare_markers(published.sealed) and not vocabulary_of(published.sealed):
        raise PlanError(
            f"{plan} has a `min_count`, and a collector never sees a whole table to count; remove "
            "it, or give `plan=` a release, whose list of common values is then used"
        )
    if learn:
        require_learnable(public)
    if rules is not None:
        read_rules(rules)
    origins = [origin_of(origin) for origin in _listed(allow_origin)]
    rules_file = None if rules is None else Path(rules).read_bytes()
    collector = Collector(
        published,
        store,
        Policy(rate_limit, origins, senders_only, float(max_epsilon), rules_file),
        host=host,
        port=port,
        trust_proxy=_listed(trust_proxy),
        min_batch=min_batch,
        learning_bits=(bits or DEFAULT_BITS) if learn else None,
        new_tokens=new_tokens,
    )
    epsilon, uncovered = total_epsilon(public.columns.values()), uncovered_columns(public)
    known = collector.tokens.known
    return ServeResult(
        url=collector.server.url,
        store=collector.store.name,
        epsilon=epsilon,
        uncovered=uncovered,
        survey=not (uncovered or senders_only) and (epsilon or 0) <= max_epsilon,
        new_tokens=known if collector.made_tokens else None,
        token_folder=collector.store.database.folder,
        analyst_token=known.get("analyst"),
        sender_token=known.get("sender"),
        _collector=collector,
    )


def _listed(given: Sequence[str] | str) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    return [part.strip() for text in texts for part in text.split(",")]
