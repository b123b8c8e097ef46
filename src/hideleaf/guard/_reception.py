"""Tell a server's callers by their tokens, and take their requests to the desk in turn."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TypeVar

from fastapi import HTTPException

from hideleaf.core.bearer import token_digest
from hideleaf.core.routing import log_failure
from hideleaf.guard._accounts import status_of
from hideleaf.guard._answer import QueryResult
from hideleaf.guard._desk import Desk, OverBudgetError
from hideleaf.guard._policy import OWNER
from hideleaf.guard._rows import ClearRows
from hideleaf.guard._statement import QueryRefusedError
from hideleaf.guard._status import StatusResult
from hideleaf.spec.errors import HideleafError

MAX_WAITING = 16
Result = TypeVar("Result")


class Reception:
    """Every refusal is an `HTTPException`, whose text the caller may read."""

    def __init__(self, desk: Desk, rows: ClearRows, tokens: dict[str, str]) -> None:
        self._desk, self._rows = desk, rows
        # Looking up a digest takes a time that tells nothing of the token.
        self._names = {token_digest(token): name for name, token in tokens.items()}
        self._turn, self._own_turn = asyncio.Lock(), defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._waiting = Counter[str]()

    def admit(self, token: str | None) -> str:
        if name := self._names.get(token_digest(token or "")):
            return name
        cause = "this needs a token that the table's owner gave you"
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})

    async def status(self, name: str) -> StatusResult:
        return await self._in_turn(name, lambda: status_of(self._desk, name))

    async def answer(self, name: str, sql: str, epsilon: float | None, cost: bool) -> QueryResult:
        if name == OWNER:
            raise HTTPException(403, "the owner's token only shows who spent what")

        def answer() -> QueryResult:
            question = self._desk.question(sql, epsilon)
            return self._desk.answer(self._rows, question, cost=cost, researcher=name)

        return await self._in_turn(name, answer)

    async def _in_turn(self, name: str, work: Callable[[], Result]) -> Result:
        """Each caller has one place in the queue, so that none can crowd out the others."""
        if self._waiting[name] >= MAX_WAITING:
            raise HTTPException(429, f"{MAX_WAITING} of your requests are waiting; let them end")
        self._waiting[name] += 1
        try:
            async with self._own_turn[name], self._turn:
                return await asyncio.to_thread(work)
        except Exception as error:
            raise refusal(error) from None
        finally:
            self._waiting[name] -= 1


def refusal(error: Exception) -> HTTPException:
    if isinstance(error, QueryRefusedError):
        return HTTPException(403 if isinstance(error, OverBudgetError) else 422, str(error))
    # Any other message is for the owner: it may name their files.
    log_failure(error)
    if isinstance(error, HideleafError | OSError):
        return HTTPException(503, "the ledger cannot be used now; tell the table's owner")
    return HTTPException(500, "internal error")
