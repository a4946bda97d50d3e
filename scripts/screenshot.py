"""Takes a picture of a trace's page, with the Chromium that is on PATH."""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from gov.errors import InputError
from gov.viewer import load_trace, to_html

# Without these, Chromium calls its maker's servers at every start.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("png", type=Path)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--width", type=int, default=1280)
    parser.add_argument("--scale", type=float, default=1.5, help="pixels to a CSS pixel")
    parser.add_argument("--node", type=int, help="the id of the node to select")
    args = parser.parse_args()
    if not find_chromium():
        parser.error("there is no Chromium on PATH")
    if args.png.suffix != ".png":
        parser.error("the picture's name must end in .png")
    try:
        trace = load_trace(args.trace)
    except InputError as error:
        parser.error(str(error))
    if args.node not in [None, *(node.id for node in trace.nodes)]:
        parser.error(f"the trace has no node {args.node}")

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "page.html")
        file.write_text(to_html(trace), "utf-8")
        page = launch(playwright).new_page(
            viewport={"width": args.width, "height": 900},
            device_scale_factor=args.scale,
            color_scheme="dark" if args.dark else "light",
        )
        page.goto(file.as_uri())
        if args.node is not None:
            page.evaluate("id => reveal(nodes.get(id))", args.node)
        page.screenshot(path=args.png, full_page=True)


if __name__ == "__main__":
    main()
