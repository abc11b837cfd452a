"""A hub and its nodes on fake clocks, with a stand-in for NATS that a test can disturb."""

from itertools import count

import msgspec
from msgspec.structs import replace
from twisted.trial.unittest import SynchronousTestCase

from fleet import __version__
from fleet.core.wire import Packet, Renew, Roll, Trouble
from tests.daemon.fakes import Rig

LEASE = 20
_beats = count()


class Rigs:
    def __init__(self):
        self.machines, self.cards, self.in_flight = {}, {}, []
        self.cut_off, self.versions = set(), {}
        self.disturb = lambda packets: packets
        self._attached, self._steady, self._renewed, self._now = {}, {}, {}, 0

    def start_hub(self, *instances, repository=False, **top_level):
        self.hub = self._set_up("hub", instances, top_level, repository)
        self.hub.call("node.drain", node="hub")
        return self.hub

    def join(self, name, *instances, **top_level):
        card = msgspec.to_builtins(self.cards["hub"])
        return self._set_up(name, instances, top_level, False, hub=card)

    def _set_up(self, name, instances, top_level, repository, **fields):
        rig = self.machines[name] = Rig()
        if repository:
            rig.make_repository()
        rig.configure(*instances, **top_level)
        return self.enter(rig, name, **fields)

    def enter(self, rig, name, **fields):
        access = {"url": "nats://127.0.0.1:4222", "cluster": "default", "machine": name}
        rig.call("cluster.enter", shell=rig.shell, access=access, name=name, lease=LEASE, **fields)
        self.pass_time(3)
        return rig

    def close(self):
        for rig in self.machines.values():
            rig.close()

    def settle(self):
        """Deliver packets until there are no more that can be."""
        while True:
            sides = self._sides()
            reachable = {
                side.membership.identity: side
                for name, side in sides.items()
                if name not in self.cut_off
            }
            due = [p for p in self.in_flight if {p.sender, p.recipient} <= reachable.keys()]
            if not due:
                return
            self.in_flight = [packet for packet in self.in_flight if packet not in due]
            for packet in self.disturb(due):
                reachable[packet.recipient].hear(packet)

    def pass_time(self, seconds):
        """With a roll call each second, which is twice as often as a link's."""
        for _ in range(seconds):
            self._now += 1
            for name, renewed in self._renewed.items():
                if self._now - renewed > LEASE:
                    self.cards.pop(name, None)
            for name, side in self._sides().items():
                self._steady[name] = 0 if name in self.cut_off else self._steady.get(name, 0) + 1
                cards = {peer: self.cards.get(peer) for peer in side.peers}
                side.hear(Roll(cards, self._steady[name]) if self._steady[name] else Trouble("Cut"))
                self.machines[name].pass_time(1)
            self.settle()

    def _sides(self):
        sides = {}
        for name, rig in self.machines.items():
            rig.settle()
            for side in rig.engine.cluster.by_project.values():
                sides[name] = side
                if self._attached.get(name) is not side:
                    self._attached[name], self._steady[name] = side, 0
                    side.attach(lambda line, name=name: self._take(name, line))
        return sides

    def _take(self, name, line):
        if isinstance(line, Packet):
            self.in_flight.append(line)
        elif isinstance(line, Renew):
            identity = self._attached[name].membership.identity
            facts = {
                "identity": identity,
                "version": self.versions.get(name, __version__),
                "beat": str(next(_beats)),
            }
            self.cards[name], self._renewed[name] = replace(line.card, **facts), self._now


class RigsTestCase(SynchronousTestCase):
    def setUp(self):
        self.rigs = Rigs()
        self.addCleanup(self.rigs.close)

    def pair(self, at_hub=None, on_node=None, **top_level):
        """A drained hub, and a node `a` with one worker in the pool `p`."""
        self.hub = self.rigs.start_hub({"name": "p", "count": 1, **(at_hub or {})}, **top_level)
        self.node = self.rigs.join("a", {"name": "p", "count": 1, **(on_node or {})})

    def add(self, text, queue="p", **fields):
        id = self.hub.add(queue, text, **fields)
        self.rigs.settle()
        return id

    def task(self, id):
        self.rigs.settle()
        return self.hub.task(id)

    def inbox(self):
        self.rigs.settle()
        return self.hub.inbox()

    def command(self, name, **fields):
        result = self.hub.call(name, **fields)
        self.rigs.settle()
        return result

    def claude(self, node=None):
        self.rigs.settle()
        return (node or self.node).claude("p-1")
