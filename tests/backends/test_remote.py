"""The remote backend against each way that servers misbehave, and the commands on top of it."""

import logging
import math
import socket
import subprocess
import sys
import threading
import traceback

import pytest
from servers import DROP, END, SCRIPT, Mock, remote
from tiny import SMALL, run, tokenizer
from tokenizers import Tokenizer, models
from toy import bag_of_words, toy_reasoner
from transformers import PreTrainedTokenizerFast

from gov import InputError, Reasoner
from gov.backends.protocol import Request
from gov.backends.remote import client
from gov.backends.remote.replies import Reader
from gov.backends.replay import Replay
from gov.backends.sampling import Sampling
from gov.calibration.run import calibrate
from gov.data import Problem
from gov.evaluation.run import evaluate
from gov.settings import load_settings
from gov.settings.loading import load_backend

KEY = "sk-very-secret"
PROMPT = (1, 520, 9531, 198)  # the start of an assistant's turn
LENGTH = len(tokenizer().encode(SCRIPT)) + 1
QUICK = {"embedder": bag_of_words, "prompt": {"examples": []}, "tokenizer": tokenizer()}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_WAIT", 0.001)


@pytest.fixture
def mock():
    with Mock() as server:
        yield server


def write(server, backend, limit=60, **request):
    """A reply, which must cost what the server counted."""
    before = server.generated()
    [reply] = run(backend, [Request(PROMPT, limit, **request)])
    assert reply.cost == server.generated() - before <= limit
    return reply


def choice(reply):
    return reply["choices"][0]


def tables(change):
    def changed(reply):
        found = choice(reply)["logprobs"]
        found["top_logprobs"] = [change(table) for table in found["top_logprobs"]]

    return changed


def speculated(first):
    def changed(reply):
        for entry in choice(reply)["logprobs"]["content"][first:]:
            entry.update(logprob=0.0, top_logprobs=[])

    return changed


@pytest.mark.parametrize("shape", ["vllm", "sglang", "llamacpp"])
def test_a_reply_is_the_same_for_every_shape_and_lookahead(shape, mock):
    sampled = {"sampling": Sampling(temperature=1), "seed": 3}
    expected = write(mock, remote(mock, lookahead=1), **sampled)
    assert expected.cost == len(expected.tokens) and expected.text != SCRIPT
    with Mock(shape) as server:
        backend = remote(server)
        reply, greedy = write(server, backend, **sampled), write(server, backend)
    assert [(t.id, t.entropy) for t in reply.tokens] == [(t.id, t.entropy) for t in expected.tokens]
    assert (greedy.text, greedy.stop, greedy.cost) == (SCRIPT, "end", LENGTH)
    for body in server.bodies:
        assert body["temperature"] == 0 and not body.keys() & {"n", "stop", "echo", "messages"}


@pytest.mark.parametrize("top", [2, 5, 25])
def test_the_tail_counts_as_one_token_and_the_trace_says_so(mock, top):
    backend = remote(mock, top_logprobs=top)
    head = [math.exp(logprob) for _, logprob in mock.head(list(PROMPT))[:top]]
    expected = -sum(p * math.log(p) for p in [*head, 1 - sum(head)])
    assert write(mock, backend, 1).tokens[0].entropy == pytest.approx(expected)
    assert (
        toy_reasoner(backend).solve("Pens?").backend["entropy"] == f"top {top}, tail as one token"
    )


@pytest.mark.parametrize("shape", ["vllm", "sglang", "llamacpp"])
def test_characters_that_span_tokens_keep_every_head(shape):
    with Mock(shape, script="So it is 😀 or 龘.") as server:
        reply = write(server, remote(server))
    assert [token.id for token in reply.tokens] == server.script and reply.text.endswith(
        "😀 or 龘."
    )
    for at, token in enumerate(reply.tokens):
        assert token.logprob == pytest.approx(server.head([*PROMPT, *server.script[:at]])[0][1])


UNUSABLE = {
    "absent": ("vllm", lambda reply: choice(reply).update(logprobs=None)),
    "null": ("vllm", tables(lambda table: None)),
    "all zero": ("vllm", tables(lambda table: dict.fromkeys(table, 0.0))),
    "not numbers": ("vllm", tables(lambda table: dict.fromkeys(table, math.nan))),
    "logits": ("vllm", tables(lambda table: {name: p + 9 for name, p in table.items()})),
    "after top-k": ("vllm", tables(lambda t: {n: 0 if p > -1 else -9999 for n, p in t.items()})),
    "speculated": ("llamacpp", speculated(0)),
}


@pytest.mark.parametrize(("shape", "change"), UNUSABLE.values(), ids=UNUSABLE)
def test_unusable_logprobs_are_an_error_at_the_start_or_later(shape, change):
    with Mock(shape) as server:
        backend, server.change = remote(server), change
        reply = write(server, backend)
        assert "no usable log-probabilities" in str(reply.error) and not reply.tokens
        with pytest.raises(InputError, match="no usable log-probabilities"):
            remote(server)


def test_speculated_tokens_are_asked_for_again():
    with Mock("llamacpp", change=speculated(1)) as server:
        reply = write(server, remote(server))
    assert reply.text == SCRIPT and all(token.entropy > 0.01 for token in reply.tokens)


def test_logprobs_past_a_stop_are_trimmed(mock):
    def stopped_early(reply):
        mock.counts[-1] = reply["usage"]["completion_tokens"] = 2
        choice(reply).update(text="She has", finish_reason="stop")

    backend, mock.faults = remote(mock), [stopped_early]
    assert write(mock, backend).text == SCRIPT
    assert len(mock.bodies[2]["prompt"]) == len(PROMPT) + 2


def test_an_end_without_logprobs_ends_the_reply(mock):
    def silent_end(reply):
        if choice(reply)["finish_reason"] == "stop":
            for column in choice(reply)["logprobs"].values():
                column.pop()

    backend, mock.change = remote(mock), silent_end
    reply = write(mock, backend)
    assert (reply.text, reply.stop, reply.tokens[-1].id) == (SCRIPT, "end", END)
    [nothing] = run(backend, [Request((*PROMPT, *mock.script[:-1]), 5)])
    assert "no usable log-probabilities" in str(nothing.error)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda reply: reply.update(choices=[]), "not one completion: choices"),
        (lambda reply: reply.update(choices=reply["choices"] * 2), "not one completion: choices"),
        (lambda reply: reply.update(usage=None), "not one completion: usage"),
        (lambda reply: reply["usage"].update(completion_tokens=99), "99 tokens when asked for 8"),
        (lambda reply: b"<html>", "not reply in JSON"),
        (400, "replied 400: no"),
        (307, "replied 307"),
    ],
)
def test_a_bad_reply_fails_one_problem_without_a_retry(mock, fault, cause):
    reasoner = toy_reasoner(remote(mock, concurrency=1))
    mock.faults = [fault]
    failed, solved = reasoner.solve_many(["One?", "Two?"])
    assert failed.status == "failed" and cause in failed.stop and solved.answer == "7"


@pytest.mark.parametrize("faults", [[429, 503, 408], [DROP], [DROP, 429, DROP]])
def test_retries_are_counted_as_the_server_counts(mock, faults):
    backend, mock.faults = remote(mock), list(faults)
    reply = write(mock, backend)
    assert reply.text == SCRIPT and (reply.cost > LENGTH) == (DROP in faults)


@pytest.mark.parametrize("fault", [429, 500, DROP])
@pytest.mark.parametrize("draft_tokens", [1, 50])
def test_retries_are_limited(mock, fault, draft_tokens):
    reasoner = toy_reasoner(remote(mock, retries=2), draft_tokens=draft_tokens)
    mock.change, mock.bodies = fault, []
    assert reasoner.solve_many(["One?"])[0].status == "failed" and len(mock.bodies) == 3


def test_a_silent_server_times_out_and_what_was_asked_is_charged(mock):
    backend = remote(mock, request_seconds=0.5, retries=0)
    mock.gate.clear()
    [reply] = run(backend, [Request(PROMPT, 20)])
    assert "no reply in 0.5 seconds" in str(reply.error) and reply.cost == 8


def test_calls_are_concurrent_and_bounded_even_when_cancelled(mock):
    backend, before = remote(mock, concurrency=3), mock.generated()
    mock.gate.clear()
    mock.bodies.clear()
    replies = [backend.submit(Request(PROMPT, 12)) for _ in range(6)]
    while len(mock.bodies) < 3:
        backend.step()
    for reply in replies[:4]:
        backend.cancel(reply)
    backend.step()
    assert len(mock.bodies) == 3
    mock.gate.set()
    while not all(reply.stop for reply in replies) or len(mock.counts) <= len(mock.bodies):
        backend.step()
    assert [reply.cost for reply in replies] == [8, 8, 8, 0, 12, 12]
    assert mock.generated() - before == 48


def test_a_search_can_be_stopped_while_the_server_hangs(mock):
    reasoner, cancel = toy_reasoner(remote(mock)), threading.Event()
    mock.gate.clear()
    trace = reasoner.solve("One?", cancel=cancel, on_progress=lambda _: cancel.set())
    assert (trace.stop, trace.usage.generated_tokens) == ("interrupted", 8)


def test_replay_passes_on_errors_and_discarded_tokens(mock, tmp_path):
    replay = Replay(remote(mock), tmp_path / "store")
    for _ in range(2):
        assert write(mock, replay, until=lambda _, tokens: len(tokens) == 2).discarded == 6
    mock.faults = [400]
    assert "400" in str(write(mock, replay).error)
    exact = Replay(remote(mock, lookahead=1), tmp_path / "store")
    first, again = write(mock, exact), run(exact, [Request(PROMPT, 60)])[0]
    assert first.cost == again.cost == exact.replayed_tokens and not (tmp_path / "store").exists()


def test_only_govs_own_key_is_sent(mock, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "not-for-you")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: not-for-you\nX-Key: not-for-you")
    remote(mock)
    assert not any("not-for-you" in str(sent) or sent["authorization"] for sent in mock.headers)
    monkeypatch.setenv("GOV_REMOTE_API_KEY", f"{KEY}\n")
    remote(mock)
    assert mock.headers[-1].get_all("authorization") == [f"Bearer {KEY}"]


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_reaches_no_trace_log_or_error(mock, monkeypatch, caplog, status):
    monkeypatch.setenv("GOV_REMOTE_API_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    reasoner = toy_reasoner(remote(mock, retries=0))
    mock.change = status  # its message quotes the key
    [trace] = reasoner.solve_many(["One?"])
    with pytest.raises(InputError) as raised:
        remote(mock, retries=0)
    assert trace.status == "failed" and raised.value.__context__ is None
    shown = "".join(traceback.format_exception(raised.value))
    assert KEY not in trace.model_dump_json() + shown + caplog.text


def test_connecting_says_what_is_wrong(mock):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach"):
            remote(mock, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    with pytest.raises(InputError, match="ends in /v1"):
        remote(mock, base_url=mock.url.removesuffix("/v1"))
    with pytest.raises(InputError, match=f"serves: {SMALL}"):
        remote(mock, model="another/model")
    with pytest.raises(InputError, match="--model or --tokenizer"):
        Reasoner(base_url=mock.url)
    mock.faults = [lambda reply: choice(reply).update(text="other words")]
    with pytest.raises(InputError, match="not the served model's"):
        remote(mock)
    mock.faults = [tables(lambda table: dict([*table.items()][-5:]))]
    with pytest.raises(InputError, match="use --top-logprobs 5"):
        remote(mock)


def test_text_that_does_not_identify_tokens_is_refused():
    twins = Tokenizer(models.WordLevel({"a": 0, "b": 1}, "a"))
    reader = Reader(PreTrainedTokenizerFast(tokenizer_object=twins), 2)
    reader._tokenizer.decode = lambda each, **_: ["a"] * len(each)
    logprobs = {"tokens": ["a"], "top_logprobs": [{"a": -1, "b": -2}]}
    usage = {"prompt_tokens": 1, "completion_tokens": 1}
    with pytest.raises(InputError, match="gives token ids"):
        reader.read({"choices": [{"text": "a", "logprobs": logprobs}], "usage": usage})


def test_a_named_tokenizer_gives_every_end_id(mock, tmp_path):
    tokenizer().save_pretrained(tmp_path)
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [0, 7]}')
    loaded = load_backend(load_settings(base_url=mock.url, tokenizer=str(tmp_path))).tokenizer
    assert (sorted(loaded.end_ids), loaded.context) == ([0, 2, 7], 992)


def test_a_named_tokenizer_needs_no_torch(mock, tmp_path):
    def imports_torch(program):
        command = [sys.executable, "-c", f"{program}\nimport sys; print('torch' in sys.modules)"]
        return subprocess.check_output(command, text=True) != "False\n"

    if imports_torch("from transformers import PreTrainedTokenizerFast"):
        pytest.skip("this transformers imports torch for any tokenizer")
    tokenizer().save_pretrained(tmp_path)
    assert not imports_torch(f"""
from gov.settings.loading import load_backend, Settings
load_backend(Settings(model="auto").changed(base_url={mock.url!r}, tokenizer={str(tmp_path)!r}))""")


def test_the_scale_is_measured_on_the_server_once(mock):
    first = Reasoner(SMALL, base_url=mock.url, **QUICK).settings.calibration
    assert first.knots != load_settings(model=SMALL).calibration.knots and not first.weights
    mock.bodies.clear()
    assert Reasoner(SMALL, base_url=mock.url, **QUICK).settings.calibration == first
    assert len(mock.bodies) == 1
    assert Reasoner(SMALL, backend=remote(mock), **QUICK).settings.calibration == first


def test_eval_counts_as_the_server_does(mock, tmp_path):
    reasoner = toy_reasoner(remote(mock), prompt={"examples": []})
    problems, before = [Problem(str(n), f"Pens {n}?", "7") for n in range(2)], mock.generated()
    report = evaluate(problems, "gov,cot,asc", out=tmp_path, reasoner=reasoner)["methods"]
    assert report["cot"]["accuracy"] == 1
    spent = sum(2 * method["tokens_per_problem"] for method in report.values())
    assert spent == mock.generated() - before


def test_a_profile_made_on_a_server_is_for_servers_only(tmp_path):
    path = tmp_path / "profile.toml"
    problems = [Problem(str(n), f"Pens {n}?", str(7 + n % 2)) for n in range(100)]
    with Mock(script="The answer is 7.") as server:
        calibrate(problems, out=path, samples=0, base_url=server.url, **QUICK)
    assert load_settings(profile=path, base_url=server.url).model == SMALL
    for other in ({}, {"base_url": server.url, "top_logprobs": 5}):
        for role in ("profile", "config"):
            with pytest.raises(InputError, match="fitted on other entropy"):
                load_settings(**{role: path}, **other)
    with pytest.raises(InputError, match="give seed to the Reasoner"):
        calibrate(problems, out=tmp_path / "other", reasoner=toy_reasoner(), seed=1)


def test_another_process_gets_connections_of_its_own(mock, monkeypatch):
    opened, connect = [], client.Client._connect
    monkeypatch.setattr(client.Client, "_connect", lambda *a: opened.append(a[1]) or connect(*a))
    own = client.Client(load_settings(base_url=mock.url).remote)
    for process in (1, 1, 2):
        monkeypatch.setattr(client.os, "getpid", lambda process=process: process)
        own.call("/models")
    assert opened == [1, 2]
