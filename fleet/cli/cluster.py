"""`fleet join` and `fleet nodes`, and what `fleet start --cluster` shares with them."""

import math
import os
import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from fleet.cli.options import (
    absolute,
    all_option,
    current_folder,
    json_option,
    project_client,
    report,
    report_summary,
)
from fleet.cli.output import Painted, Span, say
from fleet.cli.starting import (
    config_option,
    describe_start,
    nats_options,
    start_with,
    validate,
    workers_option,
)
from fleet.cli.table import print_table
from fleet.client.connection import Client, Record
from fleet.config.discovery import discover
from fleet.config.paths import Home
from fleet.core.errors import FleetError, UsageError

if TYPE_CHECKING:
    from fleet.core.wire import Access

_WELCOME_SECONDS = 30
_COLOURS = {"up": "green", "drained": "yellow", "silent": "yellow"}


def start_hub(
    home: Home, cwd: str, url: str, lease: float | None, files: Record, fields: Record
) -> Record:
    import msgspec

    from fleet.cluster.origin import origin_of
    from fleet.core.remote import DEFAULT_LEASE_SECONDS, HUB

    if lease is not None and math.isnan(lease):
        raise UsageError("--lease takes a number of seconds.")
    root, _ = discover(cwd, fields["config"], os.environ, home)
    access, lease = _access(home, root, url, files), lease or DEFAULT_LEASE_SECONDS
    _probe().found_cluster(access, lease)
    origin = msgspec.to_builtins(origin_of(root))
    cluster = {"access": msgspec.to_builtins(access), "name": HUB, "lease": lease, "origin": origin}
    started = start_with(home, cwd, "cluster.enter", **cluster, **fields)

    def describe(started: Record) -> None:
        describe_start(started)
        say(f"This is the hub of {access.address}. Add machines with `fleet join`.")
        if not origin:
            say(Painted("The project has no git remote, which nodes need for worktrees.", "yellow"))

    report(started, describe)
    return started


@click.command()
@click.argument("url")
@click.option("--name", metavar="NODE", required=True, help="What the hub calls this machine.")
@config_option
@workers_option
@nats_options
@json_option
def join(url: str, name: str, config: str | None, workers: int | None, **files: Any) -> None:
    """Run this machine's workers for a hub.

    They draw from the hub's pools of the same name, with this machine's config and keys. Outside
    a repository, the project is first cloned into a new folder. `fleet stop` ends the node.

    \b
    Examples:
      fleet join tls://fleet@nats.example:4222 --name big --workers 8
      fleet join tls://nats.example --nats-creds node.creds --name ci --config node.json
    """
    import msgspec

    from fleet.cluster.origin import clone
    from fleet.config import names
    from fleet.core.remote import HUB
    from fleet.git.layout import find_repository

    if not names.is_legal(name) or name == HUB:
        raise UsageError(f"--name cannot be {HUB}, and {names.RULE}.")
    home, cwd, config = Home(), current_folder(), absolute(config)
    root, found = discover(cwd, config, os.environ, home)
    access = _access(home, "", url, files)
    hub = _probe().find_hub(access, name)
    cloned = None
    if hub.origin and not find_repository(root):
        top = os.path.join(cwd, names.made_legal(hub.origin.name))
        clone(hub.origin.url, top)
        cloned = os.path.normpath(os.path.join(top, hub.origin.folder))
        os.makedirs(cloned, exist_ok=True)
        if found in (None, home.config):
            cwd, cloned = cloned, None
    validate(home, cwd, config, workers=workers, clone=cloned)
    cluster = {"access": msgspec.to_builtins(access), "hub": msgspec.to_builtins(hub)}
    started = start_with(
        *(home, cwd, "cluster.enter"),
        **{"name": name, "lease": hub.lease, "clone": cloned, **cluster},
        config=config,
        workers=workers,
    )
    _await_hub(Client(home, started["root"]))

    def describe(started: Record) -> None:
        describe_start(started)
        say(f"Joined {access.address} as {name}, from {started['root']}.")
        if not {one["pool"] or one["name"] for one in started["workers"]} & set(hub.pools):
            theirs = ", ".join(hub.pools) or "none"
            said = f"These workers are in no pool of the hub's ({theirs}), so name them in tasks."
            say(Painted(said, "yellow"))

    report(started, describe)


@click.group(invoke_without_command=True)
@all_option
@json_option
@click.pass_context
def nodes(ctx: click.Context) -> None:
    """Show the machines of the cluster, their health and their load.

    \b
    Examples:
      fleet nodes
      fleet nodes drain big
    """
    if not ctx.invoked_subcommand:
        report(project_client().call("node.list"), _describe_nodes)


@nodes.command()
@click.argument("node")
@json_option
def drain(node: str) -> None:
    """Let a machine finish its tasks, and give it no more. NODE may be `hub`."""
    report_summary(project_client().call("node.drain", node=node))


@nodes.command()
@click.argument("node")
@json_option
def resume(node: str) -> None:
    """Give a drained machine tasks again."""
    report_summary(project_client().call("node.drain", node=node, draining=False))


@nodes.command()
@click.argument("node")
@json_option
def remove(node: str) -> None:
    """Forget a node. Tasks that it had are queued again."""
    report_summary(project_client().call("node.remove", node=node))


@nodes.command()
@json_option
def leave() -> None:
    """Take this machine's project out of its cluster."""
    report_summary(project_client().call("cluster.leave"))


def _await_hub(client: Client) -> None:
    deadline = time.monotonic() + _WELCOME_SECONDS
    while (rows := client.call("node.list"))[1]["state"] != "up":
        if time.monotonic() > deadline:
            cause = "The hub does not answer" if rows[0]["state"] == "up" else rows[0]["state"]
            raise FleetError(f"{cause.rstrip('.')}. The node keeps trying: see `fleet nodes`.")
        time.sleep(0.05)


def _access(home: Home, project: str, url: str, files: dict[str, str | None]) -> "Access":
    from fleet.claude.environment import NATS_PASSWORD
    from fleet.cluster.address import machine_id, read_access

    # Taken out, so that the daemon does not inherit it.
    secret = os.environ.pop(NATS_PASSWORD, None)
    paths = {name.removeprefix("nats_"): absolute(path) for name, path in files.items()}
    return read_access(url, machine_id(home, project), secret, **paths)


def _probe() -> Any:
    try:
        return import_module("fleet.cluster.probe")
    except ModuleNotFoundError as error:
        from fleet.process.extras import how_to_install

        needs = f"Several machines need Fleet's `cluster` extra ({error.name} not found)."
        raise FleetError(f"{needs} {how_to_install('cluster')}") from None


def _describe_nodes(rows: list[Record]) -> None:
    print_table(["NODE", "BUSY", "LOAD", "POOLS", "STATE"], [_row(row) for row in rows])


def _row(node: Record) -> list[Span]:
    return [
        node["name"],
        "" if node["workers"] is None else f"{node['busy']}/{node['workers']}",
        "" if node["load"] is None else f"{node['load']:.1f} on {node['cores']} cores",
        ", ".join(node["pools"]),
        Painted(node["state"], _COLOURS.get(node["state"], "red")),
    ]
