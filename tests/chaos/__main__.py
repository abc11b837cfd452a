"""`python -m tests.chaos`: the long chaos runs. Exits 1 if a promise was broken."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from itertools import product

from tests.chaos import hosts
from tests.chaos.driver import run_chaos
from tests.chaos.scenarios import SCENARIOS as ON_ONE_MACHINE
from tests.chaos.witnesses import WITNESSES

SCENARIOS = {**ON_ONE_MACHINE, "hosts": hosts}
_LISTED_BREACHES = 10


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--claude", choices=WITNESSES, help="default: both")
    parser.add_argument("--scenario", choices=SCENARIOS, help="default: all")
    parser.add_argument("--tasks", type=positive, help="default: the scenario's own")
    parser.add_argument("--kills", type=positive, help="default: the scenario's own")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    options = parser.parse_args()
    runs = product(
        [options.scenario] if options.scenario else SCENARIOS,
        [options.claude] if options.claude else WITNESSES,
    )
    runs = [(scenario, claude) for scenario, claude in runs if claude in SCENARIOS[scenario].SIZES]
    if not runs:
        parser.error(f"{options.scenario} does not run with --claude {options.claude}")
    held = [run(scenario, claude, options) for scenario, claude in runs]
    return 0 if all(held) else 1


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def run(scenario, claude, options):
    tasks, kills = SCENARIOS[scenario].SIZES[claude]
    tasks, kills = options.tasks or tasks, options.kills or kills
    root, began = tempfile.mkdtemp(prefix="fleet-chaos-"), time.monotonic()
    print(
        f"--scenario {scenario} --claude {claude} --tasks {tasks} --kills {kills} "
        f"--seed {options.seed}, in {root}",
        flush=True,
    )

    def progress(done):
        if done % 100 == 0:
            print(f"  {done} kills after {time.monotonic() - began:.0f} s", flush=True)

    plan = {"tasks": tasks, "kills": kills, "seed": options.seed, "progress": progress}
    if scenario == "hosts":
        report = hosts.run_on_hosts(root, **plan)
    else:
        report = run_chaos(root, WITNESSES[claude], SCENARIOS[scenario], **plan)
    for name, count in {**report.counts, "seconds": round(time.monotonic() - began)}.items():
        print(f"  {name:<38}{count:>8,}")
    for check, found in report.findings.items():
        print(f"  {check.replace('_', ' '):<38}{f'{len(found)} FAILED' if found else 'ok':>8}")
        for breach in found[:_LISTED_BREACHES]:
            print(f"      {breach}")
    if report.breaches:
        print(f"The run's files are kept in {root}.")
    else:
        shutil.rmtree(root)
    return not report.breaches


if __name__ == "__main__":
    sys.exit(main())
