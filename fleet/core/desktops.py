"""The requests and rules about workers' screens."""

from fleet.core.requests import Request
from fleet.core.settings import Desktop, WorkerSettings


class Shot(Request, tag="desktop.shot"):
    worker: str


def desktop_of(worker: WorkerSettings) -> Desktop | None:
    """A coordinator has no use for one, and only passes the setting on to its team."""
    return None if worker.role == "coordinator" else worker.desktop
