import threading
from types import SimpleNamespace

import numpy as np
import pytest
from toy import Toy, bag_of_words, reciting, sums, toy_reasoner

from gov import InputError, Trace
from gov.backends.protocol import Token
from gov.backends.sampling import Distribution
from gov.search.calibration import Calibration
from gov.solving.checks import counts_are_whole, is_an_option

QUESTIONS = ["ab", "cc", "abcab", "ba", "c", "aaa"]


def comparable(trace):
    return trace.model_dump(exclude={"usage": {"seconds", "governor_seconds"}})


def test_a_confident_draft_is_executed_for_its_own_tokens_alone():
    trace = toy_reasoner(Toy(reciting("So 2 + 2 = 4\nThe answer is 4"))).solve("q")
    assert (trace.answer, trace.status, trace.stop, len(trace.tree)) == (
        "4",
        "confident",
        "executed",
        1,
    )
    assert trace.usage.generated_tokens == 12


def test_a_result_does_not_depend_on_its_batch():
    backend = Toy(rows=4)
    together = toy_reasoner(backend).solve_many(QUESTIONS)
    apart = [toy_reasoner(Toy(rows=1)).solve(question) for question in QUESTIONS]
    assert list(map(comparable, together)) == list(map(comparable, apart))
    assert backend.widest == 4
    assert list(map(comparable, toy_reasoner(seed=1).solve_many(QUESTIONS))) != list(
        map(comparable, apart)
    )


def test_no_step_is_decoded_twice():
    seen = []

    def script(question, reply, dice):
        seen.append(reply)
        return sums(question, reply, dice)

    trace = toy_reasoner(Toy(script), confidence=1.0).solve("ab")
    assert len(trace.nodes) > 5
    # Only the token at which a draw leaves the known replies is predicted again.
    draws = sum(each.parent == 0 for each in (*trace.nodes, *trace.rejected))
    assert len(seen) - len(set(seen)) <= draws < len(seen) / 4


def test_false_arithmetic_is_put_right_as_it_is_written():
    def script(question, reply, dice):
        if reply.endswith(" is"):
            return [" " + reply.split()[5]]
        return reciting("So 7 * 8 = 54\nThe answer is 54")(question, reply, dice)

    assert toy_reasoner(Toy(script), repair=True).solve("q").text.endswith("56\nThe answer is 56")
    assert toy_reasoner(Toy(script)).solve("q").answer == "54"


def test_a_question_with_no_short_answer_gets_its_reply_and_a_short_search():
    def script(question, reply, dice):
        count = len(reply.split())
        return (
            [""]
            if count > 25
            else [f" {word}{'.' * (count % 9 == 8)}" for word in ("soft", "rain", "falls")]
        )

    trace = toy_reasoner(Toy(script), max_tokens=5000).solve("Write a poem.")
    assert (trace.answer, trace.status, trace.stop) == (None, "unresolved", "no_answer")
    assert len(trace.text.split()) == 26
    assert trace.usage.generated_tokens < 200


def test_a_truncated_draft_never_votes():
    trace = toy_reasoner(Toy(reciting("The answer is 4\nNo wait it is 5")), max_tokens=6).solve("q")
    assert (trace.answer, trace.status, trace.stop) == (None, "unresolved", "max_tokens")


def test_a_cancelled_search_gives_its_best_answer_so_far():
    cancel, backend = threading.Event(), Toy()

    def watch(progress):
        if progress.generated_tokens >= 60:
            cancel.set()

    trace = toy_reasoner(backend, confidence=1.0).solve("ab", on_progress=watch, cancel=cancel)
    assert (trace.stop, trace.usage.generated_tokens) == ("interrupted", 60)
    assert trace.answer is not None
    assert not backend.live


def test_seconds_are_a_limit():
    assert toy_reasoner(max_seconds=1e-9).solve("ab").stop == "max_seconds"


def test_users_functions_steer_the_vote():
    wide = {"confidence": 1.0, "max_tokens": 400}
    last = toy_reasoner(**wide).solve("ab").votes[-1].answer
    assert (
        toy_reasoner(**wide, value=lambda q, text: float(text.endswith(f" {last}\n")))
        .solve("ab")
        .answer
        == last
    )
    assert (
        toy_reasoner(**wide, checks=[lambda q, text, answer: answer == last]).solve("ab").answer
        == last
    )
    assert toy_reasoner(extract=lambda text: "same").solve("ab").answer == "same"
    assert toy_reasoner(answer_pattern=r"The (\w+) is").solve("ab").answer == "answer"


def test_one_failing_question_does_not_lose_the_others():
    traces = toy_reasoner(value=lambda question, text: 0.5 / (question != "cc")).solve_many(
        QUESTIONS
    )
    assert [trace.status == "failed" for trace in traces] == [q == "cc" for q in QUESTIONS]
    assert "ZeroDivisionError" in traces[1].stop


def test_a_bad_question_is_named_before_any_work():
    backend = Toy()
    with pytest.raises(InputError, match="question 2: the question is empty"):
        toy_reasoner(backend).solve_many(["ab", " "])
    assert backend.computed_tokens == 0


def test_a_trace_survives_json():
    trace = toy_reasoner(confidence=1.0).solve("ab")
    assert trace.rejected
    assert (
        Trace.model_validate_json(trace.model_dump_json()).model_dump_json()
        == trace.model_dump_json()
    )


def test_a_model_without_a_template_stops_before_it_invents_the_next_question():
    backend = Toy(reciting("The answer is 4\n\nQuestion: more\nThe answer is 9"))
    backend.codec.has_template = False
    assert toy_reasoner(backend).solve("q").text == "The answer is 4"


def test_a_model_without_a_profile_is_measured_once():
    backends = [Toy(), Toy()]
    for backend in backends:
        backend.identity["revision"] = "scale-test"
    first, second = (
        toy_reasoner(backend, calibration={}).settings.calibration for backend in backends
    )
    assert first.knots == second.knots is not None
    assert backends[0].computed_tokens > backends[1].computed_tokens == 0


@pytest.mark.parametrize(
    ("question", "answer", "passes"),
    [
        ("Ten leave. How many students remain?", "2.5", False),
        ("How many tickets did she buy?", "-3", False),
        ("How many tickets did she buy?", "3", True),
        ("How many hours does it take?", "2.5", True),
        ("How many children does a family have on average?", "2.4", True),
        ("What is 5 / 2?", "2.5", True),
    ],
)
def test_the_count_check_rejects_only_what_cannot_be(question, answer, passes):
    assert counts_are_whole(question, "", answer) == passes


def test_a_search_ends_when_sampling_cannot_differ():
    trace = toy_reasoner(sampling={"temperature": 0}, confidence=1.0).solve("ab")
    assert [vote.drafts for vote in trace.votes] == [1]


def test_an_executed_draft_of_low_value_does_not_pass_for_confident():
    trace = toy_reasoner(Toy(reciting("The answer is 4")), value=lambda q, text: 0.1).solve("q")
    assert (trace.stop, trace.status) == ("executed", "unresolved")


def test_a_step_that_restates_the_question_does_not_block_the_search():
    def script(question, reply, dice):
        if "\n" in reply:
            return sums(question, reply, dice)
        return [["Add", "So add"], [" it"], [" to"], [" 1"], ["\n"]][
            len(reply.removeprefix("So").split())
        ]

    trace = toy_reasoner(Toy(script), confidence=1.0).solve("Add it to 1")
    assert trace.rejected[0].reason == "ancestor"
    assert len(trace.votes) > 1


def test_a_short_rest_is_not_confident_for_being_short():
    token = Token(1, " 7", Distribution(0.5, np.array([1]), np.array([-0.1])))
    calibration = Calibration(knots=(0.5, 1.0, 4.0))
    assert calibration.measure([token] * 2) == (1.0, 0.2)
    assert calibration.measure([token] * 2, before=6) == (1.0, 0.5)


def test_a_draw_that_falls_far_behind_is_given_up_and_never_votes():
    weights = {"knots": (0.5, 1.0, 4.0), "weights": {"claim_surprise": -9.0}, "bias": 5}
    traces = toy_reasoner(calibration=weights, confidence=1.0).solve_many(QUESTIONS)
    given_up = [node for trace in traces for node in trace.nodes if node.answer is None]
    assert given_up and all(node.value is None for node in given_up)
    own_value = toy_reasoner(calibration=weights, max_tokens=10**4, value=lambda *_: 0.01)
    assert all(node.answer for trace in own_value.solve_many(QUESTIONS) for node in trace.nodes)


def test_an_answer_that_is_no_option_is_outvoted_by_one_that_is():
    question = "When?\nOptions:\n(A) 05/06/2020\n(B) 05/07/2020"
    assert toy_reasoner(Toy(reciting("The answer is 05/07/2020."))).solve(question).answer == "(B)"
    assert is_an_option(question, "", "(B)") and not is_an_option(question, "", "05/08/2020")
    assert is_an_option("Find:\n(A) the area\n(B) the length", "", "12")


@pytest.mark.parametrize("is_model", [True, False])
def test_a_model_embeds_a_step_once_and_a_function_each_whole_batch(is_model):
    seen = []

    def embed(texts, **_):
        seen.extend(texts)
        return bag_of_words(texts)

    reasoner = toy_reasoner(embedder=SimpleNamespace(encode=embed) if is_model else embed)
    reasoner.solve_many([f"Add up {n}" for n in range(8)])
    assert seen
    assert (len(seen) == len(set(seen))) == is_model
