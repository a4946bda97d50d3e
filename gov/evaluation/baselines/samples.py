"""One problem's independent samples, which every sampling baseline draws on."""

from collections.abc import Sequence

from gov.search.coroutines import Search
from gov.search.sampler import Draft, Sampler, Until
from gov.settings import Settings
from gov.tasks.solve.samples import sample_seed


class SamplePool:
    """Sample i is the same for every method, so their differences are not sampling noise."""

    def __init__(self, sampler: Sampler, settings: Settings) -> None:
        self._sampler, self._settings = sampler, settings
        self._whole: dict[int, Draft] = {}
        self.order: Sequence[int] = ()  # of the first samples, when they are shuffled
        self.tokens = 0  # what the samples taken would cost if each were new
        self.stopped_early = 0

    def take(self, position: int, until: Until | None = None) -> Search[Draft]:
        index = self.order[position] if position < len(self.order) else position
        if whole := self._whole.get(index):
            draft = _cut(whole, until) if until else whole
        else:
            seed = sample_seed(self._settings, self._sampler, index)
            draft = yield from self._sampler.generate((), self._settings.sampling, seed, until)
            if not draft.paused:
                self._whole[index] = draft
        self.tokens += draft.cost
        self.stopped_early += draft.paused
        return draft


def _cut(whole: Draft, until: Until) -> Draft:
    text = ""
    for count, token in enumerate(whole.tokens[:-1], 1):
        text += token.text
        if until(text, whole.tokens[:count]):
            return Draft(whole.tokens[:count], cost=count, paused=True)
    return whole
