"""Pick the short answer out of one concluding sentence."""

import re

from gov.answers.cleaning import QUANTITY, clean, unmarked
from gov.text.arithmetic import with_digits

_NUMBER = re.compile(rf"(?<![\w.:/^{{-])(?:\d\d?:\d\d(?: ?[AaPp][Mm])?|{QUANTITY}%?)(?![\w:/^}}])")
# A number after one of these words sets the scene: "after 3 days she has 18".
_SETTING = re.compile(r"\b(?:in|for|after|on|per|over|the|all|every|during|since|by|from) \Z", re.I)
_UNSURE = re.compile(r"\b(?:or|not|between|if|cannot)\b|n['’]t\b|\?$", re.IGNORECASE)
_OPTION = re.compile(r"(?<!\w)\(([A-J])\)|\b(?i:option|choice) ([A-J])\b")
_POLAR = re.compile(
    r"(?:^|\b(?:so|therefore|thus|hence),? )(yes|no)(?:[,!]|$)|\bis (true|false)$", re.I
)
_NAMED = re.compile(r"\b(?:is|was|are|ist) (?:the )?((?:[A-ZÀ-Þ][\w'.-]* ?){1,4})$")


def results(text: str) -> list[str]:
    """Return the numbers that follow an equals sign."""
    found = (_NUMBER.match(unmarked(side[:40])) for side in text.split("=")[1:])
    return [clean(number[0]) for number in found if number]


def short_answer(sentence: str, working: str = "") -> str | None:
    """Return the option, yes or no, number or name that `sentence` gives, if it gives just one.

    Among several numbers, one that `working` computed is preferred.
    """
    text = unmarked(sentence)
    if polar := _POLAR.search(text):
        return polar[1] or polar[2]
    if _UNSURE.search(text):
        return None
    if options := {a or b for a, b in _OPTION.findall(text)}:
        return f"({options.pop()})" if len(options) == 1 else None
    bold = re.search(r"\*\*([^*=]{1,30})\*\*", sentence)
    if bold and _NUMBER.fullmatch(answer := clean(bold[1])):
        return answer
    if "=" in text:
        answer = clean(text.rpartition("=")[2])
        return (
            answer if re.search(r"\d", answer) and not re.search(r"[a-z] [a-z]", answer) else None
        )
    if math := re.search(r"(?:\$([^$]*\\[a-z][^$]*)\$|\\\((.+?)\\\))\W*$", sentence):
        return clean(math[1] or math[2])
    if re.search(r"\d [-+*/×] \d", text.rpartition(" is ")[2]):  # unfinished working
        return None
    if not re.search(r"\d", text):  # "one" is mostly a pronoun
        text = with_digits(re.sub(r"(?i)(?<![-\w])one\b(?! hundred| thousand)", "", text))
    numbers = {}
    for found in _NUMBER.finditer(text):
        whole = clean(text[found.start() :])  # with its scale: "1.5 million"
        number = whole if _NUMBER.fullmatch(whole) else clean(found[0])
        numbers[number] = bool(_SETTING.search(text[: found.start()]))
    main = [number for number, setting in numbers.items() if not setting]
    computed = [number for number in results(working)[-1:] if number in numbers]
    stated = re.search(rf"\b(?:is|are|equals|be) ({QUANTITY}%?)(?: \w+)?$", text)
    if len(main) == 1 or computed or stated:
        return main[0] if len(main) == 1 else clean(stated[1]) if stated else computed[0]
    named = _NAMED.search(text)
    return named[1] if named else None
