"""The governors for searches that users define."""
