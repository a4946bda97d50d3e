"""Split a model's output into its thinking and its reply."""

import re
from typing import NamedTuple

# A tag in any model's spelling: <think>, [/THINK], ◁think▷, <|end_of_thought|>, <seed:think>.
_TAG = re.compile(
    r"(?P<channel><\|channel\|?>(?:analysis|thought)(?:<\|message\|>)?|<\|im_start\|>think)"
    r"|(?P<final><\|channel\|>final<\|message\|>|<channel\|>|<\|im_start\|>answer)"
    r"|(?P<bracket>[<◁\[])[|｜]?(?P<slash>/?)(?:(?P<edge>begin|start|end)[_▁](?:of[_▁])?)?"
    r"(?P<name>[a-z][\w:▁-]{2,30}?)(?:_(?P<suffix>start|begin|end|prefix|suffix))?"
    r'(?: \w{1,20}="[^"<>]{0,40}")?[|｜]?[>▷\]]',
    re.IGNORECASE,
)
_THINKING = re.compile(r"think|thought|reason")
# Tags that hold or format a reply.
_REPLY = re.compile(
    r"answer|final|solution|result|output|response|reply|label|box"
    r"|^(?:html|body|div|span|strong|code|pre|math|table|json|bos|turn)$"
)
# Control tokens, and the tags around a whole reply. An <answer> tag is left to mark the answer.
_CONTROL = re.compile(r"<[|｜][^<>\s]{1,40}>|</?s>|<(?:eos|end_of_turn|\w{1,20}:eos)>")
_WRAPPED = re.compile(r"<(?!answer)(\w{1,30})>(.*)</\1>", re.DOTALL)


class Spans(NamedTuple):
    """Character offsets: `text[start:end]` is the thinking, and `text[reply:]` is the reply.

    The thinking excludes its outer tags, and is empty if there is none. While it is not
    `finished`, both `end` and `reply` are the text's length.
    """

    start: int = 0
    end: int = 0
    reply: int = 0
    finished: bool = True


def spans(text: str) -> Spans:
    """Return where the thinking in `text` starts and ends, and where the reply starts.

    A block is thinking if its tag is named for thinking, or if it has another name, opens the
    text and is not the whole reply. A closing tag alone ends thinking that the prompt opened.
    Several blocks count as one, from the first to the last.
    """
    found, inside, certain = Spans(), "", False
    opening = len(text) - len(text.lstrip())
    for tag in _TAG.finditer(text):
        name = (tag["name"] or "thought channel").lower()
        edge = (tag["edge"] or tag["suffix"] or "").lower()
        closes = bool(tag["slash"] or tag["final"]) or edge in ("end", "suffix")
        named = bool(_THINKING.search(name))
        if tag["bracket"] == "[" and not (name == "think" or (named and tag["name"].isupper())):
            continue
        if closes and (name == inside or (named and not inside)):
            if not (certain or named or text[tag.end() :].strip()):
                return Spans()
            found, inside, certain = Spans(found.start, tag.start(), tag.end()), "", True
        elif not (closes or inside):
            control = _CONTROL.fullmatch(tag[0]) and not edge  # such as <|assistant|>
            leads = tag.start() == opening and not (control or _REPLY.search(name))
            if named or (leads and text[tag.end() :].strip(" .\n")):
                found, inside = found._replace(start=found.start if certain else tag.end()), name
    return Spans(found.start, len(text), len(text), finished=False) if inside else found


def visible(text: str) -> str:
    """Return the reply without the thinking. It is empty while the model is still thinking."""
    start, _, reply, finished = spans(text)
    shown = _CONTROL.sub("", text[reply:]).strip()
    if finished and not shown:  # the reply may come first, and its reasons after it
        shown = _TAG.sub(lambda tag: tag[0] * (tag.end() < start), text[:start]).strip()
    wrapped = _WRAPPED.fullmatch(shown)
    return wrapped[2].strip() if wrapped else shown
