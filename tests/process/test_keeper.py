"""Real keepers around small programs, on the real reactor."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path
from uuid import uuid4

import psutil
from twisted.internet import reactor, task
from twisted.internet.protocol import ProcessProtocol
from twisted.trial.unittest import TestCase

from fleet.process import keeper, kept
from fleet.process.kept import KeptProcess, Program
from tests.client.fake_daemon import temporary_folder
from tests.support.fleet import is_alive
from tests.support.model import PATIENCE_SECONDS


async def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"Waited in vain for {condition}"
        await task.deferLater(reactor, 0.01)


class Daemon(ProcessProtocol):
    """As much of one as a keeper needs. It reads only when it is rung."""

    def __init__(self, folder, token):
        self.lines, self.ended, self._next_read = [], None, None
        self.process = KeptProcess(reactor, folder, token, self, self._ring)

    def outReceived(self, data):
        self.lines.append(data)

    def processEnded(self, reason):
        self.ended = reason.value

    def die(self):
        self.process.release()
        if self._next_read and self._next_read.active():
            self._next_read.cancel()

    def _ring(self):
        if not (self._next_read and self._next_read.active()):
            self._next_read = reactor.callLater(0, lambda: self.process.read() and self._ring())


class KeeperTests(TestCase):
    def setUp(self):
        self.patch(kept, "GRACE_SECONDS", 0.3)
        self.folder, self.token = temporary_folder(self), uuid4().hex
        self.daemon = Daemon(self.folder, self.token)

    async def tearDown(self):
        self.daemon.process.end()
        await until(lambda: self.daemon.ended)
        self.daemon.die()

    def path(self, kind):
        return Path(self.folder, f"{self.token}.{kind}")

    def spawn(self, *command):
        self.daemon.process.spawn(Program(command, self.folder, {"PATH": os.defpath}, 0o022))

    async def run_script(self, script, lines=0):
        self.spawn("sh", "-c", script)
        await until(lambda: self.daemon.process.pid and len(self.daemon.lines) >= lines)
        return self.daemon.process

    def adopt(self):
        self.daemon.die()
        offset = self.daemon.process.offset
        self.daemon = Daemon(self.folder, self.token)
        self.daemon.process.adopt(offset)

    async def end(self):
        await until(lambda: self.daemon.ended)
        return self.daemon.ended

    def stranger(self):
        stranger = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(stranger.__exit__, None, None, None)
        return stranger

    def assert_unharmed(self, stranger):
        self.assertEqual((stranger.communicate(b"alive")[0], stranger.returncode), (b"alive", 0))

    async def test_torn_input(self):
        """A line that a daemon's death cut short is dropped, and the next arrives whole."""
        await self.run_script("cat")
        self.path("in").write_bytes(keeper.MARK + b'{"torn": "ha')
        self.adopt()
        self.daemon.process.write(b'{"whole": 1}')
        await until(lambda: self.daemon.lines)
        self.assertEqual(self.daemon.lines, [b'{"whole": 1}'])

    async def test_long_line(self):
        """A line far larger than any pipe passes both ways."""
        process, line = await self.run_script("cat"), os.urandom(3_000_000).hex().encode()
        process.write(line)
        process.write(b"next")
        await until(lambda: b"next" in self.daemon.lines)
        self.assertTrue(self.daemon.lines == [line, b"next"])

    async def test_rings_once(self):
        """While a read is due, further output costs no ring, and the next read loses none of it."""
        process, rings = await self.run_script("cat"), []
        self.patch(process, "_ring", lambda: rings.append(None))
        for number in range(5):
            process.write(b"line %d" % number)
            await until(lambda n=number: b"line %d" % n in self.path("spool").read_bytes())
        self.assertLessEqual(len(rings), 1)
        self.patch(process, "_ring", self.daemon._ring)
        process.read()
        process.write(b"last")
        await until(lambda: len(self.daemon.lines) == 6)

    async def test_death_after_adoption(self):
        """A later daemon hears of the program's death, and reads no line twice."""
        process = await self.run_script("echo first; exec cat", lines=1)
        self.adopt()
        self.assertEqual(self.daemon.process.pid, process.pid)
        os.kill(process.pid, signal.SIGKILL)
        ended = await self.end()
        self.assertEqual((ended.code, ended.blameless, self.daemon.lines), (-9, False, []))

    async def test_end_unseen(self):
        """Output, status and the marked tail of 50 MB of errors wait for the next daemon."""
        process = await self.run_script(
            "until [ -e go ]; do sleep 0.01; done; head -c 50000000 /dev/zero >&2; "
            "echo why >&2; printf unended; exit 3"
        )
        self.daemon.die()
        Path(self.folder, "go").touch()
        await until(lambda: not is_alive(process.keeper_pid))
        self.adopt()
        ended = await self.end()
        self.assertEqual((ended.code, self.daemon.lines), (3, [b"unended"]))
        self.assertRegex(ended.tail, r"^\[49,984,004 earlier bytes cut\]\n\0+why\n$")
        self.assertLess(self.path("spool").stat().st_size, 200_000)

    async def test_reused_pid(self):
        """After a reboot, the pids in a spool are strangers', and get no signal."""
        stranger = self.stranger()
        report = json.dumps({"keeper": stranger.pid, "pid": stranger.pid})
        self.path("spool").write_bytes(keeper.MARK + report.encode() + b"\n")
        os.mkfifo(self.path("in"))
        os.mkfifo(self.path("bell"))
        self.adopt()
        self.daemon.process.end()
        self.assertTrue((await self.end()).blameless)
        self.assert_unharmed(stranger)

    async def test_output_is_no_report(self):
        """Output that looks like the keeper's own ends nothing, and names nobody to signal."""
        stranger = self.stranger()
        reports = [{"keeper": stranger.pid, "pid": stranger.pid}, {"code": 0}, [1]]
        with open(f"{self.folder}/said", "wb") as said:
            said.writelines(keeper.MARK + json.dumps(r).encode() + b"\n" for r in reports)
        process = await self.run_script("cat said -", lines=3)
        process.end()
        self.assertEqual((await self.end()).code, -signal.SIGTERM)
        self.assert_unharmed(stranger)

    async def test_killed_keeper(self):
        """A keeper's death ends its program and that program's children."""
        process = await self.run_script("trap '' TERM; sleep 60 & echo $!; wait", lines=1)
        os.kill(process.keeper_pid, signal.SIGKILL)
        self.assertIsNone((await self.end()).code)
        self.assertFalse(is_alive(process.pid) or is_alive(int(self.daemon.lines[0])))

    async def test_no_zombies(self):
        """Orphans are reaped as they end, and after the end not even a zombie is left."""
        process = await self.run_script(
            "(true & echo $!); trap '' TERM; (sleep 60 & echo $!); exec cat", lines=2
        )
        brief, lasting = map(int, self.daemon.lines)
        await until(lambda: not psutil.pid_exists(brief))
        process.end()
        self.assertEqual((await self.end()).code, -signal.SIGKILL)
        pids = (process.pid, lasting, process.keeper_pid)
        await until(lambda: not any(map(psutil.pid_exists, pids)))

    async def test_missing_program(self):
        """A program that cannot be run is named."""
        self.spawn("/no/program")
        self.assertEqual((await self.end()).tail, "/no/program: No such file or directory")

    async def test_impossible_argument(self):
        """An argument that no program can take is explained, and not taken for a crash."""
        self.spawn("echo", "a\0b")
        self.assertIn("null byte", (await self.end()).tail)
