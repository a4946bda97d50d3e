"""Asks the model to attempt or split the parts of one task."""

from collections.abc import Sequence
from itertools import pairwise

from gov.backends.protocol import Token
from gov.errors import InputError
from gov.governors.selection import MOST_PARTS
from gov.search.coroutines import Search
from gov.search.sampler import Draft, Sampler, Until
from gov.search.trace import Repair
from gov.tasks.context import Context
from gov.tasks.decompose.prompts import ATTEMPT, SPLIT, Listed, brief, listed_parts, order
from gov.text.steps import without_marker

Done = Sequence[tuple[str, str]]  # parts and their results
_LIST_TOKENS = 256
_CLIPS = (2000, 500, 120)  # characters of each result, when the context cannot hold them whole


class Prompter:
    def __init__(self, context: Context) -> None:
        self._context, self._calibration = context, context.settings.decompose.calibration
        self._samplers: list[Sampler] = []
        self._drafts: dict[tuple[int, ...], Draft] = {}
        self.model = context.model()
        self.clipped = False  # whether a result had to be shortened to fit the context

    @property
    def repairs(self) -> list[Repair]:
        return [repair for sampler in self._samplers for repair in sampler.repairs]

    def measure(self, tokens: Sequence[Token]) -> tuple[float, float]:
        """Return an attempt's entropy in nats, and on the threshold's scale."""
        return self._calibration.measure(tokens, self._context.kind)

    def attempt(
        self, task: str, whole: str | None, done: Done, until: Until | None = None
    ) -> Search[Draft]:
        """Return the model's attempt at `task`. An earlier one with this prompt is continued."""

        def stops(text: str, tokens: Sequence[Token]) -> bool:
            return _loops(text, tokens) or bool(until and until(text, tokens))

        prompt = self._prompt(task, whole, done)
        draft = self._drafts.get(prompt) or Draft((), paused=True)
        if draft.paused and not _loops(draft.text, draft.tokens):
            self._samplers.append(sampler := self._context.sampler(task, prompt))
            draft = self._drafts[prompt] = yield from sampler.generate(draft.tokens, until=stops)
        return draft

    def split(self, task: str, whole: str | None, insist: bool) -> Search[tuple[list[Listed], str]]:
        """Return the parts and the reply. With `insist`, the reply is begun as a list."""
        sampler = Sampler(
            self.model.tokenizer, self.model.encode(SPLIT, brief(task, whole)), _LIST_TOKENS
        )
        opening = sampler.tokenizer.encode_after((), "1.") if insist else ()
        draft = yield from sampler.generate(opening, until=_loops)
        # A list that was cut off has lost parts, so it is no split.
        parts = listed_parts(draft.text) if draft.finished or draft.paused else []
        return parts[:MOST_PARTS], draft.text

    def _prompt(self, task: str, whole: str | None, done: Done) -> tuple[int, ...]:
        for width in _CLIPS:
            try:
                return self.model.encode(ATTEMPT, order(task, whole, done))
            except InputError:
                self.clipped |= any(len(result) > width for _, result in done)
                done = [(part, result[:width]) for part, result in done]
        return self.model.encode(ATTEMPT, order(task, whole, done))


def _loops(text: str, tokens: Sequence[Token]) -> bool:
    """Return whether a reply's last two lines have occurred before, numbering aside.

    Code repeats its lines with good reason, so fenced blocks are left out.
    """
    if "\n" not in (tokens[-1].text if tokens else "") or text.count("```") % 2:
        return False
    prose = "".join(text.split("```")[::2])
    lines = [said for line in prose.splitlines() if (said := without_marker(line).strip())]
    return len(lines) > 2 and (lines[-2], lines[-1]) in pairwise(lines[:-1])
