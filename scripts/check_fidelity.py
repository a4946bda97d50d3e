"""Measures how far the tuned CPU path's predictions lie from stock transformers in bfloat16.

The engine writes greedy solutions to the embedded problems. Both then predict every token
of them. A profile may name its revision as `int8_revision` only if int8 passes here.
"""

import argparse
import json
from array import array

import torch

from gov.backends.local.build import build_engine, load_model
from gov.backends.local.options import EngineOptions
from gov.backends.local.scheduler import Span
from gov.backends.protocol import Request
from gov.data import load_problems
from gov.kinds.number.examples import PROMPT

MOST_KL, MOST_ENTROPY_ERROR = 0.005, 0.03


def entropy(logprobs):
    return -(logprobs.exp() * logprobs).sum(-1)


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--precision", default="int8", choices=["int8", "bfloat16"])
    parser.add_argument("--problems", type=int, default=12)
    args = parser.parse_args()

    engine = build_engine(args.model, EngineOptions(device="cpu", precision=args.precision))
    prompts = [
        PROMPT.encode(p.question, engine.tokenizer)
        for p in load_problems(None, limit=args.problems)
    ]
    replies = [engine.submit(Request(prompt, 128)) for prompt in prompts]
    while not all(reply.stop for reply in replies):
        engine.step()

    stock, rows = load_model(args.model).to(torch.bfloat16), []
    for prompt, reply in zip(prompts, replies, strict=True):
        ids, count = array("i", [*prompt, *(t.id for t in reply.tokens[:-1])]), len(reply.tokens)
        ours = engine.flat.logits([Span(ids, array("i", range(len(ids))), 0, count)]).log_softmax(
            -1
        )
        theirs = stock(torch.tensor([ids]), logits_to_keep=count).logits[0].float().log_softmax(-1)
        kl = (theirs.exp() * (theirs - ours)).sum(-1)
        same = (ours.argmax(-1) == theirs.argmax(-1)).float()
        rows.append(torch.stack([kl, (entropy(ours) - entropy(theirs)).abs(), same], 1))
    kl, error, agreement = torch.cat(rows).mean(0).tolist()
    passed = kl <= MOST_KL and error <= MOST_ENTROPY_ERROR
    measured = {"kl": kl, "entropy_error": error, "top1_agreement": agreement, "passed": passed}
    print(json.dumps({**engine.identity, "tokens": sum(map(len, rows)), **measured}))
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
