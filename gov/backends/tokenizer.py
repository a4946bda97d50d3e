"""Text to tokens and back, with a transformers tokenizer."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from jinja2 import TemplateError

from gov.backends.protocol import Message, Token
from gov.errors import InputError, first_line

_MARK = "\ue000"  # a private-use character; a number between two of them is a placeholder
_PLACEHOLDER = re.compile(f"({_MARK}[0-9]+{_MARK})")
# Some templates print today's date, which would change seeds and cache keys daily. Transformers
# passes them no functions of ours, so this macro hides its `strftime_now` behind a fixed date.
_FIXED_DATE = (
    "{% macro strftime_now(format) %}{{ format | replace('%-', '%')"
    + "".join(
        f" | replace('%{code}', '{datetime(2025, 12, 15, 12).strftime(f'%{code}')}')"
        for code in "aAbBcdDeFHIjmMpSTxXyYzZ"
    )
    + " }}{% endmacro %}\n"
)
_LONGEST_CHARACTER = 4  # in tokens, one a byte
_PLAIN = {"system": "{}\n\n", "user": "Question: {}\n", "assistant": "Solution:\n{}\n\n"}
UNSTATED_CONTEXT = 8192


def end_ids(stated: Iterable[int | Iterable[int] | None]) -> set[int]:
    """Return all ids in the `eos_token_id` fields, each of which holds one, several or none."""
    return {token for end in stated for token in ([end] if isinstance(end, int) else end or [])}


class ChatTokenizer:
    """Any number of threads may use it at once. A special token's name in a text stays text."""

    def __init__(self, tokenizer: Any, context: int, ends: Iterable[int]) -> None:
        self.context = context
        self.end_ids = frozenset(ends)
        self.has_template = bool(tokenizer.chat_template)
        self._tokenizer = tokenizer
        names = [*(t.content for t in tokenizer.added_tokens_decoder.values() if t.special), _MARK]
        self._special = re.compile("|".join(map(re.escape, names)))
        self._placeholders = {name: _placeholder(n) for n, name in enumerate(names)}
        # Encoded now, because `split_special_tokens` sets a flag that all threads share.
        self._as_text = {
            placeholder: self._encode(name, split_special_tokens=True)
            for name, placeholder in self._placeholders.items()
        }
        self._amid, self._word = cache(self._text_amid), self._encode("a")

    def encode_chat(self, messages: Sequence[Message]) -> tuple[int, ...]:
        """Return the prompt for the next reply."""
        safe = [{**m, "content": self._escape(m["content"])} for m in messages]
        if self.has_template:
            return tuple(self._encode_escaped(self._render(self._with_instruction_kept(safe))))
        text = "".join(_PLAIN[m["role"]].format(m["content"]) for m in safe) + "Solution:\n"
        return tuple(self._encode_escaped(text, add_special_tokens=True))

    def encode_after(self, reply: Sequence[Token], text: str) -> list[Token]:
        """Return the tokens that continue `reply` with `text`."""
        # Some tokenizers put a space before a text of its own; after a line break none does.
        text = self._escape(text)
        lead, ids = self._encode("\n"), self._encode_escaped("\n" + text)
        ids = ids[len(lead) :] if ids[: len(lead)] == lead else self._encode_escaped(text)
        tokens = list(reply)
        for token_id in ids:
            tokens.append(Token(token_id, self.piece(tokens, token_id), None))
        return tokens[len(reply) :]

    def piece(self, reply: Sequence[Token], token_id: int) -> str:
        """Return the text that a token adds. It depends on the tokens just before it."""
        if token_id in self.end_ids:
            return ""
        if reply and reply[-1].text and "\ufffd" not in (text := self._amid(token_id)):
            return text
        pending = _run_start(reply, len(reply))
        start = _run_start(reply, pending - 1) if pending else 0
        ids = [token.id for token in reply[start:]]
        after = self._decode([*ids, token_id])
        if after.endswith("\ufffd") and len(reply) - pending < _LONGEST_CHARACTER - 1:
            return ""
        return after[len(self._decode(ids[: pending - start])) :]

    def _text_amid(self, token_id: int) -> str:
        """Return what a token adds after whole characters, which is the same whatever they are."""
        return self._decode([*self._word, token_id]).removeprefix(self._decode(self._word))

    def _with_instruction_kept(self, messages: list[dict[str, str]]) -> list[dict[str, str]]:
        """Move the system turn into a user's turn, if the template would refuse or skip it."""
        if messages[0]["role"] != "system" or len(messages) == 1:
            self._rendered_turns(messages)  # raises if the question is lost
            return messages
        with suppress(InputError):
            if 0 in self._rendered_turns(messages):
                return messages
        system, *rest = messages
        at = next((n for n in self._rendered_turns(rest) if rest[n]["role"] == "user"), -1)
        rest[at] = {**rest[at], "content": f"{system['content']}\n\n{rest[at]['content']}"}
        return rest

    def _rendered_turns(self, messages: list[dict[str, str]]) -> list[int]:
        """Return the indices of the messages whose content the template prints."""
        probe = [{**m, "content": _placeholder(n)} for n, m in enumerate(messages)]
        printed = set(_PLACEHOLDER.findall(self._render(probe)))
        if probe[-1]["content"] not in printed:
            raise InputError("the chat template leaves out the question")
        return [n for n, message in enumerate(probe) if message["content"] in printed]

    def _render(self, messages: list[dict[str, str]]) -> str:
        try:
            text: str = self._tokenizer.apply_chat_template(
                messages,
                chat_template=_FIXED_DATE + self._tokenizer.get_chat_template(),
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        except TemplateError as error:
            raise InputError(f"the chat template failed: {first_line(error)}") from error
        return text

    def _escape(self, text: str) -> str:
        return self._special.sub(lambda name: self._placeholders[name[0]], text)

    def _encode_escaped(self, text: str, add_special_tokens: bool = False) -> list[int]:
        first, *rest = _PLACEHOLDER.split(text)
        ids = self._encode(first, add_special_tokens)
        for part in filter(None, rest):
            ids += self._as_text.get(part) or self._encode(part)
        return ids

    def _encode(self, text: str, add_special_tokens: bool = False, **options: bool) -> list[int]:
        encode = self._tokenizer.encode
        return list(encode(text, add_special_tokens=add_special_tokens, verbose=False, **options))

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))


def _placeholder(number: int) -> str:
    return f"{_MARK}{number}{_MARK}"


def _run_start(reply: Sequence[Token], end: int) -> int:
    """Return where the textless tokens that lead up to `end` begin."""
    while end and not reply[end - 1].text:
        end -= 1
    return end
