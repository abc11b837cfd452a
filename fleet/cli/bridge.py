"""`fleet bridge`."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from fleet.cli.options import absolute, json_option, report
from fleet.cli.output import Painted, local_time, say, say_json, write_exactly
from fleet.cli.table import print_table
from fleet.client.connection import Client, Record
from fleet.client.locks import daemon_exists, turn_to_start
from fleet.config.paths import Home
from fleet.core.text import counted

if TYPE_CHECKING:
    from fleet.bridge.state import StateFile

_FILE = click.Path(exists=True, dir_okay=False)
_LOCAL_URLS = ("http://127.", "https://127.", "http://[::1]", "https://[::1]")


@click.group()
def bridge() -> None:
    """Run the fleet from a browser, a phone or a script."""


@bridge.command()
@click.option("--listen", metavar="HOST:PORT", help="127.0.0.1:7317 by default.")
@click.option("--public-url", metavar="URL", help="The address of a tunnel or a proxy in front.")
@click.option("--tls", is_flag=True, help="Use TLS on loopback too.")
@click.option("--cert", type=_FILE, help="Your own certificate chain, in PEM.")
@click.option("--key", type=_FILE, help="Its private key, unless that is in the same file.")
@click.option(
    "--token-seconds",
    metavar="N",
    type=click.IntRange(2, 3600),
    help="How long an access token lasts; 600 by default.",
)
@json_option
def start(
    listen: str | None,
    public_url: str | None,
    tls: bool,
    cert: str | None,
    key: str | None,
    token_seconds: int | None,
) -> None:
    """Serve the web page and the HTTP API, until `fleet bridge stop`.

    Any address but loopback gets TLS, with a certificate that Fleet makes unless you give one.
    The options replace those of an earlier start.

    \b
    Examples:
      fleet bridge start
      fleet bridge start --listen 0.0.0.0:7317
      fleet bridge start --public-url https://fleet.example.com
    """
    started = Client(Home()).call(
        "bridge.start",
        listen=listen,
        publicUrl=public_url,
        tls=tls,
        certificate=absolute(cert),
        privateKey=absolute(key),
        tokenSeconds=token_seconds,
    )
    report(started, _describe)


@bridge.command()
@json_option
def stop() -> None:
    """Stop serving. Devices stay paired for the next start."""

    def in_file(file: "StateFile") -> Record:
        file.switch_off()
        return file.view()

    report(_with_or_without_daemon("bridge.stop", in_file), _describe)


@bridge.command()
@json_option
def status() -> None:
    """Show whether the bridge is on, and where."""
    report(_with_or_without_daemon("bridge.status", lambda file: file.view()), _describe)


def _describe(view: Record) -> None:
    if not view["on"]:
        say("The bridge is off.")
    elif view.get("problem"):
        say(Painted("The bridge is on, but not listening.", "red"), f" {view['problem']}")
    elif not view["url"]:
        say("The bridge is on, and will listen after `fleet start`.")
    else:
        say("The bridge is at ", Painted(view["url"], bold=True))
        if view["url"] != view["directUrl"]:
            say(f"  Point the tunnel or proxy at {view['directUrl']}")
        if view["fingerprint"]:
            say(f"  Certificate: {view['certificate']}")
            say(f"  SHA-256:     {view['fingerprint']}")
        if view["selfSigned"]:
            say("  Browsers will warn of it. Accept it only if they show the same fingerprint.")
        say(f"{counted(view['devices'], 'device')} paired. `fleet bridge pair` adds one.")


@bridge.command()
@json_option
def pair() -> None:
    """Show a link and a QR code that let one device in.

    Whoever uses the code first can do all that you can, so show it to nobody else.

    \b
    Example:
      fleet bridge pair --json | jq -r .code
    """
    report(Client(Home()).call("bridge.pair"), _describe_pairing)


def _describe_pairing(offer: Record) -> None:
    _print_qr_code(offer["link"])
    say("Open ", Painted(offer["link"], bold=True))
    say(f"The code {offer['code']} works once, within {offer['expiresIn'] // 60} minutes.")
    if offer["fingerprint"]:
        say(f"The certificate's SHA-256 is {offer['fingerprint']}")
    if offer["url"].startswith(_LOCAL_URLS):
        say("Only this machine can open it. For a phone, see `fleet bridge start --help`.")


def _print_qr_code(link: str) -> None:
    from io import StringIO

    import segno

    segno.make_qr(link).terminal(out=(drawn := StringIO()), compact=True, border=2)
    lines = drawn.getvalue().splitlines()
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        # On a light terminal it would be a negative, which not every camera reads.
        lines = [click.style(line, fg="bright_white", bg="black") for line in lines]
    write_exactly("".join(f"{line}\n" for line in lines).encode())


@bridge.command()
@json_option
def devices() -> None:
    """List the paired devices."""
    report(_with_or_without_daemon("bridge.devices", lambda file: file.device_views()), _list)


def _list(paired: list[Record]) -> None:
    if paired:
        rows = ([d["name"], local_time(d["pairedAt"]), local_time(d["lastSeenAt"])] for d in paired)
        print_table(["NAME", "PAIRED", "LAST SEEN"], rows)
    else:
        say("No device is paired. `fleet bridge pair` adds one.")


@bridge.command()
@click.argument("name")
@json_option
def revoke(name: str) -> None:
    """Cut a device off at once, open streams included.

    \b
    Example:
      fleet bridge revoke phone
    """
    revoked = _with_or_without_daemon(
        "bridge.revoke", lambda file: {"name": file.revoke(name).name}, name=name
    )
    report(revoked, lambda revoked: say(f"Revoked {revoked['name']}."))


@bridge.command()
def openapi() -> None:
    """Print the OpenAPI description of the HTTP API."""
    from fleet.bridge.openapi import describe

    say_json(describe())


def _with_or_without_daemon(
    command: str, in_file: Callable[["StateFile"], Any], **fields: Any
) -> Any:
    """A lost phone must be out before the daemon next listens."""
    from fleet.bridge.state import StateFile

    home = Home()
    if not os.path.isdir(home.path):
        return in_file(StateFile(home))
    with turn_to_start(home):
        if not daemon_exists(home):
            return in_file(StateFile(home))
    return Client(home).call(command, **fields)
