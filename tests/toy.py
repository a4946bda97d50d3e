"""A toy model behind the backend protocol: seeded arithmetic steps, then an answer."""

import random
import re
import zlib

import numpy as np

from gov import Reasoner
from gov.backends.protocol import Generation, Token, text_of
from gov.backends.sampling import Distribution, draw

END = 0


class ToyTokenizer:
    """A token is a word with its leading space, or a line break."""

    context, end_ids, has_template = 4000, frozenset({END}), True

    def __init__(self):
        self.words = {END: ""}

    def id(self, word):
        token = zlib.crc32(word.encode()) % 2**23 + 1
        self.words[token] = word
        return token

    def encode_chat(self, messages):
        return tuple(self.id(word) for word in messages[-1]["content"].split())

    def encode_after(self, reply, text):
        return [Token(self.id(word), word, None) for word in re.findall(r" ?\S+|\s", text)]

    def piece(self, reply, token_id):
        return self.words[token_id]


def sums(question, reply, dice):
    """Next words, likeliest first. Each line adds to the last; wording and numbers vary."""
    *lines, line = reply.split("\n")
    words, last = line.split(), lines[-1].split()[-1] if lines else "1"
    if lines and lines[-1].startswith("The answer"):
        return [""]
    if len(lines) >= 2 + len(question) % 3:
        return [["The"], [" answer"], [" is"], [f" {last}"], ["\n"]][len(words)]
    if len(words) == 5:
        return [f" {int(last) + int(words[3])}"]
    added = [f" {n}" for n in dice.sample(range(2, 12), dice.choice([1, 2, 8]))]
    return [["So", "Then", "Next"], [f" {last}"], [" +"], added, [" ="], [], ["\n"]][len(words)]


class Toy:
    def __init__(self, script=sums, rows=8, entropy=None):
        self.tokenizer, self.identity = (
            ToyTokenizer(),
            {"model": "toy", "revision": "", "precision": "exact"},
        )
        self.computed_tokens = self.widest = self.finished = self.passes = 0
        self.live, self._script, self._rows, self._entropy = [], script, rows, entropy

    @property
    def has_room(self):
        return len(self.live) < self._rows

    @property
    def cheap_rows(self):
        return min(12, self._rows)

    def forget(self):
        pass

    def submit(self, request):
        assert request.max_tokens > 0
        self.live.append(Generation(request))
        return self.live[-1]

    def cancel(self, generation):
        generation.stop = generation.stop or "cancelled"
        self.live = [other for other in self.live if other is not generation]

    def step(self):
        batch = self.live[: self._rows]
        self.widest, self.passes = max(self.widest, len(batch)), self.passes + 1
        for generation in batch:
            request = generation.request
            source = self._predict(request.prompt, text_of(generation.tokens))
            token = draw(source, request.sampling, request.seed, len(generation.tokens))
            generation.append(
                Token(token, self.tokenizer.words[token], source), is_end=token == END
            )
            self.computed_tokens += 1
            self.finished += token == END
        self.live = [generation for generation in self.live if not generation.stop]
        return [generation for generation in batch if generation.stop]

    def _predict(self, prompt, reply):
        question = " ".join(self.tokenizer.words[token] for token in prompt)
        dice = random.Random(f"{question}|{reply}")
        words = self._script(question, reply, dice)
        chances = np.sort([dice.random() + 0.1 for _ in words])[::-1]
        logprobs = np.full(20, -40, np.float32)
        logprobs[: len(words)] = np.log(chances / chances.sum())
        ids = np.full(20, self.tokenizer.id("?"), np.int32)
        ids[: len(words)] = [self.tokenizer.id(word) if word else END for word in words]
        entropy = float(-(np.exp(logprobs) * logprobs).sum())
        return Distribution(entropy if self._entropy is None else self._entropy, ids, logprobs)


def reciting(text):
    """A script that always writes `text`, or goes on after as many words of a changed one."""
    words = [*re.findall(r" ?\S+|\s", text), ""]
    return lambda question, reply, dice: [words[len(re.findall(r" ?\S+|\s", reply))]]


def bag_of_words(texts):
    vectors = np.zeros((len(texts), 64))
    for row, text in enumerate(texts):
        for word in text.split():
            vectors[row, zlib.crc32(word.encode()) % 64] += 1
    return vectors


def toy_reasoner(backend=None, **settings):
    settings = {"embedder": bag_of_words, "calibration": {"knots": (0.5, 1.0, 4.0)}, **settings}
    return Reasoner("toy", backend=backend or Toy(), **settings)
