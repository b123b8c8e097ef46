"""What surrounds every route: allowed origins, protective headers, and errors as plain JSON."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hideleaf.service.database import StoreUnavailableError
from hideleaf.service.exporting import NothingYetError
from hideleaf.service.wire import ClosedPeriodError, RefusedError, TooManyError
from hideleaf.spec.errors import HideleafError, MismatchError, StoredFileError, internal_error
from hideleaf.spec.notices import log

_FOR_OTHER_SITES = {"/v1/plan", "/v1/reports", "/v1/rules"}
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        b"frame-ancestors 'none'",
    ),
]
_STATUSES: dict[type, int] = {
    ClosedPeriodError: 410,
    TooManyError: 413,
    RefusedError: 422,
    MismatchError: 409,
    NothingYetError: 409,
}


class Guarded:
    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        self._shared = CORSMiddleware(
            self._answer, origins, allow_methods=["GET", "POST"], expose_headers=["Retry-After"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._shared if scope["path"] in _FOR_OTHER_SITES else self._answer
        await app(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, message["headers"] = True, [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await self._app(scope, receive, with_headers)
        except Exception as error:
            response = _response_to(error)
            if not started:
                await response(scope, receive, with_headers)


def _response_to(error: Exception) -> JSONResponse:
    if status := _STATUSES.get(type(error)):
        return JSONResponse({"detail": str(error)}, status)
    log_failure(error)
    if isinstance(error, StoreUnavailableError | StoredFileError | OSError):
        return JSONResponse({"detail": "the store cannot be used now"}, 503, {"Retry-After": "1"})
    return JSONResponse({"detail": "internal error"}, 500)


def log_failure(error: Exception) -> None:
    log.warning("%s", error if isinstance(error, HideleafError) else internal_error(error))
