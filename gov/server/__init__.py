"""An OpenAI-compatible endpoint. Needs the `serve` extra."""
