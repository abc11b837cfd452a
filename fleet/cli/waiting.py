"""`fleet wait`."""

from collections.abc import Sequence
from contextlib import suppress

import click

from fleet.cli.options import ID, all_option, json_option, project_client, report
from fleet.cli.output import say, warn
from fleet.client.connection import Client, Record, TimedOut
from fleet.core.errors import FleetError
from fleet.core.text import counted, one_line

# Even `--timeout 0` has to leave the daemon time to say that all is done.
_SHORTEST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 365 * 24 * 3600


def _seconds(ctx: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= _LONGEST_WAIT_SECONDS:
        raise click.BadParameter("Give a number of seconds, from 0 up to a year.")
    return value


timeout_option = click.option(
    "--timeout", metavar="SECONDS", type=float, callback=_seconds, help="Stop waiting after this."
)


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1, type=ID)
@timeout_option
@all_option
@json_option
def wait(ids: tuple[int, ...], timeout: float | None) -> None:
    """Wait until tasks can go no further.

    With no ID, waits for all but skipped, cancelled and future scheduled tasks. Exits 0 if all are
    done, and 1 if one has failed, is held up by a failure, or time is up. A terminal shows
    a progress bar.

    \b
    Examples:
      fleet wait && make test
      fleet wait 7 8 --timeout 600
    """
    outcome = wait_in_view(project_client(), ids, timeout)
    report(outcome, _describe)
    finish(outcome)


def wait_in_view(client: Client, ids: Sequence[int], timeout: float | None) -> Record:
    from fleet.cli.progress import progress_bar

    with progress_bar(client, ids):
        return wait_for(client, ids, timeout)


def wait_for(client: Client, ids: Sequence[int], timeout: float | None) -> Record:
    try:
        outcome: Record = client.call(
            "wait",
            tasks=ids,
            timeout=None if timeout is None else max(timeout, _SHORTEST_WAIT_SECONDS),
        )
    except TimedOut:
        advice = "The work goes on: see `fleet status`."
        with suppress(FleetError):
            if waiting := client.call("status", brief=True, timeout=_SHORTEST_WAIT_SECONDS)[
                "waiting"
            ]:
                advice = f"`fleet inbox` has {counted(waiting, 'request')} for you."
        raise FleetError(f"Time is up after {timeout:g} s. {advice}") from None
    return outcome


def finish(outcome: Record) -> None:
    """Name the tasks that did not get done, and exit accordingly."""
    for branch in outcome.get("unlanded", ()):
        warn(f"Task {branch['id']} waits in the inbox. {one_line(branch['reason'], 1000)}")
    for problem in outcome["problems"]:
        warn(
            f"Task {problem['id']} ({problem['worker']}: {one_line(problem['text'], 40)}): "
            f"{one_line(problem['reason'], 1000)}"
        )
    if not outcome["ok"]:
        click.get_current_context().exit(FleetError.exit_status)


def _describe(outcome: Record) -> None:
    parts = [f"{counted(outcome['done'], 'task')} done"]
    for field, label in (("failed", "failed"), ("held", "held up")):
        if outcome[field]:
            parts.append(f"{outcome[field]:,} {label}")
    say(", ".join(parts) + ".")
