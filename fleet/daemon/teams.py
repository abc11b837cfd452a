"""Who is in which team. A teammate is an ordinary worker, with settings derived from its lead's."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fleet.core.errors import UsageError
from fleet.core.lifecycle import State
from fleet.core.records import Duty, Outcome, Task
from fleet.core.settings import WorkerSettings
from fleet.core.text import one_line
from fleet.core.tools import Member

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

LEAD, EVERYONE = "lead", "all"
_COLORS = ("cyan", "green", "yellow", "magenta", "blue", "red")
_MEMBER_NAME = re.compile(r"[^\W_][\w-]{0,31}")
_MODEL = re.compile(r"\w[\w.:/@\[\]-]{0,199}", re.ASCII)


class Teams:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def lead_of(self, worker: "Worker") -> "Worker | None":
        """For a lead, itself."""
        if worker.record.settings.leads:
            return worker
        return self._engine.workers.get(worker.record.lead_id or 0)

    def members(self, lead: "Worker", *, former_too: bool = False) -> list["Worker"]:
        return [
            worker
            for worker in self._engine.workers.values()
            if worker.record.lead_id == lead.record.id
            and (former_too or worker.record.duty is not Duty.REMOVED)
        ]

    def by_name(self, lead: "Worker") -> dict[str, "Worker"]:
        """The team as its members name each other."""
        return {LEAD: lead, **{name_in_team(member): member for member in self.members(lead)}}

    def has_work_left(self, lead: "Worker") -> bool:
        """A failed task counts, until somebody retries it or gives it up."""
        if not (lead.record.settings.leads and (members := self.members(lead, former_too=True))):
            return False
        counts = self._engine.store.tasks.counts(lead.project.id)
        return any(
            counts[member.record.name][state]
            for member in members
            for state in (("queued", "running", "failed") if member.is_member else ("running",))
        )

    def enlist(self, lead: "Worker", wanted: Sequence[Member]) -> None:
        team, size = self.by_name(lead), lead.record.settings.max_teammates
        if len(team) - 1 + len(wanted) > size:
            raise UsageError(
                f"A team may have {size} members, and this one has {len(team) - 1}. "
                "Ask for fewer: a member can take several tasks."
            )
        for member in wanted:
            self._check(lead, member, team)
            team[member.name] = self._hire(lead, member, _COLORS[(len(team) - 1) % len(_COLORS)])

    def follow_lead(self, lead: "Worker") -> None:
        """Pass on a change of the lead's settings or duty."""
        if lead.record.duty is Duty.REMOVED or not lead.record.settings.leads:
            self.disband(lead)
        for member in self.members(lead):
            record = member.record
            record.settings = _derived(lead.record.settings, name_in_team(member), record.model)
            record.assign_duty(lead.record.duty)
            if record.broken:
                member.try_again()
            self._engine.wake(member)

    def give_up_goal(self, task: Task) -> None:
        """A team does not work on for a goal that is cancelled or skipped."""
        lead = self._engine.worker_named(task.project_id, task.queue)
        if lead and task.attempts and (not lead.assignment or lead.assignment.task is task):
            self.disband(lead)

    def builds_on(self, member: "Worker") -> Task | None:
        """The task whose branch a member's next one needs, since the base may never get it."""
        settings = member.record.settings
        if not (member.is_member and settings.worktree and settings.merge != "auto"):
            return None
        newest = self._engine.store.tasks.newest(member.project.id, [settings.name], 20)
        return next((task for task in newest if not task.is_dropped), None)

    def disband(self, lead: "Worker") -> list["Worker"]:
        """Branches and worktrees that hold work stay, and a landing goes on."""
        engine, members = self._engine, self.members(lead)
        for member in members:
            record = member.record
            record.assign_duty(Duty.REMOVED)
            if member.assignment and not member.assignment.is_over:
                member.assignment.stop(Outcome.CANCELLED)
            queries, queue = engine.store.tasks, (record.project_id, record.name)
            # Last first, so that none is left to ask about its cancelled prerequisite.
            for task in sorted(queries.queued(*queue, -1), key=lambda task: -task.id):
                engine.tasks.drop(task, "cancelled")
            while failed := queries.first_failed(*queue):
                engine.tasks.drop(failed, "skipped")
            if record.state is State.ERROR:
                member.carry_on()
            engine.wake(member)
        if members:
            engine.journal.emit("team.changed", "Its team is deleted", lead.record)
            lead.record.chatter = {}
            engine.wake(lead)
        return members

    def _check(self, lead: "Worker", member: Member, team: dict[str, "Worker"]) -> None:
        shown = one_line(member.name, 40)
        if not _MEMBER_NAME.fullmatch(member.name) or member.name in (EVERYONE, "user", "fleet"):
            raise UsageError(
                f"'{shown}' cannot be a member's name. Use up to 32 letters, digits, _ and -, "
                "and none of lead, all, user or fleet."
            )
        name, queues = f"{lead.record.name}.{member.name}", self._engine.queues
        others = [
            w for w in queues.servers(lead.project.id, name) if w.record.duty is not Duty.REMOVED
        ]
        if member.name in team or others:
            raise UsageError(f"The name '{shown}' is taken. Use that member, or another name.")
        if member.model and not _MODEL.fullmatch(member.model):
            raise UsageError(f"'{one_line(member.model, 40)}' is not a model's name. Leave it out.")

    def _hire(self, lead: "Worker", member: Member, color: str) -> "Worker":
        engine = self._engine
        settings = _derived(lead.record.settings, member.name, member.model)
        worker = engine.worker_named(lead.project.id, settings.name) or engine.hire(
            lead.project, settings
        )
        record = worker.record
        record.settings, record.lead_id, record.color = settings, lead.record.id, color
        record.model, record.session_id, record.paused = member.model, None, False
        record.assign_duty(Duty.OFF if lead.record.duty is Duty.OFF else Duty.ON)
        engine.journal.emit("team.changed", f"Joined the team of {lead.record.name}", record)
        engine.wake(worker)
        return worker


def name_in_team(worker: "Worker") -> str:
    return worker.record.settings.member or LEAD


def _derived(lead: WorkerSettings, member: str, model: str | None) -> WorkerSettings:
    own, *fallbacks = lead.routes
    return replace(
        lead,
        name=f"{lead.name}.{member}",
        member=member,
        role="worker",
        pool=None,
        instance=None,
        # A teammate is asked about its earlier work, so it has to remember it.
        context=lead.context or "keep",
        routes=(replace(own, model=model or own.model), *fallbacks),
    )
