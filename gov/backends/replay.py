"""Keeps generations on disk, and replays them instead of decoding them again."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from gov.backends.protocol import Backend, Generation, Request, Token
from gov.backends.sampling import Distribution
from gov.errors import InputError

FORMAT = 1  # part of every key: raise it when the engine or the sampler would give other tokens
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS replies (key BLOB, ids BLOB, texts TEXT, sources BLOB);
CREATE INDEX IF NOT EXISTS replies_by_key ON replies (key);
"""


class Replay:
    """A backend that serves stored replies, and passes the other requests to `inner`.

    The next token depends only on the model, the prompt, the reply so far, the sampling and the
    seed. So a stored reply serves any request that runs along it, wherever that starts or stops.
    """

    def __init__(self, inner: Backend, path: Path, *, read: bool = True) -> None:
        self.tokenizer, self.identity = inner.tokenizer, inner.identity
        self.replayed_tokens = 0
        # A replayed reply discards no lookahead, so it would favour the method that ran later.
        self._inner, self._read = inner, read and self.identity.get("lookahead", "1") == "1"
        self._ready: list[Generation] = []
        self._live: dict[int, tuple[Generation, Generation]] = {}  # ours and the inner one
        self._path, self._failure = path, ""
        # Nothing tells one model in memory, or on a server, from another: its store is temporary.
        name = path if self.identity.get("revision") else ""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._store = sqlite3.connect(name, timeout=60, isolation_level=None)
            self._store.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot keep generations in {path}: {error}") from error

    @property
    def computed_tokens(self) -> int:
        return self._inner.computed_tokens

    def forget(self) -> None:
        self._inner.forget()

    def close(self) -> None:
        """Cancel what an interrupted run left in `inner`, which outlives this store."""
        for ours, _ in list(self._live.values()):
            self.cancel(ours)
        self._store.close()

    @property
    def has_room(self) -> bool:
        return self._inner.has_room and not self._ready

    @property
    def cheap_rows(self) -> int:
        return self._inner.cheap_rows

    def submit(self, request: Request) -> Generation:
        generation = Generation(request)
        if self._read:
            with self._deferring_failure():
                self._replay(generation)
        self.replayed_tokens += generation.cost
        if generation.stop:
            self._ready.append(generation)
        else:
            left = request.max_tokens - generation.cost
            inner = self._inner.submit(
                replace(request, prefix=(*generation.tokens,), max_tokens=left)
            )
            self._live[id(inner)] = generation, inner
        return generation

    def step(self) -> list[Generation]:
        if self._failure:
            raise InputError(f"cannot keep generations in {self._path}: {self._failure}")
        if self._ready:
            ready, self._ready = self._ready, []
            return ready
        return [self._finish(inner) for inner in self._inner.step()]

    def cancel(self, generation: Generation) -> None:
        self._ready = [ready for ready in self._ready if ready is not generation]
        for ours, inner in list(self._live.values()):
            if ours is generation:
                self._inner.cancel(inner)
                self._finish(inner)

    @contextmanager
    def _deferring_failure(self) -> Iterator[None]:
        """Keep a failure of the store for the next step, so that no reply is left half handled."""
        try:
            yield
        except sqlite3.Error as error:
            self._failure = str(error)

    def _key(self, request: Request) -> bytes:
        drawn = (
            [request.sampling.model_dump(), request.seed] if request.sampling.temperature else []
        )
        parts = [FORMAT, sorted(self.identity.items()), request.prompt, drawn]
        return hashlib.sha256(json.dumps(parts).encode()).digest()

    def _replay(self, generation: Generation) -> None:
        query = "SELECT ids, texts, sources FROM replies WHERE key = ? ORDER BY rowid"
        # A reply is stored after those that it continues, so one pass in order chains them.
        for ids, texts, sources in self._store.execute(query, [self._key(generation.request)]):
            if not ids.startswith(_id_bytes(generation.tokens)):
                continue
            for token in _stored_tokens(ids, json.loads(texts), sources, len(generation.tokens)):
                generation.append(token, is_end=token.id in self.tokenizer.end_ids)
                if generation.stop:
                    return

    def _finish(self, inner: Generation) -> Generation:
        ours, _ = self._live.pop(id(inner))
        ours.tokens, ours.text, ours.stop = inner.tokens, inner.text, inner.stop
        ours.error, ours.discarded = inner.error, inner.discarded
        new = inner.tokens[len(inner.request.prefix) :]
        sources = [[s.entropy, *s.ids, *s.logprobs] for token in new if (s := token.source)]
        # A server's heads can be missing or uneven, and then make no table.
        if len(sources) == len(new) and len(set(map(len, sources))) == 1:
            row = (
                self._key(inner.request),
                _id_bytes(inner.tokens),
                json.dumps([token.text for token in new]),
                np.array(sources, np.float32).tobytes(),
            )
            with self._deferring_failure():
                self._store.execute("INSERT INTO replies VALUES (?, ?, ?, ?)", row)
        return ours


def _id_bytes(tokens: list[Token]) -> bytes:
    return np.array([token.id for token in tokens], np.int32).tobytes()


def _stored_tokens(ids: bytes, texts: list[str], sources: bytes, position: int) -> Iterator[Token]:
    """Yield the tokens from `position` on. Only the last `len(texts)` of `ids` are stored."""
    reply = np.frombuffer(ids, np.int32).tolist()
    start = len(reply) - len(texts)
    table = np.frombuffer(sources, np.float32).reshape(len(texts), -1)
    top = table.shape[1] // 2
    heads = table[:, 1 : 1 + top].astype(np.int32)
    for at in range(position - start, len(texts)) if position >= start else ():
        source = Distribution(float(table[at, 0]), heads[at], table[at, 1 + top :])
        yield Token(reply[start + at], texts[at], source)
