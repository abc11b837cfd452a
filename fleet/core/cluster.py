"""The requests about several machines."""

from typing import Annotated

from msgspec import Meta

from fleet.core.requests import Change, Name, Request, StartProject
from fleet.core.wire import Access, Card, Origin

Lease = Annotated[float, Meta(ge=2, le=86_400)]


class EnterCluster(StartProject, kw_only=True, tag="cluster.enter"):
    """Start the project as a hub or, given `hub`, as a node."""

    access: Access
    name: Name
    lease: Lease
    hub: Card | None = None
    origin: Origin | None = None
    clone: str | None = None


class LeaveCluster(Change, tag="cluster.leave"):
    pass


class ListNodes(Request, tag="node.list"):
    pass


class DrainNode(Change, tag="node.drain"):
    node: Name
    draining: bool = True


class RemoveNode(Change, tag="node.remove"):
    node: Name
