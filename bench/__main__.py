"""Time ridgecore beside its peers, and print a Markdown table for each suite."""

import argparse
import importlib
import warnings

from . import report
from .harness import Bench

SUITES = (
    "polynomial",
    "linear",
    "limits",
    "batch",
    "selection",
    "calibration",
    "robust",
    "lasso",
    "targets",
    "rolling",
    "streaming",
    "backends",
    "corners",
)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="suite", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--only", default="", metavar="SUBSTRING", help="run rows with this name")
    parser.add_argument("--ours", action="store_true", help="skip the slow peers")
    parser.add_argument("--save", action="store_true", help="rewrite the tables and the figure")
    options = parser.parse_args()
    for name in options.suites:
        if name not in SUITES:
            parser.error(f"there is no suite {name!r}. Choose from {', '.join(SUITES)}.")
    if options.save and (options.only or options.ours):
        parser.error("--save writes whole tables. Leave out --only and --ours.")
    return options


def run(name, options):
    """Yield the lines of one suite's tables as they are measured."""
    suite = importlib.import_module(f".{name}", __package__)
    yield report.machine() + "\n"
    yield report.header(*getattr(suite, "COLUMNS", report.COLUMNS))
    for work, case in suite.CASES.items():
        if options.only.lower() in work.lower():
            for row in case(Bench(skip_peers=options.ours)):
                yield report.line(work, *row)
    if hasattr(suite, "appendix") and not options.ours and options.only.lower() in suite.APPENDIX:
        yield from suite.appendix(draw=options.save)


def main():
    options = parse_arguments()
    # Peers warn about conditioning on every call, and so does reading `coef` for x far from 0.
    warnings.simplefilter("ignore")
    for name in options.suites or SUITES:
        print(f"\n## {name}\n")
        lines = []
        for line in run(name, options):
            print(line, flush=True)
            lines.append(line)
        if options.save:
            report.save(name, "\n".join(lines))


if __name__ == "__main__":
    main()
