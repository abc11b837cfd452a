"""From the first request that fails to the first on the fallback, by the model's clock."""

from functools import partial
from itertools import count

from fleet.demo.script import Drop, Fail
from tests.benchmarks.harness import fewer, finish, interleaved, on_real_claude, under
from tests.support.model import rate_limit

TROUBLES = {"429": rate_limit(30), "529": Fail(529), "401": Fail(401), "dropped": Drop()}


def measure(repeats):
    with on_real_claude() as (fleet, model):
        numbers = count()

        def trial(trouble):
            # Fleet remembers which keys are in trouble, so each trial has its own.
            number = next(numbers)
            main, spare = f"sk-ant-dummy-main-{number}", f"sk-ant-dummy-spare-{number}"
            model.outage(trouble, key=main)
            fleet.start({"name": "a", "apiKey": main, "fallback": [{"apiKey": spare}]})
            fleet.add("a", f"Task {number}")
            finish(fleet)
            first = {request.key: request.time for request in reversed(model.requests())}
            return first[spare] - first[main]

        trials = {name: partial(trial, trouble) for name, trouble in TROUBLES.items()}
        for name, seconds in interleaved(trials, fewer(repeats)).items():
            yield under(f"API failure ({name}) to the fallback's first request", seconds, 5, "s")
