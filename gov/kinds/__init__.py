"""Kinds of answer. Each knows how to ask for its answers, and to read, compare and check them."""
