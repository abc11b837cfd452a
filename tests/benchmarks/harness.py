"""What the measures share: rows, interleaved repeats and throw-away fleets."""

import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from fleet.demo.sandbox import bundled_claude
from tests.support.fleet import Fleet, standin_fleet
from tests.support.model import Model


class Row(NamedTuple):
    measure: str
    figure: str
    beside: str = ""
    target: str = ""
    met: bool | None = None


def under(measure, value, limit, unit, beside=""):
    return Row(measure, show(value, unit), beside, f"under {limit:g} {unit}", value < limit)


def not_measured(measure, reason):
    return Row(measure, "not measured", reason)


def at_most_times(measure, seconds, baseline, name, factor):
    ratio = seconds / baseline
    beside = f"{ratio:.2f}x {name} ({duration(baseline)})"
    return Row(measure, duration(seconds), beside, f"at most {factor:g}x", ratio <= factor)


def times_faster(measure, seconds, baseline, name, factor):
    ratio = baseline / seconds
    beside = f"{ratio:.1f}x faster than {name} ({duration(baseline)})"
    return Row(measure, duration(seconds), beside, f"at least {factor:g}x", ratio >= factor)


def show(value, unit):
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def duration(seconds):
    return show(seconds, "s") if seconds >= 1 else show(1000 * seconds, "ms")


def timed(action, *arguments, **options):
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def interleaved(trials, repeats):
    """Run each trial once a round, so that a change in load falls on all alike.

    Returns each one's median. Of a trial that returns a NamedTuple, that of each field.
    """
    samples, names = defaultdict(list), list(trials)
    for _ in range(repeats):
        for name in names:
            samples[name].append(trials[name]())
        names.append(names.pop(0))
    return {name: _median(samples[name]) for name in trials}


def fewer(repeats):
    """For a trial that takes several seconds, and so evens out noise by itself."""
    return (repeats + 1) // 2


def _median(samples):
    if isinstance(samples[0], tuple):
        return type(samples[0])(*map(median, zip(*samples, strict=True)))
    return median(samples)


@contextmanager
def on_standin():
    with _folder() as root, closing(standin_fleet(root)) as fleet:
        yield fleet


@contextmanager
def on_real_claude():
    with (
        _folder() as root,
        Model() as model,
        closing(Fleet(root, model.url, bundled_claude())) as fleet,
    ):
        yield fleet, model


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory(prefix="fleet-bench-", ignore_cleanup_errors=True) as root:
        yield Path(root).resolve()


def start_workers(fleet, count, **settings):
    """Start `count` workers that may all run at once, and return their names."""
    names = [f"w{index}" for index in range(count)]
    fleet.start(*({"name": name, **settings} for name in names), maxRunning=count)
    return names


def finish(fleet):
    """Wait for every task, without the cost of starting a command."""
    outcome = fleet.call("wait", timeout=300)
    if not outcome["ok"]:
        raise AssertionError(f"Not every task was done: {outcome}")


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


def megabytes(process):
    return process.memory_info().rss / 1e6
