"""Runs the server until it is told to stop."""

import math
import socket
import threading
import time

import uvicorn

from gov.errors import InputError
from gov.reasoner import Reasoner
from gov.server.app import build_app
from gov.server.options import ServerOptions
from gov.server.queue import RequestQueue

_LAST_WRITES = 15  # seconds after the grace, for clients to take their replies


class Server:
    """Takes its port at once, so that a busy one is known before a model is loaded."""

    def __init__(self, options: ServerOptions) -> None:
        self._options, self._deadline = options, math.inf
        ipv6, address = ":" in options.host, (options.host, options.port)
        try:
            family = socket.AF_INET6 if ipv6 else socket.AF_INET
            self._listener = socket.create_server(address, family=family, backlog=2048)
        except OSError as error:
            raise InputError(f"cannot listen: {error.strerror}") from error
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"[{options.host}]" if ipv6 else options.host
        self.url = f"http://{host}:{self._listener.getsockname()[1]}"

    def run(self, reasoner: Reasoner) -> None:
        """Serve until stopped. The engine stays on this thread, with its threads and device."""
        queue = RequestQueue(reasoner)
        config = uvicorn.Config(
            build_app(queue, reasoner, self._options),
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=math.ceil(self._options.grace) + _LAST_WRITES,
        )
        http = uvicorn.Server(config)
        thread = threading.Thread(target=http.run, args=([self._listener],), daemon=True)
        thread.start()
        while thread.is_alive() or any(queue.load().values()):
            http.should_exit = self._deadline < math.inf
            queue.step(closing=time.monotonic() >= self._deadline)

    def stop(self) -> None:
        """Take no more requests, and let the rest finish within the grace. Twice cuts it short."""
        grace = self._options.grace if self._deadline == math.inf else 0
        self._deadline = time.monotonic() + grace
