"""The collector's HTTP routes."""

import asyncio
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse, StreamingResponse

from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.scoring import predicted, prediction_schema
from hideleaf.core.routing import add_style, bearer_token, fixed_reply, json_body
from hideleaf.core.serving import RateLimit, bare_app
from hideleaf.service.dashboard import Dashboard
from hideleaf.service.exporting import NothingYetError, export_rows
from hideleaf.service.guarding import Guarded
from hideleaf.service.intake import Intake
from hideleaf.service.learning import Arrived, ShownModel
from hideleaf.service.openapi import describe_api
from hideleaf.service.periods import require_open
from hideleaf.service.scripts import PAGES, whole_script
from hideleaf.service.store import Store
from hideleaf.service.tokens import Role, Tokens
from hideleaf.service.wire import MAX_BODY_BYTES, WIRE_FORMAT, Wire, needs_sender_token
from hideleaf.spec.temporary import scratch_folder

_SCRIPTS = "client.js", "survey.js", "dashboard.js", "dom.js"
# Any site may load a script, which can then say why the collector does not take that site.
_FOR_ANY_SITE = {"Access-Control-Allow-Origin": "*"}


@dataclass(frozen=True, repr=False)
class AccessPolicy:
    rate_limit: int
    origins: Sequence[str]
    senders_only: bool
    max_epsilon: float
    rules: bytes | None


def make_app(
    store: Store, intake: Intake, dashboard: Dashboard, tokens: Tokens, policy: AccessPolicy
) -> FastAPI:
    app, wire = bare_app(), Wire(store.plan.sealed.public)
    closed = policy.senders_only or needs_sender_token(store.plan.sealed.public)
    gate = _Gate(tokens, RateLimit(policy.rate_limit, seconds=60))
    plan = {
        "format": WIRE_FORMAT,
        "collection": store.collection,
        "title": store.plan.title,
        "order": store.plan.names,
        "plan": store.plan.sealed.stored,
        "needs_token": closed,
        "has_rules": policy.rules is not None,
    }
    documents = {"plan": plan, "openapi.json": describe_api(wire, closed)}
    for name, document in documents.items():
        app.add_route(f"/v1/{name}", fixed_reply(json.dumps(document).encode(), "application/json"))
    _add_pages(app, policy.max_epsilon)

    async def reports(request: Request) -> Response:
        gate.check(request, "sender", required=closed)
        arrival = wire.read_reports(await json_body(request, MAX_BODY_BYTES))
        if store.period:
            require_open(arrival.rows, store.period)
        accepted = await asyncio.wrap_future(intake.submit(arrival))
        return JSONResponse({"accepted": accepted, "duplicates": len(arrival.ids) - accepted})

    async def rules(request: Request) -> Response:
        if policy.rules is None:
            raise HTTPException(404, "no rules are published; `serve --rules FILE` does that")
        return Response(policy.rules, media_type="application/json")

    def health(request: Request) -> Response:
        intake.health.check()
        return JSONResponse({"status": "ok"})

    app.add_route("/v1/reports", reports, ["POST"])
    app.add_route("/v1/rules", rules)
    app.add_route("/v1/health", health)
    _add_analysts_routes(app, store, dashboard, wire, gate)
    app.add_middleware(Guarded, origins=policy.origins)
    return app


def _add_pages(app: FastAPI, max_epsilon: float) -> None:
    for route, name in (("/", "survey.html"), ("/dashboard", "dashboard.html")):
        page = (PAGES / name).read_bytes().replace(b"{{max_epsilon}}", b"%r" % max_epsilon)
        app.add_route(route, fixed_reply(page, "text/html"))
    for name in _SCRIPTS:
        script = whole_script(name).encode()
        app.add_route(f"/v1/{name}", fixed_reply(script, "text/javascript", _FOR_ANY_SITE))
    add_style(app)
    # A relative address holds behind a proxy that adds a prefix.
    app.add_route("/dashboard/", lambda _: RedirectResponse("../dashboard"))


def _add_analysts_routes(
    app: FastAPI, store: Store, dashboard: Dashboard, wire: Wire, gate: "_Gate"
) -> None:
    shown = ShownModel(store)

    def current_model() -> OnlineModel:
        if not store.learns:
            raise HTTPException(
                404, "this collector keeps rows, and has no model; see `serve --learn`"
            )
        if (found := shown.get()) is None:
            raise NothingYetError("there is no model until a whole batch, of two classes, is in")
        return found

    async def figures(request: Request) -> Response:
        gate.check(request, "analyst")
        period = request.query_params.get("period")
        return JSONResponse(await asyncio.to_thread(dashboard.view, period))

    async def export(request: Request) -> Response:
        gate.check(request, "analyst")
        if store.learns:
            raise HTTPException(404, "this collector keeps no rows, only a model")
        period = request.query_params.get("period")
        return await _download("release.parquet", lambda to: export_rows(store, to, True, period))

    async def model(request: Request) -> Response:
        gate.check(request, "analyst")
        return await _download("model.safetensors", lambda to: current_model().to_file().write(to))

    def score(body: bytes) -> list[dict[str, Any]]:
        scorer = current_model()
        rows = Arrived(scorer.plan, wire.read_question(body))
        (scored,) = rows.map(partial(predicted, scorer, prediction_schema(scorer, None)))
        return list(scored.to_pylist())

    async def predict(request: Request) -> Response:
        gate.check(request, "analyst")
        scored = await asyncio.to_thread(score, await json_body(request, MAX_BODY_BYTES))
        return JSONResponse({"predictions": scored})

    app.add_route("/v1/dashboard", figures)
    app.add_route("/v1/export", export)
    app.add_route("/v1/model", model)
    app.add_route("/v1/predict", predict, ["POST"])


@dataclass(frozen=True, repr=False)
class _Gate:
    tokens: Tokens
    limit: RateLimit

    def check(self, request: Request, role: Role, required: bool = True) -> None:
        """Admit the role's token without limit. Any other request counts against its address."""
        token = bearer_token(request)
        if token and self.tokens.admits(role, token):
            return
        self.limit.spend(request)
        if required or token is not None:
            challenge = {"WWW-Authenticate": "Bearer"}
            raise HTTPException(401, f"this needs the {role}'s token", challenge)


async def _download(name: str, write: Callable[[Path], object]) -> Response:
    def chunks() -> Iterator[Any]:
        """Yield the size, then the bytes. The file goes with the generator, however that ends."""
        with scratch_folder() as folder:
            write(folder / name)
            yield (folder / name).stat().st_size
            with (folder / name).open("rb") as file:
                yield from iter(lambda: file.read(1 << 20), b"")

    size = await asyncio.to_thread(next, content := chunks())
    headers = {"Content-Length": str(size), "Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(content, headers=headers, media_type="application/octet-stream")
