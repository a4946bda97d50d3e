"""Spreads an evaluation over Ray workers."""
