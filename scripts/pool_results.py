"""Prints one report over the problems of several `gov eval` folders.

It has the methods that every folder has, in the first folder's order.
"""

import argparse
from pathlib import Path

from gov.cli.show_report import show_report
from gov.evaluation.report import build_report
from gov.evaluation.results import Results

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--method", help="labels to compare, the first with the others")
args = parser.parse_args()

rows = {
    (row.method, f"{folder}/{row.problem}"): row
    for folder in args.folders
    for row in Results(folder).read()
}
problems = sorted({problem for _, problem in rows})
found = dict.fromkeys(args.method.split(",") if args.method else (label for label, _ in rows))
labels = [label for label in found if all((label, problem) in rows for problem in problems)]
results = (row.model_copy(update={"problem": problem}) for (_, problem), row in rows.items())
report = build_report(results, labels, problems, None)
show_report(report | {"folder": ", ".join(map(str, args.folders))})
