"""Reads the rows of one file, and gathers what they show about the file as a whole."""

import re
from collections.abc import Sequence
from contextlib import suppress
from string import ascii_uppercase

from gov.data import names
from gov.data.layout import NAME_ANSWER, OPTIONS_HERE, Columns, Layout, unnested
from gov.data.left_out import Entry, LeftOutCheck
from gov.data.options import MARKED, Choice, lettered, read_choice
from gov.data.references import accepted_answers
from gov.data.row import Row, fold, quote
from gov.errors import InputError

# If this many rows all have the right option in the same place, the options are shuffled.
_SAME_PLACE = 20


class Reader:
    """Turns rows into entries. The `sample` is the file's first rows, whatever is skipped."""

    def __init__(self, sample: Sequence[Row], given: Columns, need_answers: bool) -> None:
        self._given, self._need_answers = given, need_answers
        self._layouts: dict[object, Layout] = {}
        self.left_out: dict[str, None] = {}
        self.ways = {MARKED, "label", "text", "index from 0", "index from 1"}
        """The ways to read an option's answer that fit every row seen so far."""
        entries = list(filter(None, map(self.observe, sample)))
        self.sampled_answers = [entry.answers[0] for entry in entries if entry.answers]
        self.has_options = any(entry.choice for entry in entries)
        self._check = LeftOutCheck(entries)
        self._class_numbers = not (given.template or given.answer) and _are_class_numbers(entries)
        places = [e.choice.positions(self.ways) for e in entries if e.choice and e.choice.picks]
        enough = len(places) >= (1 if self.ways == {MARKED} else _SAME_PLACE)
        self._shuffle = enough and len(set().union(*places)) == 1

    def observe(self, row: Row) -> Entry | None:
        """Read a row only for what it shows about the file. A faulty row gives None."""
        with suppress(InputError):
            return self._read(row)
        return None

    def read(self, row: Row) -> Entry:
        entry = self._read(row)
        layout = entry.layout
        if self._need_answers and not (entry.answers or (entry.choice and entry.choice.picks)):
            raise row.error(f"the answer ({layout.answer!r}) is blank")
        if self._class_numbers:
            raise row.error(
                f"{layout.answer!r} holds class numbers that the question does not explain; "
                f"say what they mean, as in --template '{{{layout.question}}} Reply 1 if ...'"
            )
        if layout.left_out and self._given.template is None and not entry.numbers:
            self._check.check(entry)
        return entry

    def with_options(self, question: str, choice: Choice) -> tuple[str, str | None]:
        """Return the question with its options, and the right one's letter."""
        right, order = choice.right_option(self.ways), list(range(len(choice.texts)))
        placed = OPTIONS_HERE in question
        if placed or not _lists(question, choice.texts, loosely=self._given.template is not None):
            order = choice.shuffled(question) if self._shuffle else order
            listed = lettered(choice.texts[index] for index in order)
            if not placed:
                question += f"\nOptions:\n{OPTIONS_HERE}"
            question = question.replace(OPTIONS_HERE, listed)
        return question, None if right is None else f"({ascii_uppercase[order.index(right)]})"

    def _read(self, row: Row) -> Entry:
        row = unnested(row)
        key = (tuple(row.columns), None in row.values and tuple(v is None for v in row.values))
        if (layout := self._layouts.get(key)) is None:
            layout = self._layouts[key] = Layout(row, self._given)
            self.left_out |= dict.fromkeys(filter(None, layout.left_out))
        if numbers := _puzzle(row, layout):
            return Entry(row, layout, _ask_for_24(numbers), ["24"], numbers=numbers)
        named = self._given.answer
        if (named or self._need_answers) and not (layout.answer or layout.options.scored):
            raise row.missing(f"column {named!r}" if named else "answer column", NAME_ANSWER)
        if choice := read_choice(row, layout.options, layout.answer):
            if choice.picks:
                self.ways &= choice.picks.keys()
            question = layout.question_of(row)
            prompt = "\n".join([question, *choice.texts])
            return Entry(row, layout, question, (), prompt, choice.answer, choice)
        question = layout.question_of(row).replace(OPTIONS_HERE, "")
        answers = accepted_answers(row, layout.answer)
        return Entry(row, layout, question, answers, question, answers[0] if answers else "")


def _lists(question: str, texts: Sequence[str], loosely: bool) -> bool:
    """Return whether the question lists the options. If `loosely`, any style of label counts."""
    if not loosely:
        return "\n" + lettered(texts) in question
    pairs = zip(ascii_uppercase, texts, strict=False)
    return all(re.search(rf"\b{a}[).:]\s*{re.escape(text)}", question) for a, text in pairs)


def _are_class_numbers(sample: Sequence[Entry]) -> bool:
    """Return whether the answers are codes such as 0 and 1, which no model could know to give."""
    codes = {entry.written_answer for entry in sample} - {""}
    small = codes and codes <= {"-1", "0", "1", "2", "3", "4"} and len(sample) > max(len(codes), 2)
    labelled = all(fold(entry.layout.answer or "") == "label" for entry in sample)
    if not (small and labelled) or sample[0].layout.options.columns:
        return False
    # Sums have small answers too, and an instruction names the codes; both hold digits.
    with_digits = [e for e in sample if re.search(r"\d", e.row.text(e.layout.question))]
    return 2 * len(with_digits) <= len(sample)


def _puzzle(row: Row, layout: Layout) -> tuple[int, ...] | None:
    """Return the numbers of a Game of 24 row, and None for any other, such as a prose puzzle."""
    if fold(layout.question or "") not in names.PUZZLE:
        return None
    text = str(row.get(layout.question))
    if not re.fullmatch(r"[\d\s,;'\[\]()]+", text):
        return None
    numbers = re.findall(r"\d+", text)
    if len(numbers) != 4 or max(map(len, numbers)) > 9:
        raise row.error(f"a Game of 24 puzzle is four whole numbers, not {quote(text)}")
    target = row.text(layout.answer)
    if target.isdigit() and target != "24":
        raise row.error(f"{quote(text)} reads as a Game of 24 puzzle, but its answer is {target}")
    return tuple(map(int, numbers))


def _ask_for_24(numbers: tuple[int, ...]) -> str:
    return (
        f"Write an expression that makes 24 from the numbers {', '.join(map(str, numbers))}. "
        "Use each number exactly once, with only +, -, *, / and parentheses."
    )
