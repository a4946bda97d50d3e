"""Runs the GPU tests, then times gov beside transformers, in under 8 minutes with no download.

Weights are seeded and random, in real shapes, unless --model names a model. One 300-token prompt is
shared by all rows; each row then decodes greedily, with speculation off. Every part has its own
process and time limit, so one that fails or hangs costs only its own figures.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
SECONDS = 470
KEPT_FOR_EACH = 35  # seconds that a part must leave for each part after it
TARGETS = {"1.7b": 4, "8b": 2}  # times the faster of transformers' two


def run_part(command, seconds, environment):
    """What it printed, and whether it ended well."""
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=seconds, env=environment)
    except subprocess.TimeoutExpired as late:
        return f"{(late.stdout or b'').decode()}\nstopped after {seconds:.0f} s\n", False
    return done.stdout.decode(), done.returncode == 0


def cell(value, form=",.0f"):
    return "-" if value is None else format(value, form)


def ratio(above, below):
    return above / below if above and below else None


def print_table(shape, figures):
    print(
        f"\n{shape}: tokens a second, and milliseconds a step. Target: {TARGETS.get(shape, '-')}x"
    )
    names = "rows|gov|generate|continuous|speed-up|step|pass|bound|step / bound"
    print(f"| {names.replace('|', ' | ')} |\n{'|---' * 9}|")
    for rows in sorted({f["rows"] for f in figures if "rows" in f}):
        row = {k: v for f in figures if f.get("rows") == rows for k, v in f.items()}
        peers = [row.get("generate"), row.get("continuous")]
        cells = [cell(value) for value in (rows, row.get("gov"), *peers)]
        cells.append(cell(ratio(row.get("gov"), all(peers) and max(peers)), ".1f"))
        cells += [cell(row.get(name), ".2f") for name in ("step_ms", "pass_ms", "bound_ms")]
        cells.append(cell(ratio(row.get("step_ms"), row.get("bound_ms")), ".2f"))
        print(f"| {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a hub id or a folder: use its real weights")
    parser.add_argument("--tiny", action="store_true", help="try the script itself, on the CPU")
    parts = ["tests", "gov", "search", "peers"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--out", type=Path, help="a JSON file for the figures")
    args = parser.parse_args()

    deadline = time.monotonic() + SECONDS
    shapes = ["tiny"] if args.tiny else [args.model] if args.model else list(TARGETS)
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUNBUFFERED": "1"}
    paths = [str(HERE.parent / "tests"), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if not args.model:
        environment["HF_HUB_OFFLINE"] = "1"
    jobs = [
        (part, shape)
        for part in parts
        if part in args.only
        for shape in (shapes if part in ("gov", "peers") else shapes[:1])
    ]
    figures, failed = [], []
    for index, (part, shape) in enumerate(jobs):
        command, own = [sys.executable, str(HERE / "cuda_workloads.py"), part, shape], {}
        if part == "tests":
            tests = HERE.parent / "tests/backends/local/test_cuda.py"
            command = [sys.executable, "-m", "pytest", "-q", "-rfs", "--tb=short", str(tests)]
            own = {"TRITON_INTERPRET": str(int(args.tiny)), "OMP_NUM_THREADS": "1"}
        started = time.monotonic()
        seconds = max(deadline - started - KEPT_FOR_EACH * (len(jobs) - index - 1), 1)
        printed, well = run_part(command, seconds, environment | own)
        print(f"== {part} {shape}: {time.monotonic() - started:.0f} s\n{printed}", flush=True)
        lines = [line for line in printed.splitlines() if line.startswith('{"shape"')]
        figures += map(json.loads, lines)
        failed += [] if well else [f"{part} {shape}"]
        if args.out:
            args.out.write_text(json.dumps({"figures": figures, "failed": failed}, indent=1))
    for shape in shapes:
        print_table(shape, [figure for figure in figures if figure["shape"] == shape])
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
