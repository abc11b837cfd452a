"""`python -m tests.benchmarks [names]`: measure Fleet, and print one table.

It exits 1 if a target is missed.
"""

import argparse
import os
import platform
import sys
import time
import traceback
from importlib import import_module

import psutil

from tests.benchmarks.harness import fewer, not_measured
from tests.benchmarks.measures import MEASURES

_VERDICTS = {True: "met", False: "MISSED", None: ""}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(MEASURES)}; default: all")
    parser.add_argument("--repeats", type=int, default=5, help="default: 5")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}; choose from {', '.join(MEASURES)}")
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    rows, busy, broken, began = [], [], False, time.monotonic()
    for name in options.names or MEASURES:
        busy.append(psutil.cpu_percent(interval=1))
        progress = f"{time.monotonic() - began:4.0f} s: {name}, on a machine {busy[-1]:.0f}% busy"
        print(progress, file=sys.stderr, flush=True)
        try:
            rows += import_module(MEASURES[name]).measure(options.repeats)
        except Exception:
            # The other measures have taken minutes, and are worth keeping.
            traceback.print_exc()
            rows.append(not_measured(name, "it failed: see above"))
            broken = True
    print_rows(rows)
    print(
        f"\nMedians of {options.repeats} or more repeats, or {fewer(options.repeats)} of the "
        f"longest trials, unless noted. {platform.system()}, "
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total >> 30} GiB, "
        f"Python {platform.python_version()}; "
        f"{min(busy):.0f}% to {max(busy):.0f}% busy between measures; "
        f"{time.monotonic() - began:.0f} s in all."
    )
    return int(broken or any(row.met is False for row in rows))


def print_rows(rows):
    """As Markdown, which reads well in a terminal and can be pasted into the docs."""
    lines = [("Measure", "Fleet", "Beside", "Target", "Verdict")]
    lines += [(*row[:-1], _VERDICTS[row.met]) for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


if __name__ == "__main__":
    sys.exit(main())
