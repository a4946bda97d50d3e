import pytest

from gov.text.thinking import spans

TAGS = [
    ("<think>", "</think>"),
    ("<Reasoning>", "</Reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ("<|channel>thought", "<channel|>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<grübeln>", "</grübeln>"),
]


@pytest.mark.parametrize(("opens", "closes"), TAGS)
def test_thinking_is_split_from_the_reply(opens, closes):
    text = f"\n{opens} 2 < 3, so <maybe> 7.{closes}It is 8."
    start, end, reply, finished = spans(text)
    assert (text[start:end], text[reply:], finished) == (" 2 < 3, so <maybe> 7.", "It is 8.", True)


@pytest.mark.parametrize(("opens", "closes"), TAGS)
def test_unfinished_thinking_leaves_no_reply(opens, closes):
    text = f"{opens} The answer is 7."
    assert spans(text) == (len(opens), len(text), len(text), False)


def test_the_prompt_may_hold_the_opening_tag():
    assert spans("Hm.</think>8") == (0, 3, 11, True)


def test_several_blocks_count_as_one():
    assert spans("<think>a</think>b<think>c</think>d") == (7, 25, 33, True)
    assert not spans("<think>a</think>b<think>c").finished


@pytest.mark.parametrize(
    "text", ["18", "<answer>18", "<city>Rome</city>", "<Rome>", "[Note] 8", "<b>8</b> eggs"]
)
def test_other_tags_are_part_of_the_reply(text):
    assert spans(text) == (0, 0, 0, True)
