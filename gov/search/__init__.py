"""The expansion loop and what it works on. Nothing here imports torch."""
