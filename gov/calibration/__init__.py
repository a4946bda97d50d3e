"""Fits a model's profile to a set of problems."""
