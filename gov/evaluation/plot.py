"""Plots accuracy against tokens and against seconds."""

import io
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from gov.evaluation.results import PLOT_MARK

_AXES = {"tokens_per_problem": "generated tokens a problem", "seconds": "seconds a problem"}
_MARKERS = "os^Dv<>PX*"


def plot(report: Mapping[str, Any]) -> bytes:
    """Return a PNG. The panel for seconds is left out when every method was replayed."""
    families = defaultdict(list)
    for label, method in report["methods"].items():
        families[label.partition(":")[0]].append(method)
    shown = [key for key in _AXES if any(m[key] for m in report["methods"].values())] or ["seconds"]
    count = next(iter(report["methods"].values()))["problems"]
    figure = Figure(figsize=(2 + 4.5 * len(shown), 4.2), layout="constrained")
    for key, axes in zip(shown, figure.subplots(1, len(shown), squeeze=False)[0], strict=True):
        per = count if key == "seconds" else 1
        for index, (name, methods) in enumerate(families.items()):
            points = sorted(
                (m[key] / per, m["accuracy"], *m["accuracy_interval"]) for m in methods if m[key]
            )
            if points:
                x, y, low, high = zip(*points, strict=True)
                colour, marker = f"C{index}", _MARKERS[index % len(_MARKERS)]
                axes.plot(x, y, marker=marker, color=colour, label=name, zorder=3 + (not index))
                axes.vlines(x, low, high, color=colour, alpha=0.25)
        axes.set(xscale="log", xlabel=_AXES[key], ylabel="accuracy, with 95% interval")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.2)
        if axes.lines:
            axes.legend(frameon=False)
    title = f"{report['run']['backend']['model']} on {report['run']['data']}, {count} problems"
    figure.suptitle(title, fontsize=10, parse_math=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120, metadata={"Software": PLOT_MARK})
    return image.getvalue()
