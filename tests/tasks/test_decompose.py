"""`decompose`, on a scripted model."""

import itertools
import re
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy import Toy, ToyTokenizer, bag_of_words, reciting, toy_reasoner

from gov import BreadthGovernor, InputError
from gov.governors.selection import Siblings
from gov.search.events import Finished, Gated
from gov.tasks.decompose.prompts import SPLIT, listed_parts
from gov.viewer import to_html, to_markdown
from gov.viewer.reading import load_trace

PLANS = {
    "host feast": "1. cook\n2. invite guests\n3. seat everyone (after 2)",
    "cook": "1. buy food\n2. roast it (after 1)",
}


class Briefs(ToyTokenizer):
    def encode_chat(self, messages):
        kind = "split" if messages[0]["content"] == SPLIT.system else "attempt"
        return (self.id(kind), self.id(messages[-1]["content"]))


def planner(plans, hard=None, **settings):
    """Attempts at the tasks that have plans are uncertain, unless given their parts' results."""
    briefs, hard = [], plans if hard is None else hard

    def script(question, reply, dice):
        kind, brief = question.split(" ", 1)
        task = brief.rpartition("Task: ")[2].partition("\nDo only")[0]
        if kind == "split":
            return reciting(plans.get(task, "One step."))(question, reply, dice)
        if not reply:
            briefs.append(brief)
        word = reciting(f"Did {task} with {brief.count(chr(10) + '- ')}")(question, reply, dice)
        return word + ["a", "b", "c"] * (task in hard and not reply)

    backend = Toy(script)
    backend.tokenizer = Briefs()
    table = {"knots": (0.05, 0.1, 1.0)}
    return toy_reasoner(backend, decompose=table, **settings), briefs


def by_text(trace):
    return {node.text: node for node in trace.nodes}


def test_a_certain_task_is_executed_at_the_root():
    reasoner, briefs = planner(PLANS)
    trace = reasoner.decompose("wave")
    assert (trace.status, trace.stop, trace.text) == ("confident", "executed", "Did wave with 0")
    assert len(trace.nodes) == len(briefs) == 1


def test_uncertain_tasks_split_and_parents_integrate_their_parts():
    reasoner, briefs = planner(PLANS)
    trace = reasoner.decompose("host feast")
    nodes = by_text(trace)
    assert [node.depth for node in trace.nodes] == [0, 1, 1, 1, 2, 2]
    assert nodes["seat everyone"].needs == [nodes["invite guests"].id]
    assert nodes["cook"].result == "Did cook with 2"
    assert (trace.status, trace.stop) == ("confident", "integrated")
    assert trace.text == "Did host feast with 3"
    assert "- buy food Did buy food with 0\nTask: roast it" in "".join(briefs)
    assert len(briefs) == len(set(briefs)) == 8  # six attempts are accepted, and two integrate
    assert trace.usage.generated_tokens == reasoner.backend.computed_tokens
    assert reasoner.backend.widest == 2  # those that need nothing share a batch


def test_a_caller_executes_the_leaves_in_order():
    calls = []

    def execute(part, results):
        calls.append((part, results))
        return part.upper()

    reasoner, briefs = planner(PLANS)
    reasoner.decompose("host feast", execute=execute)
    assert sorted(calls, key=lambda call: call[0]) == [
        ("buy food", {}),
        ("invite guests", {}),
        ("roast it", {"buy food": "BUY FOOD"}),
        ("seat everyone", {"invite guests": "INVITE GUESTS"}),
    ]
    assert "- seat everyone SEAT EVERYONE\nTask: host feast" in briefs[-1]
    with pytest.raises(InputError, match="must return text"):
        reasoner.decompose("host feast", execute=lambda part, results: None)


def test_a_plan_alone_executes_nothing():
    trace = planner(PLANS)[0].decompose("host feast", plan_only=True, execute=pytest.fail)
    assert (trace.stop, trace.text, len(trace.nodes)) == ("planned", "", 6)
    assert not any(node.result for node in trace.nodes)


def test_a_task_that_is_its_own_part_is_not_split():
    trace = planner({"ponder life": "1. ponder life\n2. sit down"})[0].decompose("ponder life")
    assert (trace.status, trace.stop, len(trace.nodes)) == ("unresolved", "indivisible", 1)
    assert [rejected.reason for rejected in trace.rejected] == ["ancestor", "alone"]
    assert trace.text == "Did ponder life with 0"


def test_an_opinion_is_unresolved():
    trace = planner({"best hue": "Opinion."})[0].decompose("best hue")
    assert (trace.status, trace.stop, len(trace.nodes)) == ("unresolved", "opinion", 1)


def test_more_than_seven_results_are_integrated_in_stages():
    plan = "\n".join(f"{n}. job {n}" for n in range(1, 11))
    reasoner, briefs = planner({"big": plan}, max_breadth=10)
    assert len(reasoner.decompose("big").nodes) == 11
    assert [brief.count("\n- ") for brief in briefs[-2:]] == [7, 4]
    assert "- The parts before these: Did big with 7" in briefs[-1]


@given(st.integers(1, 1500), st.integers(1, 30), st.integers(3, 5), st.integers(3, 4))
@settings(max_examples=40)
def test_an_endless_task_keeps_the_invariants(tokens, nodes, breadth, deepest):
    class Endless(dict):
        def get(self, task, default):
            n = int(re.search(r"\d+", task)[0]) * 10
            return "\n".join(f"{i}. do {n + i} (after {i - 2})" for i in range(1, 7))

        def __contains__(self, task):
            return True

    limits = {"max_nodes": nodes, "max_breadth": breadth, "max_depth": deepest}
    reasoner, _ = planner(Endless(), max_tokens=tokens, **limits)
    trace = reasoner.decompose("do 1")
    assert trace.usage.generated_tokens == reasoner.backend.computed_tokens <= tokens
    assert trace.config["max_tokens"] == tokens
    assert len(trace.nodes) <= nodes
    assert trace.status == "unresolved"
    for node in trace.nodes:
        children = trace.children(node)
        assert len(children) <= breadth and node.depth <= deepest
        assert not children or node.entropy > 0.2
        assert not children or sum(child.text.count("do") for child in children) in (
            6,
            node.text.count("do"),
        )
        assert all(need < child.id for child in children for need in child.needs)


def test_a_limit_on_tokens_holds_for_decompose_too():
    assert planner(PLANS)[0].decompose("wave").config["max_tokens"] == 4000
    assert planner(PLANS, max_tokens=50)[0].decompose("wave").config["max_tokens"] == 50


part_texts = st.builds("{} {} {}".format, st.sampled_from("ab"), *[st.sampled_from("uvwxyz")] * 2)


@given(st.lists(part_texts, max_size=14), st.integers(3, 10), st.sampled_from(["topk", "cluster"]))
def test_parts_fit_the_cap_and_none_is_lost(texts, cap, strategy):
    governor = BreadthGovernor(max_breadth=cap, selection_strategy=strategy, embedder=bag_of_words)
    [chosen] = governor.select_many([Siblings(texts, ancestors=["the whole"], all_needed=True)])
    said = [chosen.texts[index] for index in chosen.kept]
    assert len(said) <= cap and len(said) != 1
    assert not said or {line for text in said for line in text.split("\n")} == set(texts)
    assert sorted([*chosen.kept, *chosen.merged, *chosen.dropped]) == list(range(len(texts)))
    assert all(len(governor.select(pair).kept) == 2 for pair in itertools.combinations(said, 2))


def test_lists_are_read_with_what_each_part_needs():
    reply = "Parts:\n1. Dig.\n**2) Plant (deep). (After 1)\n3. Water. (needs 1 and 2, 3, 9)\n4. "
    assert listed_parts(reply) == [("Dig.", []), ("Plant (deep).", [0]), ("Water.", [0, 1])]


def test_events_show_each_node_and_a_cancelled_run_still_ends():
    reasoner, cancel = planner(PLANS)[0], threading.Event()
    events = list(reasoner.stream_decompose("host feast"))
    assert [event.node.id for event in events if isinstance(event, Gated)] == list(range(6))
    for event in reasoner.stream_decompose("host feast", cancel=cancel):
        if isinstance(event, Gated):
            cancel.set()
    assert isinstance(event, Finished)
    assert (event.trace.stop, event.trace.text) == ("interrupted", "Did host feast with 0")


def test_the_plan_exports_and_its_text_stays_text(tmp_path):
    plans = {"host feast": "1. cook <b>[x](y)\n2. serve (after 1)"}
    trace = planner(plans)[0].decompose("host feast")
    assert to_markdown(trace).splitlines()[:5] == [
        "# host feast",
        "",
        r"- **1.** cook \<b\>\[x\](y)",
        r"  > Did cook \<b\>\[x\](y) with 0  ",
        "- **2.** serve *(after 1)*",
    ]
    (path := tmp_path / "plan.json").write_text(trace.model_dump_json())
    assert "serve" in to_html(load_trace(path))


def test_a_part_that_loops_is_stopped_and_the_rest_go_on():
    reasoner, _ = planner(PLANS)
    planning = reasoner.backend._script

    def script(question, reply, dice):
        looping = question.startswith("attempt") and "Task: invite guests" in question
        return (reciting("ring\nknock\n" * 99) if looping else planning)(question, reply, dice)

    reasoner.backend._script = script
    trace = reasoner.decompose("host feast")
    assert by_text(trace)["invite guests"].result == "ring\nknock\nring\nknock"
    assert (trace.status, trace.text) == ("unresolved", "Did host feast with 3")


def test_code_may_repeat_its_lines():
    code = "```\nif a:\n  stop\nend\nif b:\n  stop\nend\nfinish\n```\nThat is all.\n"
    reasoner, _ = planner(PLANS)
    reasoner.backend._script = reciting(code)
    assert reasoner.decompose("write it").text == code.strip()
