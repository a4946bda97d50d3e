"""Pick the short answer out of one concluding sentence."""

import re

from gov.answers.cleaning import BOUND, QUANTITY, bare, clean, is_equation, unmarked
from gov.answers.dates import is_date
from gov.answers.numerals import standard
from gov.answers.units import SIGN
from gov.text.arithmetic import with_digits

_NUMBER = re.compile(
    rf"(?<![\w.:/^{{-])(?:\d\d?:\d\d(?: ?[AaPp][Mm])?|(?:-?{SIGN})?{QUANTITY}%?)(?![\w:/^}}])"
)
_BOUNDED = re.compile(rf"{BOUND} ?(?:[a-z]+ly |about )?\Z", re.IGNORECASE)
_BOUNDS_AFTER = re.compile(r"(?: \w+)? at (?:the )?(?:least|most)$")
# A number after one of these words sets the scene: "after 3 days she has 18".
_SETTING = re.compile(r"\b(?:in|for|after|on|per|over|the|all|every|during|since|by|from) \Z", re.I)
_UNSURE = re.compile(r"\b(?:or|not|between|if|cannot)\b|n['’]t\b|\?$", re.IGNORECASE)
_OPTION = re.compile(r"(?<!\w)\(([A-J])\)|\b(?i:option|choice) ([A-J])\b")
_YES_NO = re.compile(
    r"(?:^|\b(?:so|therefore|thus|hence),? )(yes|no)(?:[,!]|$)|\bis (true|false)$", re.I
)
_PROSE_WORD = re.compile(r"(?<![\\\w])[A-Za-z]{2,}[,:]? (?![-+=*/])")
_NAMED = re.compile(r"\b(?:is|was|are|ist) (?:the )?((?:[A-ZÀ-Þ][\w'.-]* ?){1,4})$")


def results(text: str) -> list[str]:
    """Return the numbers that follow an equals sign."""
    found = (_NUMBER.match(unmarked(side[:40])) for side in text.split("=")[1:])
    return [bare(clean(number[0])) for number in found if number]


def short_answer(sentence: str, working: str = "") -> str | None:
    """Return the option, yes or no, number or name that `sentence` gives, if it gives just one.

    Among several numbers, one that `working` computed is preferred.
    """
    text = standard(unmarked(sentence))
    if yes_no := _YES_NO.search(text):
        return yes_no[1] or yes_no[2]
    if _UNSURE.search(text):
        return None
    if options := {a or b for a, b in _OPTION.findall(text)}:
        return f"({options.pop()})" if len(options) == 1 else None
    bold = re.search(r"\*\*([^*=]{1,30})\*\*", sentence)
    if bold and _NUMBER.fullmatch(bare(answer := clean(bold[1]))):
        text = text if answer in text else answer
        start = text.find(answer)
        return None if _BOUNDED.search(text[:start]) else _full_amount(text[start:], answer)
    if "=" in text:
        left, _, right = text.partition("=")
        if is_equation(formula := f"{_PROSE_WORD.split(left)[-1]}={right}"):
            return clean(formula)
        answer = clean(text.rpartition("=")[2])
        numeric = re.search(r"\d", answer) and not re.search(r"[a-z] [a-z]", bare(answer))
        return answer if numeric else None
    if math := re.search(r"(?:\$([^$]*\\[a-z][^$]*)\$|\\\((.+?)\\\))\W*$", sentence):
        return clean(math[1] or math[2])
    if re.search(r"\d [-+*/×] \d", text.rpartition(" is ")[2]):  # unfinished working
        return None
    if not re.search(r"\d", text):  # "one" is mostly a pronoun
        text = with_digits(re.sub(r"(?i)(?<![-\w])one\b(?! hundred| thousand)", "", text))
    predicate = re.split(r"\b(?:is|was|be|on) ", text)[-1]
    if is_date(predicate):
        return predicate
    numbers, main = {}, set()
    for found in _NUMBER.finditer(text):
        before = text[: found.start()]
        if not _BOUNDED.search(before) and not _BOUNDS_AFTER.match(text, found.end()):
            numbers[value := bare(clean(found[0]))] = _full_amount(text[found.start() :], found[0])
            main |= set() if _SETTING.search(before) else {value}
    stated = re.search(rf"\b(?:is|are|equals|be) ({SIGN}?{QUANTITY}%?)(?: \w+)?$", text)
    chosen = [bare(clean(stated[1]))] if stated else results(working)
    chosen = [*main] if len(main) == 1 else chosen
    if chosen and chosen[-1] in numbers:
        return numbers[chosen[-1]]
    named = _NAMED.search(text)
    return named[1] if named else None


def _full_amount(text: str, number: str) -> str:
    """Return the number that opens `text`, with its scale and unit: "1.5 million km"."""
    whole = clean(text)
    return whole if _NUMBER.fullmatch(bare(whole)) else clean(number)
