"""Generated tokens a second through `gov serve`, as a share of `solve_many`'s.

Both get the same questions and an empty cache. The clients use the official library over loopback,
half of them streaming. Some first send one more question and hang up on it. What the engine spent
on those is not counted, and the clients run in this process, so both weigh against the server.
Below float32, rounding depends on the batch, so some texts differ between the two.

With --refusals it instead times a short request, alone and beside over-long ones, against the
`gov serve` of the current folder in a process of its own.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai

from gov import Reasoner
from gov.data import load_problems
from gov.server.options import ServerOptions
from gov.server.serving import Server

PATIENCE = 2  # seconds before a client that leaves does so


def ask(client, question, **options):
    messages = [{"role": "user", "content": question}]
    return client.chat.completions.create(model="gov", messages=messages, **options)


def solved(client, question, stream):
    """The reply's text and generated tokens."""
    if not stream:
        reply = ask(client, question)
        return reply.choices[0].message.content, reply.usage.completion_tokens
    *chunks, last = ask(client, question, stream=True, stream_options={"include_usage": True})
    return "".join(c.choices[0].delta.content or "" for c in chunks), last.usage.completion_tokens


def leave(client, question):
    with ask(client, question, stream=True):
        time.sleep(PATIENCE)


def run_clients(server, questions, abandoned, count):
    try:
        direct = openai.DefaultHttpxClient(trust_env=False)
        client = openai.OpenAI(
            base_url=f"{server.url}/v1", api_key="none", max_retries=0, http_client=direct
        )
        client.models.list()
        started = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            leavers = [pool.submit(leave, client, question) for question in abandoned]
            replies = [pool.submit(solved, client, q, n % 2) for n, q in enumerate(questions)]
        seconds = time.perf_counter() - started
        for leaver in leavers:
            leaver.result()
        health = httpx.get(f"{server.url}/health", trust_env=False).json()
        return [reply.result() for reply in replies], seconds, health
    finally:
        server.stop()


def rate(replies, seconds):
    tokens = sum(count for _, count in replies)
    return {"tokens": tokens, "seconds": round(seconds, 1), "tokens_per_second": tokens / seconds}


def chat(*turns, **options):
    messages = [{"role": "user", "content": turn} for turn in turns]
    return json.dumps({"messages": messages, **options}).encode()


def beside_refusals(url, repeats):
    """The short request's seconds, alone and while each kind of over-long one is refused."""
    http = httpx.Client(headers={"Content-Type": "application/json"}, trust_env=False, timeout=120)

    def post(body, status):
        started = time.perf_counter()
        assert http.post(f"{url}/chat/completions", content=body).status_code == status
        return time.perf_counter() - started

    # Each is new, because the engine remembers what it has predicted.
    short = (chat(f"What is {n} * 12?", max_tokens=24) for n in range(100, 1000))
    # 500 kB is just under what a context of 8,192 tokens refuses by length alone.
    long = {
        "3 MB": chat("word " * 600_000),
        "500 kB of digits": chat("12345" * 100_000),
        "500 kB of special tokens": chat("<|im_end|>" * 50_000),
        "5,000 turns": chat(*["12345" * 20] * 5000),
    }
    post(next(short), 200)
    usual = statistics.median(post(next(short), 200) for _ in range(3 * repeats))
    report = {"alone": {"seconds": round(usual, 3)}}
    with ThreadPoolExecutor(1) as other:
        for name, body in long.items():
            times = []
            for _ in range(repeats):
                refused = other.submit(post, body, 400)
                times.append((post(next(short), 200), refused.result()))
            seconds, refusing = zip(*times, strict=True)
            report[name] = {
                "median_ratio": round(statistics.median(seconds) / usual, 2),
                "worst_ratio": round(max(seconds) / usual, 2),
                "seconds_to_refuse": round(statistics.median(refusing), 3),
            }
    return report


def time_refusals(model, repeats):
    command = [sys.executable, "-m", "gov", "serve", "--port", "0"]
    command += ["--model", model] if model else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
            return beside_refusals(url, repeats)
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="gsm8k")
    parser.add_argument("--refusals", type=int, metavar="REPEATS")
    parser.add_argument("--model")
    parser.add_argument("--precision")
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--limit", type=int, default=40, help="questions that are answered")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--leavers", type=int, default=4, help="further questions, hung up on")
    args = parser.parse_args()
    if args.refusals:
        print(json.dumps(time_refusals(args.model, args.refusals)))
        return

    rows = [p.question for p in load_problems(args.data, limit=args.limit + args.leavers)]
    abandoned, questions = rows[: args.leavers], rows[args.leavers :]
    reasoner = Reasoner(args.model, precision=args.precision, max_tokens=args.max_tokens)
    reasoner.solve("What is 12 * 12?")
    reasoner.embed(["warm"])

    reasoner.backend.forget()
    started = time.perf_counter()
    direct = [(t.text, t.usage.generated_tokens) for t in reasoner.solve_many(questions)]
    batch = rate(direct, time.perf_counter() - started)

    reasoner.backend.forget()
    server = Server(ServerOptions(port=0, max_requests=args.clients + args.leavers))
    with ThreadPoolExecutor(1) as aside:
        clients = aside.submit(run_clients, server, questions, abandoned, args.clients)
        server.run(reasoner)
    replies, seconds, health = clients.result()
    served, pool = rate(replies, seconds), reasoner.backend.scheduler.pool
    report = {
        "solve_many": batch,
        "serve": served,
        "ratio": served["tokens_per_second"] / batch["tokens_per_second"],
        "replies": len(replies),
        "same_text": sum(a[0] == b[0] for a, b in zip(direct, replies, strict=True)),
        "requests_left": health["running"] + health["waiting"],
        "slots_held": int(pool.capacity - pool.available),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
