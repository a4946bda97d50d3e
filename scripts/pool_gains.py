"""gov's accuracy less the best baseline's at equal tokens, pooled over `gov eval` folders."""

import sys
from collections import defaultdict
from pathlib import Path

from gov.evaluation.report import PEERS, curve
from gov.evaluation.results import Results
from gov.evaluation.statistics import pooled_gain


def curves(folder):
    rows = defaultdict(list)
    for row in sorted(Results(Path(folder)).read(), key=lambda row: row.problem):
        rows[row.method].append(row)
    families = ([own for m, own in rows.items() if m.partition(":")[0] == name] for name in PEERS)
    return curve([rows["gov"]]), [curve(family) for family in families if family]


if __name__ == "__main__":
    print(pooled_gain([curves(folder) for folder in sys.argv[1:]]) if sys.argv[1:] else __doc__)
