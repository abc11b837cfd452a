"""What the commands that start and end workers share."""

import os
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import click

from fleet.cli.options import COUNT, MERGE_MODE
from fleet.cli.output import Painted, Span, say
from fleet.cli.table import print_table
from fleet.client.connection import Client, Record, new_key
from fleet.client.launch import dismiss_daemon, ensure_daemon
from fleet.client.locks import daemon_exists
from fleet.config.discovery import discover
from fleet.config.paths import Home, current_umask
from fleet.core.errors import FleetError, NoDaemon, UsageError
from fleet.core.text import counted, one_line

_CHANGE_COLOURS = {"added": "green", "changed": "yellow", "removed": "red"}
_MOST_ROWS_ALIKE = 4
_START_TRIES = 3


workers_option = click.option("--workers", metavar="N", type=COUNT, help="Run a pool of this many.")
config_option = click.option(
    "--config", metavar="FILE", type=click.Path(), help="Use this config file."
)


def nats_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, help in (
        ("key", "The key of that certificate."),
        ("cert", "This machine's certificate, if NATS asks for one."),
        ("ca", "The authority that signed the certificate of NATS."),
        ("creds", "A NATS credentials file."),
    ):
        file = click.Path(exists=True, dir_okay=False)
        command = click.option(f"--nats-{name}", metavar="FILE", type=file, help=help)(command)
    return command


def project_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--merge", type=MERGE_MODE, help="What becomes of a task's branch."),
        click.option("--check", metavar="CMD", help="Must exit 0 before a task is done."),
        workers_option,
        config_option,
    ):
        command = option(command)
    return command


def this_shell() -> Record:
    """What workers take over from the command that starts them."""
    return {"shell": dict(os.environ), "umask": current_umask()}


def as_last_started(home: Home, cwd: str) -> tuple[str | None, Record]:
    """In a folder with no config of its own: the `--config`, or the options, of its last start."""
    root, found = discover(cwd, None, os.environ, home)
    if found not in (None, home.config):
        return None, {}
    from fleet.store.remembered import remembered_settings

    if not (last := remembered_settings(home.database, root)):
        return None, {}
    if last.config_path not in (None, found):
        return (last.config_path if os.path.exists(str(last.config_path)) else None), {}
    given = {name: getattr(last.options, name) for name in ("workers", "check", "merge")}
    return None, {name: value for name, value in given.items() if value}


def validate(
    home: Home, cwd: str, config: str | None, only: Sequence[str] = (), **options: Any
) -> None:
    """Find what the daemon would refuse, so that a bad start leaves no daemon behind."""
    from fleet.claude.locate import find_claude
    from fleet.config.loader import load_project
    from fleet.config.pools import chosen_by
    from fleet.core.settings import ProjectOptions

    chosen = ProjectOptions(**options)
    workers = load_project(cwd, config, os.environ, home, chosen, ask_apprise=True).workers
    chosen_by(only, workers)
    find_claude(os.environ)


def start_with(home: Home, cwd: str, command: str, **fields: Any) -> Record:
    """Make a request that starts workers, having started the daemon if need be."""
    is_first = not daemon_exists(home)
    client, key = Client(home, cwd, reconnect_seconds=0), new_key()
    for _ in range(_START_TRIES):
        ensure_daemon(home)
        try:
            started: Record = client.call(command, key=key, **this_shell(), **fields)
        except NoDaemon:
            # It answered just before another project's stop ended it.
            continue
        except UsageError:
            if is_first and _is_unused(home):
                dismiss_daemon(home)
            raise
        return started
    raise FleetError(f"The daemon keeps exiting. See {home.log}.")


def _is_unused(home: Home) -> bool:
    workers = Client(home).call("status", brief=True)["workers"].values()
    return all(worker["stopped"] for worker in workers)


def describe_start(started: Record) -> None:
    say(Painted(started["project"], bold=True), f" ({started['config'] or 'no config file'})")
    rows: list[list[Span]] = []
    for _, alike in groupby(started["workers"], lambda worker: {**worker, "name": None}):
        workers = list(alike)
        if len(workers) > _MOST_ROWS_ALIKE and workers[0]["pool"]:
            workers = [{**workers[0], "name": f"{workers[0]['name']} … {workers[-1]['name']}"}]
        rows += map(_row, workers)
    print_table(
        ["WORKER", "CHANGE", "QUEUED", "MODEL", "PERMISSIONS", "PAID BY"], rows, right={"QUEUED"}
    )
    for line in describe_arrangements(started):
        say(line)
    for note in started["notes"]:
        say(Painted(note, "yellow"))


def _row(worker: Record) -> list[Span]:
    return [
        worker["name"],
        Painted(worker["change"], _CHANGE_COLOURS.get(worker["change"])),
        str(worker["queued"]),
        worker["model"] or "default",
        worker["permissions"] or "",
        worker["payer"] or "",
    ]


def describe_arrangements(started: Record) -> list[str]:
    """A line for each pool, and for each other worker that has a check or worktrees."""
    groups: dict[tuple[str, str], list[Record]] = {}
    for worker in started["workers"]:
        if worker["change"] != "removed":
            key = (worker["pool"] or worker["name"], _arrangement(worker))
            groups.setdefault(key, []).append(worker)
    lines = []
    queued = dict(started["pools"])
    for (name, arrangement), workers in groups.items():
        if workers[0]["pool"]:
            size = counted(len(workers), "worker")
            tasks = f", {counted(count, 'task')} queued" if (count := queued.pop(name, 0)) else ""
            lines.append(f"Pool {name} ({size}{tasks}): {arrangement}")
        elif workers[0]["check"] or workers[0]["merge"]:
            lines.append(f"{name}: {arrangement}")
    return lines


def _arrangement(worker: Record) -> str:
    where = "no worktrees"
    if worker["merge"]:
        where = f"worktrees from {worker['base'] or 'the current branch'}, merge {worker['merge']}"
    check = f"check `{one_line(worker['check'])}`" if worker["check"] else "no check"
    return f"{where}, {check}."


def print_kept(kept: list[Record], *, aside: bool = False) -> None:
    for work in kept:
        parts = (work["branch"] and f"branch {work['branch']}", work["path"])
        say(f"Kept from task {work['task']}: {', in '.join(filter(None, parts))}", aside=aside)
