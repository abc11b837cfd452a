"""When and how a guest leaves its node: its branch is pushed, and then the hub is told."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from fleet.core import dispatches
from fleet.core.jobs import Parcel, Report
from fleet.core.lifecycle import State
from fleet.core.records import Cleanup, Duty, Outcome, Task
from fleet.core.remote import Ask, Parting
from fleet.daemon.cluster.posting import progress_of
from fleet.daemon.routing import Obstacle
from fleet.daemon.verdict import explain
from fleet.daemon.worker import Worker
from fleet.store.store import Store

if TYPE_CHECKING:
    from fleet.daemon.cluster.node import Node
    from fleet.daemon.engine import Engine

# A pool's task that has to wait longer than this is better off with another worker.
_SHORT_WAIT_SECONDS = 60.0
_UNKNOWN_WAIT_SECONDS = 30.0


def asks_about(store: Store, task: Task) -> tuple[Ask, ...]:
    return tuple(
        Ask(id=one.id, kind=one.kind, summary=one.summary, actions=one.actions, detail=one.detail)
        for one in store.entries_about(task)
        if one.kind == "permission" or one.kind == "question"
    )


class Departures:
    """A crash or a short limit is seen to here, as on one machine. The rest is for the hub."""

    def __init__(self, engine: "Engine", node: "Node") -> None:
        self._engine = engine
        self._store = engine.store
        self._node = node

    def see_off(self, worker: Worker) -> None:
        """Send home those of a free worker's guests that it is through with."""
        for guest in self._node.guests_of(worker):
            if ending := self._ending(worker, guest):
                self._depart(worker, guest, *ending)

    def turn_away(self, worker: Worker, guest: Task, obstacle: Obstacle) -> bool:
        """Send home a guest that cannot run for some time, and return whether it was."""
        assert guest.errand
        wait = _UNKNOWN_WAIT_SECONDS
        if obstacle.until:
            wait = (obstacle.until - self._engine.journal.now()) / 1000
            if wait <= _SHORT_WAIT_SECONDS and (guest.attempts or not guest.errand.pooled):
                return False
        self._depart(worker, guest, Outcome.STOPPED, obstacle.reason, wait)
        return True

    def sent(self, guest: Task, report: Report) -> None:
        errand = guest.errand
        assert errand and errand.parting and guest.workspace
        if not report.parcel:
            is_wanted_back = errand.recalled or not self._node.project.running
            outcome = Outcome.FAILED if report.cause == "hook" else Outcome.BROKEN
            outcome = Outcome.STOPPED if is_wanted_back else outcome
            reason = f"{explain(report)} Its work is kept on {self._node.membership.name}, "
            reason += f"in {guest.workspace.path}."
            # The hub must go on from where it stood, with its feedback and messages.
            parting = Parting(outcome=outcome, reason=reason, attempts=errand.parting.attempts)
            guest.errand = replace(errand, parting=parting)
            if is_wanted_back:
                summary = f"Task {guest.number} comes back without its work. {reason}"
                self._node.tell(dispatches.Notice(errand.attempt, summary, f"kept {guest.id}"))
        self._report(guest, report.parcel)
        if report.parcel:
            self._engine.landings.tidy_up(guest, Cleanup(is_sent=True))

    def is_held_up(self, guest: Task, report: Report) -> None:
        assert guest.errand
        self._node.tell(
            dispatches.Stands(guest.errand.attempt, State.PENDING, report.summary, None)
        )

    def disown(self, worker: Worker, guest: Task) -> None:
        """There is no hub to report to. Its work stays here, on its branch."""
        guest.owes_report = False
        if worker.assignment and worker.assignment.task is guest:
            worker.assignment.stop(Outcome.CANCELLED)
        elif guest.state == "queued":
            self._engine.tasks.drop(guest, "cancelled")

    def _ending(self, worker: Worker, guest: Task) -> tuple[Outcome, str] | None:
        record = worker.record
        assert guest.errand
        if guest.state == "done":
            return Outcome.DONE, ""
        if record.state is State.ERROR and record.broken:
            return Outcome.BROKEN, guest.error or record.note or ""
        if guest.state == "failed":
            return Outcome.FAILED, guest.error or ""
        if guest.state != "queued":
            return Outcome.CANCELLED, f"it was {guest.state} on {self._node.membership.name}"
        if guest.errand.recalled:
            return Outcome.STOPPED, guest.errand.recalled
        if guest.held == "answer":
            return Outcome.PARKED, "it was set aside while it waited for the user"
        if guest.held == "budget":
            return Outcome.STOPPED, "its budget is used up"
        is_gone = record.duty is not Duty.ON or record.paused or record.state is State.ERROR
        if guest.held or is_gone:
            return Outcome.STOPPED, f"its worker was stopped on {self._node.membership.name}"
        return None

    def _depart(
        self, worker: Worker, guest: Task, outcome: Outcome, reason: str, wait: float = 0
    ) -> None:
        engine, errand = self._engine, guest.errand
        assert errand
        notes = self._store.notes_of(guest)
        parting = Parting(
            outcome=outcome,
            reason=reason,
            attempts=guest.attempts,
            wait=wait,
            progress=progress_of(guest),
            result=guest.result,
            check_passed=guest.check_passed,
            check_output=guest.check_output,
            parked=asks_about(self._store, guest),
            last_note=errand.last_note,
            unread=tuple(note.text for note in notes),
        )
        guest.errand = replace(errand, parting=parting)
        for note in notes:
            self._store.delete(note)
        if outcome is not Outcome.DONE:
            engine.tasks.finish(guest, "cancelled")
            engine.tasks.emit("changed", guest, f"it goes back to the hub: {reason}")
        # From here on the failure is the hub's to hold.
        if outcome is Outcome.BROKEN:
            worker.carry_on()
        if guest.workspace and guest.has_worktree:
            engine.landings.send(guest)
        else:
            self._report(guest, None)

    def _report(self, guest: Task, parcel: Parcel | None) -> None:
        errand = guest.errand
        assert errand and errand.parting
        if guest.owes_report:
            self._node.tell(dispatches.Left(errand.attempt, replace(errand.parting, parcel=parcel)))
        guest.owes_report = False
        guest.errand = replace(
            errand, briefing=None, parting=Parting(outcome=errand.parting.outcome)
        )
