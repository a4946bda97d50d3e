"""The routes."""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.exceptions import HTTPException

from gov.errors import InputError
from gov.kinds.prompt import check_length
from gov.reasoner import Reasoner
from gov.server import guards
from gov.server.chat import Chat
from gov.server.options import ServerOptions
from gov.server.public import public_name
from gov.server.queue import Pending, RequestQueue
from gov.server.refusals import Refusal
from gov.server.replies import Reply

_LONG_BODY = 2**14  # bytes
_PAUSE = 0.004  # seconds between slices of a long text: about three times what one takes


def build_app(queue: RequestQueue, reasoner: Reasoner, options: ServerOptions) -> FastAPI:
    settings, served = reasoner.settings, public_name(reasoner.backend.identity["model"])
    # Long requests are parsed and tokenised one at a time, and short ones never wait for them.
    short, long = ThreadPoolExecutor(1, "gov-short"), ThreadPoolExecutor(1, "gov-long")
    places = asyncio.Semaphore(options.max_requests)
    card = {"id": served, "object": "model", "created": int(time.time()), "owned_by": "gov"}

    async def no_pages(request: Request) -> None:
        if not options.api_key:
            guards.check_not_from_a_page(request.headers)

    async def keyed(request: Request) -> None:
        if options.api_key:
            guards.check_key(request.headers, options.api_key)

    async def place() -> AsyncIterator[threading.Event]:
        """Count a request from before its body is read, and end its search when it ends."""
        if places.locked():
            full = f"the server is full, with {options.max_requests} requests: try again shortly"
            raise Refusal(429, "overloaded", full, {"Retry-After": "2"})
        cancel = threading.Event()
        async with places:
            try:
                yield cancel
            finally:
                cancel.set()

    def admit(body: bytearray, cancel: threading.Event) -> tuple[Chat, Pending]:
        chat = Chat.read(body)
        turns = [message.content for message in chat.messages]
        check_length(turns, reasoner.backend.tokenizer, _PAUSE if len(body) > _LONG_BODY else 0)
        return chat, queue.submit(chat.question, chat.settings(settings, options.token_cap), cancel)

    app = FastAPI(openapi_url=None, dependencies=[Depends(no_pages)])
    v1 = APIRouter(prefix="/v1", dependencies=[Depends(keyed)])

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", **queue.load()}

    @v1.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card]}

    @v1.get("/models/{name:path}")
    async def model(name: str) -> dict[str, Any]:
        if name != served:
            raise Refusal(404, "model_not_found", f"the only model is {served}")
        return card

    @v1.post("/chat/completions")
    async def complete(
        request: Request, cancel: Annotated[threading.Event, Depends(place)]
    ) -> Response:
        body = await guards.read_body(request)
        worker = long if len(body) > _LONG_BODY else short
        chat, pending = await asyncio.wrap_future(worker.submit(admit, body, cancel))
        reply = Reply(chat, served)
        if not chat.stream:
            return await _whole(request, pending, reply)
        return StreamingResponse(
            _events(pending, reply, options.keep_alive),
            media_type="text/event-stream",
            headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"},
        )

    app.include_router(v1)
    for kind in (Refusal, InputError, HTTPException, Exception):
        app.add_exception_handler(kind, _refuse)
    return app


async def _whole(request: Request, pending: Pending, reply: Reply) -> Response:
    left = asyncio.ensure_future(request.receive())  # all that follows a body is the disconnect
    left.add_done_callback(lambda _: pending.cancel.set())
    try:
        outcome = await asyncio.wrap_future(pending.done)
    finally:
        left.cancel()
    if isinstance(outcome, Refusal):
        raise outcome
    return JSONResponse(reply.whole(outcome))


async def _events(pending: Pending, reply: Reply, keep_alive: float) -> AsyncIterator[str]:
    yield _event(reply.opening())
    done = asyncio.wrap_future(pending.done)
    while not (await asyncio.wait([done], timeout=keep_alive))[0]:
        yield ": searching\n\n"  # a comment: clients skip it, and read time-outs start again
    outcome = done.result()
    for chunk in [outcome.body()] if isinstance(outcome, Refusal) else reply.chunks(outcome):
        yield _event(chunk)
    yield "data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.status_code, "unknown_route", error.detail, error.headers)
    refusal = Refusal.of(error)
    return JSONResponse(refusal.body(), refusal.status, refusal.headers)
