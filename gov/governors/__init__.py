"""The two governors and the budget. Each works on its own."""
