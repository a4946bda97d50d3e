"""Analyses model output as plain text: its thinking, steps and arithmetic. It needs no torch."""
