"""The server's HTTP side: who may ask, how much, and for what."""

from __future__ import annotations

import hmac
import json
import logging
import time
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from ...runtime.errors import Invalid
from ..page import to_json
from .server_state import ServerState

ADDRESS = "127.0.0.1"
MOST_BODY = 4_096  # bytes
MOST_HEADERS = 32_768  # bytes
IDLE = 10.0  # seconds
# Requests a second, each kind by itself. A stop is never refused.
RATES = {"": 5, "feed": 200, "change": 20, "pace": 20}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def listen(state: ServerState, token: str) -> int:
    """Start serving on a free port of the loopback address, and return the port."""
    for name in ("tornado", "asyncio"):  # their lines may quote the URL, and so the token
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sockets = bind_sockets(0, ADDRESS)
    port = sockets[0].getsockname()[1]
    hosts = f"{ADDRESS}:{port}", f"localhost:{port}"
    limits = {action: _RateLimit(rate) for action, rate in RATES.items()}
    HTTPServer(
        Application([(r"/(.*)", _Handler, {"state": state})], token=token, hosts=hosts, limits=limits),
        max_body_size=MOST_BODY,
        max_header_size=MOST_HEADERS,
        idle_connection_timeout=IDLE,
        body_timeout=IDLE,
    ).add_sockets(sockets)
    return port


class _RateLimit:
    """A token bucket, which fills at a rate and holds two seconds' worth."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.left = 2 * rate
        self.at = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self.left = min(2 * self.rate, self.left + (now - self.at) * self.rate)
        self.at = now
        granted = self.left >= 1
        self.left -= granted
        return granted


class _Handler(RequestHandler):
    """Checks a request's host, origin, token and rate, and then serves the page or does what it asks."""

    def initialize(self, state: ServerState) -> None:
        self.state = state

    def set_default_headers(self) -> None:
        for name, value in HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        headers = self.request.headers
        opening = self.request.method == "GET"
        own = f"http://{headers.get('Host')}"
        bearer = headers.get("Authorization", "").removeprefix("Bearer ")
        token = self.get_query_argument("token", "") if opening else bearer
        origin = headers.get("Origin", own if opening else None)  # a browser sends none when it opens a page
        if headers.get("Host") not in self.settings["hosts"] or origin != own:
            raise HTTPError(403, reason="Wrong Host or Origin. Open the address that blockrun printed")
        if not hmac.compare_digest(token.encode(), self.settings["token"].encode()):
            raise HTTPError(403, reason="Wrong token. Open the whole address that blockrun printed")
        limit = self.settings["limits"].get(self.path_args[0])
        if limit and not limit.take():
            raise HTTPError(429, reason="Too many requests. Try again in a second")

    def get(self, action: str) -> None:
        if action:
            raise HTTPError(404)
        self.write(self.state.config.page)

    async def post(self, action: str) -> None:
        try:
            self._answer(await self._act(action) or {})
        except Invalid as error:
            self.set_status(422)
            self._answer({"refused": str(error)})

    async def _act(self, action: str) -> dict[str, Any] | None:
        if action == "stop":
            return self.state.stop()
        try:
            asked = json.loads(self.request.body)
        except (ValueError, RecursionError):
            asked = None
        match action, asked:
            case "feed", {"page": str(page), "bucket": int() | None as bucket, "event": int(event)}:
                return await self.state.feed(page, bucket, event)
            case "change", {"name": str(name), "value": str(value), "element": int() | None as element}:
                return await self.state.change(name, value, element)
            case "pace", {"speed": int() | float() as speed, "paused": bool(paused)}:
                return self.state.pace(speed, paused)
        raise HTTPError(400, reason="Not a request that the live page makes")

    def _answer(self, data: dict[str, Any]) -> None:
        self.set_header("Content-Type", "application/json")
        self.write(to_json(data))
