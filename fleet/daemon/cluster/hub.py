"""The hub: it takes on its nodes' workers, and enters their news in its own records."""

import os

from msgspec.structs import replace

from fleet import __version__
from fleet.core import dispatches
from fleet.core.lifecycle import State
from fleet.core.records import Attempt, Duty, Peer, Task, WorkerRecord
from fleet.core.remote import Offer
from fleet.core.settings import WorkerSettings
from fleet.core.text import counted
from fleet.core.wire import Card, Packet, Roll
from fleet.daemon.cluster.posting import Posting
from fleet.daemon.cluster.side import Side
from fleet.daemon.worker import Worker


class Hub(Side):
    def card(self) -> Card:
        own, folder = self.membership, os.path.basename(self.project.root)
        return replace(super().card(), lease=own.lease, project=folder, origin=own.origin)

    def workers_on(self, node: str | None) -> list[Worker]:
        workers = self._engine.workers_of(self.project)
        return [worker for worker in workers if worker.record.settings.node == node]

    def absence(self, worker: Worker) -> str | None:
        """Why a worker may take no task now."""
        node = worker.record.settings.node
        peer = self.peers.get(node or "")
        if peer.draining if peer else self.membership.draining and not node:
            return f"Drained: `fleet nodes resume {node or 'hub'}` releases it"
        if node and not (peer and self.is_online(peer)):
            return f"{node} does not answer"
        return None

    def sits_out(self, worker: Worker) -> bool:
        """Whether its pool should no longer count on it."""
        if not (node := worker.record.settings.node):
            return self.membership.draining
        return not (peer := self.peers.get(node)) or peer.draining or peer.is_lost

    def state_of(self, peer: Peer) -> str:
        card = self.contacts[peer].card
        if card and card.version != __version__:
            return f"runs Fleet {card.version}, and the hub {__version__}"
        if not self.is_online(peer):
            return "lost" if peer.is_lost else "silent"
        return "drained" if peer.draining else "up"

    def employ_all(self) -> None:
        """After `fleet start`, which may have changed the pools."""
        for peer in self.peers.values():
            self._employ(peer, restarts=True)

    def part_with(self, peer: Peer) -> None:
        self._give_up_on(peer, f"{peer.name} has left the cluster")
        peer.offers = []
        self._employ(peer)
        super().part_with(peer)

    def _stranger(self, packet: Packet) -> Peer | None:
        # The link has seen that the sender holds the name.
        if packet.seq != 1:
            return None
        peer = self.meet(packet.name, packet.sender)
        self._journal.emit("node.joined", f"{peer.name} has joined", self.project)
        self._note_presence(peer, 0)
        self.post(peer, dispatches.Welcome())
        return peer

    def _presence_changed(self, peer: Peer) -> None:
        is_online = self.is_online(peer)
        peer.is_lost = peer.is_lost and not is_online
        said = "answers" if is_online else "does not answer"
        self._journal.emit("node.state", f"{peer.name} {said}", self.project)
        if is_online:
            self._engine.inbox.close(self._store.entries_named(f"node {peer.name}"), "it is back")
        for worker in self.workers_on(peer.name):
            self._engine.wake(worker)

    def _judge_roll(self, roll: Roll) -> None:
        super()._judge_roll(roll)
        # A hub that was cut off itself, or whose NATS is new, cannot tell how long a key is gone.
        if roll.steady < self.membership.lease:
            return
        for name, card in roll.cards.items():
            peer = self.peers.get(name)
            is_gone = peer and not (card and card.identity == peer.identity)
            if peer and is_gone and not (peer.is_lost or self.is_online(peer)):
                peer.is_lost = True
                self._engine.wake_waiting()
                reason = f"{name} was silent for {self.membership.lease:g} s"
                if count := self._give_up_on(peer, reason):
                    summary = f"{reason}. The hub has taken back {counted(count, 'task')}."
                    self._engine.inbox.notify(summary, self.project, None, f"node {name}")

    def _give_up_on(self, peer: Peer, reason: str) -> int:
        postings = (worker.assignment for worker in self.workers_on(peer.name))
        return sum(one.give_up(reason) for one in postings if isinstance(one, Posting))

    def _act_on(self, peer: Peer, dispatch: dispatches.AnyDispatch) -> None:
        if isinstance(dispatch, dispatches.Roster):
            peer.offers, peer.slots = list(dispatch.offers), dispatch.slots
            self._employ(peer)
        elif isinstance(dispatch, dispatches.News):
            attempt = self._store.get(Attempt, dispatch.attempt)
            worker = self._engine.workers.get(attempt.worker_id) if attempt else None
            if attempt and worker and worker.record.settings.node == peer.name:
                self._enter(worker, attempt, dispatch)

    def _enter(self, worker: Worker, attempt: Attempt, news: dispatches.News) -> None:
        engine, record, posting = self._engine, worker.record, worker.assignment
        task = self._store.get(Task, attempt.task_id)
        assert task
        is_current = isinstance(posting, Posting) and posting.awaits(attempt)
        match news:
            case dispatches.Logged() if is_current:
                self._journal.emit(news.kind, news.summary, record, task)
                record.last_activity = self._journal.now()
            case dispatches.Notice():
                about = f"{record.settings.node} {news.about}"
                engine.inbox.notify(news.summary, record, task, about)
            # What a lost node went on to spend was spent all the same.
            case dispatches.Charged():
                attempt.billed = news.billed
                attempt.route = replace(attempt.route, payer=news.payer)
                engine.budgets.charge(record, attempt, task, news.usages)
                if not news.complete:
                    engine.budgets.mark_incomplete(record, attempt, task)
            case dispatches.Left() if not is_current:
                self._set_aside(record, attempt, task, news)
        if is_current and isinstance(posting, Posting):
            posting.hear(news)

    def _set_aside(
        self, worker: WorkerRecord, attempt: Attempt, task: Task, late: dispatches.Left
    ) -> None:
        parcel = late.parting.parcel
        summary = f"{worker.name} reported on task {task.id} too late, so that is set aside."
        if parcel and parcel.ref:
            summary += f" Its work is on the git remote, at {parcel.ref}."
        if late.parting.result:
            summary += f" It said: {late.parting.result}"
        if task.state != "cancelled" and (late.parting.result or (parcel and parcel.ref)):
            self._engine.inbox.notify(summary, worker, task, f"late {attempt.id}")
        else:
            self._journal.emit("notice", summary, worker, task)

    def _employ(self, peer: Peer, *, restarts: bool = False) -> None:
        engine, now = self._engine, self._journal.now()
        locals_ = sorted(self.workers_on(None), key=lambda w: w.record.duty is Duty.REMOVED)
        models: dict[str | None, WorkerSettings] = {}
        for worker in locals_:
            if worker.record.duty is not Duty.REMOVED:
                models.setdefault(worker.record.settings.pool, worker.record.settings)
        duty = Duty.ON if any(w.record.duty is Duty.ON for w in locals_) else Duty.OFF
        unlisted = {worker.record.name: worker for worker in self.workers_on(peer.name)}
        for offer in peer.offers:
            settings = self._settings(peer, offer, models.get(offer.pool), locals_[0])
            if known := unlisted.pop(settings.name, None):
                known.record.settings = settings
                if restarts or known.record.duty is Duty.REMOVED:
                    known.record.assign_duty(duty)
                if restarts and known.record.broken:
                    known.try_again()
            else:
                known = engine.hire(
                    WorkerRecord(
                        project_id=self.project.id,
                        name=settings.name,
                        settings=settings,
                        duty=duty,
                        since=now,
                        last_activity=now,
                    )
                )
            engine.wake(known)
        for worker in unlisted.values():
            worker.record.assign_duty(Duty.REMOVED)
            if worker.record.state is State.ERROR and not worker.failed_task:
                worker.carry_on()
            engine.wake(worker)
            engine.upsets += 1

    def _settings(
        self, peer: Peer, offer: Offer, pool: WorkerSettings | None, any_local: Worker
    ) -> WorkerSettings:
        """The pool says what becomes of the work, and the node who pays for it."""
        # The seal finds the environment of the hub's own jobs.
        route = (pool or any_local.record.settings).routes[0]
        model = pool or WorkerSettings(
            name="", cwd=self.project.root, routes=(), worktree=offer.worktree
        )
        paid = {"payer": offer.payer, "billed": offer.billed, "model": offer.model}
        return replace(
            model,
            name=f"{peer.name}/{offer.name}",
            node=peer.name,
            routes=(replace(route, account=f"node {peer.name}", **paid),),
            check=model.check or offer.check,
            task_budget_usd=_least(model.task_budget_usd, offer.task_budget_usd),
            daily_budget_usd=_least(model.daily_budget_usd, offer.daily_budget_usd),
            role="worker",
            desktop=None,
        )


def _least(*limits: float | None) -> float | None:
    return min((limit for limit in limits if limit is not None), default=None)
