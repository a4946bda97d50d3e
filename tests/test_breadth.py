import json
from pathlib import Path

import numpy as np
import pytest
from toy import bag_of_words

from gov import BreadthGovernor, DepthGovernor, InputError
from gov.governors.selection import Siblings

CASES = (Path(__file__).parent / "cases" / "distinctness.jsonl").read_text().splitlines()


@pytest.mark.parametrize("strategy", ["topk", "cluster"])
@pytest.mark.parametrize("case", list(map(json.loads, CASES)), ids=lambda case: case["kind"])
def test_distinctness_cases_with_the_default_embedder(case, strategy):
    chosen = BreadthGovernor(selection_strategy=strategy).select([case["a"], case["b"]])
    assert (len(chosen.kept) == 1) == case["duplicate"]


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
