"""`fleet demo`, run as a user would run it."""

import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from twisted.trial.unittest import SynchronousTestCase

from fleet.demo.sandbox import bundled_claude, sandbox_environment
from tests.console.terminal import Terminal
from tests.support.fleet import FLEET, until

WITHOUT_THE_EXTRA = "import sys; sys.modules['claude_agent_sdk'] = None; import fleet.__main__"


class DemoTests(SynchronousTestCase):
    def setUp(self):
        self.home = Path(tempfile.mkdtemp(prefix="fleet-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.home)
        self.addCleanup(lambda: [process.kill() for process in self.processes()])
        # The demo brings its own model, and has to ignore the shell's endpoint.
        self.environment = sandbox_environment(self.home, "not a URL")

    def processes(self):
        """Those that live in the demo's sandbox, and its model."""
        return [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            for home in [(process.info["environ"] or {}).get("HOME", "")]
            if home.startswith(f"{self.home}/")
            or (home == str(self.home) and "fleet.demo.model" in process.info["cmdline"])
        ]

    def assert_nothing_left(self):
        self.assertEqual(self.processes(), [])
        self.assertEqual([path.name for path in self.home.rglob("*")], ["tmp"])

    def launch(self, *command, **variables):
        return subprocess.Popen(
            [*(command or [FLEET]), "demo"],
            env=self.environment | variables,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def finish(self, demo, status):
        output, _ = demo.communicate(timeout=180)
        self.assertEqual(demo.returncode, status, output)
        self.assertNotRegex(output, "(?m)^Traceback")
        self.assert_nothing_left()
        return output

    def without_the_extra(self, claude):
        return self.launch(sys.executable, "-c", WITHOUT_THE_EXTRA, FLEET_CLAUDE=str(claude))

    def on_terminal(self):
        return Terminal(self, [FLEET, "demo"], self.environment, self.home, 100, 50)

    def test_plain(self):
        """With no terminal it prints a failed check, its fix, the landings and the cost."""
        output = self.finish(self.launch(), 0)
        for text in "model is scripted", "[shop-1]", "[shop-2]", "[shop-3]", "8 of 8 tasks landed":
            self.assertIn(text, output)
        self.assertRegex(output, r"(?s)500 != 1500.*Edit.*Task 1 passed its check.*Task 1 landed")
        self.assertEqual(len(set(re.findall(r"(?m)^  [0-9a-f]{7,} (.*)", output))), 9)
        self.assertRegex(output, r"Web page.*: http://127\.0\.0\.1:\d+/#code=\S+")
        self.assertRegex(output, r"Ran 8 tests in \S+: OK")
        self.assertRegex(output, r"Cost: \$0\.(?!00)")

    def test_console(self):
        """On a terminal it runs in the console, says when all is done, and reports after `q`."""
        terminal = self.on_terminal()
        terminal.shows("scripted-demo", "RUNNING", "/#code=")
        terminal.shows("All done", "Press q", "/#code=")
        terminal.press("q")
        terminal.shows("8 of 8 tasks landed", "exit status 0")
        self.assert_nothing_left()

    def test_leaving_early(self):
        """`q` and Ctrl-C in the middle of the work leave nothing behind."""
        for key, status in ("q", 0), ("C-c", 130):
            terminal = self.on_terminal()
            terminal.shows("Read ")
            terminal.press(key)
            self.assertNotRegex(terminal.shows(f"exit status {status}"), "(?m)^Traceback")
            self.assert_nothing_left()

    def test_signals(self):
        """A signal leaves nothing behind, during set-up or during the work."""
        for number, processes in (signal.SIGTERM, 2), (signal.SIGHUP, 6):
            demo = self.launch()
            until(lambda: len(self.processes()) >= processes)  # noqa: B023
            demo.send_signal(number)
            self.finish(demo, 128 + number)

    def test_installed_claude(self):
        """Without the extra, the user's claude runs, and leaves the user's home alone."""
        self.assertIn("8 of 8", self.finish(self.without_the_extra(bundled_claude()), 0))

    def test_failure(self):
        """The demo exits 1 when the work fails."""
        self.assertIn("0 of 8", self.finish(self.without_the_extra(shutil.which("false")), 1))

    def test_no_claude(self):
        """With no claude at all, it says what to install."""
        output = self.finish(self.without_the_extra(self.home / "missing"), 1)
        self.assertIn("Install Claude Code", output)
