"""Renderers. Each reads a trace and nothing else."""
