from dataclasses import replace

from tiny import run
from toy import Toy

from gov.backends.protocol import Request
from gov.backends.replay import Replay
from gov.backends.sampling import Sampling


def replay(tmp_path, revision="1"):
    toy = Toy()
    toy.identity["revision"] = revision
    request = Request(
        toy.tokenizer.encode_chat([{"content": "ab"}]), 100, sampling=Sampling(), seed=3
    )
    return Replay(toy, tmp_path / "store"), request


def seen(generation):
    return generation.stop, [
        (t.id, t.text, round(t.entropy, 5), t.logprob) for t in generation.tokens
    ]


def test_a_stored_reply_serves_any_request_along_it(tmp_path):
    backend, request = replay(tmp_path)
    [whole] = run(backend, [request])
    backend, _ = replay(tmp_path)
    middle = replace(
        request, prefix=tuple(whole.tokens[:5]), until=lambda text, tokens: len(tokens) == 9
    )
    again, part = run(backend, [request, middle])
    assert seen(again) == seen(whole)
    assert (seen(part), part.cost) == (("until", seen(whole)[1][:9]), 4)
    assert (backend.computed_tokens, backend.replayed_tokens) == (0, whole.cost + 4)


def test_a_reply_that_was_cut_short_goes_on_from_there(tmp_path):
    backend, request = replay(tmp_path)
    run(backend, [replace(request, max_tokens=7)])
    [whole], [again] = run(backend, [request]), run(backend, [request])
    assert backend.computed_tokens == whole.cost
    assert seen(whole) == seen(again) == seen(run(replay(tmp_path, "2")[0], [request])[0])


def test_nothing_is_replayed_for_another_seed_sampling_or_model(tmp_path):
    backend, request = replay(tmp_path)
    run(backend, [request])
    run(backend, [replace(request, seed=4), replace(request, sampling=Sampling(top_k=2))])
    others = [replay(tmp_path, revision)[0] for revision in ("2", "", "")]
    for other in others:
        run(other, [request])
    assert [each.replayed_tokens for each in (backend, *others)] == [0] * 4
