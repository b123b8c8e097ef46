"""Run a collector."""

from collections.abc import Sequence
from pathlib import Path

from hideleaf.analyst.baskets.results import read_rules
from hideleaf.client.agreement import DEFAULT_MAX_EPSILON, check_max_epsilon
from hideleaf.core.vocabulary import rare_markers, vocabulary_of
from hideleaf.owner.public_plans import open_without_key
from hideleaf.service.results import ServeResult
from hideleaf.spec.errors import HideleafError, PlanError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.options import require_range, split_commas
from hideleaf.spec.output import PathName

MAX_MIN_BATCH = 100_000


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
    from hideleaf.service.routes import AccessPolicy
    from hideleaf.service.running import Collector

    check_max_epsilon(max_epsilon)
    require_range("min_batch", min_batch, 1, MAX_MIN_BATCH)
    require_range("rate_limit", rate_limit, 1)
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
    origins = [origin_of(origin) for origin in split_commas(allow_origin)]
    rules_file = None if rules is None else Path(rules).read_bytes()
    collector = Collector(
        published,
        store,
        AccessPolicy(rate_limit, origins, senders_only, float(max_epsilon), rules_file),
        host=host,
        port=port,
        trust_proxy=split_commas(trust_proxy),
        min_batch=min_batch,
        learning_bits=(bits or DEFAULT_BITS) if learn else None,
        new_tokens=new_tokens,
    )
    privacy, uncovered = public.guarantee, public.uncovered
    epsilon = privacy and privacy.epsilon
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
        privacy=privacy,
    )
