"""Time ridgecore beside its peers, and print each suite's rows with their targets."""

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
    parser.add_argument("--save", action="store_true", help="only renew docs/benchmarks.md")
    options = parser.parse_args()
    for name in options.suites:
        if name not in SUITES:
            parser.error(f"there is no suite {name!r}. Choose from {', '.join(SUITES)}.")
    if options.save and (options.suites or options.only or options.ours):
        parser.error("--save measures the rows of the page, and takes no other argument.")
    return options


def run(name, options):
    suite = importlib.import_module(f".{name}", __package__)
    print(f"\n## {name}\n\n{suite.__doc__.strip()}\n")
    print(report.header(*getattr(suite, "COLUMNS", report.COLUMNS)))
    for work, case in suite.CASES.items():
        if options.only.lower() in work.lower():
            for row in case(Bench(skip_peers=options.ours)):
                print(report.line(work, *row), flush=True)


def main():
    options = parse_arguments()
    # Peers warn about conditioning on every call, and so does reading `coef` for x far from 0.
    warnings.simplefilter("ignore")
    print(report.machine())
    if options.save:
        from . import page

        page.renew()
    else:
        for name in options.suites or SUITES:
            run(name, options)


if __name__ == "__main__":
    main()
