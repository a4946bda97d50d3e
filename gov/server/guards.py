"""Checks a request's key, origin and size."""

import asyncio
import re
import secrets

from fastapi import Request
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect

from gov.server.options import is_loopback
from gov.server.refusals import Refusal

LARGEST_BODY = 4 * 2**20
_BODY_SECONDS = 30


def check_key(headers: Headers, key: str) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = secrets.compare_digest(given.strip().encode(), key.encode())
    if scheme.lower() != "bearer" or not matches:
        challenge = {"WWW-Authenticate": "Bearer"}
        raise Refusal(401, "invalid_api_key", "the API key is missing or wrong", challenge)


def check_not_from_a_page(headers: Headers) -> None:
    """Refuse web pages, any of which could otherwise reach a server that has no key."""
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        raise Refusal(403, "foreign_origin", "requests from web pages need a server with a key")
    # A page can have its own name resolve to loopback, but the browser still sends that name.
    host = re.sub(r":\d+$", "", headers.get("host", "")).removeprefix("[").removesuffix("]")
    if not is_loopback(host):
        raise Refusal(403, "foreign_host", "a host name other than localhost needs a key")


async def read_body(request: Request) -> bytearray:
    # A form cannot send this type, and a script's CORS preflight is always refused.
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != "application/json":
        raise Refusal(415, "not_json", "send the header Content-Type: application/json")
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > LARGEST_BODY:
                    raise Refusal(413, "too_large", "the request is over the limit of 4 MB")
    except (TimeoutError, ClientDisconnect):
        late = f"the request did not arrive whole within {_BODY_SECONDS} seconds"
        raise Refusal(408, "timeout", late) from None
    return body
