"""Asks a server for a greedy completion, with the top log-probabilities at each position."""

from collections.abc import Sequence
from dataclasses import dataclass

from gov.backends.remote.client import Client, ServerError
from gov.backends.remote.replies import Reader, Reply

NO_LOGPROBS = (
    "the server gave no usable log-probabilities, so entropy cannot be measured: "
    "it must return the raw top ones, without speculative decoding"
)
# At temperature 0 the servers' log-probabilities are the raw ones, and their defaults for top_k,
# top_p and min_p change nothing. A server ignores the fields that are another's.
_GREEDY = {
    "temperature": 0,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "repeat_penalty": 1,
    "repetition_penalty": 1,
    "return_tokens_as_token_ids": True,
    "return_token_ids": True,
}


@dataclass(frozen=True)
class Server:
    client: Client
    reader: Reader
    model: str
    top: int
    # llama.cpp reports nothing for a token that ends inside a character. If a logit bias forces
    # this whole token instead, it reports that position's log-probabilities, without the bias.
    forced_token: int | None = None

    def complete(self, ids: Sequence[int], count: int) -> Reply:
        body = {"model": self.model, "prompt": ids, "max_tokens": count, "logprobs": self.top}
        if count == 1 and self.forced_token is not None:
            body["logit_bias"] = {str(self.forced_token): 100}
        reply = self.reader.read(self.client.call("/completions", body | _GREEDY))
        if reply.generated > count:
            raise ServerError(f"the server made {reply.generated} tokens when asked for {count}")
        return reply
