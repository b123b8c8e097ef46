"""The HTTP routes of `guard serve`."""

from dataclasses import asdict

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from hideleaf.core.routing import Shielded, add_style, bearer_token, json_body
from hideleaf.core.serving import bare_app, read_body
from hideleaf.core.settings_file import Settings
from hideleaf.guard._page import page
from hideleaf.guard._reception import Reception, refusal
from hideleaf.guard._status import WIRE_FORMAT

MAX_BODY_BYTES = 256 << 10


class _QueryBody(Settings):
    sql: str
    epsilon: float | None = None
    cost: bool = False


def make_app(reception: Reception) -> FastAPI:
    async def status(request: Request) -> Response:
        result = await reception.status(reception.admit(bearer_token(request)))
        return JSONResponse({"format": WIRE_FORMAT, **asdict(result)})

    async def query(request: Request) -> Response:
        name = reception.admit(bearer_token(request))
        try:
            body = _QueryBody.model_validate_json(await json_body(request, MAX_BODY_BYTES))
        except ValidationError:
            shape = '{"sql": text, "epsilon": a number or null, "cost": true or false}'
            raise HTTPException(422, f"the body must be {shape}") from None
        result = await reception.answer(name, body.sql, body.epsilon, body.cost)
        return JSONResponse({"format": WIRE_FORMAT, **asdict(result)})

    async def form(request: Request) -> Response:
        return await page(reception, await read_body(request, MAX_BODY_BYTES))

    app = bare_app()
    app.add_route("/", form, ["GET", "POST"])
    app.add_route("/v1/status", status)
    app.add_route("/v1/query", query, ["POST"])
    add_style(app)
    app.add_middleware(Shielded, response_to=_response_to, forms=True)
    return app


def _response_to(error: Exception) -> Response:
    refused = refusal(error)
    return JSONResponse({"detail": refused.detail}, refused.status_code)
