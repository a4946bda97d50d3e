"""Ask and tell, custom tasks, events, and entropy from other libraries."""

import math
import random
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import tiny_model
from toy import Toy, bag_of_words, toy_reasoner

from gov import (
    AskTell,
    BreadthGovernor,
    Budget,
    DepthGovernor,
    InputError,
    Prompt,
    Step,
    Task,
    entropy_of_generate,
    entropy_of_logprobs,
    evaluate,
)
from gov.answers import solves_24
from gov.custom.game24 import game24, left, legal_moves, start
from gov.data import Problem
from gov.events import Finished, Gated, Progress, Rejected
from gov.viewer import load_trace

BREADTH = BreadthGovernor(max_breadth=3, embedder=bag_of_words)


@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 300))
@settings(max_examples=60)
def test_ask_and_tell_keeps_the_invariants_and_ends(seed, nodes, tokens):
    dice, budget = random.Random(seed), Budget(max_nodes=nodes, max_tokens=tokens)
    depth = DepthGovernor(max_depth=3)
    search = AskTell(Step("root", 0.5), depth=depth, breadth=BREADTH, budget=budget, finals=3)
    while ask := search.ask():
        assert ask == search.ask()
        assert ask.split == (ask.path[-1].entropy > 0.2 and len(ask.path) <= 3)
        told = [
            Step(f"add {dice.randrange(9)}", dice.random(), dice.random(), dice.random() < 0.05)
            for _ in range(dice.randrange(7))
        ]
        search.tell(told, tokens=min(5, ask.tokens_left), again=dice.random() < 0.4)
    trace = search.result()
    assert len(trace.nodes) <= nodes and trace.usage.generated_tokens <= tokens
    for node in trace.nodes:
        texts = [child.text for child in trace.children(node)]
        assert len(set(texts)) == len(texts) <= 3 and node.text not in texts
        assert not texts or (node.entropy > 0.2 and node.depth < 3)
    with pytest.raises(InputError, match="over"):
        search.tell([])


@pytest.mark.parametrize(
    ("steps", "tokens", "message"),
    [
        (["text"], 0, "list of gov.Step"),
        (Step("a", 0.3), 0, "list of gov.Step"),
        ([Step("a")], 0, "entropy"),
        ([Step("a", math.nan)], 0, "entropy"),
        ([Step("a", 0.3, math.inf)], 0, "finite"),
        ([Step("a", 0.3, key=1)], 0, "key"),
        ([Step("a", 0.3, embedding=[1.0])], 0, "embedding"),
        ([Step("a", 0.3)], 11, "from 0 to 10"),
    ],
)
def test_a_refused_tell_changes_nothing(steps, tokens, message, tmp_path):
    search = AskTell(Step("root", 0.5), breadth=BREADTH, budget=Budget(max_tokens=10))
    with pytest.raises(InputError, match=message):
        search.tell(steps, tokens=tokens)
    assert (search.result().stop, search.ask().tokens_left) == ("interrupted", 10)
    search.tell([Step("low", value=1, final=True), Step("high", value=2, final=True)])
    assert (search.ask(), search.result().answer) == (None, "high")
    (path := tmp_path / "trace.json").write_text(search.result().model_dump_json())
    assert load_trace(path).config["max_breadth"] == 3


def test_a_callers_embeddings_decide_what_is_alike():
    governor, texts = BreadthGovernor(embedder=pytest.fail), ["cat", "feline", "dog"]
    rows = [[1.0, 0.0, 0.0], [0.99, 0.1, 0.0], [0.0, 1.0, 0.0]]
    assert governor.select(texts, embeddings=rows).merged == {1: 0}
    search = AskTell(Step("pets", 0.5, embedding=[0.0, 0.0, 1.0]), breadth=governor)
    search.tell([Step(text, 0.5, embedding=row) for text, row in zip(texts, rows, strict=True)])
    assert [node.text for node in search.result().nodes] == ["pets", "cat", "dog"]
    for bad in (rows[:2], [[1.0], [1.0, 2.0], [3.0]], [[math.nan]] * 3, [1, 2, 3]):
        with pytest.raises(InputError, match="3 equal rows"):
            governor.select(texts, embeddings=bad)


def test_a_task_brings_its_own_functions():
    def propose(number, model):
        for move, after in (("double", number * 2), ("square", number**2), ("add", number + 1)):
            yield Step(move, entropy=0.5 if after < 4 else 0.0, state=after)

    task = Task(
        Step("two", 1, state=2), propose, lambda n: n == 17, value=lambda n: -abs(17 - n), key=int
    )
    trace = toy_reasoner(embedder=pytest.fail).search(task)
    assert (trace.text, trace.stop) == ("double\nsquare\nadd", "solved")
    assert [(r.text, r.merged) for r in trace.rejected] == [("square", True)]
    with pytest.raises(InputError, match="has no entropy"):
        toy_reasoner().search(Task(Step("two", state=2), propose, lambda n: False))


def test_a_choice_is_the_models_own_distribution_over_the_options():
    def script(question, reply, dice):
        return {"": ["go", "stay", "sing"], "go": [" left", " right", ""]}.get(reply, [""])

    backend, seen = Toy(script), []

    def propose(state, model):
        options = ["go left", "go right", "stay", "go", "fly"]
        for _ in range(2):
            seen.append((yield from model.choose(Prompt(), "where", options)))
        seen.append((yield from model.write(Prompt(), "where")))
        return []

    trace = toy_reasoner(backend).search(Task(Step("here", 1), propose, lambda state: False))
    prompt = (backend.tokenizer.id("where"),)
    (go, stay, _), then = (
        np.exp(backend._predict(prompt, reply).logprobs[:3]) for reply in ("", "go")
    )
    ways = go / (go + stay) * then
    assert seen[0].chances == pytest.approx([*ways[:2], stay / (go + stay), ways[2], 0], abs=1e-5)
    assert seen[1] == seen[0] and seen[2][0].text == "go left"
    assert (trace.usage.generated_tokens, trace.stop) == (2 + 3, "exhausted")


def any_move(question, reply, dice):
    numbers = question.replace(",", "").split()
    words = [set(numbers), [" +", " -", " *", " /"], {f" {n}" for n in numbers}, [""]]
    return dice.sample(own := sorted(words[min(len(reply.split()), 3)]), len(own))


def test_legal_moves_use_each_number_once_and_stay_whole():
    moves = legal_moves(start([3, 8, 4]))
    assert len(moves) == 10 and "8 / 3" not in moves and left(moves["8 / 4"]) == "3, 2"
    assert "5 / 0" not in legal_moves(start([5, 0]))


def test_a_won_game_is_a_true_solution_and_no_state_is_grown_twice():
    reasoner = toy_reasoner(Toy(any_move), max_breadth=10, entropy_threshold=0.1)
    trace = reasoner.search(game24([2, 2, 3, 8]))
    assert solves_24(trace.answer, [2, 2, 3, 8])
    trace = reasoner.search(game24([1, 1, 1, 2]))
    assert {r.reason for r in trace.rejected} == {"duplicate", "repeated"}
    assert len({node.text.split("leaves")[-1] for node in trace.nodes}) == len(trace.nodes)
    assert trace.status == "unresolved"


def test_the_game_is_evaluated_beside_its_baselines(tmp_path):
    puzzles = [Problem("a", "1 2 3 4", "24", (1, 2, 3, 4)), Problem("b", "ones", "24", (1,) * 4)]
    labels = "gov:max_breadth=10,tot:keep=64:proposals=64,random:nodes=9999:games=2,random:nodes=3"
    report = evaluate(puzzles, labels, out=tmp_path, reasoner=toy_reasoner(Toy(any_move)))
    assert [method["accuracy"] for method in report["methods"].values()] == [0.5, 0.5, 0.5, 0]
    assert report["methods"]["random:nodes=3"]["actions"] == {"states": 6}


def test_events_tell_the_whole_trace_in_order():
    *events, last = toy_reasoner().stream("abc")
    assert isinstance(last, Finished) and len(last.trace.nodes) > 2
    assert [e.node.id for e in events if isinstance(e, Gated)] == [n.id for n in last.trace.nodes]
    assert [e for e in events if isinstance(e, Rejected)] == last.trace.rejected
    assert isinstance(events[-1], Progress)
    assert events[-1].generated_tokens == last.trace.usage.generated_tokens


def test_closing_a_stream_frees_the_engine():
    reasoner = toy_reasoner()
    next(stream := reasoner.stream("abc"))
    assert reasoner.backend.live
    stream.close()
    assert not reasoner.backend.live
    (cancel := threading.Event()).set()
    assert reasoner.solve("ab", cancel=cancel).stop == "interrupted"


def test_entropy_from_generate_is_of_raw_logits_up_to_the_end_token():
    model, ids = tiny_model("llama"), torch.tensor([[1, 5, 6], [1, 7, 8]])
    options = {"max_new_tokens": 6, "do_sample": True, "top_k": 1, "temperature": 0.3}
    options |= {"return_dict_in_generate": True, "attention_mask": torch.ones_like(ids)}
    end = int(model.generate(ids, **options).sequences[0, 4])
    output = model.generate(ids, output_logits=True, eos_token_id=end, **options)
    exact = torch.distributions.Categorical(logits=model(output.sequences).logits).entropy()
    lengths = [[*reply[:-1], end].index(end) + 1 for reply in output.sequences[:, 3:].tolist()]
    assert lengths[0] != lengths[1]
    assert entropy_of_generate(output, end) == pytest.approx(
        [row[2 : 2 + n].mean().item() for row, n in zip(exact, lengths, strict=True)], abs=1e-4
    )
    with pytest.raises(InputError, match="output_logits=True"):
        entropy_of_generate(model.generate(ids, output_scores=True, **options), end)


def test_entropy_from_log_probabilities_in_either_shape():
    half, quarter = math.log(0.5), math.log(0.25)
    top = [SimpleNamespace(logprob=half), SimpleNamespace(logprob=quarter)]
    chat = SimpleNamespace(logprobs=SimpleNamespace(content=[SimpleNamespace(top_logprobs=top)]))
    completion = {"logprobs": {"top_logprobs": [None, {"a": half, "b": quarter}]}}
    for choice in (chat, chat.logprobs, completion):
        assert entropy_of_logprobs(choice) == pytest.approx(1.5 * math.log(2))
    for tops in (None, [{"a": 0.0}], [{"a": 0.0, "b": 0.0}], [{"a": math.nan, "b": half}]):
        with pytest.raises(InputError):
            entropy_of_logprobs({"logprobs": tops and {"top_logprobs": tops}})
