"""The hub: it takes on its nodes' workers, and enters their news in its own records."""

from collections import defaultdict

from msgspec.structs import replace

from fleet import __version__
from fleet.core import dispatches
from fleet.core.lifecycle import State
from fleet.core.records import Attempt, Duty, Entry, Peer, Task, WorkerRecord
from fleet.core.remote import Offer
from fleet.core.rules import least
from fleet.core.settings import WorkerSettings
from fleet.core.text import counted
from fleet.core.wire import Card, Packet, Roll, beat_seconds
from fleet.daemon.cluster.posting import Posting
from fleet.daemon.cluster.side import Side
from fleet.daemon.worker import Worker

_BUDGET_OF = "budget node "


class Hub(Side):
    def card(self) -> Card:
        own, records = self.membership, (worker.record for worker in self.workers_on(None))
        pools = {record.settings.pool for record in records if record.duty is not Duty.REMOVED}
        names = sorted(filter(None, pools))
        return replace(super().card(), lease=own.lease, origin=own.origin, pools=names)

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

    @property
    def has_tasks_away(self) -> bool:
        online = filter(self.is_online, self.peers.values())
        return any(worker.assignment for peer in online for worker in self.workers_on(peer.name))

    def grant(self, entry: Entry) -> bool:
        """If `entry` is about a node's own budget, have the node renew it."""
        if not (entry.reference and entry.reference.startswith(_BUDGET_OF)):
            return False
        if peer := self.peers.get(entry.reference.removeprefix(_BUDGET_OF)):
            self.post(peer, dispatches.Grant())
            for worker in self.workers_on(peer.name):
                worker.record.retry_at = 0
        return True

    def employ_all(self) -> None:
        """After `fleet start`, which may have changed the pools."""
        for peer in self.peers.values():
            self._employ(peer, restarts=True)

    def part_with(self, peer: Peer) -> None:
        self._give_up_on(peer, f"{peer.name} has left the cluster")
        self._ask_about_budget(peer, None)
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
            if peer and not (peer.is_lost or self.is_online(peer)):
                self._judge_silence(peer, card)

    def _judge_silence(self, peer: Peer, card: Card | None) -> None:
        lease, is_there = self.membership.lease, card and card.identity == peer.identity
        is_deaf = is_there and card and card.version != __version__
        if is_there and not (
            is_deaf and self.contacts[peer].quiet_rolls * beat_seconds(lease) > lease
        ):
            return
        reason = f"{peer.name} {self.state_of(peer) if is_deaf else f'was silent for {lease:g} s'}"
        peer.is_lost = True
        self._engine.wake_waiting()
        if (count := self._give_up_on(peer, reason)) or is_deaf:
            summary = f"{reason}. The hub has taken back {counted(count, 'task')}."
            self._engine.inbox.notify(summary, self.project, None, f"node {peer.name}")

    def _give_up_on(self, peer: Peer, reason: str) -> int:
        postings = (worker.assignment for worker in self.workers_on(peer.name))
        return sum(one.give_up(reason) for one in postings if isinstance(one, Posting))

    def _act_on(self, peer: Peer, dispatch: dispatches.AnyDispatch) -> None:
        if isinstance(dispatch, dispatches.Roster):
            peer.offers, peer.slots = list(dispatch.offers), dispatch.slots
            self._employ(peer)
        elif isinstance(dispatch, dispatches.Overspent):
            self._ask_about_budget(peer, dispatch.summary)
        elif isinstance(dispatch, dispatches.News):
            attempt = self._store.get(Attempt, dispatch.attempt)
            worker = self._engine.workers.get(attempt.worker_id) if attempt else None
            if attempt and worker and worker.record.settings.node == peer.name:
                self._enter(worker, attempt, dispatch)

    def _ask_about_budget(self, peer: Peer, summary: str | None) -> None:
        inbox, reference = self._engine.inbox, _BUDGET_OF + peer.name
        entries = self._store.entries_named(reference)
        if summary and not entries:
            summary = f"On {peer.name}: {summary}"
            inbox.open("budget", summary, ["continue"], self.project, None, reference=reference)
        elif not summary:
            inbox.close(entries, "the budget has room again")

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
        engine = self._engine
        own = [w.record for w in self.workers_on(None) if not w.record.settings.one_off]
        present = [record for record in own if record.duty is not Duty.REMOVED]
        pools: defaultdict[str | None, list[WorkerRecord]] = defaultdict(list)
        for record in present:
            pools[record.settings.pool].append(record)
        unlisted = {worker.record.name: worker for worker in self.workers_on(peer.name)}
        for offer in peer.offers:
            members = pools.get(offer.pool)
            pool = members[0].settings if members else None
            settings = self._settings(peer, offer, pool, (present or own)[0].settings)
            # It begins as the user has left the others.
            duty = Duty.ON if any(one.duty is Duty.ON for one in members or present) else Duty.OFF
            paused = all(one.paused for one in members or present)
            if known := unlisted.pop(settings.name, None):
                known.record.settings = settings
                if known.record.duty is Duty.REMOVED:
                    known.record.paused = paused
                if restarts or known.record.duty is Duty.REMOVED:
                    known.record.assign_duty(duty)
                if restarts and known.record.broken:
                    known.try_again()
            else:
                known = engine.hire(self.project, settings, duty)
                known.record.paused = paused
            engine.wake(known)
        for worker in unlisted.values():
            worker.record.assign_duty(Duty.REMOVED)
            if worker.record.state is State.ERROR and not worker.failed_task:
                worker.carry_on()
            worker.record.paused = False
            worker.release_its_task()
            engine.upsets += 1

    def _settings(
        self, peer: Peer, offer: Offer, pool: WorkerSettings | None, any_local: WorkerSettings
    ) -> WorkerSettings:
        """The pool says what becomes of the work, and the node who pays for it."""
        # The seal finds the environment of the hub's own jobs.
        route = (pool or any_local).routes[0]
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
            task_budget_usd=least(model.task_budget_usd, offer.task_budget_usd),
            daily_budget_usd=least(model.daily_budget_usd, offer.daily_budget_usd),
            role="worker",
            desktop=None,
        )
