"""The backend for an OpenAI-compatible model server."""
