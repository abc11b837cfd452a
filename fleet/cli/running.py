"""`fleet start`, `stop`, `restart` and `attach`."""

import os
import sys

import click

from fleet.cli import completion
from fleet.cli.options import (
    absolute,
    all_option,
    current_folder,
    json_option,
    listed,
    project_client,
    report,
    selected_folder,
    wants_json,
)
from fleet.cli.output import say, warn
from fleet.cli.starting import (
    as_last_started,
    describe_start,
    nats_options,
    print_kept,
    project_options,
    start_with,
    validate,
)
from fleet.client.connection import Record
from fleet.client.launch import dismiss_daemon, ensure_daemon, restart_daemon, wait_until_gone
from fleet.client.locks import daemon_exists
from fleet.config.discovery import discover, has_notify
from fleet.config.paths import Home
from fleet.core.errors import UsageError
from fleet.core.text import counted


@click.command()
@project_options
@click.option(
    "--only",
    metavar="A,B",
    multiple=True,
    shell_complete=completion.queues,
    help="Start only these workers or pools.",
)
@click.option("--again", is_flag=True, help="Queue the config's tasks anew.")
@click.option("-d", "--detach", is_flag=True, help="Return once ready; open no console.")
@click.option("--cluster", metavar="URL", help="Be the hub for other machines, through this NATS.")
@click.option(
    "--lease",
    metavar="SECONDS",
    type=click.FloatRange(2, 86_400),
    help="How long a node may be silent before it loses its tasks. [default: 120]",
)
@nats_options
@json_option
def start(
    config: str | None,
    only: tuple[str, ...],
    workers: int | None,
    check: str | None,
    merge: str | None,
    again: bool,
    detach: bool,
    cluster: str | None,
    lease: float | None,
    **nats_files: str | None,
) -> None:
    """Start this project's workers, or apply edits to its config.

    The config is the first of fleet.config.local.json, fleet.config.json and
    $FLEET_HOME/config.json. With none, there is one worker, named after the current folder. The
    daemon starts if need be. On a terminal, the console then opens.

    \b
    Examples:
      fleet start
      fleet start --workers 4 --check "make test"
      fleet start -d --only api,docs
      fleet start --config ~/nightly.json --again
    """
    home, cwd = Home(), current_folder()
    config, names = absolute(config) or as_last_started(home, cwd)[0], listed(only)
    if only and not names:
        raise UsageError("--only needs the name of a worker.")
    if cluster is None and (lease or any(nats_files.values())):
        raise UsageError("--lease and the --nats options go with --cluster.")
    options = {"workers": workers, "check": check, "merge": merge}
    # A running daemon checks the config itself, all but the notification URLs.
    if not daemon_exists(home) or has_notify(discover(cwd, config, os.environ, home)[1]):
        # The workers of `fleet worker add` are known only to the daemon's records.
        validate(home, cwd, config, [] if os.path.exists(home.database) else names, **options)
    fields: Record = {"config": config, "only": names, "again": again, **options}
    if cluster is None:
        started = start_with(home, cwd, "project.start", **fields)
        report(started, describe_start)
    else:
        from fleet.cli.cluster import start_hub

        started = start_hub(home, cwd, cluster, lease, nats_files, fields)
    if not (detach or wants_json()) and _on_terminal():
        _open_console(home, started["root"])


@click.command()
@click.option("--drain", is_flag=True, help="Let running tasks finish first.")
@click.option("--forget", is_flag=True, help="Also drop the project's tasks and history.")
@all_option
@json_option
def stop(drain: bool, forget: bool) -> None:
    """Stop this project's workers.

    The daemon ends with the last project. Unfinished tasks resume at the next `fleet start`.
    Outside any project this stops them all, but --forget then needs --all.

    \b
    Examples:
      fleet stop --drain
      fleet stop --forget --all
    """
    client = project_client()
    home = client.home
    # Only a daemon can end the workers that outlived a crash, or change the records.
    borrowed = not daemon_exists(home) and (
        _has_worker_files(home) or (forget and os.path.exists(home.database))
    )
    if borrowed:
        ensure_daemon(home)
    if drain and sys.stderr.isatty():
        warn("Waiting for running tasks to finish.")
    try:
        stopped = client.call("project.stop", drain=drain, forget=forget)
    except UsageError:
        # Such as --forget outside any project. A refusal leaves all as it was.
        if borrowed:
            dismiss_daemon(home)
        raise
    if stopped["daemonStops"]:
        wait_until_gone(home, stopped["pid"])
    report(stopped, lambda stopped: _describe_stop(stopped, forget))


def _has_worker_files(home: Home) -> bool:
    return any(files for _, _, files in os.walk(home.workers))


def _describe_stop(stopped: Record, forget: bool) -> None:
    if stopped["projects"]:
        say(f"{'Stopped and forgot' if forget else 'Stopped'} {', '.join(stopped['projects'])}.")
    if stopped["unfinished"] and not forget:
        say(f"{counted(stopped['unfinished'], 'task')} will go on at the next `fleet start`.")
    print_kept(stopped["kept"])
    say("The daemon has exited." if stopped["daemonStops"] else "Other projects are still running.")


@click.command()
@json_option
def restart() -> None:
    """Replace the daemon, as after an upgrade. Workers keep running."""
    report(
        {"pid": restart_daemon(Home())},
        lambda daemon: say(f"The daemon has restarted, as pid {daemon['pid']}."),
    )


@click.command()
@all_option
def attach() -> None:
    """Open the console. Leaving it with q stops nothing."""
    project_client().call("ping")
    if not _on_terminal():
        raise UsageError("The console needs a terminal. Try `fleet status` or `fleet logs -f`.")
    _open_console(Home(), selected_folder())


def _on_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def _open_console(home: Home, cwd: str | None) -> None:
    from fleet.console.app import run_console

    run_console(home, cwd)
