import json
import random
import subprocess
import sys
import time
from collections import Counter

import pytest
from paths import TESTS
from toy import Toy, sums, toy_reasoner

from gov import InputError, calibrate, evaluate
from gov.data import Problem
from gov.evaluation import ablations
from gov.evaluation.methods import METHODS

ABLATIONS = [name for name, method in METHODS.items() if method.__module__ == ablations.__name__]


def problems(count):
    """The reference is the toy's own greedy answer for every other problem."""
    questions = [f"problem {n}" for n in range(count)]
    greedy = toy_reasoner(max_nodes=1).solve_many(questions)
    return [Problem(str(n), t.question, t.answer if n % 2 else "12") for n, t in enumerate(greedy)]


def lines(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def rating_sums(question, reply, dice):
    return (
        ["sure", "likely", "impossible"]
        if "impossible" in question
        else sums(question, reply, dice)
    )


@pytest.mark.parametrize(
    "method", ["gov", "cot", "sc", "asc", "asc+", "deepconf", "tot", *ABLATIONS]
)
def test_each_method_counts_every_token_that_the_model_made(tmp_path, method):
    backend = Toy(rating_sums)
    report = evaluate(
        problems(6), method, out=tmp_path, reasoner=toy_reasoner(backend), replay=False
    )
    assert sum(m["tokens_per_problem"] * 6 for m in report["methods"].values()) == pytest.approx(
        backend.computed_tokens
    )
    assert report["methods"][method]["failures"] == 0
    assert all(line["answer"] for line in lines(tmp_path))


def test_ablations_take_out_what_they_name(tmp_path):
    methods = "random-gate,depth-only,breadth-only,root-only"
    found = evaluate(
        problems(60), methods, out=tmp_path, reasoner=toy_reasoner(entropy_threshold=0.4)
    )["methods"]
    assert "breadth.merged" in found["gov"]["actions"]
    assert "breadth.merged" not in found["depth-only"]["actions"]
    assert "depth.confident" not in found["breadth-only"]["actions"]
    assert max(found["root-only"]["depths"]) == "1" < max(found["gov"]["depths"])
    assert 0.1 < found["gov"]["gate_fired_share"] < 0.9
    assert found["random-gate"]["gate_fired_share"] == pytest.approx(
        found["gov"]["gate_fired_share"], abs=0.15
    )


def test_a_second_run_replays_with_the_same_tokens_and_no_seconds(tmp_path):
    backend = Toy()
    backend.identity["revision"] = "replay-test"
    reasoner, data = toy_reasoner(backend), problems(8)
    first = evaluate(data, "gov", out=tmp_path / "a", reasoner=reasoner)["methods"]["gov"]
    spent = backend.computed_tokens
    second = evaluate(data, "gov", out=tmp_path / "b", reasoner=reasoner)["methods"]["gov"]
    assert backend.computed_tokens == spent
    assert (first["accuracy"], first["tokens_per_problem"]) == (
        second["accuracy"],
        second["tokens_per_problem"],
    )
    assert first["seconds"] > 0
    assert second["seconds"] is None


def test_a_sweep_gives_curves_a_comparison_and_a_plot(tmp_path):
    report = evaluate(
        problems(12), "gov,sc,asc", out=tmp_path, sweep=True, shuffles=3, reasoner=toy_reasoner()
    )
    tokens = [report["methods"][f"sc:samples={n}"]["tokens_per_problem"] for n in (1, 4, 16)]
    assert tokens == pytest.approx([tokens[0], 4 * tokens[0], 16 * tokens[0]], rel=0.05)
    assert report["comparisons"].keys() == {"sc", "asc", "best baseline"}
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")
    assert (
        json.loads((tmp_path / "report.json").read_text())["methods"].keys()
        == report["methods"].keys()
    )


def test_other_settings_and_other_problems_are_refused(tmp_path):
    evaluate(problems(2), "cot", out=tmp_path, reasoner=toy_reasoner())
    with pytest.raises(InputError, match="seed = 0, not 1"):
        evaluate(problems(2), "cot", out=tmp_path, reasoner=toy_reasoner(seed=1))
    with pytest.raises(InputError, match="another problem 1"):
        evaluate([Problem("1", "new", "3")], "cot", out=tmp_path, reasoner=toy_reasoner())
    assert len(lines(tmp_path)) == 2


def test_a_failing_problem_is_recorded_as_wrong(tmp_path):
    data = [*problems(2), Problem("long", "word " * 5000, "1")]
    report = evaluate(data, "gov,sc", out=tmp_path, reasoner=toy_reasoner())
    assert [method["failures"] for method in report["methods"].values()] == [1, 1]
    assert "longer than the context" in report["notes"][0]


def test_a_gate_that_always_fires_is_reported(tmp_path):
    reasoner = toy_reasoner(calibration={"knots": (0.001, 0.002, 0.003)})
    assert (
        "always fired" in evaluate(problems(10), "gov", out=tmp_path, reasoner=reasoner)["notes"][0]
    )


def test_another_tools_outputs_are_graded_and_paired(tmp_path):
    data, theirs = problems(4), tmp_path / "theirs.jsonl"
    rows = [
        {"question": p.question, "output": f"The answer is {p.answer}.", "tokens": 9} for p in data
    ]
    theirs.write_text("\n".join(map(json.dumps, rows[::-1])))
    found = evaluate(
        data, "cot", out=tmp_path / "out", imports={"x": theirs}, reasoner=toy_reasoner()
    )["methods"]
    assert (found["x"]["accuracy"], found["x"]["tokens_per_problem"]) == (1, 9)
    assert found["x"]["first_minus_this"]["value"] == found["cot"]["accuracy"] - 1


def test_a_run_killed_at_random_moments_ends_with_each_problem_once(tmp_path):
    script = (
        "import sys; from toy import toy_reasoner; from gov import evaluate;"
        "from gov.data import Problem;"
        "data = [Problem(str(n), f'problem {n}', '12') for n in range(150)];"
        "evaluate(data, 'sc', out=sys.argv[1], reasoner=toy_reasoner(),"
        "on_progress=lambda p: print(flush=True))"
    )
    command, dice = [sys.executable, "-c", script, tmp_path], random.Random(0)
    for _ in range(3):
        with subprocess.Popen(command, cwd=TESTS, stdout=subprocess.PIPE) as child:
            for _ in range(dice.randint(3, 20)):
                child.stdout.readline()
            time.sleep(dice.random() / 100)
            child.kill()
    with (tmp_path / "results.jsonl").open("a") as results:
        results.write('{"method": "sc", "prob')
    subprocess.run(command, cwd=TESTS, check=True, capture_output=True)
    assert Counter(line["problem"] for line in lines(tmp_path)) == Counter(map(str, range(150)))


@pytest.mark.parametrize("labels", ["references", "agreement"])
def test_calibration_writes_a_profile_that_solve_takes(tmp_path, labels):
    data = [
        Problem(p.id, p.question, p.answer if labels == "references" else None)
        for p in problems(100)
    ]
    path = tmp_path / "toy.toml"
    profile = calibrate(data, out=path, samples=2, reasoner=toy_reasoner())
    assert profile["measured"]["labels"] == labels
    used = toy_reasoner(profile=path, calibration={}).solve("ab").config["calibration"]
    assert list(used["knots"]) == profile["calibration"]["knots"]
    with pytest.raises(InputError, match="exists"):
        calibrate(data, out=path, reasoner=toy_reasoner())
    with pytest.raises(InputError, match="100 problems or more"):
        calibrate(data[:99], out=tmp_path / "other.toml", reasoner=toy_reasoner())
