"""Writes sampled replies piecemeal: never the same tokens twice, and no further than is useful."""

import math
from collections.abc import Callable, Sequence
from functools import cache

from gov.backends.protocol import Token, text_of
from gov.backends.sampling import GREEDY, Sampling, draw
from gov.search.drafting import Draft, Until, Writer
from gov.search.needs import Search
from gov.search.signals import ClaimTotals
from gov.solving.stepping import step_written

Doubt = Callable[[float, float], float]  # a reply's claim entropy and surprise, as log-odds lost


class Drawer:
    def __init__(self, writer: Writer, sampling: Sampling, doubt: Doubt) -> None:
        self._writer, self._sampling, self._doubt = writer, sampling, cache(doubt)
        self._written: list[Sequence[Token]] = []
        self._totals, self._most_doubt = ClaimTotals(), math.inf

    def tighten(self, tokens: Sequence[Token], leeway: float) -> None:
        """From now on, abandon a reply once it holds `leeway` more doubt than `tokens` do."""
        self._most_doubt = min(self._most_doubt, self._doubt(*self._totals(tokens)) + leeway)

    def abandons(self, tokens: Sequence[Token]) -> bool:
        return self._doubt(*self._totals(tokens)) > self._most_doubt

    def write_step(self, draft: Draft, start: int, seed: int) -> Search[Draft]:
        """Go on until the step that begins at token `start` is over."""
        over = step_written(len(text_of(draft.tokens[:start])))
        return self._write(draft, seed, lambda text, ts: over(text, ts) or self.abandons(ts))

    def write_rest(self, draft: Draft, seed: int | None) -> Search[Draft]:
        return self._write(draft, seed, lambda _text, tokens: self.abandons(tokens))

    def _write(self, draft: Draft, seed: int | None, done: Until) -> Search[Draft]:
        if draft.halted and seed is not None:
            draft = Draft(self._retrace(draft.tokens, seed, done), halted=True)
        if draft.halted and not done(draft.text, draft.tokens):
            sampling = GREEDY if seed is None else self._sampling
            draft = yield from self._writer.write(draft.tokens, sampling, seed or 0, done)
            self._written.append(draft.tokens)
        return draft

    def _retrace(self, before: tuple[Token, ...], seed: int, done: Until) -> tuple[Token, ...]:
        """As far as a draw runs along replies that exist, it needs no decoding."""
        tokens, text, ids = list(before), text_of(before), [token.id for token in before]
        along = [reply for reply in self._written if [t.id for t in reply[: len(ids)]] == ids]
        while not done(text, tokens) and (along := [r for r in along if len(r) > len(tokens)]):
            at, known = len(tokens), along[0][len(tokens)]
            drawn = draw(known.source, self._sampling, seed, at) if known.source else known.id
            along = [reply for reply in along if reply[at].id == drawn]
            if not along or drawn in self._writer.codec.end_ids:
                break
            tokens.append(along[0][at])
            text += tokens[-1].text
        return tuple(tokens)
