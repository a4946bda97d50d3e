"""What every backend promises a search: the local engine, the mocks and a real llama-server."""

import os

import numpy as np
import pytest
from servers import Llama, Mock, remote
from tiny import engine_for, run, tiny_model, tokenizer
from toy import toy_reasoner

from gov.backends.protocol import Request, text_of
from gov.backends.sampling import TOP, Sampling, draw, head_entropy

QUESTION = "Ann has 3 pens and gets 4 more. How many has she now?"
WARM = Sampling(temperature=1.5)


@pytest.fixture(scope="module", params=["local", "vllm", "sglang", "llamacpp", "llama-server"])
def served(request, tmp_path_factory):
    """A backend, and a function that gives its server's own count of generated tokens."""
    if request.param == "local":
        yield engine_for(tiny_model("llama", vocab_size=len(tokenizer())), rows=4), None
        return
    real = request.param == "llama-server"
    if real and not all(map(os.environ.get, Llama.VARIABLES)):
        pytest.skip(f"needs llama-server and a GGUF: set {' and '.join(Llama.VARIABLES)}")
    with Llama(tmp_path_factory.mktemp("llama") / "log") if real else Mock(request.param) as server:
        yield remote(server, concurrency=4), server.generated


@pytest.fixture
def backend(served):
    return served[0]


@pytest.fixture
def prompt(backend):
    return backend.tokenizer.encode_chat([{"role": "user", "content": QUESTION}])


def ids(generation):
    return [token.id for token in generation.tokens]


@pytest.mark.parametrize("sampling", [Sampling(temperature=0), WARM, Sampling(top_k=2)])
def test_each_token_is_the_seeded_draw_from_its_own_head(backend, prompt, sampling):
    [reply] = run(backend, [Request(prompt, 10, sampling=sampling, seed=5)])
    assert (reply.stop, reply.cost, reply.error) == ("length", 10, None)
    assert reply.text == text_of(reply.tokens) == tokenizer().decode(ids(reply))
    for at, token in enumerate(reply.tokens):
        assert token.id == draw(token.source, sampling, 5, at)
        assert len(set(token.source.ids)) == len(token.source.logprobs) == TOP
        assert (np.diff(token.source.logprobs) <= 0).all() and token.logprob < 0
        assert token.entropy > head_entropy(token.source.logprobs) - 1e-4 > -1e-4


def test_one_token_gives_a_head_that_sampling_leaves_alone(backend, prompt):
    cold, warm = run(backend, [Request(prompt, 1), Request(prompt, 1, sampling=WARM)])
    assert cold.cost == warm.cost == len(cold.tokens) == len(warm.tokens) == 1
    assert warm.tokens[0].entropy == pytest.approx(cold.tokens[0].entropy, abs=0.1)
    assert backend.tokenizer.piece((), int(cold.tokens[0].source.ids[0])) == cold.text


def test_a_reply_continues_from_its_own_prefix(backend, prompt):
    [whole] = run(backend, [Request(prompt, 6)])
    [rest] = run(backend, [Request(prompt, 3, tuple(whole.tokens[:3]))])
    assert (ids(rest), rest.text, rest.cost) == (ids(whole), whole.text, 3)


def test_a_reply_continues_from_written_text(backend, prompt):
    written = tuple(backend.tokenizer.encode_after((), "So 6 ÷ 2 ="))
    [reply] = run(backend, [Request(prompt, 2, written)])
    assert reply.text.startswith("So 6 ÷ 2 =") and len(reply.tokens) == len(written) + 2


def test_characters_that_span_tokens_stay_whole(backend):
    prompt = tuple(tokenizer().encode("😀" * 6))
    [reply] = run(backend, [Request(prompt, 16, until=lambda text, _: len(text) >= 2)])
    assert reply.stop == "until" and reply.text == tokenizer().decode(ids(reply))
    assert all(token.entropy > 0 for token in reply.tokens)


def test_until_stops_at_its_token(backend, prompt):
    [reply] = run(backend, [Request(prompt, 12, until=lambda _, tokens: len(tokens) == 3)])
    assert (reply.stop, len(reply.tokens)) == ("until", 3) and 3 <= reply.cost <= 12


def test_more_requests_than_room_are_each_served_once(backend, prompt):
    replies = [backend.submit(Request(prompt, 1 + n % 3, (), WARM, n)) for n in range(7)]
    assert not backend.has_room
    stopped = []
    while not all(reply.stop for reply in replies):
        stopped += backend.step()
    assert sorted(map(id, stopped)) == sorted(map(id, replies)) and backend.has_room
    assert [reply.cost for reply in replies] == [1 + n % 3 for n in range(7)]
    assert len({reply.text for reply in replies}) > 3


def test_a_cancelled_reply_stays_as_it_was(backend, prompt):
    reply, other = backend.submit(Request(prompt, 12)), backend.submit(Request(prompt, 12))
    backend.step()
    backend.cancel(reply)
    before = reply.text, reply.cost
    while not other.stop:
        assert not any(stopped is reply for stopped in backend.step())
    backend.cancel(reply)
    assert (reply.stop, reply.text, reply.cost) == ("cancelled", *before) and reply.cost <= 12


def test_a_request_that_cannot_fit_is_refused(backend, prompt):
    for request in (Request((), 1), Request(prompt, 0), Request(prompt, backend.tokenizer.context)):
        with pytest.raises(ValueError, match="fits the context"):
            backend.submit(request)


@pytest.mark.parametrize("budget", [1, 9, 60])
def test_a_search_keeps_its_budget_and_counts_as_the_server_does(served, budget):
    backend, generated = served
    reasoner = toy_reasoner(backend, max_tokens=budget, draft_tokens=24, prompt={"examples": []})
    before = generated and generated()
    spent = reasoner.solve(QUESTION).usage.generated_tokens
    assert 0 < spent <= budget
    assert not generated or generated() - before == spent
