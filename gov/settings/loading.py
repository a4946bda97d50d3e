"""Makes the backend that the settings name."""

from pathlib import Path
from typing import Any

from gov.backends.protocol import Backend
from gov.errors import InputError
from gov.settings.schema import Settings


def load_backend(settings: Settings, model: Any = None, tokenizer: Any = None) -> Backend:
    tokenizer = settings.tokenizer if tokenizer is None else tokenizer
    if settings.remote.base_url:
        from gov.backends.remote.build import connect

        if model is not None:
            raise InputError("give a loaded model or base_url, not both")
        return connect(settings.model, settings.remote, tokenizer)

    from gov.backends import hub
    from gov.backends.local.build import build_engine

    if isinstance(tokenizer, str | Path):
        tokenizer = hub.load_tokenizer(hub.locate(str(tokenizer), weights=False))
    source = settings.model if model is None else model
    return build_engine(
        source, settings.engine, tokenizer=tokenizer, int8_revision=settings.int8_revision
    )
