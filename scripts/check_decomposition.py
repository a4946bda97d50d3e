"""How `decompose` treats atomic, compound and subjective tasks. Generations are replayed."""

import argparse
import json
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from gov import Reasoner
from gov.evaluation.worker import replaying
from gov.search.driver import Driver, Job
from gov.search.loop import expand
from gov.tasks.decompose.task import Decompose
from gov.viewer import to_markdown


def figures(traces):
    leaves = [node for trace in traces for node in trace.nodes if not trace.children(node)]
    depths = [max(node.depth for node in trace.nodes) for trace in traces]
    unresolved = [trace.status == "unresolved" for trace in traces]
    return {
        "tasks": len(traces),
        "confident_at_root": sum(trace.tree[0].reason == "confident" for trace in traces),
        "split": sum(depth > 0 for depth in depths),
        "unresolved_within_two_levels": sum(
            open_ and depth <= 2 for open_, depth in zip(unresolved, depths, strict=True)
        ),
        "leaves": Counter(leaf.reason for leaf in leaves),
        "depths": Counter(depths),
        "stops": Counter(trace.stop for trace in traces),
        "repeated_ancestors": sum(map(repeated_ancestors, traces)),
        "tokens": sum(trace.usage.generated_tokens for trace in traces) / len(traces),
    }


def repeated_ancestors(trace):
    """To the letter, and so apart from the governor's own rule."""
    above = {None: []}
    for node in trace.nodes:
        above[node.id] = [*above[node.parent], node.text.casefold().strip(" .?")]
    return sum(line[-1] in line[:-1] for line in above.values() if line)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="lines of JSON with a class and a task")
    parser.add_argument("--model")
    parser.add_argument("--show", action="store_true", help="print every plan")
    args = parser.parse_args()

    rows = [json.loads(line) for line in args.tasks.read_text("utf-8").splitlines()]
    reasoner = Reasoner(args.model)
    context, settings = reasoner.decompose_context, reasoner.decompose_context.settings

    def job(task):
        ledger = settings.decompose.budget(settings.budget).ledger()
        return Job(expand(Decompose(context, task, ledger), settings.depth), ledger)

    jobs, by_class = [job(row["task"]) for row in rows], defaultdict(list)
    select = partial(settings.breadth.select_many, embed=reasoner.embed)
    list(Driver(replaying(reasoner), select).run(jobs))
    for row, done in zip(rows, jobs, strict=True):
        by_class[row["class"]].append(done.outcome())
        if args.show:
            print(to_markdown(done.outcome()))
    print(json.dumps({name: figures(own) for name, own in by_class.items()}, indent=1))


if __name__ == "__main__":
    main()
