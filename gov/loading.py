"""Makes the backend that the settings name."""

from typing import Any

from gov.backends.protocol import Backend
from gov.settings import Settings


def load_backend(settings: Settings, model: Any = None, tokenizer: Any = None) -> Backend:
    from gov.backends.local.build import build_engine

    source = settings.model if model is None else model
    return build_engine(
        source, settings.engine, tokenizer=tokenizer, int8_revision=settings.int8_revision
    )
