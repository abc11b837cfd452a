"""The kept process that runs a worker's private display, or holds the shared one's lock."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import msgspec
from twisted.internet.protocol import ProcessProtocol
from twisted.python.failure import Failure

from fleet.core.records import Tracked
from fleet.process.kept import Ended

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

# The token is the whole record of a host: a new daemon finds it in the name of the spool.
TOKEN = re.compile(r"desktop-(?P<worker>\d+)-(?P<kind>private|shared)-\w+")


def new_token(worker: "Worker", kind: str) -> str:
    return f"desktop-{worker.record.id}-{kind}-{uuid4().hex}"


class _Reports(ProcessProtocol):
    """These facts come from outside, so no rollback undoes them."""

    display: str | None = None
    holder: str | None = None
    ended: Ended | None = None

    def outReceived(self, data: bytes) -> None:
        try:
            facts = msgspec.json.decode(data, type=dict[str, str])
        except (msgspec.DecodeError, UnicodeError):
            # A library may print on the same stream.
            return
        self.display, self.holder = facts.get("display"), facts.get("holder")

    def processEnded(self, reason: Failure) -> None:
        ended: Any = reason.value
        self.ended = ended


class Host(Tracked):
    def __init__(
        self, engine: "Engine", worker: "Worker", token: str, ring: Callable[["Host"], None]
    ) -> None:
        found = TOKEN.fullmatch(token)
        assert found
        self.worker = worker
        self.token = token
        self.kind = found["kind"]
        self.task_id = worker.record.task_id
        """The task that it serves. None while its worker has yet to take one."""
        self.is_ending = False
        self.reports = _Reports()
        self.process = engine.new_process(token, self.reports, lambda: ring(self))
        self._journal = engine.journal
        engine.store.track(self)

    @property
    def is_ready(self) -> bool:
        return self.reports.display is not None and not self.is_ending

    @property
    def fault(self) -> str | None:
        """Why it ended before it was of any use."""
        reports, ended = self.reports, self.reports.ended
        if not ended or reports.display or reports.holder or (ended.blameless and ended.spawned):
            return None
        return ended.tail.strip()[-2000:] or f"Its desktop does not start (status {ended.code})."

    def catch_up(self) -> None:
        while self.process.read():
            pass

    def end(self) -> None:
        if not self.is_ending:
            self.is_ending = True
            self._journal.after_commit(self.process.end)
