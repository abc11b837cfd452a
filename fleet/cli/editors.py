"""`fleet acp`."""

import os
import stat

import click

from fleet.config.paths import Home
from fleet.core.errors import UsageError


@click.command()
@click.option("--like", metavar="WORKER", help="Take model, key and limits from this worker.")
@click.option(
    "--requests",
    type=click.Choice(["all", "own"]),
    default="all",
    show_default=True,
    help="Whose requests to show: those of all the project's workers, or of open threads alone.",
)
@click.option(
    "--patience",
    metavar="SECONDS",
    type=click.FloatRange(0, 86_400),
    default=120,
    show_default=True,
    help="How long to wait for a daemon that has gone.",
)
def acp(like: str | None, requests: str, patience: float) -> None:
    """Be an editor's agent, over the Agent Client Protocol.

    The editor runs this command, and speaks to it on standard input and output. Each thread gets
    a worker in the editor's folder, which goes on when the editor closes.
    """
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        raise UsageError("An editor runs this command, on pipes. Add `fleet acp` to its agents.")
    from fleet.acp.agent import serve
    from fleet.acp.link import Link

    serve(Link(Home(), patience), like, shows_all=requests == "all")
