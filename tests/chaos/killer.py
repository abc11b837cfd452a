"""Starts the daemon, and kills it, its workers and its git jobs at random instants."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fleet.client.launch import TWISTD
from fleet.client.locks import daemon_exists
from fleet.process.python import python_command
from tests.chaos.evidence import Kill
from tests.support.fleet import FLEET, is_alive, until
from tests.support.model import PATIENCE_SECONDS

_PHASES = {"start-up": 1, "recovery": 2, "serving": 7}
_RECOVERY_SECONDS = 0.04
_SERVING_SECONDS = 0.25
# What else is killed in each so many lives of the daemon.
_LIVES_FOR_EXTRAS = 25
_EXTRAS = {"claude": 2, "keeper": 1, "everything": 1}
_JOBS = {"prepare": 1, "finish": 1, "land": 2, "remove": 1}
_JOB_PROGRAM = python_command("fleet.git.job")[-1].partition(" from ")[2]
_JOB_WAIT_SECONDS = 1.5
_JOB_SECONDS = 0.1
_STARTS = {(FLEET, "start"): 1, (*TWISTD, "fleet", "--no-project"): 3}


class Killer:
    def __init__(self, fleet, random, lives, jobs_per_life):
        self.kills = []
        self._fleet = fleet
        self._random = random
        # Even a short run kills one of each kind.
        spared = max(0, min(lives, _LIVES_FOR_EXTRAS) - sum(_EXTRAS.values()))
        self._phases = _deck(_PHASES, random)
        self._extras = _deck({**_EXTRAS, None: spared}, random)
        self._starts = _deck(_STARTS, random)
        self._jobs = _deck(_JOBS, random)
        self._jobs_per_life = jobs_per_life

    def take_a_life(self, catch_up):
        """Start a daemon and kill it. One that gets to serve first lives until `catch_up` ends."""
        # Every draw comes first, so that a seed gives the same plan however the timing falls.
        phase, extra, command = next(self._phases), next(self._extras), next(self._starts)
        pause, extra_pause, pick, order = (self._random.random() for _ in range(4))
        jobs = [(next(self._jobs), self._random.random()) for _ in range(self._jobs_per_life)]
        strikes_while_down = order < 0.5 or phase != "serving" or extra == "everything"
        with self._start(command) as starter:
            if phase == "serving":
                self._await(lambda: starter.poll() == 0, starter)
                for kind, job_pause in jobs:
                    self._strike_job(kind, job_pause)
                catch_up()
                if extra and not strikes_while_down:
                    self._strike(extra, pick)
                time.sleep(pause * _SERVING_SECONDS)
                daemons = [self._await(self._daemon, starter)]
            elif phase == "recovery":
                # The pid file is written just ahead of recovery.
                daemons = [self._await(self._daemon, starter)]
                time.sleep(pause * _RECOVERY_SECONDS)
            else:
                self._await(lambda: daemon_exists(self._fleet.home), starter)
                daemons = self._daemons()
            # While starting up, twistd forks and exits of its own accord.
            if phase != "start-up" and not is_alive(daemons[0].pid):
                raise AssertionError("The daemon died before it was killed")
            # Left alive, `fleet start` would launch another.
            starter.kill()
            self.kills.append(Kill(time.time(), "daemon", phase=phase))
            _kill(daemons)
        until(self._is_down, "the daemon's end")
        if extra and strikes_while_down:
            time.sleep(0 if extra == "everything" else extra_pause * _SERVING_SECONDS)
            self._strike(extra, pick)

    def _start(self, command):
        with open(self._fleet.root / "start.log", "w") as output:
            return subprocess.Popen(
                command,
                cwd=self._fleet.project,
                env=self._fleet.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def _await(self, condition, starter):
        """Polls far more often than `until`, since recovery is over in milliseconds."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            if starter.poll() or time.monotonic() > deadline:
                starter.kill()
                said = (self._fleet.root / "start.log").read_text()
                raise AssertionError(f"No daemon is running after {starter.args[1:]}: {said}")
            time.sleep(0.002)
        return value

    def _daemon(self):
        """The process in the pid file, unless that is stale."""
        with suppress(psutil.Error, FileNotFoundError):
            process = psutil.Process(int(Path(self._fleet.home.pid).read_text()))
            if process.environ().get("FLEET_HOME") == self._fleet.home.path and _is_daemon(process):
                return process
        return None

    def _daemons(self):
        """twistd forks twice on its way up, so there may be several."""
        return list(filter(_is_daemon, self._fleet.processes()))

    def _is_down(self):
        """A fork of the daemon may have escaped the kill, and hold its lock."""
        if daemon_exists(self._fleet.home):
            _kill(self._daemons())
        return not daemon_exists(self._fleet.home)

    def _strike(self, target, pick):
        now = time.time()
        if target == "everything":
            pids = set()
            while processes := self._fleet.processes():
                pids.update(process.pid for process in processes)
                _kill(processes)
            self.kills.append(Kill(now, target, frozenset(pids)))
        elif pairs := self._keepers_and_claudes():
            keeper, claude = pairs[int(pick * len(pairs))]
            self.kills.append(Kill(time.time(), target, frozenset([claude.pid])))
            _kill([keeper if target == "keeper" else claude])

    def _strike_job(self, kind, pause):
        """Kill a job with its children, some way into its work, if one of this kind comes by."""
        deadline = time.monotonic() + _JOB_WAIT_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.01)
            for process in self._fleet.processes():
                with suppress(psutil.Error):
                    # Until it has a child, it is only importing.
                    if _job_kind(process) == kind and process.children():
                        time.sleep(pause * _JOB_SECONDS)
                        if is_alive(process.pid):
                            _kill([*process.children(recursive=True), process][::-1])
                            self.kills.append(Kill(time.time(), "job", phase=kind))
                            return
                        pause /= 2

    def _keepers_and_claudes(self):
        processes = {process.pid: process for process in self._fleet.processes()}
        pairs = []
        for process in processes.values():
            with suppress(psutil.Error):
                parent = processes.get(process.ppid())
                if parent and _mentions(parent, "keeper.py") and _mentions(process, "stream-json"):
                    pairs.append((parent, process))
        return pairs


def _deck(counts, random):
    """Deal from shuffled decks, so that the proportions hold even in a short run."""
    cards = [card for card, count in counts.items() for _ in range(count)]
    while True:
        yield from random.sample(cards, len(cards))


def _job_kind(process):
    if _mentions(process, _JOB_PROGRAM) and not _mentions(process, "keeper.py"):
        with suppress(IndexError):
            return json.loads(process.cmdline()[-1])["type"].lower()
    return None


def _is_daemon(process):
    return _mentions(process, TWISTD[-1])


def _mentions(process, ending):
    with suppress(psutil.Error):
        return any(word.endswith(ending) for word in process.cmdline())
    return False


def _kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
