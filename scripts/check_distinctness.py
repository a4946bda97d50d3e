"""Counts the breadth governor's mistakes on files of labelled pairs.

python scripts/check_distinctness.py [FILE ...]
"""

import json
import sys
from pathlib import Path

from gov import BreadthGovernor

CASES = Path(__file__).parent.parent / "tests" / "cases"


def main():
    for path in map(Path, sys.argv[1:] or sorted(CASES.glob("distinctness*.jsonl"))):
        pairs = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        merges = {False: [], True: []}
        for pair in pairs:
            merged = len(BreadthGovernor().select([pair["a"], pair["b"]]).kept) == 1
            merges[pair["duplicate"]].append(merged)
            if merged != pair["duplicate"]:
                mistake = "merged" if merged else "missed"
                print(f"  {mistake}: {pair['a'][-60:]!r} | {pair['b'][-60:]!r}")
        different, same = (f"{sum(found)} of {len(found)}" for found in merges.values())
        print(f"{path.name}: {different} different pairs merge, and {same} duplicates")


if __name__ == "__main__":
    main()
