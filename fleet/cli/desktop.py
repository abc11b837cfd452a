"""`fleet desktop`: computer use."""

import base64
import os
from pathlib import Path

import click

from fleet.cli import completion
from fleet.cli.options import all_option, json_option, project_client, report
from fleet.cli.output import local_time, say, write_exactly
from fleet.desktop.lock import IDLE_SECONDS


@click.group()
def desktop() -> None:
    """Let an agent see and use a screen.

    A worker gets these tools through "desktop": "private" or "shared" in the config.
    """


@desktop.command()
@click.option("--display", metavar="NAME", help="An X11 display, in place of the session's.")
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=20,
    show_default=True,
    metavar="SECONDS",
    help="How long a call waits while another has the screen.",
)
@click.option(
    "--release-after",
    type=click.FloatRange(0.1),
    default=IDLE_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Leave the screen to others after this long without a call.",
)
@click.option("--folder", hidden=True)
@click.option("--lock", hidden=True, type=click.Choice(("own", "worker", "none")), default="own")
def serve(
    display: str | None, wait: float, release_after: float, folder: str | None, lock: str
) -> None:
    """Serve this screen's tools to any MCP client.

    It speaks MCP on standard input and output, and needs no daemon. It takes turns with other
    servers, and with workers that share the screen.

    \b
    Example:
      claude mcp add desktop -- fleet desktop serve
    """
    from fleet.desktop.needs import check_extra, find_display

    check_extra()
    from fleet.cli import desktop_server
    from fleet.desktop.desk import Desk
    from fleet.desktop.files import Folder
    from fleet.desktop.turns import OwnTurn, Turn, WorkersTurn

    files = Folder(folder) if folder else None
    if files:
        files.create()
    turn: Turn = OwnTurn("a `fleet desktop serve`", wait)
    if files and lock != "own":
        turn = WorkersTurn(files) if lock == "worker" else Turn()
    desk = Desk(lambda: display or find_display(os.environ), turn, files)
    desktop_server.serve(desk, release_after)


@desktop.command()
@click.argument("worker", shell_complete=completion.workers)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@all_option
@json_option
def shot(worker: str, file: str) -> None:
    """Save a picture of a worker's screen as a PNG. FILE may be -.

    A private desktop is shown as it is now. Of the shared one, you get the last picture that the
    worker took.
    """
    picture = project_client().call("desktop.shot", worker=worker)
    png = base64.b64decode(picture.pop("png"))
    if file == "-":
        write_exactly(png)
        return
    Path(file).write_bytes(png)
    words = f"{picture['width']}x{picture['height']}, taken {local_time(picture['time'])}"
    report({"file": os.path.abspath(file), **picture}, lambda _: say(f"Saved {file}: {words}."))
