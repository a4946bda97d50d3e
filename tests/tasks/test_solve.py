import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from toy import Toy, bag_of_words, reciting, sums, toy_reasoner

from gov import InputError, Trace
from gov.backends.protocol import Token
from gov.backends.sampling import Distribution
from gov.kinds.number import Number
from gov.kinds.number.checks import counts_are_whole, is_an_option
from gov.search.calibration import Calibration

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
    assert trace.usage.generated_tokens == 12  # samples that agree with it cost nothing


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

    trace = toy_reasoner(Toy(script), confidence=1.0, draw_ahead=False).solve("ab")
    assert len(trace.nodes) > 5
    # Only the token at which a draw leaves the known replies is predicted again.
    draws = sum(each.parent == 0 for each in (*trace.nodes, *trace.rejected))
    assert len(seen) - len(set(seen)) <= draws < len(seen) / 4


def test_false_arithmetic_is_repaired_only_on_request_and_then_recorded():
    def script(question, reply, dice):
        if reply.endswith(" is"):
            return [" " + reply.split()[5]]
        return reciting("So 17 * 18 = 296\nThe answer is 296")(question, reply, dice)

    question = "How many eggs are in 17 boxes of 18?"
    trace = toy_reasoner(Toy(script), repair=True).solve(question)
    assert trace.text == "So 17 * 18 = 306\nThe answer is 306"
    assert [(r.before, r.after) for r in trace.repairs] == [
        ("So 17 * 18 = 296", "So 17 * 18 = 306")
    ]
    trace = toy_reasoner(Toy(script)).solve(question)
    assert (trace.answer, trace.repairs) == ("296", [])


def test_a_false_equation_lowers_the_value_of_a_draft_that_is_left_as_it_is():
    def value(result):
        calibration = {"knots": (0.5, 1.0, 4.0), "bias": 0, "weights": {"false_equation": -2}}
        backend = Toy(reciting(f"So 17 * 18 = {result}\nThe answer is {result}"))
        return toy_reasoner(backend, calibration=calibration).solve("How many?").nodes[0].value

    assert (value(306), value(296)) == pytest.approx((0.5, 0.1192), abs=1e-4)


def test_a_result_and_a_check_get_the_answer_without_its_unit():
    seen = []
    reasoner = toy_reasoner(
        Toy(reciting("The answer is $36")), checks=[lambda *a: seen.append(a[2])]
    )
    trace = reasoner.solve("q")
    assert (trace.answer, trace.votes[0].answer, seen) == ("36", "$36", ["36"])


def test_a_question_with_no_short_answer_gets_its_reply_and_a_short_search():
    def script(question, reply, dice):
        count = len(reply.split())
        return (
            [""]
            if count > 25
            else [f" {word}{'.' * (count % 9 == 8)}" for word in ("soft", "rain", "falls")]
        )

    trace = toy_reasoner(Toy(script), max_tokens=5000, draw_ahead=False).solve("Write a poem.")
    assert (trace.answer, trace.status, trace.stop) == (None, "unresolved", "no_answer")
    assert len(trace.text.split()) == 26
    assert trace.usage.generated_tokens < 200


def test_a_truncated_draft_never_votes():
    trace = toy_reasoner(Toy(reciting("The answer is 4\nNo wait it is 5")), max_tokens=6).solve("q")
    assert (trace.answer, trace.status, trace.stop) == (None, "unresolved", "max_tokens")


def test_a_cancelled_search_gives_its_best_answer_so_far():
    cancel, backend, seen = threading.Event(), Toy(rows=1), []

    def watch(progress):
        if progress.generated_tokens >= 60:
            seen.append(progress.generated_tokens)
            cancel.set()

    trace = toy_reasoner(backend, confidence=1.0).solve("ab", on_progress=watch, cancel=cancel)
    assert (trace.stop, trace.usage.generated_tokens) == ("interrupted", seen[0])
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
    backend.tokenizer.has_template = False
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
        if "\n" in reply:  # with no equations, each line is a step
            return [word.replace("=", "makes") for word in sums(question, reply, dice)]
        return [["Add", "So add"], [" it"], [" to"], [" 1"], ["\n"]][
            len(reply.removeprefix("So").split())
        ]

    trace = toy_reasoner(Toy(script), confidence=1.0).solve("Add it to 1")
    assert trace.rejected[0].reason == "ancestor"
    assert len(trace.votes) > 1


def test_a_short_rest_is_not_confident_for_being_short():
    token = Token(1, " 7", Distribution(0.5, np.array([1]), np.array([-0.1])))
    calibration = Calibration(knots=(0.5, 1.0, 4.0))
    assert calibration.measure([token] * 2, Number()) == (1.0, 0.2)
    assert calibration.measure([token] * 2, Number(), before=6) == (1.0, 0.5)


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


def test_the_default_search_merges_clusters_and_caps():
    actions = Counter()
    for trace in toy_reasoner().solve_many(QUESTIONS):
        actions.update(trace.actions())
    assert all(actions[f"breadth.{name}"] for name in ("merged", "clustered", "max_breadth"))


def test_a_wide_set_of_steps_is_one_selection_and_only_survivors_are_finished():
    trace = toy_reasoner(draw_ahead=False, max_breadth=4, max_nodes=5).solve("ab")
    first = [each for each in (*trace.nodes, *trace.rejected) if each.parent == 0]
    assert len(first) >= 5  # four samples and the plan's own step
    whole = len(trace.nodes[0].plan)
    assert trace.usage.generated_tokens < whole * (len(trace.nodes) + len(trace.rejected) - 1)


def test_cheap_rows_are_used_to_draw_ahead_and_every_such_token_is_counted():
    def run(**settings):
        backend = Toy(rows=12)
        reasoner = toy_reasoner(backend, max_tokens=700, draft_tokens=60, **settings)
        tokens = sum(reasoner.solve(question).usage.generated_tokens for question in QUESTIONS)
        assert tokens == backend.computed_tokens
        return backend.passes

    assert run() < 0.7 * run(draw_ahead=False)


def test_a_full_batch_draws_nothing_ahead():
    def tokens(**settings):
        traces = toy_reasoner(Toy(rows=4), **settings).solve_many(QUESTIONS)
        return [trace.usage.generated_tokens for trace in traces]

    assert tokens() == tokens(draw_ahead=False)


def test_drawing_ahead_leaves_the_first_draft_all_its_tokens():
    def script(question, reply, dice):
        return [" up", " down", " left"] if len(reply.split()) < 500 else [""]

    trace = toy_reasoner(Toy(script, rows=12)).solve("Write at length.")
    assert trace.text.split() == ["up"] * 500


def test_more_budget_buys_more_plans():
    def plans(tokens):
        traces = toy_reasoner(confidence=1.0, max_tokens=tokens).solve_many(QUESTIONS)
        return sum(vote.drafts for trace in traces for vote in trace.votes)

    assert plans(150) < plans(400) < plans(1200)


def test_a_search_that_is_cut_short_returns_a_draft_that_finished_ahead_of_the_first():
    def script(question, reply, dice):
        if not reply:
            return ["Well", "Answer:"]
        return [" well"] if reply.startswith("Well") else [" 4" * (reply == "Answer:")]

    backend, cancel = Toy(script, rows=12), threading.Event()
    trace = toy_reasoner(backend).solve(
        "q", cancel=cancel, on_progress=lambda _: backend.passes > 20 and cancel.set()
    )
    assert (trace.answer, trace.status, trace.stop) == ("4", "unresolved", "interrupted")
    assert trace.nodes[0].answer is None


def test_a_step_runs_on_until_it_has_an_equation():
    def script(question, reply, dice):
        if "\n" in reply:
            return sums(question, reply, dice)
        return [["Start", "Begin"], [" at"], [" 1"], ["\n"]][len(reply.split())]

    trace = toy_reasoner(Toy(script), confidence=1.0).solve("abcab")
    first_steps = [child.text.splitlines() for child in trace.children(trace.nodes[0])]
    assert len(first_steps) > 1
    assert all(scene.endswith(" at 1") and "=" in equation for scene, equation in first_steps)
