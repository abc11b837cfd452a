"""What a hub and a node have in common: an exchange of dispatches with each peer.

NATS delivers the packets. Their numbers are stored with their effects, and a packet is kept
until its peer's card says so, which makes the exchange exact whatever NATS repeats or loses.
"""

import json
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4

import msgspec
from twisted.logger import Logger

from fleet import __version__
from fleet.core.dispatches import AnyDispatch
from fleet.core.records import Peer, Project, Tracked
from fleet.core.remote import Membership
from fleet.core.wire import Card, FromLink, Packet, Renew, Roll, Stored, ToLink, Trouble
from fleet.store.database import StorageError
from fleet.store.peers import PeerQueries

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine

# With its escapes a packet stays below the 1 MiB that NATS takes by default.
_PACKET_CHARACTERS = 200_000
_WINDOW = 5000
_LINES_AT_ONCE = 50
_QUIET_ROLLS = 4
_STUCK_ROLLS = 6

_log = Logger()


@dataclass(eq=False)
class Contact:
    """What is known of a peer in this daemon's memory alone."""

    card: Card | None = None
    quiet_rolls: int = _QUIET_ROLLS
    heard_at: int | None = None
    handed: int = 0
    """The last packet given to the link."""
    stuck_rolls: int = 0
    round: str = ""
    early: dict[int, str] = field(default_factory=dict)

    @property
    def is_online(self) -> bool:
        return self.quiet_rolls < _QUIET_ROLLS


class Side(Tracked):
    def __init__(self, engine: "Engine", project: Project) -> None:
        self.project = project
        self.problem: str | None = "Connecting"
        self._engine = engine
        self._journal = engine.journal
        self._store = engine.store
        self._queries = PeerQueries(engine.store)
        self.peers = {peer.name: peer for peer in self._queries.of_project(project.id)}
        self.contacts: defaultdict[Peer, Contact] = defaultdict(Contact)
        self._write: Callable[[ToLink], None] = lambda line: None
        self._unread: deque[FromLink] = deque()
        self._posted: list[tuple[Peer, str]] = []
        self._store.track(self)

    @property
    def membership(self) -> Membership:
        assert self.project.membership
        return self.project.membership

    def attach(self, write: Callable[[ToLink], None]) -> None:
        """A new link has nothing yet. NATS drops what an earlier one has published."""
        vars(self)["_write"] = write
        for peer in self.peers.values():
            self.contacts[peer].handed = 0
            self._hand_over(peer)

    def hear(self, line: FromLink) -> None:
        self._unread.append(line)
        self._engine.attend(self)

    def read(self) -> bool:
        lines = [self._unread.popleft() for _ in range(min(len(self._unread), _LINES_AT_ONCE))]
        self._store.on_rollback(partial(self._unread.extendleft, lines[::-1]))
        for line in lines:
            match line:
                case Packet():
                    self._receive(line)
                case Roll():
                    self._call_roll(line)
                case Trouble():
                    self._show_problem(line.problem)
                    for peer in self.peers.values():
                        self._note_presence(peer, _QUIET_ROLLS)
        if receipts := [line.receipt for line in lines if isinstance(line, Packet)]:
            self._journal.after_commit(lambda: self._write(Stored(receipts)))
        return bool(self._unread)

    def advance(self) -> None:
        pass

    def release(self) -> None:
        pass

    def post(self, peer: Peer, dispatch: AnyDispatch) -> None:
        self._store.on_rollback(partial(self._posted.__delitem__, slice(len(self._posted), None)))
        self._posted.append((peer, json.dumps(msgspec.to_builtins(dispatch)) + "\n"))

    def flush(self) -> None:
        """At the end of a transaction: what it posted becomes as few packets as can be."""
        by_peer: defaultdict[Peer, list[str]] = defaultdict(list)
        for peer, line in self._posted:
            by_peer[peer].append(line)
        self._posted.clear()
        for peer, lines in by_peer.items():
            if self.peers.get(peer.name) is peer:
                text = "".join(lines)
                for at in range(0, len(text), _PACKET_CHARACTERS):
                    self._queries.append(peer, text[at : at + _PACKET_CHARACTERS])
                self._journal.after_commit(partial(self._hand_over, peer))

    def is_online(self, peer: Peer) -> bool:
        return self.contacts[peer].is_online

    def meet(self, name: str, identity: str) -> Peer:
        """Begin an exchange, in place of any earlier one under that name."""
        if earlier := self.peers.get(name):
            self.part_with(earlier)
        peer = self._store.insert(Peer(project_id=self.project.id, name=name, identity=identity))
        self.peers = {**self.peers, name: peer}
        return peer

    def part_with(self, peer: Peer) -> None:
        self.peers = {name: kept for name, kept in self.peers.items() if kept is not peer}
        self._store.delete(peer)

    def leave(self) -> None:
        for peer in list(self.peers.values()):
            self.part_with(peer)

    def card(self) -> Card:
        return Card(received={peer.identity: peer.received for peer in self.peers.values()})

    def _act_on(self, peer: Peer, dispatch: AnyDispatch) -> None:
        raise NotImplementedError

    def _stranger(self, packet: Packet) -> Peer | None:
        return None

    def _presence_changed(self, peer: Peer) -> None:
        pass

    def _judge_roll(self, roll: Roll) -> None:
        self._show_problem(None)

    def _show_problem(self, problem: str | None) -> None:
        if problem != self.problem:
            self.problem = problem
            said = problem or f"Connected to {self.membership.url}"
            self._journal.emit("warning" if problem else "notice", said, self.project)

    def _receive(self, packet: Packet) -> None:
        if (packet.recipient, packet.version) != (self.membership.identity, __version__):
            return
        peer = self.peers.get(packet.name)
        if not (peer and peer.identity == packet.sender) and not (peer := self._stranger(packet)):
            return
        early = self.contacts[peer].early
        early[packet.seq] = packet.text
        while text := early.get(peer.received + 1):
            peer.received += 1
            *lines, peer.partial = (peer.partial + text).split("\n")
            for line in lines:
                self._apply(peer, line)
        self._journal.after_commit(partial(_drop_up_to, early, peer.received))

    def _apply(self, peer: Peer, line: str) -> None:
        try:
            self._act_on(peer, msgspec.convert(json.loads(line), AnyDispatch))
        except StorageError:
            raise
        except Exception:
            # Trying it again would hold up all that follows, for ever.
            _log.failure("A dispatch from {name} was passed over", name=peer.name)

    def _call_roll(self, roll: Roll) -> None:
        for name, card in roll.cards.items():
            if peer := self.peers.get(name):
                self._read_card(peer, card)
        self._judge_roll(roll)
        self._journal.after_commit(lambda: self._write(Renew(self.card(), list(self.peers))))

    def _read_card(self, peer: Peer, card: Card | None) -> None:
        contact = self.contacts[peer]
        earlier, contact.card = contact.card, card
        is_renewed = card and earlier and card.beat != earlier.beat
        if not (
            card and is_renewed and (card.identity, card.version) == (peer.identity, __version__)
        ):
            self._note_presence(peer, contact.quiet_rolls + 1)
            return
        self._note_presence(peer, 0)
        stored = min(card.received.get(self.membership.identity, 0), peer.sent)
        is_stuck = stored <= peer.confirmed < contact.handed
        contact.stuck_rolls = contact.stuck_rolls + 1 if is_stuck else 0
        if stored > peer.confirmed:
            self._queries.confirm(peer, stored)
        if contact.stuck_rolls >= _STUCK_ROLLS:
            contact.handed, contact.stuck_rolls, contact.round = 0, 0, uuid4().hex[:8]
        self._journal.after_commit(partial(self._hand_over, peer))

    def _note_presence(self, peer: Peer, quiet_rolls: int) -> None:
        contact = self.contacts[peer]
        was_online = contact.is_online
        self._store.on_rollback(partial(setattr, contact, "quiet_rolls", contact.quiet_rolls))
        contact.quiet_rolls = quiet_rolls
        if not quiet_rolls:
            contact.heard_at = self._journal.now()
        if contact.is_online != was_online:
            self._presence_changed(peer)

    def _hand_over(self, peer: Peer) -> None:
        contact, own = self.contacts[peer], self.membership
        after = max(contact.handed, peer.confirmed)
        if after >= peer.sent:
            return
        for contact.handed, text in self._queries.unconfirmed(
            peer, after, peer.confirmed + _WINDOW
        ):
            self._write(
                Packet(
                    name=own.name,
                    sender=own.identity,
                    recipient=peer.identity,
                    version=__version__,
                    seq=contact.handed,
                    text=text,
                    round=contact.round,
                )
            )


def _drop_up_to(packets: dict[int, str], last: int) -> None:
    for seq in [seq for seq in packets if seq <= last]:
        del packets[seq]
