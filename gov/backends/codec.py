"""Text to tokens and back, with a transformers tokenizer."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from jinja2 import TemplateError

from gov.backends.protocol import Message, Token
from gov.errors import InputError, first_line

_HOLE = "\ue000"  # a private-use character that marks where set-aside text goes back in
_LONGEST_CHARACTER = 4  # in tokens, one a byte
_PLAIN = {"system": "{}\n\n", "user": "Question: {}\n", "assistant": "Solution:\n{}\n\n"}
UNSTATED_CONTEXT = 8192


def end_ids(stated: Iterable[int | Iterable[int] | None]) -> set[int]:
    """Each `eos_token_id` of a model's files is one id, several or none."""
    return {token for end in stated for token in ([end] if isinstance(end, int) else end or [])}


class TokenizerCodec:
    def __init__(self, tokenizer: Any, context: int, ends: Iterable[int]) -> None:
        self.context = context
        self.end_ids = frozenset(ends)
        self.has_template = bool(tokenizer.chat_template)
        self._tokenizer = tokenizer
        added = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        self._special = re.compile("|".join(map(re.escape, [*added, _HOLE])))
        self._amid, self._word = cache(self._text_amid), self._encode("a")

    def encode_chat(self, messages: Sequence[Message]) -> tuple[int, ...]:
        """The prompt for the next reply. A special token's name in a message stays plain text."""
        aside: list[str] = []

        def set_aside(match: re.Match[str]) -> str:
            aside.append(match[0])
            return _HOLE

        safe = [{**m, "content": self._special.sub(set_aside, m["content"])} for m in messages]
        first, *rest = self._render(safe).split(_HOLE)
        ids = self._encode(first, add_special_tokens=not self.has_template)
        for literal, following in zip(aside, rest, strict=True):
            ids += self._encode(literal, split_special_tokens=True) + self._encode(following)
        return tuple(ids)

    def encode_after(self, reply: Sequence[Token], text: str) -> list[Token]:
        """Tokens that continue `reply` with `text`."""
        # Some tokenizers put a space before a text of its own; after a line break none does.
        lead, ids = self._encode("\n"), self._encode("\n" + text, split_special_tokens=True)
        ids = ids[len(lead) :] if ids[: len(lead)] == lead else self._encode(text)
        tokens = list(reply)
        for token_id in ids:
            tokens.append(Token(token_id, self.piece(tokens, token_id), None))
        return tokens[len(reply) :]

    def piece(self, reply: Sequence[Token], token_id: int) -> str:
        """The text that a token adds. It depends on the tokens just before it."""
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
        """What a token adds after whole characters, which is the same whatever they are."""
        return self._decode([*self._word, token_id]).removeprefix(self._decode(self._word))

    def _render(self, messages: list[dict[str, str]]) -> str:
        if not self.has_template:
            return "".join(_PLAIN[m["role"]].format(m["content"]) for m in messages) + "Solution:\n"
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
                )
            )
        except TemplateError as error:
            if messages[0]["role"] != "system":
                raise InputError(f"the chat template failed: {first_line(error)}") from error
            system, first, *rest = messages  # some templates refuse a system turn
            joined = f"{system['content']}\n\n{first['content']}"
            return self._render([{**first, "content": joined}, *rest])

    def _encode(self, text: str, add_special_tokens: bool = False, **options: bool) -> list[int]:
        encode = self._tokenizer.encode
        return list(encode(text, add_special_tokens=add_special_tokens, verbose=False, **options))

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))


def _run_start(reply: Sequence[Token], end: int) -> int:
    """Where the textless tokens that lead up to `end` begin."""
    while end and not reply[end - 1].text:
        end -= 1
    return end
