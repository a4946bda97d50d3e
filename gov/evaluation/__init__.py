"""Benchmarks: baselines, ablations, results, reports and calibration."""
