"""The six invariants, over seeded random trees and candidate sets."""

import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy import Toy, bag_of_words, toy_reasoner

from gov import BreadthGovernor, Budget, DepthGovernor, InputError
from gov.governors import breadth, depth

CUTOFF = 0.7071  # no two of these texts lie exactly on it
strategies = st.sampled_from(["topk", "cluster"])
searches = st.fixed_dictionaries(
    {
        "entropy_threshold": st.floats(0.1, 0.5),
        "max_depth": st.integers(3, 4),
        "max_breadth": st.integers(3, 6),
        "selection_strategy": strategies,
        "max_tokens": st.integers(1, 700),
        "max_nodes": st.integers(1, 40),
        "draft_tokens": st.sampled_from([15, 200, 200]),
        "confidence": st.sampled_from([0.7, 1.0]),
        "similarity_cutoff": st.just(CUTOFF),
        "seed": st.integers(0, 99),
    }
)
questions = st.text("abc", min_size=1, max_size=6)
steps = st.builds(
    "{} {} is {}".format, st.sampled_from("abc"), st.sampled_from("xyz"), st.integers(1, 4)
)


def are_duplicates(a, b):
    governor = BreadthGovernor(similarity_cutoff=CUTOFF, embedder=bag_of_words)
    return len(governor.select([a, b]).kept) == 1


@given(st.one_of(searches, st.fixed_dictionaries({"seed": st.integers(0, 99)})), questions)
@settings(max_examples=120)
def test_every_tree_keeps_the_invariants(changes, question):
    backend = Toy()
    trace = toy_reasoner(backend, **changes).solve(question)
    options = trace.config
    for node in trace.nodes:
        children = trace.children(node)
        if children:
            assert node.entropy > options["entropy_threshold"]
            assert "answer is" not in node.text
        assert node.depth <= options["max_depth"]
        assert len(children) <= options["max_breadth"]
        assert not any(
            are_duplicates(a.text, b.text) for a, b in itertools.combinations(children, 2)
        )
    assert trace.usage.generated_tokens == backend.computed_tokens <= options["max_tokens"]
    assert len(trace.nodes) <= options["max_nodes"]
    assert not backend.live
    assert bool(trace.votes) == any(node.answer is not None for node in trace.nodes)
    assert (trace.answer is not None) == (backend.finished > 0)
    if trace.answer is not None:
        assert trace.text.endswith(f"The answer is {trace.answer}")


@given(searches, questions)
@settings(max_examples=30)
def test_every_child_passed_both_governors(options, question):
    gated, kept = [], []
    decide, select = depth.DepthGovernor.decide, breadth.BreadthGovernor.select_many

    def spy_depth(*args):
        gated.append(decide(*args))
        return gated[-1]

    def spy_breadth(self, nodes, **options):
        selections = select(self, nodes, **options)
        kept.extend(n.texts[i] for n, s in zip(nodes, selections, strict=True) for i in s.kept)
        return selections

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(depth.DepthGovernor, "decide", spy_depth)
        patch.setattr(breadth.BreadthGovernor, "select_many", spy_breadth)
        trace = toy_reasoner(**options).solve(question)
    assert [node.text for node in trace.nodes[1:]] == kept[: len(trace.nodes) - 1]
    descended = {decision.entropy for decision in gated if decision.descend}
    assert all(node.entropy in descended for node in trace.nodes if trace.children(node))


def test_the_random_trees_are_deep_and_wide_enough_to_test_anything():
    reasoner = toy_reasoner(confidence=1.0, max_breadth=3, max_depth=3, max_tokens=700)
    traces = reasoner.solve_many(["ab", "cc", "abcab", "ba"])
    reasons = {reason for trace in traces for reason in trace.actions()}
    assert reasons >= {"depth.confident", "depth.uncertain", "depth.max_depth", "breadth.merged"}
    assert any(len(trace.children(node)) == 3 for trace in traces for node in trace.nodes)


def test_a_stand_in_governor_is_refused():
    class Lenient(DepthGovernor):
        pass

    with pytest.raises(InputError, match="expected a DepthGovernor"):
        toy_reasoner(depth=Lenient())


@given(st.floats(0, 2), st.integers(0, 25), st.floats(0.1, 0.5), st.integers(3, 20))
def test_descent_needs_entropy_strictly_above_and_room_below(entropy, level, threshold, deepest):
    governor = DepthGovernor(entropy_threshold=threshold, max_depth=deepest)
    assert governor.decide(entropy, level).descend == (entropy > threshold and level < deepest)
    assert not governor.decide(threshold, level).descend


@pytest.mark.parametrize("entropy", [math.nan, None, math.inf, -1, "high"])
def test_an_unusable_entropy_is_an_error(entropy):
    with pytest.raises(InputError, match="entropy"):
        DepthGovernor().decide(entropy, 0)


def test_a_model_that_gives_nan_is_never_confident():
    with pytest.raises(ValueError, match=r"(?i)nan"):
        toy_reasoner(Toy(entropy=math.nan)).solve("ab")


@given(
    st.lists(st.lists(st.tuples(steps, st.floats(-3, 3)), max_size=25), max_size=3),
    st.integers(3, 10),
    strategies,
)
@settings(max_examples=200)
def test_siblings_stay_distinct_and_few_however_often_a_node_is_widened(rounds, cap, strategy):
    governor = BreadthGovernor(
        max_breadth=cap,
        selection_strategy=strategy,
        similarity_cutoff=CUTOFF,
        embedder=bag_of_words,
    )
    children = []
    for candidates in rounds:
        texts, values = [text for text, _ in candidates], [value for _, value in candidates]
        chosen = governor.select(texts, values, existing=children)
        assert sorted([*chosen.kept, *chosen.merged, *chosen.dropped]) == list(range(len(texts)))
        everything = [*texts, *children]
        for index, twin in chosen.merged.items():
            assert twin in chosen.kept or twin >= len(texts)
            assert are_duplicates(texts[index], everything[twin])
        children += [texts[index] for index in chosen.kept]
        assert len(children) <= cap
        assert not any(are_duplicates(a, b) for a, b in itertools.combinations(children, 2))
        if len(children) < cap:  # nothing new is lost while there is room
            assert all(any(are_duplicates(text, child) for child in children) for text in texts)


@given(
    st.integers(1, 50),
    st.integers(1, 9),
    st.lists(st.tuples(st.integers(0, 20), st.integers(0, 3))),
)
def test_a_ledger_never_goes_over(tokens, nodes, charges):
    ledger = Budget(max_tokens=tokens, max_nodes=nodes).ledger()
    accepted = [charge for charge in charges if ledger.spend(*charge)]
    assert ledger.tokens == sum(charge[0] for charge in accepted) <= tokens
    assert ledger.nodes == sum(charge[1] for charge in accepted) <= nodes


@pytest.mark.parametrize(
    ("kind", "name", "low", "high", "default"),
    [
        (DepthGovernor, "entropy_threshold", 0.1, 0.5, 0.2),
        (DepthGovernor, "max_depth", 3, 20, 6),
        (BreadthGovernor, "max_breadth", 3, 10, 5),
    ],
)
@given(value=st.one_of(st.floats(), st.integers(-5, 30)))
def test_parameters_keep_the_cards_ranges(kind, name, low, high, default, value):
    assert getattr(kind(), name) == default
    if low <= value <= high and (isinstance(low, float) or value == int(value)):
        assert getattr(kind(**{name: value}), name) == value
    else:
        with pytest.raises(InputError, match=f"{name} must be .* from {low} to {high}"):
            kind(**{name: value})


def test_a_strategy_is_named_in_any_letter_case():
    assert BreadthGovernor(selection_strategy="TopK").selection_strategy == "topk"
    assert BreadthGovernor(selection_strategy="CLUSTER").selection_strategy == "cluster"
    with pytest.raises(InputError, match="TopK or Cluster"):
        BreadthGovernor(selection_strategy="beam")
