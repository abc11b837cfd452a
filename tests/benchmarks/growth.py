"""Times features at one size and at ten times that, to see that none outgrows its job."""

from contextlib import ExitStack
from functools import partial
from math import ceil
from typing import NamedTuple

from tests.benchmarks.harness import at_most_times, fewer, interleaved, timed

FACTOR = 10
# For noise, and for the logarithm in an index.
_ALLOWANCE = 1.5
# A trial of a few milliseconds is more exposed to noise, so a repeat has as many as fit in this.
_REPEAT_SECONDS = 0.1


class Feature(NamedTuple):
    name: str
    trial: object
    """Returns the seconds that it took."""
    growth: int


def flat(name, action, *arguments, **options):
    """A feature whose job is the same at any size."""
    return Feature(name, partial(timed, action, *arguments, **options), 1)


def linear(name, action, *arguments, **options):
    """A feature whose job grows with the size."""
    return flat(name, action, *arguments, **options)._replace(growth=FACTOR)


def compare(title, scene, size, repeats):
    """`scene(size)` is a context manager that gives features. The linear ones run first."""
    with ExitStack() as stack:
        scenes = [stack.enter_context(scene(each)) for each in (size // FACTOR, size)]
        pairs = list(zip(*scenes, strict=True))
        for small, large in sorted(pairs, key=lambda pair: -pair[0].growth):
            rounds = fewer(repeats)
            if large.growth == 1:
                small.trial()
                rounds = repeats * ceil(_REPEAT_SECONDS / timed(large.trial))
            usual, seconds = interleaved({0: small.trial, 1: large.trial}, rounds).values()
            limit = _ALLOWANCE * large.growth
            yield at_most_times(f"{title}: {large.name}", seconds, usual, "a tenth the size", limit)
