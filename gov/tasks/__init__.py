"""The built-in tasks. Each tells the loop what to draft, what to split and how to combine."""
