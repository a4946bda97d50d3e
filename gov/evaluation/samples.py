"""One problem's independent samples, which every sampling baseline draws on."""

from collections.abc import Sequence

from gov.backends.sampling import derive_seed
from gov.search.drafting import Draft, Until, Writer
from gov.search.needs import Search
from gov.settings import Settings


class Samples:
    """Sample i is the same for every method, so their differences are not sampling noise."""

    def __init__(self, writer: Writer, settings: Settings) -> None:
        self._writer, self._settings = writer, settings
        self._whole: dict[int, Draft] = {}
        self.order: Sequence[int] = ()  # of the first samples, when they are shuffled
        self.tokens = 0  # what the samples taken would cost if each were new
        self.halted = 0

    def take(self, position: int, until: Until | None = None) -> Search[Draft]:
        index = self.order[position] if position < len(self.order) else position
        if whole := self._whole.get(index):
            draft = _cut(whole, until) if until else whole
        else:
            seed = derive_seed(self._settings.seed, self._writer.prompt, (), index)
            draft = yield from self._writer.write((), self._settings.sampling, seed, until)
            if not draft.halted:
                self._whole[index] = draft
        self.tokens += draft.cost
        self.halted += draft.halted
        return draft


def _cut(whole: Draft, until: Until) -> Draft:
    text = ""
    for count, token in enumerate(whole.tokens[:-1], 1):
        text += token.text
        if until(text, whole.tokens[:count]):
            return Draft(whole.tokens[:count], cost=count, halted=True)
    return whole
