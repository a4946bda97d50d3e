"""Puts one task's briefs to the model, each once."""

from collections.abc import Sequence
from functools import partial

from gov.backends.protocol import Token
from gov.decomposition.prompts import ATTEMPT, SPLIT, Listed, brief, listed_parts
from gov.errors import InputError
from gov.governors.selection import MOST_PARTS
from gov.search.drafting import Draft, Until, Writer
from gov.search.needs import Search
from gov.search.prompt import Prompt
from gov.search.solver import Solver

Done = Sequence[tuple[str, str]]  # parts and their results
_LIST_TOKENS = 256
_CLIPS = (2000, 500, 120)  # characters of each result, when the context cannot hold them whole


class Worker:
    def __init__(self, solver: Solver) -> None:
        self._solver, self._options = solver, solver.settings.search
        self._drafts: dict[tuple[int, ...], Draft] = {}
        self.model = solver.model()
        self.clipped = False

    def attempt(
        self, task: str, whole: str | None, done: Done, until: Until | None = None
    ) -> Search[Draft]:
        """A brief that was attempted before is not written again, only carried on."""
        prompt = self.prompt(ATTEMPT, task, whole, done)
        draft = self._drafts.get(prompt) or Draft((), halted=True)
        if draft.halted:
            writer = Writer(self.model.codec, prompt, self._options.draft_tokens)
            writer.repair, writer.extract = self._options.repair, partial(self._solver.answer, task)
            draft = self._drafts[prompt] = yield from writer.write(draft.tokens, until=until)
        return draft

    def split(self, task: str, whole: str | None, insist: bool) -> Search[tuple[list[Listed], str]]:
        """The parts and the reply. With `insist`, the reply is begun as a list."""
        writer = Writer(self.model.codec, self.prompt(SPLIT, task, whole, ()), _LIST_TOKENS)
        opening = writer.codec.encode_after((), "1.") if insist else ()
        draft = yield from writer.write(opening, until=_repeats_itself)
        # A list that was cut off has lost parts, so it is no split.
        parts = listed_parts(draft.text) if draft.finished or draft.halted else []
        return parts[:MOST_PARTS], draft.text

    def prompt(self, kind: Prompt, task: str, whole: str | None, done: Done) -> tuple[int, ...]:
        for width in _CLIPS:
            try:
                return self.model.encode(kind, brief(task, whole, done))
            except InputError:
                self.clipped |= any(len(result) > width for _, result in done)
                done = [(part, result[:width]) for part, result in done]
        return self.model.encode(kind, brief(task, whole, done))


def _repeats_itself(text: str, tokens: Sequence[Token]) -> bool:
    """Small models run on by listing the same parts again."""
    if "\n" not in (tokens[-1].text if tokens else ""):
        return False
    said = [part.text for part in listed_parts(text)]
    return len(set(said)) < len(said)
