"""One question's numbered samples, each generated only as far as the search needs it.

While further rows are cheap, samples are also generated ahead of need. The search reads them in
the same way afterwards, so that changes when tokens are generated, and not what they are.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, takewhile
from statistics import fmean

from gov.backends.sampling import GREEDY, Sampling, derive_seed, draw
from gov.governors.budget import Ledger
from gov.search.coroutines import Search, together
from gov.search.sampler import Draft, Sampler, Until
from gov.settings import Settings

GREEDY_SAMPLE = -1  # the number of the root's plan
_PLANNED = 2 / 3  # of the budget; the rest is kept for drafts that run longer than expected
_USUAL_LENGTH = 112  # tokens that a reply is expected to take, until one has finished
_STRETCH = 16  # tokens that a row generates between two decisions on which rows run ahead


def sample_seed(settings: Settings, sampler: Sampler, number: int) -> int:
    """Return a sample's seed. Baselines use it too, so that they see the same samples."""
    return derive_seed(settings.seed, sampler.prompt, (), number)


class Samples:
    def __init__(self, sampler: Sampler, settings: Settings, ledger: Ledger) -> None:
        self._sampler, self._settings, self._ledger = sampler, settings, ledger
        self._drafts: dict[int, Draft] = defaultdict(lambda: Draft(paused=True))
        self.started = 0  # how many samples the search has taken up
        self.live: list[int] = []  # those that it may still need; it keeps this list current

    def __getitem__(self, number: int) -> Draft:
        return self._drafts[number]

    def start(self, count: int) -> list[int]:
        """Take up `count` more samples and any that ran ahead, as far as the budget goes."""
        ahead = sum(bool(self[n].tokens) for n in [*self._drafts] if n >= self.started)
        numbers = self._affordable((), range(self.started, self.started + max(count, ahead)))
        self.started += len(numbers)
        return numbers

    def generate(
        self, goals: Mapping[int, Until | None], enough: Callable[[], bool] = lambda: False
    ) -> Search[None]:
        """Generate each sample in `goals` until its rule pauses it, or else to its end.

        With cheap rows to spare this goes in short stretches, and stops early once `enough()`.
        """
        while needed := [n for n, until in goals.items() if self._catch_up(n, until)]:
            spare = self._ledger.cheap_rows // 2 - len(needed)  # speculation uses the other half
            if spare <= 0 or not self._settings.search.draw_ahead:
                yield from together(self._extend(n, goals[n]) for n in needed)
            elif enough():
                return
            else:
                rows = self._without_twins([*needed, *self._ahead(needed, spare)])
                yield from together(self._extend(n, _stretch(self[n])) for n in rows)

    def _ahead(self, needed: Sequence[int], spare: int) -> list[int]:
        """Return up to `spare` samples that the search is likely to need next."""
        if (greedy := self[GREEDY_SAMPLE]).paused:  # it must be able to reach its full length
            unclaimed = self._ledger.tokens_left - (self._sampler.limit - len(greedy.tokens))
            spare = min(spare, max(unclaimed // _STRETCH, 0))
        coming = [*self.live, *range(self.started, self.started + self._ledger.cheap_rows)]
        paused = [n for n in coming if n not in needed and self[n].paused]
        return [n for n in self._affordable(needed, paused[:spare]) if self._catch_up(n, None)]

    def _affordable(self, needed: Iterable[int], wanted: Sequence[int]) -> list[int]:
        """Return the leading `wanted` samples that the budget can be expected to finish."""
        lengths = [len(draft.tokens) for draft in self._drafts.values() if draft.finished]
        expected = max(fmean(lengths or [_USUAL_LENGTH]), len(self[GREEDY_SAMPLE].tokens))

        def cost(number: int) -> float:
            return max(expected - len(self[number].tokens), expected / 8) * self[number].paused

        room = _PLANNED * self._ledger.budget.max_tokens - self._ledger.tokens
        room = max(room - sum(map(cost, needed)), 0)
        fitting = takewhile(lambda total: total <= room, accumulate(map(cost, wanted)))
        return [*wanted[: len([*fitting])]]

    def _without_twins(self, numbers: Sequence[int]) -> list[int]:
        """Leave out each sample that is so far the same as an earlier one. It can follow that."""
        texts, kept = [draft.text for draft in self._drafts.values()], dict[str | int, int]()
        for number in numbers:
            own = self[number].text
            parting = any(text != own and text.startswith(own) for text in texts)
            kept.setdefault(number if parting else own, number)
        return list(kept.values())

    def _extend(self, number: int, until: Until | None) -> Search[None]:
        generating = self._sampler.generate(self[number].tokens, *self._sampling(number), until)
        self._drafts[number] = yield from generating

    def _catch_up(self, number: int, until: Until | None) -> bool:
        """Extend a sample for as long as it runs along another, whose distributions are stored.

        Return whether it then still needs the model in order to reach `until`.
        """
        if not (draft := self[number]).paused:
            return False
        tokens, text = [*draft.tokens], draft.text
        along = [other.tokens for other in self._drafts.values() if other.text.startswith(text)]
        along = [o for o in along if all(a.id == b.id for a, b in zip(o, tokens, strict=False))]
        sampling, seed = self._sampling(number)
        while not (reached := bool(until and until(text, tokens))):
            at = len(tokens)
            if not (along := [other for other in along if len(other) > at]):
                break
            source = along[0][at].source  # None for a token that a repair wrote
            drawn = draw(source, sampling, seed, at) if source else along[0][at].id
            along = [other for other in along if other[at].id == drawn]
            if not along or drawn in self._sampler.tokenizer.end_ids:
                break
            tokens.append(along[0][at])
            text += tokens[-1].text
        if len(tokens) > len(draft.tokens):
            self._drafts[number] = Draft(tuple(tokens), paused=True)
        return not reached

    def _sampling(self, number: int) -> tuple[Sampling, int]:
        if number == GREEDY_SAMPLE:
            return GREEDY, 0
        return self._settings.sampling, sample_seed(self._settings, self._sampler, number)


def _stretch(draft: Draft) -> Until:
    """Pause after one stretch. The first are short, because that is where samples part."""
    end = len(draft.tokens) + min(2 + len(draft.tokens) // 2, _STRETCH)
    return lambda _text, tokens: len(tokens) >= end
