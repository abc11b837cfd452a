"""An engine on a fake clock, whose claudes do only what a test tells them to."""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from itertools import count
from pathlib import Path

import msgspec
from twisted.internet.task import Clock
from twisted.python.failure import Failure
from twisted.trial.unittest import SynchronousTestCase

from fleet.config.paths import Home
from fleet.core.jobs import AnyJob, Report, Workspace
from fleet.daemon import api
from fleet.daemon.callers import USER
from fleet.daemon.commands.registry import Eventually, Farewell
from fleet.daemon.engine import Engine, Machine
from fleet.daemon.journal import Journal
from fleet.process.kept import Ended
from fleet.store.database import open_memory
from fleet.store.store import Store

_numbers = count(1)


class FakeChild:
    """It outlives daemons, as a real one does. `output` is its spool."""

    def __init__(self, rig, program):
        self.rig, self.program = rig, program
        self.pid = next(_numbers)
        self.output, self.turn = [], []
        self.ring = None
        self.alive = True

    def exit(self, code=-9, **facts):
        if self.alive:
            self._write(Ended(code=code, **facts))
            self.alive, self.turn = False, []

    def _write(self, item):
        self.output.append(item)
        if self.ring:
            self.ring()


class FakeJob(FakeChild):
    """A worktree, check or landing job, which reports what it is told to."""

    def __init__(self, rig, program):
        super().__init__(rig, program)
        self.job = msgspec.json.decode(program.command[-1], type=AnyJob)
        self.kind = type(self.job).__name__

    def report(self, verdict="ok", **fields):
        workspace = getattr(self.job, "workspace", None) or getattr(self.job, "existing", None)
        if self.kind == "Prepare" and verdict == "ok" and not workspace:
            path, branch = f"{self.job.cwd}/{self.job.slug}", f"fleet/{self.job.slug}"
            os.makedirs(path, exist_ok=True)
            places = {"checkout": self.job.cwd, "path": path, "cwd": path}
            workspace = Workspace(**places, branch=branch, base="main", start="a", head="b")
        if self.kind == "Land" and verdict == "ok":
            self.rig.landed.append(self.job.authorship.task)
        self._write(msgspec.json.encode(Report(verdict=verdict, workspace=workspace, **fields)))
        self.exit(0)


class FakeClaude(FakeChild):
    def __init__(self, rig, program):
        super().__init__(rig, program)
        self.name = program.environment["FLEET_WORKER_NAME"]
        self.key = program.environment.get("ANTHROPIC_API_KEY")
        self.answers, self.deaf = [], False
        self._seen, self._cost = set(), 0
        resumes = "--resume" in program.command
        self.session = program.command[-1] if resumes else f"session-{next(_numbers)}"
        if resumes and self.session in rig.lost_sessions:
            self._result([], is_error=True, startup_failure_reason="resume_target_not_found")
            self.exit(1)

    @property
    def prompt(self):
        return self.turn[0][1]

    def say(self, **line):
        self._write(json.dumps(line).encode())

    def reply(self, text="working"):
        self.say(type="assistant", message={"content": [{"type": "text", "text": text}]})

    def finish(self, text="finished", cost=0.01):
        self.rig.finished.append(self.prompt)
        self.reply(text)
        self._cost += cost
        self._end_turn(
            result=text,
            model_usage_since_last_result={"m": {"costUSD": cost}},
            modelUsage={"m": {"costUSD": self._cost}},
        )

    def check_in(self, cost):
        """Between two steps of a metered turn, having spent `cost` more."""
        self._cost += cost
        request = {"subtype": "hook_callback", "callback_id": "checkpoint", "input": {}}
        self.say(type="control_request", request_id=f"hook-{next(_numbers)}", request=request)

    def fail(self, status):
        self._end_turn(is_error=True, api_error_status=status, result=f"API Error: {status}")

    def retry(self, status, seconds, attempt=1):
        fields = {"error_status": status, "retry_delay_ms": seconds * 1000, "attempt": attempt}
        self.say(type="system", subtype="api_retry", **fields)

    def hit_plan_limit(self, seconds):
        info = {"status": "rejected", "resetsAt": self.rig.clock.seconds() + seconds}
        self.say(type="rate_limit_event", rate_limit_info=info)
        self.fail(429)

    def ask(self):
        request = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "make"}}
        self.say(type="control_request", request_id=f"ask-{next(_numbers)}", request=request)

    def receive(self, line):
        if self.deaf or not self.alive:
            return
        if line["type"] == "control_response":
            self.answers.append(line["response"])
        elif line["type"] == "control_request":
            response = {"request_id": line["request_id"], "response": {}}
            if line["request"]["subtype"] == "initialize":
                response["response"] = {"current_permission_mode": "auto"}
            elif line["request"]["subtype"] == "get_usage" and self._cost:
                response["response"] = {"session": {"model_usage": {"m": {"costUSD": self._cost}}}}
            self.say(type="control_response", response=response)
            if line["request"]["subtype"] == "interrupt" and self.turn:
                self._end_turn(is_error=True, terminal_reason="aborted_tools")
        elif line["uuid"] not in self._seen:
            self._seen.add(line["uuid"])
            self._take(line["uuid"], line["message"]["content"], "client_composed" in line)

    def _take(self, uuid, text, is_prompt):
        self.say(type="command_lifecycle", command_uuid=uuid, state="started")
        if not is_prompt:
            self.session, self._cost = f"session-{next(_numbers)}", 0
            self._result([uuid])
            return
        if not self.turn:
            self.say(type="system", subtype="init", session_id=self.session, model="m")
        self.turn.append((uuid, text))
        self.rig.prompts.append(text)

    def _end_turn(self, **fields):
        turn, self.turn = self.turn, []
        self._result([uuid for uuid, _ in turn], **fields)

    def _result(self, uuids, **fields):
        base = {"subtype": "success", "is_error": False, "session_id": self.session}
        self.say(type="result", user_message_uuids=uuids, **{**base, **fields})


class FakeProcess:
    """Stands for `KeptProcess`. Its offsets count lines."""

    keeper_pid = None

    def __init__(self, rig, token, protocol, ring):
        self._rig, self._token, self._protocol, self._ring = rig, token, protocol, ring
        self.offset = 0

    @property
    def _child(self):
        return self._rig.children.get(self._token)

    @property
    def pid(self):
        return self._child and self._child.pid

    def spawn(self, program):
        if self._rig.effects_happen:
            self._rig.children[self._token] = self._rig.make_child(program)
            self.adopt(0)

    def adopt(self, offset):
        self.offset = offset
        if self._child:
            self._child.ring = self._ring
        self._ring()

    def seek(self, offset):
        self.offset = offset

    def write(self, line):
        if self._child and self._rig.effects_happen:
            self._child.receive(json.loads(line))

    def end(self):
        if self._child and self._rig.effects_happen:
            self._child.exit(143, blameless=True)

    def read(self):
        output = self._child.output if self._child else [Ended(blameless=True)]
        for item in output[self.offset :]:
            self.offset += 1
            if isinstance(item, Ended):
                self._protocol.processEnded(Failure(item))
            else:
                self._protocol.childDataReceived(1, item)
        return False

    def release(self):
        if self._child:
            self._child.ring = None

    discard = release


class Disk:
    """A connection that can refuse to commit changes."""

    def __init__(self, connection=None):
        self.connection = connection or open_memory()
        self._changes = 0
        self.is_full = False
        self.rollback = self.connection.rollback
        self.executemany = self.connection.executemany

    @property
    def in_transaction(self):
        return self.connection.in_transaction

    def execute(self, sql, parameters=()):
        if sql == "BEGIN":
            self._changes = self.connection.total_changes
        if sql == "COMMIT" and self.is_full and self.connection.total_changes > self._changes:
            raise sqlite3.OperationalError("database or disk is full")
        return self.connection.execute(sql, parameters)


class Rig:
    def __init__(self, slots=100, disk=None):
        self.root = Path(tempfile.mkdtemp(prefix="fleet-rig-")).resolve()
        self.project = self.root / "project"
        self.project.mkdir()
        self.shell = {
            "FLEET_CLAUDE": sys.executable,
            "HOME": str(self.root),
            "ANTHROPIC_API_KEY": "the-shell-key",
        }
        self.clock = Clock()
        self.clock.advance(1_800_000_000)
        self.slept = 0
        self.disk = disk or Disk()
        self.children, self.prompts, self.finished, self.lost_sessions = {}, [], [], set()
        self.landed = []
        self.effects_happen = True
        """False is a daemon that is killed right after each commit."""
        self._slots = slots
        self.engine = None
        self.restart()

    def close(self):
        shutil.rmtree(self.root)

    def make_child(self, program):
        is_claude = "FLEET_WORKER_NAME" in program.environment
        return (FakeClaude if is_claude else FakeJob)(self, program)

    def make_repository(self):
        """Enough of one for the daemon, which leaves all real work to jobs."""
        (self.project / ".git").mkdir()
        (self.project / ".git/HEAD").write_text("ref: refs/heads/main\n")

    def restart(self, shell=None):
        """Kill the daemon, if there is one, and start another."""
        self.kill()
        self.effects_happen = True
        machine = Machine(
            lambda *details: FakeProcess(self, *details),
            run_briefly=None,
            slots=self._slots,
            starts=2,
            awake=lambda: self.clock.seconds() - self.slept,
        )
        self.engine = Engine(
            Journal(Store(self.disk), self.clock), Home(str(self.root / "state")), machine
        )
        self.engine.recover(self.shell if shell is None else shell, {})
        self.settle()

    def kill(self):
        for call in list(self.clock.getDelayedCalls()):
            call.cancel()
        for child in self.children.values():
            child.ring = None

    def reboot(self):
        self.kill()
        for child in self.children.values():
            child.exit(None, blameless=True)
        self.restart()

    def settle(self):
        self.clock.advance(0)

    def pass_time(self, seconds):
        """Move the clock on, stopping at each timer."""
        self.settle()
        end = self.clock.seconds() + seconds
        while self.clock.seconds() < end:
            due = min([end, *(call.getTime() for call in self.clock.getDelayedCalls())])
            self.clock.advance(due - self.clock.seconds())

    def configure(self, *instances, **top_level):
        config = json.dumps({"instances": instances, **top_level})
        (self.project / "fleet.config.json").write_text(config)

    def start(self, *instances, again=False, **top_level):
        self.configure(*instances, **top_level)
        return self.call("project.start", shell=self.shell, again=again)

    def request(self, command, **fields):
        request = api.decode({"command": command, "cwd": str(self.project), **fields})
        return api.execute(self.engine, request, USER)

    def call(self, command, **fields):
        """The result, or None for a reply that has to wait."""
        self.settle()
        result = self.request(command, **fields)
        self.settle()
        result = result.poll() if isinstance(result, Eventually) else result
        return result.result if isinstance(result, Farewell) else result

    def add(self, worker, text, **fields):
        return self.call("task.add", worker=worker, tasks=[{"text": text, **fields}])["ids"][0]

    def claudes(self):
        self.settle()
        return [c for c in self.children.values() if c.alive and isinstance(c, FakeClaude)]

    def claude(self, name="w"):
        (claude,) = [claude for claude in self.claudes() if claude.name == name]
        return claude

    def jobs(self, *kinds):
        self.settle()
        jobs = [c for c in self.children.values() if c.alive and isinstance(c, FakeJob)]
        return [job for job in jobs if job.kind in kinds or not kinds]

    def let_jobs_succeed(self, *kinds):
        while jobs := self.jobs(*kinds):
            jobs[0].report()

    def busy(self):
        return {claude.name: claude.prompt for claude in self.claudes() if claude.turn}

    def worker(self, name="w"):
        return self.call("status")["workers"][name]

    def task(self, id):
        return self.call("task.show", task=id)

    def states(self):
        return [task["state"] for task in self.call("task.list")]

    def inbox(self):
        return self.call("inbox.list")


class RigTestCase(SynchronousTestCase):
    def setUp(self):
        self.rig = Rig()
        self.addCleanup(self.rig.close)
