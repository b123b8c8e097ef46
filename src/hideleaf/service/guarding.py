"""What surrounds every route: allowed origins, protective headers, and errors as plain JSON."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hideleaf.core.routing import Shielded, log_failure
from hideleaf.service.database import StoreUnavailableError
from hideleaf.service.exporting import NothingYetError
from hideleaf.service.wire import ClosedPeriodError, RefusedError, TooManyError
from hideleaf.spec.errors import MismatchError, StoredFileError

_FOR_OTHER_SITES = {"/v1/plan", "/v1/reports", "/v1/rules"}
_STATUSES: dict[type, int] = {
    ClosedPeriodError: 410,
    TooManyError: 413,
    RefusedError: 422,
    MismatchError: 409,
    NothingYetError: 409,
}


class Guarded:
    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._answer = Shielded(app, _response_to)
        self._shared = CORSMiddleware(
            self._answer, origins, allow_methods=["GET", "POST"], expose_headers=["Retry-After"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._shared if scope["path"] in _FOR_OTHER_SITES else self._answer
        await app(scope, receive, send)


def _response_to(error: Exception) -> JSONResponse:
    if status := _STATUSES.get(type(error)):
        return JSONResponse({"detail": str(error)}, status)
    log_failure(error)
    if isinstance(error, StoreUnavailableError | StoredFileError | OSError):
        return JSONResponse({"detail": "the store cannot be used now"}, 503, {"Retry-After": "1"})
    return JSONResponse({"detail": "internal error"}, 500)
