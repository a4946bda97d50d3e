"""Asks a server for short greedy completions, and samples each token here from its top logprobs.

A seed thus gives the same draws as on the local engine, and no server's sampler alters the entropy.
Tokens that the server wrote after a stop, or after a draw that differs, are charged as discarded.
"""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from gov.backends.protocol import Generation, Request, Token, Tokenizer
from gov.backends.remote.client import ServerError
from gov.backends.remote.options import RemoteOptions
from gov.backends.remote.replies import Reply
from gov.backends.remote.server import NO_LOGPROBS, Server
from gov.backends.sampling import draw

_WAIT_SECONDS = 0.05  # the longest that a step blocks, so that its caller can time out or cancel
_STREAK_PER_TOKEN = 4  # draws that must match the server's for each token requested ahead


@dataclass(eq=False)
class _Row:
    generation: Generation
    streak: int  # consecutive draws that matched the server's greedy token
    asked: int = 0  # tokens in the call that is under way
    failures: int = 0  # consecutive failed calls
    not_before: float = 0.0


class Remote:
    """The remote backend. `connect` makes one. Only the calls themselves run on other threads."""

    def __init__(
        self,
        server: Server,
        tokenizer: Tokenizer,
        identity: Mapping[str, str],
        options: RemoteOptions,
    ) -> None:
        self.tokenizer, self.identity = tokenizer, identity
        self.computed_tokens = 0
        self._server, self._options = server, options
        self._rows: dict[int, _Row] = {}
        self._outcomes: SimpleQueue[tuple[_Row, Reply | Exception]] = SimpleQueue()
        self._calls = 0  # calls under way, including those of cancelled rows
        self._failures = 0  # consecutive failed calls, over all rows

    @property
    def has_room(self) -> bool:
        return len(self._rows) < self._options.concurrency

    @property
    def cheap_rows(self) -> int:
        """One, because a server does not say what a further row costs."""
        return 1

    def forget(self) -> None:
        """Do nothing, because the server manages its own cache."""

    def submit(self, request: Request) -> Generation:
        length = len(request.prompt) + len(request.prefix)
        if not (length and 0 < request.max_tokens <= self.tokenizer.context - length):
            raise ValueError("a request needs a prompt, and a reply that fits the context")
        # A greedy reply will follow the server, so it asks ahead from the start.
        streak = 0 if request.sampling.temperature else _STREAK_PER_TOKEN * self._options.lookahead
        row = _Row(Generation(request), streak)
        self._rows[id(row.generation)] = row
        return row.generation

    def cancel(self, generation: Generation) -> None:
        generation.stop = generation.stop or "cancelled"
        if row := self._rows.pop(id(generation), None):
            generation.discarded += row.asked  # the server will finish them

    def step(self) -> list[Generation]:
        self._send()
        stopped: list[Generation] = []
        timeout = _WAIT_SECONDS if self._rows else 0
        while True:
            try:
                row, outcome = self._outcomes.get(timeout=timeout)
            except Empty:
                return stopped
            self._calls, timeout = self._calls - 1, 0
            if not row.generation.stop and self._receive(row, outcome):
                self.cancel(row.generation)
                stopped.append(row.generation)

    def _send(self) -> None:
        # Oldest first, so that a branch keeps its place in the server's cache until it is done.
        now = time.monotonic()
        ready = [row for row in self._rows.values() if not row.asked and row.not_before <= now]
        for row in ready[: self._options.concurrency - self._calls]:
            generation = row.generation
            left = generation.request.max_tokens - generation.cost
            spare = not generation.cost  # for a second try, should the first bring no token
            ahead = min(1 + row.streak // _STREAK_PER_TOKEN, self._options.lookahead, left - spare)
            row.asked, self._calls = max(ahead, 1), self._calls + 1
            ids = [*generation.request.prompt, *(token.id for token in generation.tokens)]
            # A daemon, unlike a pool's thread, lets the program end while a server hangs.
            threading.Thread(target=self._call, args=(row, ids), daemon=True).start()

    def _call(self, row: _Row, ids: list[int]) -> None:
        try:
            self._outcomes.put((row, self._server.complete(ids, row.asked)))
        except Exception as error:  # it must reach the row, or the row would wait for ever
            self._outcomes.put((row, error))

    def _receive(self, row: _Row, outcome: Reply | Exception) -> bool:
        """Apply a call's reply or error to its row, and return whether the generation is over."""
        generation, asked, row.asked = row.generation, row.asked, 0
        if isinstance(outcome, Reply):
            row.failures = self._failures = 0
            self.computed_tokens += outcome.computed
            self._advance(row, outcome, asked)
        else:
            self._fail(row, outcome, asked)
        if generation.error:
            generation.stop = "cancelled"
        elif not generation.stop and generation.cost >= generation.request.max_tokens:
            generation.stop = "length"
        return bool(generation.stop)

    def _advance(self, row: _Row, reply: Reply, asked: int) -> None:
        generation, request, used = row.generation, row.generation.request, 0
        for taken, source, _ in reply.positions:
            token = draw(source, request.sampling, request.seed, len(generation.tokens))
            text = self.tokenizer.piece(generation.tokens, token)
            generation.append(Token(token, text, source), is_end=token in self.tokenizer.end_ids)
            used += 1
            if generation.stop or token != taken:
                break
        generation.discarded += reply.generated - used
        followed = used and used == reply.generated and token == source.ids[0]
        row.streak = row.streak + used if followed else 0
        if used or (asked > 1 and reply.generated):  # asked for alone, it may come with logprobs
            return
        if reply.stopped and not reply.text and generation.tokens:  # an end with no logprobs
            generation.discarded -= reply.generated
            generation.append(Token(min(self.tokenizer.end_ids), "", None), is_end=True)
        else:
            generation.error = ServerError(NO_LOGPROBS)

    def _fail(self, row: _Row, error: Exception, asked: int) -> None:
        generation = row.generation
        if not isinstance(error, ServerError) or error.unseen:
            generation.discarded += asked
            row.streak = 0
        row.failures, self._failures = row.failures + 1, self._failures + 1
        # A request with no tokens left cannot try again, but its search may, without end.
        spent = generation.cost >= generation.request.max_tokens
        failures = self._failures if spent else row.failures
        if isinstance(error, ServerError) and error.passing and failures <= self._options.retries:
            row.not_before = time.monotonic() + error.wait(row.failures)
        else:
            generation.error = error
