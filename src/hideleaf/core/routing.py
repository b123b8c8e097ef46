"""What the routes of a service with pages share: protective headers, tokens, bodies and a style.

This module needs FastAPI, so import it only after `require_extra`.
"""

from collections.abc import Awaitable, Callable, Mapping
from importlib import resources

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hideleaf.core.serving import read_body
from hideleaf.spec.errors import HideleafError, internal_error
from hideleaf.spec.notices import log


class Shielded:
    """Adds protective headers, and answers a failure with what `response_to` makes of it."""

    def __init__(
        self, app: ASGIApp, response_to: Callable[[Exception], Response], forms: bool = False
    ) -> None:
        self._app, self._response_to = app, response_to
        self._headers = [
            (b"cache-control", b"no-store"),
            (b"referrer-policy", b"no-referrer"),
            (b"x-content-type-options", b"nosniff"),
            (
                b"content-security-policy",
                b"default-src 'self'; img-src data:; base-uri 'none'; form-action '%b'; "
                b"frame-ancestors 'none'" % (b"self" if forms else b"none"),
            ),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, message["headers"] = True, [*message["headers"], *self._headers]
            await send(message)

        try:
            await self._app(scope, receive, with_headers)
        except Exception as error:
            response = self._response_to(error)
            if not started:
                await response(scope, receive, with_headers)


def log_failure(error: Exception) -> None:
    log.warning("%s", error if isinstance(error, HideleafError) else internal_error(error))


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def json_body(request: Request, limit: int) -> bytes:
    # Browsers post other media types with no CORS preflight, which would bypass allowed origins.
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        raise HTTPException(415, "the body must be application/json")
    return await read_body(request, limit)


def fixed_reply(
    content: bytes, media_type: str, headers: Mapping[str, str] | None = None
) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        return Response(content, headers=headers, media_type=media_type)

    return respond


def add_style(app: FastAPI) -> None:
    style = (resources.files("hideleaf.core") / "style.css").read_bytes()
    app.add_route("/v1/style.css", fixed_reply(style, "text/css"))
