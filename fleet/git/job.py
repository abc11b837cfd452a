"""Runs a job as a program of its own. The daemon imports this, so the rest is imported late."""

import json
import os
import shlex
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

import msgspec

from fleet.core.errors import FleetError
from fleet.core.jobs import AnyJob, Finish, Land, Publish, Receive, Report, Send, Setup
from fleet.core.text import shorten
from fleet.git.problem import Problem, Terminated
from fleet.process.python import python_command

_SUMMARY_LIMIT = 8000
# Linux takes 128 KiB in one argument.
_ARGUMENT_LIMIT = 100_000
_PERFORMERS = {
    "Prepare": ("prepare", "prepare"),
    "Finish": ("finish", "finish"),
    "Land": ("land", "land"),
    "Publish": ("publish", "publish"),
    "Send": ("travel", "send"),
    "Receive": ("travel", "receive"),
    "Remove": ("remove", "remove"),
    "Diff": ("survey", "diff"),
    "ListWorktrees": ("survey", "list_worktrees"),
}


def _python(module: str, value: object) -> list[str]:
    """A command that gives `value` to the `main` of `module`, whatever its environment says."""
    text = json.dumps(msgspec.to_builtins(value))
    parts = (text[at : at + _ARGUMENT_LIMIT] for at in range(0, len(text), _ARGUMENT_LIMIT))
    return [*python_command(module), *parts]


def job_command(job: AnyJob) -> list[str]:
    """A command that prints the job's `Report` as one line of JSON, or dies of SIGTERM."""
    if isinstance(job, Finish | Land | Publish | Send | Receive):
        authorship = msgspec.structs.replace(
            job.authorship,
            title=shorten(job.authorship.title.strip(), _SUMMARY_LIMIT),
            summary=shorten(job.authorship.summary, _SUMMARY_LIMIT),
        )
        job = msgspec.structs.replace(job, authorship=authorship)
    return _python(__name__, job)


def claude_worktree_hooks(cwd: str, setup: Setup) -> dict[str, Any]:
    """Entries for the `hooks` of claude's settings, which hand its own worktrees to Fleet.

    `cwd` is where that claude starts: for a task with a worktree, `Workspace.cwd`.
    """
    command = shlex.join(_python("fleet.git.claude_hooks", (cwd, setup)))
    # A failed set-up command is followed by the one that takes it down.
    hook = {"type": "command", "command": command, "timeout": round(2 * setup.seconds) + 600}
    events = ("WorktreeCreate", "WorktreeRemove", "SubagentStop")
    return {event: [{"hooks": [hook]}] for event in events}


def perform(job: AnyJob) -> Report:
    module, function = _PERFORMERS[type(job).__name__]
    if getattr(job, "clone", None):
        module = "clone"
    return reported(lambda: getattr(import_module(f"fleet.git.{module}"), function)(job))


def reported(steps: Callable[[], Report]) -> Report:
    try:
        return steps()
    except Problem as problem:
        return problem.report
    except FleetError as error:
        return Report(verdict="error", summary=str(error))
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        return Report(verdict="error", summary=f"{error.strerror or error}{place}.")
    except ValueError as error:
        return Report(verdict="error", summary=f"The job met data that it cannot use: {error}.")


def run_as_program(steps: Callable[[Any], Report]) -> Report:
    """Give `steps` the value on the command line. On SIGTERM, unwind them and die of it."""

    def terminate(*_: object) -> NoReturn:
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise Terminated

    _restore_locale()
    try:
        signal.signal(signal.SIGTERM, terminate)
        report = steps(json.loads("".join(sys.argv[1:])))
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise
    return report


def _restore_locale() -> None:
    """In the C locale Python exports an LC_CTYPE of its own, which children must not inherit."""
    if os.environ.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        import psutil

        if given := psutil.Process().environ().get("LC_CTYPE"):
            os.environ["LC_CTYPE"] = given
        else:
            del os.environ["LC_CTYPE"]


def main() -> None:
    report = run_as_program(lambda job: perform(msgspec.convert(job, AnyJob)))
    line = json.dumps(msgspec.to_builtins(report), ensure_ascii=False)
    # A file name that is not UTF-8 would make the line unreadable.
    sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
