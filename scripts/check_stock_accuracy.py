"""Greedy accuracy of stock transformers with gov's prompt and grader, to set beside `cot`.

Prints one JSON line a batch, then the total. Batches are small because stock attention copies
its whole cache at every step. Rows leave a batch as they finish.
"""

import argparse
import copy
import json
import os

import torch
from transformers import AutoTokenizer

from gov.answers import conclusion
from gov.backends.local.build import load_model
from gov.backends.tokenizer import ChatTokenizer
from gov.data import load_problems
from gov.evaluation.attempts import is_right
from gov.settings import load_settings


def greedy(model, shared, cache, prompts, limit):
    """Continue prompts that all begin with `shared`, whose keys and values are in `cache`."""
    cache, end = copy.deepcopy(cache), model.generation_config.eos_token_id
    cache.batch_repeat_interleave(len(prompts))
    tails = [prompt[len(shared) :] for prompt in prompts]
    gaps = [max(map(len, tails)) - len(tail) for tail in tails]
    ids = torch.tensor([[end] * gap + [*tail] for gap, tail in zip(gaps, tails, strict=True)])
    mask = torch.cat(
        [
            torch.ones(len(ids), len(shared)),
            torch.arange(ids.shape[1]) >= torch.tensor(gaps)[:, None],
        ],
        1,
    ).long()
    replies, live = [[] for _ in prompts], torch.arange(len(prompts))
    while len(live) and len(replies[live[0]]) < limit:
        positions = (mask.cumsum(1) - 1)[:, -ids.shape[1] :]
        logits = model(ids, mask, positions, cache, logits_to_keep=1).logits
        ids = logits.argmax(-1)
        for row, token in zip(live, ids[:, 0].tolist(), strict=True):
            replies[row].append(token)
        if len(going := (ids[:, 0] != end).nonzero()[:, 0]) < len(live):
            cache.batch_select_indices(going)
        ids, live, mask = (
            ids[going],
            live[going],
            torch.nn.functional.pad(mask[going], (0, 1), value=1),
        )
    return [reply[:-1] if reply[-1] == end else [] for reply in replies]


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--rows", type=int, default=20)
    args = parser.parse_args()

    settings, problems = load_settings(model=args.model), load_problems(args.data, limit=args.limit)
    model, tokenizer = load_model(settings.model), AutoTokenizer.from_pretrained(settings.model)
    chat = ChatTokenizer(tokenizer, model.config.max_position_embeddings, ())
    prompts = {problem: settings.prompt.encode(problem.question, chat) for problem in problems}
    shared = os.path.commonprefix([*prompts.values()])[:-1]  # noqa: RUF071 (token ids, not paths)
    cache = model(torch.tensor([shared]), logits_to_keep=1).past_key_values
    problems.sort(key=lambda problem: len(prompts[problem]))
    right = 0
    for start in range(0, len(problems), args.rows):
        batch = problems[start : start + args.rows]
        replies = greedy(
            model, shared, cache, [prompts[p] for p in batch], settings.search.draft_tokens
        )
        texts = [tokenizer.decode(reply) for reply in replies]
        marks = {p.id: is_right(p, conclusion(t), t) for p, t in zip(batch, texts, strict=True)}
        right += sum(marks.values())
        print(json.dumps(marks), flush=True)
    print(json.dumps({"problems": len(problems), "accuracy": right / len(problems)}))


if __name__ == "__main__":
    main()
