"""`fleet team panes`."""

import os
import time
from contextlib import suppress

import click

from fleet.claude.registry import locked
from fleet.cli import completion
from fleet.cli.logs import print_event
from fleet.cli.options import all_option, json_option, project_client, report, wants_json
from fleet.cli.output import indented, say
from fleet.cli.tmux import Tmux, session_name
from fleet.client.connection import POLL_SECONDS, REPLY_SECONDS, Client
from fleet.core.errors import FleetError, NoDaemon, UsageError
from fleet.panes.follow import Team, events_for, keep_in_step
from fleet.panes.iterm import ItermScreen, is_inside_iterm
from fleet.panes.tmux import TmuxScreen


@click.command()
@click.argument("name", required=False, shell_complete=completion.workers)
@click.option(
    "--in",
    "terminal",
    type=click.Choice(("tmux", "iterm2")),
    help="By default iterm2 inside iTerm2, and tmux elsewhere.",
)
@click.option("--watch", is_flag=True, hidden=True)
@click.option("--pane", hidden=True)
@all_option
@json_option
def panes(name: str | None, terminal: str | None, watch: bool, pane: str | None) -> None:
    """Show a live pane for the lead and for each member.

    Panes come and go with the members. Closing one stops nothing, and running this again brings it
    back.

    \b
    Example:
      fleet team panes site
    """
    record = project_client().call("team.show", team=name)
    team, client = Team(record["project"], record["teamName"]), Client(project_client().home)
    server = Tmux(client.home)
    # The ending keeps `fleet down` from taking it for one of the project's workers.
    screen = TmuxScreen(server, session_name(team.project, team.lead) + "-team")
    if pane:
        with suppress(NoDaemon):
            for event in events_for(client, team, pane):
                print_event(event)
    elif watch:
        say(f"This window keeps the panes in step with the team {team.lead}.")
        keep_in_step(screen, client, team)
        screen.close_watcher(os.environ["TMUX_PANE"])
    elif terminal == "iterm2" or (
        not terminal and not wants_json() and is_inside_iterm(os.environ)
    ):
        if wants_json():
            raise UsageError("iTerm2's panes have nothing to report. Leave out --json.")
        splits = ItermScreen(client.home, os.environ)
        say(f"Showing the team {team.lead}. Ctrl-C closes the panes, and stops nothing.")
        keep_in_step(splits, client, team)
    else:
        with locked(client.home.path):
            _start_session(server, screen, team)
        if os.isatty(0) and os.isatty(1) and not wants_json():
            server.attach(screen.target)
        report(
            {"attach": server.how_to_attach(screen.target)},
            lambda shown: say(f"To see the panes (Ctrl-b d leaves): {shown['attach']}"),
        )


def _start_session(server: Tmux, screen: TmuxScreen, team: Team) -> None:
    watcher = screen.start_watcher(team.command("--watch"))
    deadline = time.monotonic() + REPLY_SECONDS
    while team.lead not in screen.titles():
        if not screen.is_running(watcher) or time.monotonic() > deadline:
            said = server.screen(watcher) or "The team has ended."
            raise FleetError(f"The panes did not open:\n{indented(said)}")
        time.sleep(POLL_SECONDS)
