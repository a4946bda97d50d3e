"""`gov serve`"""

import signal
from typing import Annotated, Any

import typer

from gov.cli.options import with_settings
from gov.errors import require


@with_settings
def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    serve_key: Annotated[
        str | None, typer.Option(envvar="GOV_SERVE_KEY", help="The API key that clients must send.")
    ] = None,
    max_requests: Annotated[
        int, typer.Option(help="Running and waiting; any more get status 429.")
    ] = 128,
    token_cap: Annotated[
        int | None, typer.Option(help="The most a request can ask for. [default: --max-tokens]")
    ] = None,
    grace: Annotated[float, typer.Option(help="Seconds for searches to finish at shutdown.")] = 20,
    **settings: Any,
) -> None:
    """Answer OpenAI chat completion requests with governed searches."""
    from gov.cli.terminal import err, one_line
    from gov.reasoner import Reasoner
    from gov.server.options import ServerOptions

    options = ServerOptions(
        host=host,
        port=port,
        api_key=serve_key,
        max_requests=max_requests,
        token_cap=token_cap,
        grace=grace,
    )
    for module in ("fastapi", "uvicorn"):
        require(module, "serve")
    from gov.server.serving import Server

    server = Server(options)
    reasoner = Reasoner(**settings)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.stop())
    name = one_line(reasoner.backend.identity["model"])
    err.print(f"Serving {name} at {server.url}/v1", soft_wrap=True)
    server.run(reasoner)
