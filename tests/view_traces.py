"""Traces for the viewer's tests: one of each task, and any size or shape."""

import random

from paths import TESTS

from gov.search.trace import Trace

# Written by the toy backend in format 1. Never regenerate it: it stands for what users have saved.
SAVED = TESTS / "cases" / "trace-format-1.json"
CARDS = {"entropy_threshold": 0.2, "max_depth": 6, "max_breadth": 5, "selection_strategy": "topk"}


def node(id, parent, text, entropy=0.3, **more):
    reason = "uncertain" if entropy > 0.2 else "confident"
    usual = {"depth": 0, "nats": 2 * entropy, "reason": reason, "support": 1, "plan": []}
    empty = {"answer": None, "value": None}
    return {"id": id, "parent": parent, "text": text, "entropy": entropy} | usual | empty | more


def rejected(parent, after, text, reason="duplicate", twin=None, similarity=None):
    why = {"merged": reason == "duplicate", "reason": reason, "twin": twin}
    return {"parent": parent, "after": after, "text": text, "similarity": similarity} | why


def trace(nodes, **more):
    usage = {"prompt_tokens": 3, "generated_tokens": 1234, "seconds": 0, "governor_seconds": 0}
    usual = {"question": "q", "answer": None, "text": "", "status": "unresolved", "stop": "solved"}
    setup = {"config": CARDS, "backend": {}, "usage": usage, "nodes": nodes}
    return Trace.model_validate(usual | setup | more)


def small():
    nodes = [
        node(0, None, "root", 0.4, answer="7", plan=[("sure", 0.0), (" unsure", 2.5)]),
        node(1, 0, "apples", answer="7"),
        node(2, 0, "pears", answer="9"),
        node(3, 1, "red (ripe)", 0.1, answer="7"),
        node(4, 2, "green", 0.2, answer="9", plan=[("then", 0.1), (" quinces", 0.1)]),
    ]
    candidates = [
        rejected(0, 2, "some apples", twin=1, similarity=0.91),
        rejected(2, 4, "plums", "weak"),
        rejected(0, 4, "a few apples", twin=1, similarity=0.83),
    ]
    votes = [
        {"answer": "7", "share": 0.61, "drafts": 2},
        {"answer": "9", "share": 0.2, "drafts": 1},
    ]
    return trace(nodes, answer="7", rejected=candidates, votes=votes, path=[0, 1, 3])


def decomposed():
    nodes = [
        node(0, None, "Plan a picnic", 0.5, result="Bread by the lake"),
        node(1, 0, "Choose a place", 0.1, result="The lake"),
        node(2, 0, "Pack for it", 0.1, result="Bread", needs=[1]),
    ]
    return trace(nodes, task="decompose", text="Bread by the lake", stop="integrated")


def custom():
    nodes = [node(0, None, "4 6"), node(1, 0, "4 * 6 = 24", 0, reason="goal")]
    return trace(nodes, task="custom", stop="a stop of my own", path=[0, 1])


def failed():
    return trace([], status="failed", stop="RuntimeError: out of memory")


def saying(text):
    """`text` in every field that a model, a user or a custom task can fill."""
    said = {"reason": text, "answer": text, "result": text, "plan": [(text, 1.0)]}
    return trace(
        [node(0, None, text, **said), node(1, 0, text, **said)],
        **dict.fromkeys(["question", "answer", "text", "stop"], text),
        votes=[{"answer": text, "share": 0.5, "drafts": 1}],
        rejected=[rejected(0, 1, text, text), rejected(0, 1, text, twin=1, similarity=0.9)],
        config=CARDS | {text: [text]},
        backend={"model": text},
        path=[0, 1],
    )


def large(count, breadth=3, tokens=8):
    """With a breadth of 1, a chain."""
    dice = random.Random(0)
    nodes = [
        node(
            id,
            (id - 1) // breadth if id else None,
            f"Step {id} adds {dice.randrange(99)} more.",
            dice.uniform(0.2, 0.6) if id * breadth < count else dice.uniform(0, 0.3),
            answer=str(dice.randrange(9)),
            plan=[(" word", round(dice.expovariate(2), 3)) for _ in range(tokens)],
        )
        for id in range(count)
    ]
    path = [count - 1]
    while path[-1]:
        path.append(nodes[path[-1]]["parent"])
    again = [rejected(n["parent"], n["id"], "again", twin=n["id"]) for n in nodes[1::10]]
    return trace(nodes, path=path[::-1], rejected=again)
