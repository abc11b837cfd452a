"""A node: it offers its workers to the hub, runs the tasks that come, and tells how they go."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from fleet import __version__
from fleet.core import dispatches
from fleet.core.lifecycle import State
from fleet.core.records import Attempt, Entry, Note, Outcome, Peer, Project, Task, Usage
from fleet.core.remote import HUB, Offer
from fleet.core.wire import Roll
from fleet.daemon.budgets import daily_reference
from fleet.daemon.cluster.departures import Departures, asks_about
from fleet.daemon.cluster.side import Side
from fleet.daemon.worker import Worker
from fleet.store.events import Event

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine

_EVERY_EVENT = 10**9
# The hub logs these itself.
_OWN_AFFAIRS = ("task.", "request.", "worker.", "message")
_CLAUDES_WORDS = ("text", "tool")
_AT_WORK = (State.PENDING, State.RUNNING, State.CHECKING)


class Node(Side):
    def __init__(self, engine: "Engine", project: Project) -> None:
        self._told_seq = engine.store.events.newest()
        self._offered: dict[int, object] = {}
        self._is_roster_due = False
        self.departures = Departures(engine, self)
        super().__init__(engine, project)

    @property
    def is_cut_off(self) -> bool:
        return not any(map(self.is_online, self.peers.values()))

    @property
    def has_tasks_away(self) -> bool:
        return bool(self.all_guests()) and not self.is_cut_off

    def all_guests(self) -> list[tuple[Worker, Task]]:
        return [
            (worker, guest)
            for worker in self._engine.workers_of(self.project)
            for guest in self._queries.guests(self.project.id, worker.record.name)
        ]

    def guests_of(self, worker: Worker) -> list[Task]:
        """Those that are not on their way back yet."""
        guests = self._queries.guests(self.project.id, worker.record.name)
        return [guest for guest in guests if guest.errand and not guest.errand.parting]

    def follow(self, worker: Worker) -> None:
        settings = worker.record.settings if _is_on_offer(worker) else None
        if self._offered.get(worker.record.id) is not settings:
            self._offered[worker.record.id] = settings
            self._store.on_rollback(self._offered.clear)
            self._is_roster_due = True

    def tell(self, news: dispatches.AnyDispatch) -> None:
        """After all that has been logged, so that the hub sees things in their order."""
        self._pass_on_events()
        self._post(news)

    def charged(
        self, attempt: Attempt, task: Task, usages: Iterable[Usage], complete: bool
    ) -> None:
        assert task.errand
        payer = attempt.route.payer
        self.tell(
            dispatches.Charged(task.errand.attempt, (*usages,), attempt.billed, payer, complete)
        )

    def flush(self) -> None:
        self._pass_on_events()
        self._offer_workers()
        super().flush()

    def part_with(self, peer: Peer) -> None:
        self._disown_guests()
        self._is_roster_due = True
        super().part_with(peer)

    def _disown_guests(self) -> None:
        for worker, guest in self.all_guests():
            self.departures.disown(worker, guest)

    def _offer_workers(self) -> None:
        if not (self._is_roster_due and (hub := self.peers.get(HUB))):
            return
        self._is_roster_due = False
        workers = list(filter(_is_on_offer, self._engine.workers_of(self.project)))
        offers = list(map(_offer, workers))
        slots = self._engine.capacity.limit_for(workers[0]) if workers else 0
        if (offers, slots) != (hub.offers, hub.slots) or not hub.sent:
            hub.offers, hub.slots = offers, slots
            self.post(hub, dispatches.Roster(tuple(offers), slots))

    def _post(self, news: dispatches.AnyDispatch) -> None:
        # Ahead of a task that is handed back, or the hub would send it to the same worker.
        self._offer_workers()
        if hub := self.peers.get(HUB):
            self.post(hub, news)

    def _pass_on_events(self) -> None:
        events = self._store.events.read(self.project.id, None, self._told_seq, _EVERY_EVENT)
        moved: dict[str | None, None] = {}
        asking: dict[Task, None] = {}
        for event in events:
            task = self._store.get(Task, event.task_id)
            if event.kind == "worker.state":
                moved[event.worker] = None
            elif event.kind.startswith("request.") and not task:
                spent = next(iter(self._budget_entries()), None)
                self._post(dispatches.Overspent(spent.summary if spent else None))
            elif task and task.errand and task.owes_report:
                if event.kind.startswith("request."):
                    asking[task] = None
                elif event.kind == "task.interrupted" or not event.kind.startswith(_OWN_AFFAIRS):
                    self._post(_logged(task, event))
        if events:
            self._told_seq = events[-1].seq
        for task in asking:
            self._pass_on_entries(task)
        for name in moved:
            self._pass_on_standing(self._engine.worker_named(self.project.id, name))

    def _budget_entries(self) -> list[Entry]:
        return self._store.entries_named(daily_reference(self.project.id, None))

    def _pass_on_entries(self, task: Task) -> None:
        assert task.errand
        if not task.errand.parting:
            self._post(dispatches.Asking(task.errand.attempt, asks_about(self._store, task)))
        notices = [e for e in self._store.entries_about(task) if e.kind == "notification"]
        for entry in notices:
            summary = renumbered(task, entry.summary)
            self._post(dispatches.Notice(task.errand.attempt, summary, entry.reference or ""))
        self._engine.inbox.close(notices, "it is in the hub's inbox")

    def _pass_on_standing(self, worker: Worker | None) -> None:
        if worker and (record := worker.record).state in _AT_WORK:
            for guest in self.guests_of(worker):
                assert guest.errand
                note = record.note and renumbered(guest, record.note)
                self._post(
                    dispatches.Stands(guest.errand.attempt, record.state, note, record.resumes_at)
                )

    def _judge_roll(self, roll: Roll) -> None:
        hub, card = self.peers.get(HUB), roll.cards.get(HUB)
        again = "Run `fleet join` again to work for it."
        if not (hub and card):
            self._show_problem("The hub does not answer")
        elif card.version != __version__:
            self._show_problem(f"The hub runs Fleet {card.version}, and this node {__version__}.")
        elif card.identity != hub.identity:
            self._show_problem(f"The cluster has another hub now. {again}")
        elif hub.confirmed and self.membership.identity not in card.received:
            self._show_problem(f"The hub has removed this node. {again}")
            self._disown_guests()
        else:
            self._show_problem(None)

    def _act_on(self, peer: Peer, dispatch: dispatches.AnyDispatch) -> None:
        if isinstance(dispatch, dispatches.Welcome):
            self._note_presence(peer, 0)
        elif isinstance(dispatch, dispatches.Grant):
            for entry in self._budget_entries():
                self._engine.budgets.grant(entry)
                self._engine.inbox.close([entry], "continue")
        if not isinstance(dispatch, dispatches.Assign | dispatches.Order):
            return
        worker = self._engine.worker_named(self.project.id, dispatch.worker)
        assert worker
        self._engine.wake(worker)
        if isinstance(dispatch, dispatches.Assign):
            self._admit(worker, dispatch)
            return
        for guest in self._queries.guests(self.project.id, worker.record.name):
            is_meant = guest.errand and guest.errand.attempt == dispatch.attempt
            is_leaving = guest.errand and guest.errand.parting
            if is_meant and (not is_leaving or isinstance(dispatch, dispatches.Recall)):
                self._obey(worker, guest, dispatch)

    def _admit(self, worker: Worker, order: dispatches.Assign) -> None:
        self._engine.asks.grant_only(self.project, order.rules)
        self._engine.tasks.add(
            Task(
                project_id=self.project.id,
                queue=worker.record.name,
                text=order.text,
                name=order.name,
                priority=order.priority,
                check=order.check,
                errand=order.errand,
                owes_report=True,
                created_at=self._journal.now(),
                **asdict(order.progress),
            )
        )

    def _obey(self, worker: Worker, guest: Task, order: dispatches.Order) -> None:
        assert guest.errand
        match order:
            case dispatches.Recall():
                guest.errand = replace(guest.errand, recalled=order.reason)
                if worker.assignment and worker.assignment.task is guest:
                    worker.assignment.stop(Outcome.STOPPED)
            case dispatches.Allow():
                guest.errand = replace(guest.errand, allowance=order.allowance)
            case dispatches.Tell():
                guest.errand = replace(guest.errand, last_note=order.note)
                self._store.insert(Note(task_id=guest.id, text=order.text))
                if worker.run:
                    worker.run.pass_notes()
            case dispatches.Decide():
                entry = self._store.get(Entry, order.ask)
                if entry and entry.task_id == guest.id:
                    self._engine.asks.answer(entry, order.action, order.text)


def renumbered(guest: Task, text: str) -> str:
    """Fleet's own words about a guest, with the id by which the hub knows it."""
    return re.sub(rf"\b([Tt]ask) {guest.id}\b", rf"\1 {guest.number}", text, count=1)


def _logged(guest: Task, event: Event) -> dispatches.Logged:
    assert guest.errand
    if event.kind in _CLAUDES_WORDS:
        return dispatches.Logged(guest.errand.attempt, event.kind, event.summary)
    kind = "notice" if event.kind.startswith("task.") else event.kind
    return dispatches.Logged(guest.errand.attempt, kind, renumbered(guest, event.summary))


def _is_on_offer(worker: Worker) -> bool:
    record = worker.record
    is_own = record.settings.leads or record.lead_id or worker.terminal or record.takeover
    return worker.takes_tasks and not (record.paused or is_own or record.settings.one_off)


def _offer(worker: Worker) -> Offer:
    settings = worker.record.settings
    route = settings.routes[0]
    return Offer(
        name=settings.name,
        pool=settings.pool or settings.name,
        payer=route.payer,
        billed=route.billed,
        model=route.model,
        worktree=settings.worktree,
        check=settings.check,
        task_budget_usd=settings.task_budget_usd,
        daily_budget_usd=settings.daily_budget_usd,
    )
