"""The server on loopback, through the official client."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import openai
import pytest
from paths import TESTS
from tiny import SMALL, engine_for, tiny_model, tokenizer
from toy import Toy, reciting, toy_reasoner

from gov import InputError
from gov.kinds.number.examples import PROMPT
from gov.server.guards import LARGEST_BODY
from gov.server.options import ServerOptions
from gov.server.public import public_name
from gov.server.serving import Server
from gov.viewer.page import to_html
from gov.viewer.reading import load_trace

CHAT = "/v1/chat/completions"


class Held(Toy):
    """Decodes only while `going` is set, so that a test decides what is under way."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.going = threading.Event()

    def step(self):
        return super().step() if self.going.wait(0.002) else []


class Served:
    def __init__(self, server, key):
        self.stop, self.url = server.stop, server.url
        self.http = httpx.Client(base_url=server.url, trust_env=False, timeout=30)
        direct = openai.DefaultHttpxClient(trust_env=False)
        self.client = openai.OpenAI(
            base_url=f"{server.url}/v1", api_key=key, max_retries=0, timeout=30, http_client=direct
        )

    def ask(self, question, **options):
        return self.client.chat.completions.create(**body(question) | options)

    def dial(self, question, **options):
        """Send a request on a socket that the test can hang up."""
        content = json.dumps(body(question) | options)
        line = socket.create_connection(("127.0.0.1", httpx.URL(self.url).port))
        head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        line.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode())
        return line

    def until_holding(self, count):
        for _ in range(3000):
            health = self.http.get("/health").json()
            if health["running"] + health["waiting"] == count:
                return
            time.sleep(0.005)
        pytest.fail(f"the server never held {count} requests: {health}")


def body(question):
    return {"model": "any", "messages": [{"role": "user", "content": question}]}


@contextmanager
def serving(reasoner=None, **options):
    server = Server(ServerOptions(port=0, **options))
    thread = threading.Thread(target=server.run, args=[reasoner or toy_reasoner()], daemon=True)
    thread.start()
    served = Served(server, options.get("api_key", "unused"))
    try:
        yield served
    finally:
        served.client.close()
        served.http.close()
        server.stop()
        server.stop()
        thread.join(20)
    assert not thread.is_alive()


@pytest.fixture(scope="module")
def served():
    with serving(toy_reasoner(max_seconds=60), token_cap=1200) as served:
        yield served


def test_a_reply_is_solves_and_its_usage_is_what_the_model_made():
    backend, alone = Toy(), toy_reasoner().solve("problem 3")
    with serving(toy_reasoner(backend)) as served:
        reply = served.ask("problem 3", extra_body={"trace": True})
        assert [model.id for model in served.client.models.list()] == [reply.model] == ["gov"]
        assert served.client.models.retrieve("gov").owned_by == "gov"
    assert (reply.choices[0].message.content, reply.gov["answer"]) == (alone.text, alone.answer)
    assert reply.choices[0].finish_reason == "stop"
    assert len(reply.gov["trace"]["nodes"]) == len(alone.nodes) > 1
    usage, shown = reply.usage, len(alone.text.split()) + len(alone.text.splitlines()) + 1
    assert (usage.prompt_tokens, usage.completion_tokens) == (2, backend.computed_tokens)
    assert usage.completion_tokens_details.reasoning_tokens == backend.computed_tokens - shown


def test_a_stream_adds_up_to_the_whole_reply(served):
    whole = served.ask("problem 3")
    with served.client.chat.completions.stream(
        **body("problem 3"), stream_options={"include_usage": True}
    ) as stream:
        joined = stream.get_final_completion()
    assert joined.choices[0].message.content == whole.choices[0].message.content
    assert (joined.choices[0].finish_reason, joined.usage) == ("stop", whole.usage)
    assert "trace" not in whole.gov


def test_a_stream_is_kept_alive_and_holds_no_text_until_the_search_ends():
    backend = Held()
    with (
        serving(toy_reasoner(backend), keep_alive=0.01) as served,
        served.http.stream("POST", CHAT, json=body("ab") | {"stream": True}) as response,
    ):
        lines = filter(None, response.iter_lines())
        assert json.loads(next(lines)[6:])["choices"][0]["delta"]["content"] == ""
        assert [next(lines), next(lines)] == [": searching"] * 2
        backend.going.set()
        assert list(lines)[-1] == "data: [DONE]"


def test_history_and_system_messages_reach_the_model():
    backend, seen = Toy(), []
    encode = backend.tokenizer.encode_chat
    backend.tokenizer.encode_chat = lambda messages: seen.append(messages) or encode(messages)
    turns = [{"role": "user", "content": "I have 3."}, {"role": "assistant", "content": "Noted."}]
    last = {"role": "user", "content": [{"type": "text", "text": "Double it."}]}
    with serving(toy_reasoner(backend)) as served:
        served.ask("", messages=[{"role": "developer", "content": "Be brief."}, *turns, last])
        with_history = seen[-1]
        served.ask("Alone")
    assert with_history[0]["content"] == f"Be brief.\n\n{PROMPT.system}"
    assert with_history[-3:] == [*turns, {"role": "user", "content": "Double it."}]
    assert seen[-1] == PROMPT.messages("Alone")
    assert PROMPT.model_dump().keys() == {"system", "examples"}


def test_settings_are_the_requests_own_and_stay_under_the_caps(served):
    own = {"entropy_threshold": 0.1, "selection_strategy": "TopK", "max_breadth": 3, "seed": 5}
    greedy = {"max_tokens": 10**6, "max_nodes": 10**6, "max_seconds": 1e6}
    trace = served.ask("problem 3", extra_body=own | greedy | {"trace": True}).gov["trace"]
    alone = toy_reasoner(**own, max_tokens=1200, max_seconds=60).solve("problem 3")
    expected = alone.model_dump(mode="json")
    assert all(trace[key] == expected[key] for key in ("nodes", "rejected"))
    assert all(trace["config"][key] == expected["config"][key] for key in own | greedy)
    after = served.ask("problem 3", extra_body={"trace": True}).gov["trace"]["config"]
    assert (after["max_tokens"], after["selection_strategy"]) == (1200, "cluster")


def test_a_profile_is_not_applied_to_a_clients_own_instruction():
    profile = {"knots": (50, 60, 70), "bias": 3.0}  # it would execute every draft, at 95%
    with serving(toy_reasoner(calibration=profile)) as served:
        turns = [{"role": role, "content": "problem 3"} for role in ("system", "user")]
        instructed, plain = (
            served.ask("", messages=messages, extra_body={"trace": True}).gov["trace"]["nodes"][0]
            for messages in (turns, turns[-1:])
        )
    assert (plain["value"], instructed["value"]) == pytest.approx((0.953, 0.269), abs=1e-3)
    assert instructed["entropy"] > 5 * plain["entropy"]


def test_a_conversation_is_gated_on_the_servers_scale(served):
    turns = [{"role": role, "content": "problem 3"} for role in ("system", "user", "user")]
    chatted, alone = (
        served.ask("", messages=messages, extra_body={"trace": True}).gov["trace"]["nodes"]
        for messages in (turns, turns[-1:])
    )
    assert chatted == alone


def test_no_reply_holds_the_servers_prompt_paths_or_addresses(tmp_path):
    backend = Toy()
    backend.identity |= {"model": "/srv/secret", "server": "http://secret/v1", "new": "secret"}
    prompt = {"system": "A secret.", "examples": [{"question": "secret?", "solution": "secret"}]}
    settings = {"tokenizer": "/srv/secret", "answer_pattern": "(?:secret|is) (.+)"}
    with serving(toy_reasoner(backend, prompt=prompt, **settings)) as served:
        asked = [{}, {"stream": True}, {"max_depth": 99}, body("word " * 5000)]
        replies = [served.http.post(CHAT, json=body("ab") | {"trace": True} | a) for a in asked]
        replies += map(served.http.get, ["/v1/models", "/v1/models/other", "/health"])
    assert [reply.status_code for reply in replies] == [200, 200, 400, 400, 200, 404, 200]
    assert not any("secret" in f"{reply.headers} {reply.text}" for reply in replies)
    (saved := tmp_path / "trace.json").write_text(json.dumps(replies[0].json()["gov"]["trace"]))
    trace = load_trace(saved)
    assert len(trace.nodes) > 1 and trace.nodes[1].text.strip() in to_html(trace)


def test_only_a_hub_id_is_given_as_the_models_name(tmp_path, monkeypatch):
    tokenizer()  # which puts the model in the hub's cache
    assert public_name(SMALL) == SMALL
    monkeypatch.chdir(tmp_path)
    (tmp_path / SMALL).mkdir(parents=True)
    paths = [SMALL, str(tmp_path), "tuned/v2", "weights.gguf", "C:\\models\\a", "../a", ""]
    assert set(map(public_name, paths)) == {"gov"}


def test_an_error_that_was_not_written_for_clients_goes_to_the_log_alone(caplog):
    def refuse(messages):
        raise InputError(f"the chat template failed: {messages[0]['content']}")

    backend = Toy()
    with serving(toy_reasoner(backend)) as served:
        backend.tokenizer.encode_chat = refuse
        response = served.http.post(CHAT, json=body("ab"))
    assert response.status_code == 400
    assert "step by step" in caplog.text and "step by step" not in response.text


def test_a_short_request_is_answered_while_long_ones_are_being_tokenised():
    backend, entered, release = Toy(), threading.Event(), threading.Event()
    encode = backend.tokenizer.encode_chat

    def slow_if_long(messages):
        if "long" in messages[-1]["content"]:
            entered.set()
            release.wait()
        return encode(messages)

    backend.tokenizer.encode_chat = slow_if_long
    with serving(toy_reasoner(backend)) as served, ThreadPoolExecutor(12) as pool:
        refused = [pool.submit(served.ask, "long " * 20_000) for _ in range(12)]
        try:
            assert entered.wait(30)
            assert served.ask("problem 3").gov["answer"]
        finally:
            release.set()
        assert {reply.exception().status_code for reply in refused} == {400}


def test_what_an_evaluation_harness_sends_leaves_the_search_working(served):
    sent = {"temperature": 0, "seed": 0, "stop": ["Question:", "</s>"], "n": 1, "user": "x"}
    assert served.ask("problem 3", **sent).usage == served.ask("problem 3").usage


@pytest.mark.parametrize(
    ("options", "content", "reason", "unseen"),
    [
        ({"stop": ["is", "\n"]}, "One step.", "stop", 6),
        ({"stop": "never"}, "One step.\nThe answer is 4.", "stop", 0),
        ({"max_tokens": 4}, "One step.\nThe", "length", 0),
        ({"max_completion_tokens": 1}, "One", "length", 0),
    ],
)
def test_stop_strings_and_token_limits(options, content, reason, unseen):
    with serving(toy_reasoner(Toy(reciting("One step.\nThe answer is 4.")))) as served:
        reply = served.ask("ab", **options)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (content, reason)
    assert reply.usage.completion_tokens_details.reasoning_tokens == unseen


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, "must be the user's"),
        ({"messages": [{"role": "tool", "content": "4"}]}, "messages.0.role"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "only text"),
        (body(" "), "empty"),
        (body("word " * 5000) | {"stream": True}, "longer than the context"),
        ({"max_depth": 21}, "from 3 to 20"),
        ({"selection_strategy": ["x"]}, "TopK or Cluster"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"temperature": 3}, "from 0 to 2"),
        ({"n": 2}, "n is not supported"),
        ({"tools": [{"type": "function"}]}, "tools is not supported"),
        ({"embedder": "some/model"}, "not a parameter"),
        ({"answer_pattern": "(a)"}, "not a parameter"),
    ],
)
def test_a_bad_request_gets_400_and_the_reason(served, fields, said):
    with pytest.raises(openai.BadRequestError, match=said) as raised:
        served.ask("ab", extra_body=fields)
    assert raised.value.type == "invalid_request_error"


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"headers": {"Origin": "https://page.example"}}, 403),
        ({"headers": {"Sec-Fetch-Site": "cross-site"}}, 403),
        ({"headers": {"Host": "localhost.page.example:8000"}}, 403),
        ({"headers": {"Content-Type": "text/plain"}}, 415),
        ({"content": b"{"}, 400),
        ({"content": b"[]"}, 400),
        ({"content": b"[" * 10_000}, 400),
        ({"content": json.dumps(body("\ud800"))}, 400),
        ({"content": [b" " * LARGEST_BODY, b"{}"]}, 413),
        ({"url": "/v1/completions"}, 404),
        ({"method": "OPTIONS"}, 405),
    ],
)
def test_every_refusal_has_openais_shape(served, change, status):
    request = {"method": "POST", "url": CHAT, "content": json.dumps(body("ab"))} | change
    request["headers"] = {"Content-Type": "application/json"} | change.get("headers", {})
    response = served.http.request(**request)
    assert response.status_code == status
    assert response.json()["error"].keys() == {"message", "type", "param", "code"}
    assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_key(host):
    with pytest.raises(InputError, match="needs a key"):
        ServerOptions(host=host)
    with pytest.raises(InputError, match="printable"):
        ServerOptions(host=host, api_key="")
    assert "secret" not in repr(ServerOptions(host=host, api_key="secret"))


def test_a_key_guards_all_but_the_health_check():
    with serving(api_key="secret") as served:
        assert served.ask("ab", extra_headers={"Host": "proxy.example"}).gov["answer"]
        with pytest.raises(openai.AuthenticationError):
            served.client.with_options(api_key="secre").models.list()
        assert served.http.post(CHAT, json=body("ab")).status_code == 401
        assert served.http.get("/health").status_code == 200


def test_a_busy_port_is_one_clear_error(served):
    with pytest.raises(InputError, match="in use"):
        Server(ServerOptions(port=httpx.URL(served.url).port))


def content_of(served, question, stream):
    if not stream:
        return served.ask(question).choices[0].message.content
    return "".join(c.choices[0].delta.content or "" for c in served.ask(question, stream=True))


def test_32_clients_of_which_8_leave_and_one_more_that_gets_429():
    questions = [f"problem {n}" for n in range(24)]
    alone = toy_reasoner().solve_many(questions)
    assert len({trace.text for trace in alone}) == 24
    backend = Held(rows=16)
    with serving(toy_reasoner(backend), max_requests=32) as served, ThreadPoolExecutor(24) as pool:
        leavers = [served.dial(f"running {n}", stream=n % 2 == 0) for n in range(4)]
        served.until_holding(4)
        replies = [pool.submit(content_of, served, q, n % 2) for n, q in enumerate(questions)]
        served.until_holding(28)
        leavers += [served.dial(f"waiting {n}", stream=n % 2 == 0) for n in range(4)]
        served.until_holding(32)
        with pytest.raises(openai.RateLimitError) as raised:
            served.ask("one too many")
        assert raised.value.response.headers["retry-after"]
        for line in leavers:
            line.close()
        served.until_holding(24)
        backend.going.set()
        assert [reply.result() for reply in replies] == [trace.text for trace in alone]
        served.until_holding(0)
        assert (backend.live, backend.widest) == ([], 16)
        assert backend.computed_tokens == sum(trace.usage.generated_tokens for trace in alone)

        backend.going.clear()  # all 32 places are free again
        lines = [served.dial(question) for question in ["again"] * 32]
        served.until_holding(32)
        for line in lines:
            line.close()


def test_clients_that_leave_free_the_real_engines_slots():
    engine = engine_for(tiny_model("llama", vocab_size=49152, eos_token_id=None), pool_tokens=4096)
    step, going = engine.step, threading.Semaphore(3)
    engine.step = lambda: step() if going.acquire(timeout=0.002) else []
    reasoner, pool = toy_reasoner(engine, prompt={"examples": []}), engine.scheduler.pool
    with serving(reasoner) as served:
        lines = [served.dial(f"What is {n} + 1?", stream=n % 2 == 0) for n in range(32)]
        served.until_holding(32)
        going.release(3)
        while pool.available > pool.capacity - 32:
            time.sleep(0.005)
        for line in lines:
            line.close()
        served.until_holding(0)
    assert pool.available == pool.capacity
    assert not (engine.scheduler.running or engine.scheduler.waiting)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("where", ["pass", "search"])
def test_a_failure_is_an_error_and_the_server_goes_on(where, stream, caplog):
    def fail_on(place, question):
        if where == place and question == "bad":
            raise RuntimeError("a private cause")
        return True

    recite = reciting("The answer is 4.")
    backend = Toy(lambda question, *rest: fail_on("pass", question) and recite(question, *rest))
    checks = [lambda question, reply, answer: fail_on("search", question)]
    with serving(toy_reasoner(backend, checks=checks)) as served:
        with pytest.raises(openai.APIError, match="the search failed") as raised:
            content_of(served, "bad", stream)
        assert served.ask("good").gov["answer"] == "4"
    assert "private" not in str(raised.value)
    assert "a private cause" in caplog.text


def test_shutdown_lets_searches_finish():
    backend = Held()
    with serving(toy_reasoner(backend)) as served, ThreadPoolExecutor() as pool:
        reply = pool.submit(served.ask, "problem 3")
        served.until_holding(1)
        served.stop()
        with pytest.raises(httpx.TransportError):
            served.until_holding(2)
        backend.going.set()
        assert reply.result().choices[0].message.content == toy_reasoner().solve("problem 3").text


def test_after_the_grace_searches_stop_where_they_are_and_the_queue_is_told():
    with serving(toy_reasoner(Held(rows=1)), grace=0) as served, ThreadPoolExecutor() as pool:
        running = pool.submit(served.ask, "ab")
        served.until_holding(1)
        waiting = pool.submit(served.ask, "ab")
        served.until_holding(2)
        served.stop()
        assert running.result().gov["stop"] == "interrupted"
        assert running.result().choices[0].finish_reason == "length"
        assert waiting.exception().status_code == 503


def test_the_command_serves_until_sigterm():
    script = (
        "import toy, gov.reasoner, gov.cli;"
        "gov.reasoner.Reasoner = lambda **settings: toy.toy_reasoner(**settings);"
        "gov.cli.main()"
    )
    command = [sys.executable, "-c", script, "serve", "--port", "0", "--max-tokens", "5"]
    with subprocess.Popen(command, cwd=TESTS, stderr=subprocess.PIPE) as child:
        try:
            url = child.stderr.readline().split()[-1].decode()
            assert url.startswith("http://127.0.0.1:")
            reply = httpx.post(f"{url}/chat/completions", json=body("ab"), trust_env=False)
            assert reply.json()["usage"]["completion_tokens"] == 5
        finally:
            child.send_signal(signal.SIGTERM)
        assert (child.stderr.read(), child.wait()) == (b"", 0)
