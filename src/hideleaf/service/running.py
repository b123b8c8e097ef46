"""Start a collector's parts, and stop them in order."""

import contextlib
from collections.abc import Sequence

from hideleaf.core.public_plan_file import PublishedPlan
from hideleaf.core.serving import Server
from hideleaf.service.dashboard import Dashboard
from hideleaf.service.intake import Intake
from hideleaf.service.learning import ModelKeeper
from hideleaf.service.periods import Retention
from hideleaf.service.routes import AccessPolicy, make_app
from hideleaf.service.store import RowKeeper, Store
from hideleaf.service.tokens import Tokens
from hideleaf.spec.output import PathName


class Collector:
    def __init__(
        self,
        plan: PublishedPlan,
        place: PathName,
        policy: AccessPolicy,
        *,
        host: str,
        port: int,
        trust_proxy: Sequence[str],
        min_batch: int,
        learning_bits: int | None,
        new_tokens: bool,
        keep_periods: int | None,
    ) -> None:
        with contextlib.ExitStack() as stack:
            store = self.store = Store.start(place, plan, learning_bits is not None)
            stack.callback(store.database.close)
            keeper = ModelKeeper(store, learning_bits) if learning_bits else RowKeeper(store)
            dashboard = Dashboard(store, min_batch, policy.max_epsilon, policy.senders_only)
            stack.callback(dashboard.close)
            self.has_survey = dashboard.has_survey
            intake = stack.enter_context(contextlib.closing(Intake(store, keeper, min_batch)))
            self.tokens = Tokens(store)
            app = make_app(store, intake, dashboard, self.tokens, policy)
            self.server = stack.enter_context(Server(app, host, port, trust_proxy=trust_proxy))
            if store.period and keep_periods:
                stack.callback(Retention(store, store.period, keep_periods).close)
            # Make tokens last: they are shown only once, and a failed start would lose them.
            self.made_tokens = self.tokens.issue(new_tokens)
            self.close = stack.pop_all().close
