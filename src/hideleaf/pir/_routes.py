"""The HTTP routes that serve a database, and the reader's page."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, StreamingResponse

from hideleaf.core.serving import RateLimit, bare_app, read_body
from hideleaf.pir._database import file_stamp
from hideleaf.pir._page import ASSETS, INDEX, page_files
from hideleaf.pir._schemes import BadRequestError
from hideleaf.pir._service import Service, StaleRequestError
from hideleaf.pir._wire import INSTANCE_HEADER, MANIFEST, OPRF, PARTS, QUERY, SEARCH
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log

_BINARY = "application/octet-stream"
_CHUNK_BYTES = 1 << 20
_MAX_WAITING = 64
_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# The rest of the policy is in the page itself, so that it holds wherever the page is hosted.
_PAGE_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Reloader:
    """The service for whatever the file now holds. It follows `pir update` without a restart."""

    def __init__(self, path: Path) -> None:
        self.service = Service(path)
        self._path, self._loading = path.absolute(), asyncio.Lock()
        self._unusable: tuple[int, ...] | None = None

    async def __call__(self) -> Service:
        async with self._loading:
            stamp = None
            try:
                stamp = file_stamp(self._path.stat())
                if stamp not in (self.service.database.stamp, self._unusable):
                    self.service = await asyncio.to_thread(Service, self._path)
            except (HideleafError, OSError):
                log.warning(
                    f"{self._path} is missing or damaged; requests get 503 until it is back"
                )
                self._unusable = stamp
            if stamp == self._unusable:
                raise HTTPException(503, "the database is being replaced, or is damaged")
            return self.service


def make_app(current: Reloader, rate_limit: RateLimit, origins: Sequence[str]) -> FastAPI:
    app, instance, files = bare_app(), secrets.token_hex(16), page_files()
    app.add_middleware(
        CORSMiddleware, origins, allow_methods=["GET", "POST"], expose_headers=[INSTANCE_HEADER]
    )
    cores, waiting = asyncio.Semaphore(os.cpu_count() or 1), 0

    async def answered(route: str, request: Request) -> Response:
        nonlocal waiting
        service = await current()
        body = await read_body(request, service.max_bytes(route))
        items = service.items_in(route, body)  # A malformed request need not wait for its turn.
        if route == OPRF:
            rate_limit.spend(request, items)
        if waiting >= _MAX_WAITING:
            raise HTTPException(503, "too many requests are waiting")
        waiting += 1
        try:
            async with cores:
                answer = await asyncio.to_thread(service.answer, route, body)
                return Response(answer, media_type=_BINARY)
        finally:
            waiting -= 1

    async def refuse(request: Request, error: Exception) -> Response:
        status = 409 if isinstance(error, StaleRequestError) else 400
        return JSONResponse({"detail": str(error)}, status)

    app.add_exception_handler(BadRequestError, refuse)
    app.add_exception_handler(StaleRequestError, refuse)

    def page_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "the reader's page has no such file")
        return Response(files[name], 200, _PAGE_HEADERS, _PAGE_TYPES[Path(name).suffix])

    @app.get("/")
    async def index() -> Response:
        return page_file(INDEX)

    @app.get(f"/{ASSETS}/{{name}}")
    async def asset(name: str) -> Response:
        return page_file(f"{ASSETS}/{name}")

    @app.get(MANIFEST)
    async def manifest() -> Response:
        headers = {INSTANCE_HEADER: instance, "Cache-Control": "no-store"}
        content = (await current()).database.signed_manifest
        return Response(content, headers=headers, media_type="application/json")

    @app.get(PARTS + "{digest}")
    async def part(digest: str) -> Response:
        content = (await current()).database.parts.get(digest)
        if content is None:
            raise HTTPException(404, "the manifest lists no such part")
        headers = {"Content-Length": str(len(content))}
        return StreamingResponse(_chunks(content), headers=headers, media_type=_BINARY)

    @app.post(QUERY)
    async def query(request: Request) -> Response:
        return await answered(QUERY, request)

    @app.post(SEARCH)
    async def search(request: Request) -> Response:
        return await answered(SEARCH, request)

    @app.post(OPRF)
    async def oprf(request: Request) -> Response:
        return await answered(OPRF, request)

    return app


async def _chunks(content: memoryview) -> AsyncIterator[bytes]:
    for start in range(0, len(content), _CHUNK_BYTES):
        yield bytes(content[start : start + _CHUNK_BYTES])
