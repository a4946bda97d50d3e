"""Connects to a server, and checks that it and the tokenizer can serve a search."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from gov.backends import hub
from gov.backends.remote.backend import Remote
from gov.backends.remote.client import Client, ServerError
from gov.backends.remote.options import ONLY_MODEL, RemoteOptions
from gov.backends.remote.replies import Reader
from gov.backends.remote.server import NO_LOGPROBS, Server
from gov.backends.tokenizer import UNSTATED_CONTEXT, ChatTokenizer, end_ids
from gov.errors import InputError

T = TypeVar("T")
_PROBE, _PROBE_TOKENS = "The days of the week are Monday, Tuesday,", 4
_MARGIN = 8  # servers reserve the last few tokens of a context


class _ModelCard(BaseModel):
    id: str
    owned_by: str | None = None
    root: str | None = None
    max_model_len: int | None = None  # vLLM and SGLang
    meta: dict[str, Any] | None = None  # llama.cpp


class _ModelList(BaseModel):
    data: list[_ModelCard] = Field(min_length=1)


def connect(model: str, options: RemoteOptions, tokenizer: Any = None) -> Remote:
    """Return a backend. `tokenizer` is a hub id, a folder or a tokenizer; by default `model`."""
    if tokenizer is None and model == ONLY_MODEL:
        raise InputError("name the served model's hub id or folder with --model or --tokenizer")
    client = Client(options)
    card = _choose_card(model, client, options)
    tokenizer, name, configs = _load_tokenizer(model if tokenizer is None else tokenizer)
    server = Server(client, Reader(tokenizer, options.top_logprobs), card.id, options.top_logprobs)
    server = _probe(server, tokenizer, options)

    ends = end_ids([tokenizer.eos_token_id, *(config.get("eos_token_id") for config in configs)])
    if not ends:
        raise InputError(f"the tokenizer {name} names no end token")
    stated = [card.max_model_len, (card.meta or {}).get("n_ctx")]
    stated += [config.get("max_position_embeddings") for config in configs]
    context = next(filter(None, stated), UNSTATED_CONTEXT) - _MARGIN
    identity = {
        "model": client.quote(card.id),
        "revision": "",  # a server can put other weights under the same name
        "precision": "server",
        "server": str(options.base_url),
        "listing": hashlib.sha256(card.model_dump_json().encode()).hexdigest()[:12],
        "tokenizer": name,
        "entropy": options.entropy,
        "lookahead": str(options.lookahead),
    }
    return Remote(server, ChatTokenizer(tokenizer, context, ends), identity, options)


def _choose_card(model: str, client: Client, options: RemoteOptions) -> _ModelCard:
    try:
        cards = _ModelList.model_validate(_retrying(lambda: client.call("/models"), options)).data
    except ValidationError:
        raise ServerError(f"{options.base_url}/models lists no models") from None
    for card in cards:
        # llama-server calls its one model after a file, and answers to any name.
        only = len(cards) == 1 and (model == ONLY_MODEL or card.owned_by == "llamacpp")
        if only or card.id == model:
            return card
    served = client.quote(", ".join(card.id for card in cards))
    raise InputError(f"--model must name one that {options.base_url} serves: {served}")


def _load_tokenizer(source: Any) -> tuple[Any, str, list[dict[str, Any]]]:
    """Return the tokenizer, its name, and the model's config files from the same folder."""
    name = str(source if isinstance(source, str | Path) else source.name_or_path)
    if not name:
        return source, "unnamed", []
    try:
        folder = hub.locate(name, weights=False)
        files = [folder / "generation_config.json", folder / "config.json"]
        configs = [json.loads(file.read_bytes()) for file in files if file.is_file()]
        if isinstance(source, str | Path):
            source = hub.load_tokenizer(folder)
    except ValueError as error:
        raise InputError(f"no tokenizer: {error}; name one with --tokenizer") from error
    return source, name, configs


def _probe(server: Server, tokenizer: Any, options: RemoteOptions) -> Server:
    """Check the server on a short prompt, and return it with a forced token if it needs one."""
    ids = tokenizer.encode(_PROBE)
    reply = _retrying(lambda: server.complete(ids, _PROBE_TOKENS), options)
    if not reply.positions:
        raise ServerError(NO_LOGPROBS)
    taken = [position.taken for position in reply.positions if position.taken is not None]
    ours = tokenizer.decode(taken, skip_special_tokens=True)
    if not "".join(reply.text.split()).startswith("".join(ours.split())):
        raise InputError("the tokenizer is not the served model's: name its own with --tokenizer")
    if (width := max(position.width for position in reply.positions)) < server.top:
        raise InputError(f"the server gives {width} log-probabilities: use --top-logprobs {width}")
    if not reply.chat_style:
        return server
    forced = tokenizer.encode("\n!", add_special_tokens=False)[-1]
    biased = replace(server, forced_token=forced)
    again = _retrying(lambda: biased.complete(ids, 1), options).positions
    return biased if again and again[0].source.ids[0] != forced else server


def _retrying(call: Callable[[], T], options: RemoteOptions) -> T:
    for failures in range(1, options.retries + 1):
        try:
            return call()
        except ServerError as error:
            if not error.passing:
                raise
            time.sleep(error.wait(failures))
    return call()
