"""Puts one task's briefs to the model, each once."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from gov.backends.protocol import Token
from gov.decomposition.prompts import ATTEMPT, SPLIT, Listed, brief, listed_parts, order
from gov.errors import InputError
from gov.governors.selection import MOST_PARTS
from gov.search.drafting import Draft, Until, Writer
from gov.search.needs import Search
from gov.solving.solver import Solver
from gov.text.steps import without_marker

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

        def stops(text: str, tokens: Sequence[Token]) -> bool:
            return _loops(text, tokens) or bool(until and until(text, tokens))

        prompt = self._prompt(task, whole, done)
        draft = self._drafts.get(prompt) or Draft((), halted=True)
        if draft.halted and not _loops(draft.text, draft.tokens):
            writer = Writer(self.model.codec, prompt, self._options.draft_tokens)
            writer.repair, writer.extract = self._options.repair, partial(self._solver.answer, task)
            draft = self._drafts[prompt] = yield from writer.write(draft.tokens, until=stops)
        return draft

    def split(self, task: str, whole: str | None, insist: bool) -> Search[tuple[list[Listed], str]]:
        """The parts and the reply. With `insist`, the reply is begun as a list."""
        writer = Writer(
            self.model.codec, self.model.encode(SPLIT, brief(task, whole)), _LIST_TOKENS
        )
        opening = writer.codec.encode_after((), "1.") if insist else ()
        draft = yield from writer.write(opening, until=_loops)
        # A list that was cut off has lost parts, so it is no split.
        parts = listed_parts(draft.text) if draft.finished or draft.halted else []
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
    """Small models run on by saying the same lines again: here, the last two, numbering aside.

    Code repeats its lines with good reason, so fenced blocks are left out.
    """
    if "\n" not in (tokens[-1].text if tokens else "") or text.count("```") % 2:
        return False
    prose = "".join(text.split("```")[::2])
    lines = [said for line in prose.splitlines() if (said := without_marker(line).strip())]
    return len(lines) > 2 and (lines[-2], lines[-1]) in pairwise(lines[:-1])
