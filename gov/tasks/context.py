"""What every task is given: the settings, the tokenizer, the kind of answer and user functions."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gov.backends.protocol import Tokenizer
from gov.kinds.number import Number
from gov.kinds.protocol import Check, Kind
from gov.search.sampler import Draft, Sampler
from gov.search.scorer import Scorer, ValueFunction
from gov.settings import Settings
from gov.tasks.model import Model

Extractor = Callable[[str], str | None]
_DEFAULT_KIND = Number()


@dataclass(frozen=True)
class Context:
    settings: Settings
    tokenizer: Tokenizer
    identity: Mapping[str, str]  # the backend's
    extract: Extractor | None = None
    value: ValueFunction | None = None
    checks: Sequence[Check] = _DEFAULT_KIND.checks
    kind: Kind = _DEFAULT_KIND

    @property
    def setup(self) -> tuple[dict[str, Any], Mapping[str, str]]:
        """The `config` and `backend` fields of a trace."""
        return self.settings.flat(), self.identity

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.kind, self.settings.calibration, self._passes_checks, self.value)

    def model(self) -> Model:
        return Model(self.tokenizer, self.settings.sampling, self.settings.seed)

    def sampler(self, question: str, prompt: tuple[int, ...] | None = None) -> Sampler:
        """Return a sampler of replies to `question`, in the settings' prompt or in `prompt`."""
        options = self.settings.search
        prompt = prompt or self.settings.prompt.encode(question, self.tokenizer)
        sampler = Sampler(
            self.tokenizer, prompt, options.draft_tokens, partial(self.answer, question)
        )
        if options.repair:
            sampler.correct = partial(self.kind.correction, question)
        return sampler

    def answer(self, question: str, reply: str) -> str | None:
        """Return a reply's answer by the user's function or pattern, or else by the kind."""
        if self.extract:
            return None if (answer := self.extract(reply)) is None else str(answer)
        if pattern := self.settings.search.answer_pattern:
            return ["", *re.findall(pattern, reply)][-1].strip() or None
        return self.kind.answer(question, reply)

    def bare(self, answer: str | None) -> str | None:
        """Return an answer as results and checks get it. One that the user extracted is kept."""
        own = self.extract or self.settings.search.answer_pattern
        return answer if own or answer is None else self.kind.bare(answer)

    def _passes_checks(self, question: str, draft: Draft) -> bool:
        answer = self.bare(draft.answer) or ""
        return all(check(question, draft.text, answer) for check in self.checks)
