"""Making a project a hub or a node, and looking after the nodes."""

import os
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from fleet import __version__
from fleet.core import cluster
from fleet.core.errors import FleetError, UsageError
from fleet.core.records import Duty, Peer, Project
from fleet.core.remote import HUB, Membership
from fleet.core.text import one_line
from fleet.daemon.cluster.hub import Hub
from fleet.daemon.cluster.node import Node
from fleet.daemon.commands.projects import start_project
from fleet.daemon.commands.registry import handler
from fleet.daemon.engine import Engine
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.daemon.worker import Worker
from fleet.process.files import replace_file


@handler
def enter(scope: Scope, request: cluster.EnterCluster) -> Json:
    if (request.name == HUB) != (request.hub is None):
        raise UsageError(f"A node needs its hub's card, and a name other than {HUB}.")
    return start_project(scope, request, lambda project: _enter(scope.engine, project, request))


@handler
def leave(scope: Scope, request: cluster.LeaveCluster) -> Json:
    (side,) = _sides(scope, just_one=True)
    if side.has_tasks_away:
        raise FleetError(
            "Tasks of the cluster are running. First let them finish, with `fleet nodes drain` at "
            "the hub."
        )
    scope.engine.cluster.leave(side.project)
    scope.engine.wake_waiting()
    return {"summary": f"{side.project.name} has left the cluster, and runs on by itself."}


@handler
def list_nodes(scope: Scope, request: cluster.ListNodes) -> list[Json]:
    rows = []
    for side in _sides(scope):
        own, workers = side.membership, scope.engine.workers_of(side.project)
        state = side.problem or ("drained" if own.draining else "up")
        local = [worker for worker in workers if not worker.record.settings.node]
        here = {"load": os.getloadavg()[0], "cores": os.cpu_count(), "version": __version__}
        now = scope.engine.journal.now()
        rows.append({**_row(side, own.name, state, local), **here, "heardAt": now})
        rows += (_peer_row(side, peer) for peer in side.peers.values())
    return rows


@handler
def drain(scope: Scope, request: cluster.DrainNode) -> Json:
    hub = _hub(scope)
    if request.node == HUB:
        hub.project.membership = replace(hub.membership, draining=request.draining)
    else:
        _peer(hub, request.node).draining = request.draining
    scope.engine.wake_waiting()
    what = "finishes its tasks, and takes no more" if request.draining else "takes tasks again"
    return {"summary": f"{request.node} {what}."}


@handler
def remove(scope: Scope, request: cluster.RemoveNode) -> Json:
    hub = _hub(scope)
    peer = _peer(hub, request.node)
    if hub.is_online(peer) and any(worker.assignment for worker in hub.workers_on(peer.name)):
        raise FleetError(f"{peer.name} is at work. First run `fleet nodes drain {peer.name}`.")
    hub.part_with(peer)
    return {"summary": f"Removed {peer.name}. `fleet join` on that machine brings it back."}


def _enter(engine: Engine, project: Project, request: cluster.EnterCluster) -> None:
    sides, access, earlier = engine.cluster, request.access, project.membership
    if earlier and (earlier.name == HUB) != (request.name == HUB):
        role = "the hub" if earlier.name == HUB else f"the node {earlier.name}"
        raise UsageError(f"{project.name} is {role} at {earlier.url}. Run `fleet nodes leave`.")
    for other, side in sides.by_project.items():
        taken = (side.membership.url, side.membership.name) == (access.address, request.name)
        if taken and other is not project:
            raise UsageError(f"{access.address} has {request.name} already: it is {other.root}.")
    if (node := sides.node(project)) and not _is_known(node, request):
        sides.leave(project)
    kept = project.membership
    project.membership = Membership(
        url=access.address,
        name=request.name,
        identity=kept.identity if kept else uuid4().hex,
        lease=request.lease,
        origin=request.origin,
        draining=bool(kept and kept.draining),
    )
    path = sides.access_file(project)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    # After the commit, as leaving the earlier cluster deletes the file then.
    engine.journal.after_commit(lambda: replace_file(path, msgspec.json.encode(access)))
    side = sides.enter(project)
    if request.hub and not kept:
        side.meet(HUB, request.hub.identity)


def _is_known(node: Node, request: cluster.EnterCluster) -> bool:
    """Whether the exchange with the hub can go on where it stands."""
    own, hub, card = node.membership, node.peers[HUB], request.hub
    assert card
    is_forgotten = hub.confirmed and own.identity not in card.received
    return (own.name, hub.identity) == (request.name, card.identity) and not is_forgotten


def _sides(scope: Scope, *, just_one: bool = False) -> list[Hub | Node]:
    known = scope.engine.cluster.by_project
    sides = [known[project] for project in scope.projects if project in known]
    if not sides:
        raise FleetError(
            "This fleet is on one machine. `fleet start --cluster URL` makes it a hub, "
            "and `fleet join URL --name NODE` a node."
        )
    if just_one and len(sides) > 1:
        raise UsageError("Several projects are in a cluster. Run this in the folder of one.")
    return sides


def _hub(scope: Scope) -> Hub:
    (side,) = _sides(scope, just_one=True)
    if not isinstance(side, Hub):
        raise UsageError("This is a node. Run that on the hub, or `fleet stop --drain` here.")
    return side


def _peer(hub: Hub, name: str) -> Peer:
    if name not in hub.peers:
        raise UsageError(f"No node is named '{one_line(name, 100)}'. See `fleet nodes`.")
    return hub.peers[name]


def _peer_row(side: Hub | Node, peer: Peer) -> Json:
    contact = side.contacts[peer]
    card = contact.card if contact.is_online else None
    if isinstance(side, Hub):
        row = _row(side, peer.name, side.state_of(peer), side.workers_on(peer.name))
    else:
        row = _row(side, peer.name, "up" if card else "silent", None)
    return {
        **row,
        "load": card and card.load,
        "cores": card and card.cores,
        "version": contact.card and contact.card.version,
        "heardAt": contact.heard_at,
    }


def _row(side: Hub | Node, name: str, state: str, workers: list[Worker] | None) -> Json:
    present = [w for w in workers or () if w.record.duty is not Duty.REMOVED or w.assignment]
    pools = {worker.record.settings.pool for worker in present}
    return {
        "name": name,
        "project": side.project.name,
        "url": side.membership.url,
        "state": state,
        "workers": None if workers is None else len(present),
        "busy": None if workers is None else sum(bool(w.assignment) for w in present),
        "pools": sorted(filter(None, pools)),
    }
