import itertools
import json

import numpy as np
import pytest
import torch
from paths import TESTS
from toy import bag_of_words
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from gov import BreadthGovernor, DepthGovernor, InputError
from gov.backends import entailment
from gov.backends.embedder import Embedder
from gov.governors.breadth import DEFAULT_EMBEDDER, DEFAULT_ENTAILMENT_MODEL
from gov.governors.selection import Siblings


def cases(name):
    lines = (TESTS / "cases" / name).read_text("utf-8").splitlines()
    return [*map(json.loads, lines)]


def merges(a, b, **settings):
    return len(BreadthGovernor(**settings).select([a, b]).kept) == 1


def all_alike(texts):
    return np.ones((len(texts), 1))


@pytest.fixture
def judge(monkeypatch):
    """Stands in for the entailment stage: `judge.same` decides, and `judge.batches` records."""

    def judge(pairs):
        judge.batches.append(pairs)
        return [judge.same(a, b) for a, b in pairs]

    judge.batches, judge.same = [], lambda a, b: False
    monkeypatch.setattr(BreadthGovernor, "_judge", lambda _self, _device, pairs: judge(pairs))
    return judge


@pytest.mark.parametrize("strategy", ["topk", "cluster"])
@pytest.mark.parametrize("case", cases("distinctness.jsonl"), ids=lambda case: case["kind"])
def test_distinctness_cases_with_the_default_models(case, strategy):
    assert merges(case["a"], case["b"], selection_strategy=strategy) == case["duplicate"]


@pytest.mark.parametrize("name", ["distinctness-2.jsonl", "distinctness-3.jsonl"])
def test_hard_pairs_that_differ_stay_apart_and_most_duplicates_merge(name):
    merged = [case for case in cases(name) if merges(case["a"], case["b"])]
    assert [case for case in merged if not case["duplicate"]] == []
    assert len(merged) >= sum(case["duplicate"] for case in cases(name)) / 2


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Step 1 is wrong.", "Step 2 is wrong."),
        ("The link carries 30 Mb.", "The link carries 30 MB."),
        ("So x = 5.", "So y = 5."),
        ("So 12 - 5 = 7.", "So 5 - 12 = 7."),
        ("It is 5!", "It is 5"),
        ("node = Node()", "node = node()"),
        ("if ok:\n    save()\n    stop()", "if ok:\n    save()\nstop()"),
        ("Wash it. Dry it.", "Dry it. Wash it."),
        ("Solo Ana come manzanas.", "Ana solo come manzanas."),
        ("We wait and " * 200 + "then we leave", "We wait and " * 200 + "then we stay"),
        ("The price rises by 20.", "The price rises to 20."),
        ("Move the knight to e4.", "Move the knight to d4."),
        ("s = 'Hello'", "s = 'hello'"),
        ("고양이 개 쫓다", "개 고양이 쫓다"),
        ("", "?"),
    ],
    ids=lambda text: text[-30:],
)
def test_small_differences_count_however_alike_the_embeddings_are(a, b):
    assert not merges(a, b, embedder=all_alike)


def test_an_equation_may_be_reworded_and_its_factors_reordered():
    assert merges("First take 2 * 3 = 6.", "First, 3 * 2 = 6.")


def test_claims_decide_without_the_entailment_model(judge):
    texts = ["so it is 7", "so it is 7", "so it is 8", "far apart", "so it is 9"]
    node = Siblings(texts, claims=["x", "y", "x", "x", None])
    [chosen] = BreadthGovernor(similarity_cutoff=0.7, embedder=bag_of_words).select_many([node])
    assert (chosen.merged, judge.batches) == ({2: 0}, [])
    with pytest.raises(InputError, match="2 texts, but 1 claims"):
        Siblings(["a"], ancestors=["b"], claims=[1])


def test_a_text_without_a_claim_is_judged_by_the_general_rule():
    node = Siblings(["So the answer is 7.", "The answer is 7."], claims=[7, None])
    assert BreadthGovernor().select_many([node])[0].merged == {1: 0}


def test_equal_texts_and_keys_need_neither_model(judge):
    nodes = [Siblings(["Dig it.", "dig  it"]), Siblings(["a", "b", "c"], keys=[1, 2, 1])]
    chosen = BreadthGovernor(embedder=pytest.fail).select_many(nodes)
    assert ([each.merged for each in chosen], judge.batches) == ([{1: 0}, {2: 0}], [])


def test_nodes_share_a_batch_of_questions(judge):
    nodes = [Siblings([f"so {n}", f"then {n}"]) for n in range(4)]
    BreadthGovernor(embedder=all_alike).select_many(nodes)
    assert [len(batch) for batch in judge.batches] == [4]


WORDS = ["".join(letters) for letters in itertools.product("abcdefghij", repeat=3)]


@pytest.mark.parametrize("strategy", ["topk", "cluster"])
def test_many_alike_candidates_take_a_linear_number_of_questions(judge, strategy):
    chosen = BreadthGovernor(selection_strategy=strategy, embedder=all_alike).select(WORDS)
    assert len(chosen.kept) == 5
    assert sum(map(len, judge.batches)) < len(WORDS) + 30


@pytest.mark.parametrize("strategy", ["topk", "cluster"])
@pytest.mark.parametrize("seed", range(5))
def test_survivors_are_distinct_even_if_a_duplicate_is_not_the_nearest(judge, strategy, seed):
    judge.same = lambda a, b: a[-1] == b[-1]
    rows = 1 + np.random.default_rng(seed).random((61, 8))
    chosen = BreadthGovernor(selection_strategy=strategy).select(
        WORDS[:60], ancestors=WORDS[60:61], embeddings=rows
    )
    assert len({WORDS[index][-1] for index in [*chosen.kept, 60]}) == 6
    assert sorted([*chosen.kept, *chosen.merged, *chosen.dropped]) == [*range(60)]


def test_the_packed_entailment_model_agrees_with_the_stock_one():
    pairs = [(case["a"][:300], case["b"][:300]) for case in cases("distinctness-3.jsonl")[-8:]]
    pairs += [("Tariq hired Ngozi.", "Ngozi was hired by Tariq."), ("Buy it.", "Sell it.")]
    folder = entailment.locate(DEFAULT_ENTAILMENT_MODEL)
    inputs = AutoTokenizer.from_pretrained(folder)(pairs, padding=True, return_tensors="pt")
    with torch.inference_mode():
        stock = AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits
    packed = entailment.load_entailment(DEFAULT_ENTAILMENT_MODEL, "cpu")(pairs)
    assert packed == pytest.approx(stock.softmax(-1)[:, 1].tolist(), abs=0.1)


def test_a_wrong_entailment_model_is_named():
    with pytest.raises(InputError, match="unknown model"):
        Embedder(bag_of_words, "cpu", "not/a/model")
    with pytest.raises(InputError, match="no entailment model"):
        merges("so 1", "then 1", embedder=all_alike, entailment_model=DEFAULT_EMBEDDER)


def test_cluster_pools_duplicates_and_topk_does_not():
    texts, values = ["it is 1", "it is 2", "it is 2", "it is 3"], [0.5, 0.3, 0.35, 0.1]
    cluster = BreadthGovernor(embedder=bag_of_words).select(texts, values)
    assert (cluster.kept, cluster.merged, cluster.dropped) == ([2, 0, 3], {1: 2}, [])
    topk = BreadthGovernor(selection_strategy="topk", embedder=bag_of_words).select(texts, values)
    assert (topk.kept, topk.merged, topk.dropped) == ([0, 2, 3], {}, [1])


def test_cluster_covers_different_ideas_where_topk_keeps_the_best():
    texts, values = ["a 1", "a 2", "a 3", "b 4", "c 5", "c 6"], [9, 8, 7, 1, 2, 3]

    def by_letter(texts):
        return np.array([[text[0] == letter for letter in "abc"] for text in texts], float)

    kept = {
        strategy: BreadthGovernor(max_breadth=3, selection_strategy=strategy, embedder=by_letter)
        .select(texts, values)
        .kept
        for strategy in ("topk", "cluster")
    }
    assert kept == {"topk": [0, 1, 2], "cluster": [0, 5, 3]}


def test_a_repeated_ancestor_and_a_weak_candidate_are_dropped_with_room_to_spare():
    governor = BreadthGovernor(embedder=bag_of_words)
    texts, values = ["plan the trip", "book 2 seats", "book 3 seats"], [1, 0.9, 0.01]
    chosen = governor.select(texts, values, ancestors=["plan the trip"], floor=0.1)
    assert {index: why.reason for index, why in chosen.reasons.items()} == {
        0: "ancestor",
        2: "weak",
    }


def test_many_nodes_are_embedded_in_one_batch_and_only_where_it_matters():
    batches = []

    def embed(texts):
        batches.append(texts)
        return bag_of_words(texts)

    nodes = [Siblings(["so 1", "then 1", "so 7"]), Siblings(["so 2"], existing=["next 2"])]
    BreadthGovernor(embedder=embed).select_many(nodes)
    assert batches == [["next 2", "so 1", "so 2", "then 1"]]


@pytest.mark.parametrize(
    ("texts", "values", "cause"),
    [("abc", None, "list of strings"), (["a"], [1, 2], "2 values"), (["a"], [np.nan], "finite")],
)
def test_bad_candidates_are_named(texts, values, cause):
    with pytest.raises(InputError, match=cause):
        BreadthGovernor().select(texts, values)


def test_a_line_whose_entropy_does_not_fall_is_stalled():
    assert DepthGovernor().decide(0.9, 2, trend=[0.9, 0.9, 1.0]).reason == "stalled"
    assert DepthGovernor().decide(0.9, 2, trend=[0.9, 0.7, 1.0]).descend
