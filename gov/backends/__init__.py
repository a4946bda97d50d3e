"""Where tokens and embeddings come from."""
