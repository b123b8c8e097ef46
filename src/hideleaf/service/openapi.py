"""The routes as OpenAPI 3.1. A report's schema is the very one that checks it."""

from typing import Any

from pydantic import TypeAdapter

from hideleaf.service.wire import MAX_BODY_BYTES, MAX_REPORTS, WIRE_FORMAT, Wire

_FAILURES = {
    401: "The token is missing or wrong",
    404: "This collector has none",
    409: "The plan is not the collector's, or too little has been collected yet",
    410: "A report's period is not the current one or the last",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes or {MAX_REPORTS:,} reports",
    415: "The body is not application/json",
    422: "The body does not fit the plan. Nothing of it was stored",
    429: "The rate limit is reached; see Retry-After",
    503: "The store cannot be used now. Send the same request again",
}


def describe_api(wire: Wire, closed: bool) -> dict[str, Any]:
    bodies, definitions = TypeAdapter.json_schemas(
        [("reports", "validation", wire.submission), ("predict", "validation", wire.question)],
        ref_template="#/components/schemas/{model}",
    )
    analyst: list[dict[str, Any]] = [{"analyst": []}]
    sender: list[dict[str, Any]] = [{"sender": []}, *([] if closed else [{}])]
    file: dict[str, Any] = {"application/octet-stream": {}}
    plan = _json(format="integer", collection="string", order="array", plan="object")
    receipt = _json(accepted="integer", duplicates="integer")
    figures = _json(reports="integer", updating="boolean", columns="array")
    routes = {
        "health": ("Whether the store takes reports", _json(status="string"), [], [503]),
        "plan": ("The public plan", plan, [], []),
        "rules": ("The published rules file", _json(rules="array"), [], [404]),
        "reports": ("Store reports durably, each id once", receipt, sender, [409, 410, 503]),
        "dashboard": ("The dashboard's figures", figures, analyst, [503]),
        "export": ("A shuffled release of the whole steps", file, analyst, [404, 409, 503]),
        "model": ("The model at the last step", file, analyst, [404, 409, 503]),
        "predict": ("Score rows of tokens", _json(predictions="array"), analyst, [404, 409, 503]),
    }
    paths = {}
    for name, (summary, content, security, failures) in routes.items():
        operation: dict[str, Any] = {"operationId": name, "summary": summary, "security": security}
        statuses = [*failures, *([401, 429] if security else [])]
        if name in ("dashboard", "export"):
            operation["parameters"] = [
                {"name": "period", "in": "query", "schema": {"type": "string"}}
            ]
        if body := bodies.get((name, "validation")):
            statuses += [413, 415, 422]
            taken = {"application/json": {"schema": body}}
            operation["requestBody"] = {"required": True, "content": taken}
        operation["responses"] = {"200": {"description": summary, "content": content}} | {
            str(status): {"description": _FAILURES[status], "content": _json(detail="string")}
            for status in sorted(statuses)
        }
        paths[f"/v1/{name}"] = {"post" if body else "get": operation}
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "hideleaf collector", "version": str(WIRE_FORMAT)},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"analyst": bearer, "sender": bearer},
        },
    }


def _json(**members: str) -> dict[str, Any]:
    properties = {name: {"type": kind} for name, kind in members.items()}
    schema = {"type": "object", "required": list(members), "properties": properties}
    return {"application/json": {"schema": schema}}
