"""`guard ask` and `guard status`: a researcher's side of `guard serve`."""

import json
import math
import ssl
from typing import Any, TypeVar

from pydantic import TypeAdapter

from hideleaf.core.bearer import given_token
from hideleaf.core.network import is_loopback, raise_if_untrusted, server_url
from hideleaf.guard._answer import QueryResult
from hideleaf.guard._query import check_answers, write_groups
from hideleaf.guard._status import WIRE_FORMAT, StatusResult
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.output import PathName

_SECONDS_TO_WAIT = 600
Result = TypeVar("Result")


def ask(
    sql: str,
    *,
    server: str,
    token: str | None = None,
    epsilon: float | None = None,
    cost: bool = False,
    output: PathName | None = None,
) -> QueryResult:
    """Send a query to a server, which charges it to the token's budget.

    If the reply is lost, ask again: whatever was charged for is stored, and comes back free.

    Args:
        sql: A SELECT of aggregates, as for `query`.
        server: The server's URL.
        token: The researcher's token. By default $HIDELEAF_TOKEN.
        epsilon: What each aggregate costs, in place of the policy's own price.
        cost: Only give the price and the expected error. Nothing is answered or spent.
        output: A table to write the answers to as well.

    Example:
        >>> import hideleaf
        >>> sql = "SELECT count(*) FROM t"
        >>> with hideleaf.guard.serve("people.csv", policy="policy.toml", port=0) as server:
        ...     ann = {"server": server.url, "token": server.tokens["ann"]}
        ...     [hideleaf.guard.ask(sql, **ann).cost for _ in range(2)]
        [0.1, 0.0]
    """
    check_answers(output, cost)
    if epsilon is not None and not 0 < epsilon < math.inf:
        raise HideleafError("`epsilon=` must be a number above 0")
    body = {"sql": sql, "epsilon": epsilon and float(epsilon), "cost": bool(cost)}
    result = _fetch(QueryResult, server, token, "query", body)
    if output is not None:
        write_groups(output, result.groups)
    return result


def status(*, server: str, token: str | None = None) -> StatusResult:
    """Return a server's schema and the token's spending; with the owner's token, everyone's.

    Args:
        server: The server's URL.
        token: A researcher's token, or the owner's. By default $HIDELEAF_TOKEN.

    Example:
        >>> import hideleaf
        >>> with hideleaf.guard.serve("people.csv", policy="policy.toml", port=0) as server:
        ...     hideleaf.guard.status(server=server.url, token=server.tokens["ann"]).accounts
        [Allowance(name='ann', budget=1.0, spent=0.0, remaining=1.0)]
    """
    return _fetch(StatusResult, server, token, "status", None)


def _fetch(
    kind: type[Result], server: str, token: str | None, route: str, body: dict[str, Any] | None
) -> Result:
    require_extra("guard", "httpx")
    import httpx

    url = server_url(server)
    name = str(url).rstrip("/")
    if not (token := given_token(token, "your .token file")):
        raise HideleafError(f"{name} needs your token: pass `token=` or set HIDELEAF_TOKEN")
    try:
        response = httpx.request(
            "POST" if body else "GET",
            f"{name}/v1/{route}",
            content=json.dumps(body) if body else None,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            verify=ssl.create_default_context() if url.scheme == "https" else False,
            trust_env=not is_loopback(url.host),
            timeout=httpx.Timeout(_SECONDS_TO_WAIT, connect=10),
        )
    except httpx.HTTPError as error:
        raise_if_untrusted(name, error)
        raise HideleafError(
            f"{name} cannot be reached, or broke off; check `server=` and ask again, since "
            "nothing is charged twice"
        ) from None
    try:
        document = response.json()
        if response.status_code not in (200, 404, 405):
            raise HideleafError(f"{document['detail']!s:.500}")
        if document["format"] > WIRE_FORMAT:
            raise HideleafError(f"{name} needs a newer hideleaf")
        return TypeAdapter(kind).validate_python(document)
    except (ValueError, KeyError, TypeError):
        raise HideleafError(
            f"{name} does not answer as `guard serve` does (status {response.status_code}); "
            "check `server=`"
        ) from None
