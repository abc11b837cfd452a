"""A console on a fake clock, joined to a daemon that lives in memory."""

import json

import urwid
from twisted.internet.task import Clock
from twisted.internet.testing import StringTransport
from twisted.trial.unittest import SynchronousTestCase

from fleet.console.console import Console
from fleet.console.frame import Frame
from fleet.console.link import Link
from fleet.console.mirror import REFETCH_SECONDS, Mirror
from fleet.core.errors import NoDaemon

READS = {"status", "events.list", "inbox.list", "task.list", "task.queue"}


def worker(status="idle", **fields):
    return {
        "status": status,
        "note": None,
        "currentTask": None,
        "taskIndex": 0,
        "totalTasks": 0,
        "since": 0,
        "resumesAt": None,
        "project": "shop",
        "request": None,
        "pool": None,
        "role": "worker",
        "lead": None,
        "color": None,
        "paused": False,
        "stopped": False,
        "interactive": False,
        "branch": None,
        "model": "sonnet",
        "payer": "login",
        "costUsd": 0.41,
    } | fields


def task(id, text, **fields):
    unset = "pool result error check checkPassed checkOutput waitsFor branch base worktree diff"
    return {
        **dict.fromkeys([*unset.split(), "landing", "mergePlace", "url", "cron"]),
        **{name: [] for name in ("after", "commits", "attemptLog", "transcript")},
        "id": id,
        "text": text,
        "state": "queued",
        "worker": "api",
        "project": "shop",
        "attempts": 0,
        "costUsd": 0,
        "costComplete": True,
        **fields,
    }


def reviewed(id, text, **fields):
    work = {"branch": f"fleet/{id}", "base": "main", "landing": "review", "state": "done"}
    return task(id, text, **work | {"diff": {"files": 1, "insertions": 2, "deletions": 1}} | fields)


class Daemon:
    """Replies when `serve` is called, so that a test decides what is in flight."""

    def __init__(self, workers):
        self.workers = workers
        self.pools = {}
        self.landing = []
        self.tasks = []
        self.patch = ""
        self.events = []
        self.inbox = []
        self.received = []
        self.refusal = None
        self.running = True
        self._protocol = None

    def dial(self, protocol):
        if not self.running:
            raise NoDaemon("Fleet is not running.")
        self._protocol = protocol
        self._follower = None
        protocol.makeConnection(StringTransport())

    def stop(self):
        self.running = False
        self.read()
        protocol, self._protocol = self._protocol, None
        protocol.connectionLost()

    def emit(self, summary, worker="api", kind="text", task=1):
        seq = len(self.events) + 1
        event = {"seq": seq, "kind": kind, "worker": worker, "project": "shop", "summary": summary}
        event |= {"time": 0, "task": task}
        self.events.append(event)
        if self._protocol and self._follower:
            self._reply(self._follower, result=[event])

    def open_request(self, name, kind, actions, summary, tool=None, **tool_input):
        entry = {"id": f"r{len(self.events) + 1}", "kind": kind, "worker": name, "project": "shop"}
        entry |= {"task": 1, "createdAt": 0, "parked": False}
        detail = {"tool": tool, "input": tool_input}
        self.inbox.append(entry | {"summary": summary, "actions": actions, "detail": detail})
        self.workers[name]["request"] = entry["id"]
        self.emit(summary, name, "request.opened")
        return entry["id"]

    def close_request(self, request):
        self.inbox = [entry for entry in self.inbox if entry["id"] != request]
        self.emit("Closed", kind="request.closed")

    def asked(self, command):
        return [request for request in self.received if request["command"] == command]

    def read(self):
        requests = [json.loads(line) for line in self._protocol.transport.value().splitlines()]
        self._protocol.transport.clear()
        self.received += requests
        return requests

    def serve(self):
        while self._protocol and (requests := self.read()):
            for request in requests:
                if self.refusal and request["command"] not in READS:
                    self._reply(request["id"], error={"code": "usage", "message": self.refusal})
                else:
                    self._reply(request["id"], result=self._result(request))

    def _result(self, request):
        match request["command"]:
            case "status":
                totals = {"seq": len(self.events), "waiting": len(self.inbox), "costUsd": 1.84}
                return totals | {
                    "workers": self.workers,
                    "pools": self.pools,
                    "landing": self.landing,
                }
            case "events.follow":
                self._follower = request["id"]
                since = request["since"]
                return self.events[-request["limit"] :] if since is None else self.events[since:]
            case "events.list":
                return [e for e in self.events if request["worker"] in (e["worker"], None)][
                    -request["limit"] :
                ]
            case "task.list":
                listed = [t for t in self.tasks if request["state"] in (t["state"], None)]
                if request["before"]:
                    listed = [t for t in reversed(listed) if t["id"] < request["before"]]
                return [t for t in listed if t["id"] > request["since"]][: request["limit"]]
            case "task.queue":
                return [task for task in self.tasks if task["state"] == "queued"]
            case "task.diff":
                return {"patch": self.patch}
            case _ if "task" in request:
                return next(task for task in self.tasks if task["id"] == request["task"])
            case "inbox.list":
                return self.inbox
            case "task.add":
                return {"ids": [7]}
            case "inbox.answer":
                self.close_request(request["request"])
        return {"summary": "Accepted."}

    def _reply(self, number, **fields):
        self._protocol.dataReceived(json.dumps({"id": number, **fields}).encode() + b"\n")


class Rig:
    def __init__(self, workers=None):
        urwid.set_encoding("utf-8")
        self.clock = Clock()
        self.daemon = Daemon({"api": worker(), "web": worker()} if workers is None else workers)
        self.mirror = Mirror(Link(self.clock, self.daemon.dial, "/src/shop"), self.clock)
        self.has_left = False
        self.taken_over = []
        self.console = Console(
            self.mirror, lambda: setattr(self, "has_left", True), self.taken_over.append
        )
        self.frame = Frame(self.console)
        self.mirror.start()
        self.settle()

    def settle(self):
        for _ in range(6):
            self.daemon.serve()
            self.clock.advance(REFETCH_SECONDS)

    def press(self, *keys):
        for key in keys:
            self.console.press(key)
            self.canvas()
        self.settle()

    def canvas(self, width=80, height=24):
        return self.frame.render((width, height), focus=True)

    def point(self, text, button=1):
        """Press a mouse button on the first place where `text` shows."""
        self.settle()
        row, line = next(pair for pair in enumerate(self.rows()) if text in pair[1])
        self.frame.point(button, line.index(text), row)

    def style_of(self, text):
        self.settle()
        runs = (run for row in self.canvas().content() for run in row)
        return next(style for style, _, data in runs if text in data.decode())

    def rows(self, width=80, height=24):
        return [row.decode() for row in self.canvas(width, height).text]

    def screen(self, width=80, height=24):
        self.settle()
        return "\n".join(self.rows(width, height))


PERMISSION = ["allow", "always", "deny"]


class ConsoleCase(SynchronousTestCase):
    def setUp(self):
        self.rig = Rig()
        self.daemon = self.rig.daemon

    def sent(self, command, *fields):
        return [tuple(request[name] for name in fields) for request in self.daemon.asked(command)]

    def added(self):
        requests = self.daemon.asked("task.add")
        return [(each["worker"], task["text"]) for each in requests for task in each["tasks"]]

    def answers(self):
        return self.sent("inbox.answer", "request", "action", "text")

    def ask_to_run(self, command, name="api"):
        return self.daemon.open_request(
            name, "permission", PERMISSION, "Bash", "Bash", description="Tidy", command=command
        )
