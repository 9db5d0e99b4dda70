"""The web app. It serves raters their own steps and nothing else: no results, files or docs.

A link's secret follows the ``#``, which browsers never send, so it cannot reach any log. The
page passes it in a header. With no cookie, another site cannot act for a rater.
"""

import asyncio
import logging
import socket
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from clinaudit.errors import InputError, option, quoted
from clinaudit.report.html import render
from clinaudit.review import raters, store
from clinaudit.review.group_commit import GroupCommit
from clinaudit.review.rater_session import Answer, RaterSession, RefusalError

MAX_BODY = 16_384
BODY_SECONDS = 10
MAX_CONNECTIONS = 1000
BURST, PER_SECOND = 60, 5

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_FILES = {
    "/": ("review_app.html", "text/html"),
    "/review.js": ("review_app.js", "text/javascript"),
    "/drafts.js": ("review_drafts.js", "text/javascript"),
    "/pictures.js": ("review_pictures.js", "text/javascript"),
    "/review.css": ("review_app.css", "text/css"),
}
# Recent FastAPI versions report requests to OpenTelemetry when the environment says so.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


class RateLimit:
    """A token bucket for each rater, and one (under None) that all strangers share."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._buckets: dict[int | None, tuple[float, float]] = {}

    def admit(self, rater: int | None) -> None:
        """Take a token, or refuse the request if there is none."""
        now = self._clock()
        left, then = self._buckets.get(rater, (BURST, now))
        left = min(BURST, left + (now - then) * PER_SECOND)
        if left < 1:
            raise RefusalError(429, "Too many requests. Wait a moment, then try again.")
        self._buckets[rater] = (left - 1, now)


def make_app(db: sqlite3.Connection) -> FastAPI:
    """The routes, on an open review."""
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)
    source, limit, commits = store.settings(db)["source"], RateLimit(), GroupCommit(db)

    async def as_rater(request: Request, act: Callable[[RaterSession], str]) -> Response:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")

        def task() -> str:
            rater = raters.holder_of(db, token)
            limit.admit(rater)
            if rater is None:
                raise RefusalError(401, "This link is not valid. Ask the organiser for a new one.")
            return act(RaterSession(db, rater, source))

        page = await asyncio.wrap_future(commits.submit(task))
        return Response(page, headers=_HEADERS, media_type="text/html")

    @app.get("/welcome")
    async def welcome(request: Request) -> Response:
        return await as_rater(request, RaterSession.welcome)

    @app.get("/steps")
    async def overview(request: Request) -> Response:
        return await as_rater(request, RaterSession.overview)

    @app.get("/steps/{number}")
    async def show(request: Request, number: int) -> Response:
        return await as_rater(request, lambda session: session.page(number))

    @app.put("/steps/{number}")
    async def answer(request: Request, number: int) -> Response:
        body = await _small_body(request)
        return await as_rater(request, lambda session: session.answer(number, _parsed(body)))

    for route, (template, media_type) in _FILES.items():
        app.add_api_route(route, _static(str(render(template)), media_type))
    app.add_exception_handler(RefusalError, _refused)
    app.add_exception_handler(sqlite3.DatabaseError, _refused)
    return app


def _static(content: str, media_type: str) -> Callable[[], Awaitable[Response]]:
    async def send() -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    return send


async def _small_body(request: Request) -> bytes:
    body = b""
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY:
                    raise RefusalError(413, "That answer is too long. Shorten the comment.")
    except (TimeoutError, ClientDisconnect):
        raise RefusalError(408, "The answer did not arrive whole. Try again.") from None
    return body


def _parsed(body: bytes) -> Answer:
    try:
        return Answer.model_validate_json(body)
    except ValidationError:
        raise RefusalError(422, "That answer is incomplete, or its comment too long.") from None


async def _refused(request: Request, error: Exception) -> Response:
    if not isinstance(error, RefusalError):
        logging.getLogger(__name__).error("The review's file cannot be used: %s", error)
        error = RefusalError(503, "The server cannot use its disk. Try again later.")
    extra = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(error.status, {})
    return Response(str(error), error.status, _HEADERS | extra, media_type="text/plain")


def listen(host: str, port: int) -> socket.socket:
    """Take the address first, so that no link is printed for a port that is in use."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {quoted(host)}, port {port}: {error}. "
            f"Give another {option('port')} or {option('host')}."
        ) from error
    # Accepted connections inherit this; without it each reply waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(path: Path, listener: socket.socket) -> None:
    """Serve until interrupted."""
    with listener, store.connect(path, upgrade=True) as db, suppress(KeyboardInterrupt):
        config = uvicorn.Config(
            make_app(db),
            access_log=False,
            log_level="warning",
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=BODY_SECONDS,
            ws="none",
        )
        uvicorn.Server(config).run([listener])
