from tiny import tiny_model, tokenizer

from gov.backends.local.build import build_engine
from gov.backends.local.options import EngineOptions
from gov.backends.protocol import Token
from gov.governors.budget import UNLIMITED
from gov.search.coroutines import together
from gov.search.driver import Driver, Job
from gov.search.sampler import Draft, Sampler


def run(engine, search):
    job = Job(search, UNLIMITED.ledger())
    list(Driver(engine, list).run([job]))
    return job.outcome(), job.ledger.tokens


def ids(tokens):
    return [token.id for token in tokens]


def test_a_trial_forks_from_any_token_and_leaves_its_row_alone():
    options = EngineOptions(device="cpu", speculate=False)
    engine = build_engine(
        tiny_model("llama", vocab_size=len(tokenizer())), options, tokenizer=tokenizer()
    )
    engine.tokenizer.end_ids = frozenset()
    sampler = Sampler(engine.tokenizer, (1, 5, 6, 7), limit=24)
    whole, _ = run(engine, sampler.generate())
    cue = engine.tokenizer.encode_after(whole.tokens[:5], " So:")
    expected, _ = run(engine, sampler.generate([*whole.tokens[:5], *cue]))
    engine.forget()

    start, _ = run(engine, sampler.generate(until=lambda _, tokens: len(tokens) == 12))
    before = engine.computed_tokens
    both = together([sampler.generate(start.tokens), sampler.trial(start.tokens[:5], " So:", 3)])
    (rest, trial), counted = run(engine, both)
    assert ids(rest.tokens) == ids(whole.tokens)
    assert ids(trial) == ids(expected.tokens[5 + len(cue) :][:3])
    assert counted == 12 + 3
    assert engine.computed_tokens - before <= 12 + len(cue) + 2  # the prefix is not computed again


def test_a_draft_has_spans_of_thinking_and_reply():
    draft = Draft(tuple(Token(0, text, None) for text in ("<think>", "Hmm.", "</think>", "Four.")))
    start, end, reply, finished = draft.spans
    assert (draft.text[start:end], draft.text[reply:], finished) == ("Hmm.", "Four.", True)
    assert not Draft(draft.tokens[:2]).spans.finished
