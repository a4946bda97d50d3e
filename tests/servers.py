"""Model servers on loopback: a mock with each real one's habits, and llama-server itself."""

import contextlib
import functools
import json
import math
import os
import random
import re
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from tiny import SMALL, tokenizer

from gov.settings import load_settings
from gov.settings.loading import load_backend

SCRIPT = "She has 3 + 4 = 7 pens.\nThe answer is 7."
END = 2
DROP = "drop"  # as a fault: do the work, then close the connection without a reply


def remote(server, **settings):
    settings = {"base_url": server.url, "model": SMALL, **settings}
    return load_backend(load_settings(**settings), tokenizer=tokenizer())


@functools.cache
def spelling(token):
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    name = "" if token == END else tokenizer().convert_ids_to_tokens(token)
    return bytes(byte_of[letter] for letter in name)


def text(ids):
    return b"".join(map(spelling, ids)).decode(errors="replace")


class Mock(ThreadingHTTPServer):
    """Recites `script` as its likeliest reply, with seeded doubt about each token.

    `faults` are used up one a completion: a status, DROP, or a function of the reply's body.
    `change` is such a function for every completion.
    """

    request_queue_size = 64

    def __init__(self, shape="vllm", script=SCRIPT, change=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.shape, self.change = shape, change
        self.script = [*tokenizer().encode(script), END]
        self.cards = [{"id": SMALL, "owned_by": shape, "max_model_len": 1000}]
        self.faults, self.bodies, self.headers, self.counts = [], [], [], []
        self.gate = threading.Event()  # completions wait while it is clear
        self.gate.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.gate.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients leave on purpose."""

    def generated(self):
        return sum(self.counts)

    def head(self, ids):
        """30 tokens with their log-probabilities, likeliest first."""
        turns = [at + 4 for at, token in enumerate(ids) if token == 1]  # "assistant\n" is 3 more
        at = len(ids) - turns[-1] if turns else len(ids) % 3
        dice, best = random.Random(repr(ids)), self.script[min(at, len(self.script) - 1)]
        others = range(32, 42) if text([best]).isdigit() else range(1000, 1010)
        others = [*dice.sample(others, 10), *range(2000, 2030)]
        chance = dice.uniform(0.7, 0.99)
        rest = [(1 - chance) * 0.2 * 0.8**rank for rank in range(29)]
        tokens = [best, *(token for token in others if token != best)]
        return [(t, math.log(p)) for t, p in zip(tokens, [chance, *rest], strict=False)]

    def complete(self, body):
        ids, heads = [], []
        while len(ids) < body["max_tokens"] and END not in ids:
            heads.append(self.head(body["prompt"] + ids)[: body["logprobs"]])
            ids.append(int(next(iter(body.get("logit_bias", [heads[-1][0][0]])))))
        choice = {"text": text(ids), "finish_reason": "stop" if END in ids else "length"}
        choice |= _entries(ids, heads) if self.shape == "llamacpp" else self._tables(ids, heads)
        usage = {"prompt_tokens": len(body["prompt"]), "completion_tokens": len(ids)}
        return {"choices": [choice], "usage": usage}

    def _tables(self, ids, heads):
        name = "token_id:{}".format if self.shape == "vllm" else tokenizer().decode
        tables = [dict(reversed([(name(token), p) for token, p in head])) for head in heads]
        return {"token_ids": ids, "logprobs": {"tokens": [*map(name, ids)], "top_logprobs": tables}}


def _entries(ids, heads):
    """llama.cpp's: a token that leaves a character unfinished gets no entry."""

    def entry(token, logprob, spelt):
        return {"id": token, "token": text([token]), "bytes": [*spelt], "logprob": logprob}

    content, held = [], b""
    for token, head in zip(ids, heads, strict=True):
        held += spelling(token)
        if not re.search(
            rb"([\xc0-\xff]|[\xe0-\xff][\x80-\xbf]|[\xf0-\xff][\x80-\xbf]{2})\Z", held
        ):
            top = [entry(other, p, spelling(other)) for other, p in head]
            content.append(entry(token, dict(head).get(token, -30), held) | {"top_logprobs": top})
            held = b""
    return {"logprobs": {"content": content} if content else None}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        self.server.headers.append(self.headers)
        found = self.path == "/v1/models"
        self._send(200 if found else 404, {"data": self.server.cards} if found else {})

    def do_POST(self):
        mock = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        mock.bodies.append(body)
        mock.headers.append(self.headers)
        fault = mock.faults.pop(0) if mock.faults else mock.change
        mock.gate.wait()
        if isinstance(fault, int):
            return self._send(fault, {"error": {"message": f"no\n{self.headers['authorization']}"}})
        reply = mock.complete(body)
        mock.counts.append(reply["usage"]["completion_tokens"])
        self.close_connection = fault == DROP
        return None if fault == DROP else self._send(200, (fault and fault(reply)) or reply)

    def _send(self, status, body):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.send_header("location", "/elsewhere")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Llama:
    """The program in GOV_TEST_LLAMA_SERVER, on SmolLM2-135M-Instruct in GOV_TEST_GGUF."""

    VARIABLES = ("GOV_TEST_LLAMA_SERVER", "GOV_TEST_GGUF")

    def __init__(self, log):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        program, model = (os.environ[name] for name in self.VARIABLES)
        flags = f"--host 127.0.0.1 --port {port} -t 1 -np 4 -c 4096".split()
        self.url, self._log = f"http://127.0.0.1:{port}/v1", log
        with log.open("w") as out:
            self._process = subprocess.Popen([program, "-m", model, *flags], stdout=out, stderr=out)

    def __enter__(self):
        while self._process.poll() is None:
            with contextlib.suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/health").is_success:
                    return self
            time.sleep(0.1)
        raise RuntimeError(self._log.read_text())

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def generated(self):
        """By its own log, once it is idle."""
        for _ in range(2):
            while any(s["is_processing"] for s in httpx.get(f"{self.url[:-3]}/slots").json()):
                time.sleep(0.1)
            time.sleep(0.2)
        log = self._log.read_text(errors="replace")
        return sum(map(int, re.findall(r"(?<!prompt) eval time =.*?/ +(\d+) tokens", log)))
