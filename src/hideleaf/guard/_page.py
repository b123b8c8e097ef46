"""The server's page: plain forms, with no script.

The token travels in each form and never in a cookie, so no other site can spend a budget.
"""

import asyncio
from importlib import resources
from typing import Any
from urllib.parse import parse_qsl

import jinja2
from fastapi import HTTPException
from fastapi.responses import HTMLResponse

from hideleaf.guard._policy import OWNER
from hideleaf.guard._reception import Reception
from hideleaf.guard._wording import answer_parts, status_parts

_TEMPLATE = jinja2.Template(
    (resources.files("hideleaf.guard") / "page.html").read_text("utf-8"), autoescape=True
)


async def page(reception: Reception, body: bytes) -> HTMLResponse:
    form = dict(parse_qsl(body.decode(errors="replace")))
    shown: dict[str, Any] = {"form": form}
    code = 200
    if form:
        try:
            name = reception.admit(form.get("token", "").strip())
            shown |= {"name": name, "may_ask": name != OWNER}
            try:
                shown |= await _outcome(reception, name, form) if "action" in form else {}
            finally:
                status = await reception.status(name)
                shown |= {"status": status, "about": status_parts(status)}
        except HTTPException as refused:
            code, shown["fault"] = (
                refused.status_code,
                refused.detail.replace("`epsilon=`", "epsilon"),
            )
    return HTMLResponse(await asyncio.to_thread(_TEMPLATE.render, shown), code)


async def _outcome(reception: Reception, name: str, form: dict[str, str]) -> dict[str, Any]:
    try:
        epsilon = float(form["epsilon"]) if "epsilon" in form else None
    except ValueError:
        raise HTTPException(422, "epsilon must be a number, such as 0.1") from None
    cost = form["action"] != "spend"
    result = await reception.answer(name, form.get("sql", ""), epsilon, cost)
    affordable = cost and (result.cost or 0) <= (result.remaining or 0)
    return {
        "result": result,
        "cost": cost,
        "offer": affordable,
        "parts": answer_parts(result, cost),
    }
