"""Records a model's replies to gov's own questions, for bench_cuda.py to replay.

Each line has a question and its replies, the greedy one first. A reply is its text, and for each
token its length in characters and its entropy in hundredths of a nat.
"""

import argparse
import json
from pathlib import Path

from gov.backends.protocol import Request
from gov.backends.sampling import GREEDY
from gov.data import load_problems
from gov.settings import DEFAULT_MODEL, load_settings
from gov.settings.loading import load_backend
from gov.tasks.context import Context

RECORDING = Path(__file__).with_name("cuda_replies.jsonl")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--questions", type=int, default=40)
    parser.add_argument("--replies", type=int, default=10)
    parser.add_argument("--tokens", type=int, default=192, help="longer replies are left out")
    args = parser.parse_args()

    settings = load_settings(model=args.model, device="cpu")
    engine, lines = load_backend(settings), []
    context = Context(settings, engine.tokenizer, engine.identity)
    asked = {}
    for problem in load_problems(None, limit=args.questions):
        prompt = context.sampler(problem.question).prompt
        asked[problem] = [
            engine.submit(Request(prompt, args.tokens, (), settings.sampling if n else GREEDY, n))
            for n in range(args.replies)
        ]
    for problem, drafts in asked.items():
        while not all(draft.stop for draft in drafts):
            engine.step()
        replies = [
            [d.text, [len(t.text) for t in d.tokens], [round(100 * t.entropy) for t in d.tokens]]
            for d in drafts
            if d.stop == "end"
        ]
        if replies:
            line = {"model": args.model, "question": problem.question, "replies": replies}
            lines.append(json.dumps(line, separators=(",", ":")) + "\n")
    RECORDING.write_text("".join(lines))


if __name__ == "__main__":
    main()
