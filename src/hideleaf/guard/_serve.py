"""`guard serve`: researchers send their own queries."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.network import is_loopback
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.spec.errors import PlanError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName

if TYPE_CHECKING:
    from hideleaf.core.serving import Server


@dataclass(frozen=True)
class ServeResult:
    """A running server. Leaving its `with` block closes it."""

    url: str
    token_files: dict[str, Path]
    """Of each researcher, and of `owner`."""
    privacy: Guarantee | None
    """What covers everything in the ledger, were queries to spend the rest."""
    tokens: dict[str, str] = field(repr=False)
    _server: "Server" = field(repr=False)

    def wait(self) -> None:
        """Answer queries until Ctrl-C."""
        self._server.wait()

    def close(self) -> None:
        """Stop listening."""
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def serve(
    table: TableLike,
    *,
    policy: PathName,
    ledger: PathName | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    tls_cert: PathName | None = None,
    tls_key: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> ServeResult:
    """Read a table and a policy once, and answer researchers' queries in the background.

    Use the result in `with`, or call its `wait` or `close`.

    Args:
        table: The clear rows.
        policy: The TOML file, whose `researchers` gives each one's budget.
        ledger: The ledger to charge, in place of the policy's. The tokens are kept beside it.
        host: The address to listen on.
        port: The port to listen on; 0 takes a free one.
        tls_cert: A PEM certificate chain, to serve HTTPS.
        tls_key: Its private key, if that is in a file of its own.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> with hideleaf.guard.serve("people.csv", policy="policy.toml", port=0) as server:
        ...     sorted(server.tokens), server.privacy.epsilon
        (['ann', 'owner'], 3.0)
    """
    require_extra("guard", "sqlglot", "duckdb", "opendp", "fastapi", "uvicorn")
    from hideleaf.core.serving import Server
    from hideleaf.guard._access import issue_tokens, token_files
    from hideleaf.guard._accounts import status_of
    from hideleaf.guard._desk import Desk
    from hideleaf.guard._policy import OWNER
    from hideleaf.guard._reception import Reception
    from hideleaf.guard._routes import make_app
    from hideleaf.guard._rows import ClearRows
    from hideleaf.guard._snapshot import take_snapshot

    desk = Desk(policy, ledger, table)
    if desk.policy.method == "classical":
        raise PlanError(f"{policy} is classical, which a researcher could defeat; serve with noise")
    if not desk.policy.researchers:
        raise PlanError(f"{policy} names nobody to serve; add [researchers], with a line ann = 0.5")
    rows = ClearRows(take_snapshot(table, desk.policy, reading))
    with desk.open(rows) as book:
        book.set_budget("policy", desk.policy.budget or 0)
    files = token_files(desk.ledger, [*desk.policy.researchers, OWNER])
    tokens, privacy = issue_tokens(files), status_of(desk, OWNER).privacy
    app = make_app(Reception(desk, rows, tokens))
    server = Server(app, host, port, tls_cert=tls_cert, tls_key=tls_key)
    if not (tls_cert or is_loopback(host)):
        log.warning("over plain HTTP, anyone on the way can take a token; set `tls_cert=`")
    return ServeResult(server.url, files, privacy, tokens, server)
