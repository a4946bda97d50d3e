"""Loads problems from a benchmark, a file or the built-in set, and other tools' outputs."""

from gov.data.layout import Columns
from gov.data.outputs import Output, load_outputs
from gov.data.problems import Dataset, Problem, load_dataset, load_problems

__all__ = [
    "Columns",
    "Dataset",
    "Output",
    "Problem",
    "load_dataset",
    "load_outputs",
    "load_problems",
]
