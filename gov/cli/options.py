"""The flags that every command shares."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from gov.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead.")]

# Each setting's flag, type and help text.
_SHARED: dict[str, tuple[str, type, str]] = {
    "model": ("--model", str, "A hub id or a folder. [default: SmolLM2-1.7B-Instruct]"),
    "base_url": ("--base-url", str, "Run on this OpenAI-compatible server, such as vLLM."),
    "tokenizer": ("--tokenizer", str, "A hub id or a folder, if the model's name is neither."),
    "top_logprobs": ("--top-logprobs", int, "Log-probabilities a token from the server, 2 to 100."),
    "device": ("--device", str, "auto, cpu, cuda or cuda:N."),
    "config": ("--config", str, "A TOML file, or a preset: fast, balanced, thorough."),
    "profile": ("--profile", str, "A profile that gov calibrate wrote."),
    "entropy_threshold": ("--entropy-threshold", float, "Split above this, 0.1 to 0.5."),
    "max_depth": ("--max-depth", int, "Levels below the root, 3 to 20."),
    "max_breadth": ("--max-breadth", int, "Children of a node, 3 to 10."),
    "selection_strategy": ("--strategy", str, "TopK or Cluster."),
    "max_tokens": ("--max-tokens", int, "Generated tokens for one problem."),
    "max_seconds": ("--max-seconds", float, "Seconds for one problem."),
    "seed": ("--seed", int, "The same seed gives the same draws."),
}


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared flags. Those that the user set arrive in its `**settings`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(flag, help=text)],
        )
        for name, (flag, kind, text) in _SHARED.items()
    ]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name in values.keys() - _SHARED.keys():  # the settings check their own ranges
            if isinstance(values[name], int) and abs(values[name]) > sys.maxsize // 2:
                raise InputError(f"--{name.replace('_', '-')} is far too large")
        command(**{k: v for k, v in values.items() if v is not None or k not in _SHARED})

    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
    return run
