"""Problems from a benchmark, a user's file or the embedded set, and other tools' outputs."""

from gov.data.outputs import Output, load_outputs
from gov.data.problems import Problem, load_problems

__all__ = ["Output", "Problem", "load_outputs", "load_problems"]
