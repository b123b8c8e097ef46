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

MAX_MIN_BATCH, MAX_KEPT_PERIODS = 100_000, 4000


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
    keep_periods: int | None = None,
) -> ServeResult:
    """Start a collector in the background. The result's `wait` serves until Ctrl-C.

    Args:
        plan: A TOML plan that hashes nothing, what `plan(public=True)` wrote, or a release.
        store: A folder or a PostgreSQL URL, for the reports.
        host: The address to listen on.
        port: The port. 0 takes a free one.
        allow_origin: Other sites whose pages may send reports.
        min_batch: All that is served moves in steps of at least this many reports.
        max_epsilon: The survey page's cap on all that one browser ever spends.
        rules: A file that `mine` wrote, to publish to everyone.
        learn: Train a model on hashed rows as they arrive, and keep no row.
        bits: With `learn`, a new model has 2 ** `bits` weights. By default 18.
        rate_limit: Requests a minute from one address that has no token.
        senders_only: Take no report without the sender's token.
        trust_proxy: The addresses of proxies whose X-Forwarded-For is believed.
        new_tokens: Replace the analyst's and the sender's tokens.
        keep_periods: Under a plan with a `period`, delete all but the latest so many, counting the
            current one. By default all are kept.

    Example:
        >>> import hideleaf
        >>> with hideleaf.serve(plan="survey.toml", store="answers", port=0) as collector:
        ...     collector.url.startswith("http://127.0.0.1:"), collector.epsilon
        (True, 6.0)
    """
    require_extra("serve", "fastapi", "uvicorn", "sqlalchemy")
    from hideleaf.core.network import origin_of
    from hideleaf.service.learning import BITS, DEFAULT_BITS, require_learnable
    from hideleaf.service.routes import AccessPolicy
    from hideleaf.service.running import Collector

    check_max_epsilon(max_epsilon)
    require_range("min_batch", min_batch, 1, MAX_MIN_BATCH)
    require_range("rate_limit", rate_limit, 1)
    require_range("keep_periods", keep_periods, 2, MAX_KEPT_PERIODS)
    if bits is not None and not (learn and bits in BITS):
        raise HideleafError(f"`bits=` goes with `learn=True`, and is from {BITS[0]} to {BITS[-1]}")
    published = open_without_key(plan)
    public = published.sealed.public
    if rare_markers(published.sealed) and not vocabulary_of(published.sealed):
        raise PlanError(
            f"{plan} has a `min_count`, and a collector never sees a whole table to count; remove "
            "it, or pass a release as `plan=`, whose list of common values is then used"
        )
    if keep_periods and not public.period:
        raise HideleafError(f"`keep_periods=` needs a plan with a `period`, and {plan} has none")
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
        keep_periods=keep_periods,
    )
    privacy, uncovered = public.guarantee, public.uncovered
    epsilon = privacy and privacy.epsilon
    known = collector.tokens.known
    return ServeResult(
        url=collector.server.url,
        store=collector.store.name,
        epsilon=epsilon,
        uncovered=uncovered,
        survey=collector.has_survey,
        new_tokens=known if collector.made_tokens else None,
        token_folder=collector.store.database.folder,
        analyst_token=known.get("analyst"),
        sender_token=known.get("sender"),
        _collector=collector,
        privacy=privacy,
        every=public.period,
    )
