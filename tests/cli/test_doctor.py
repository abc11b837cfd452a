"""`fleet doctor`."""

import json
import os
import shlex
from pathlib import Path

from fleet.demo.sandbox import DUMMY_KEY, bundled_claude
from fleet.store.database import open_database
from tests.support.fleet import FleetTestCase, StandinTestCase
from tests.support.repository import Repository


class Examining:
    def examine(self, status, **env):
        result = self.fleet.json("doctor", status=status, env=env)
        self.assertEqual(result["ok"], status == 0)
        for check in result["checks"]:
            self.assertEqual(check["remedy"] is None, check["status"] == "ok", check)
        return {check["name"]: check for check in result["checks"]}

    def assert_finding(self, check, status, words):
        self.assertEqual(check["status"], status, check)
        self.assertIn(words, f"{check['detail']} {check['remedy']}")

    def use_claude(self, script):
        path = self.fleet.root / "claude"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        self.fleet.environment["FLEET_CLAUDE"] = str(path)


class RealClaudeTests(Examining, FleetTestCase):
    def test_sound(self):
        """A sound set-up passes. Claude's own answers are understood, and no model is called."""
        claude = shlex.quote(str(bundled_claude()))
        self.use_claude(f'ANTHROPIC_API_KEY={DUMMY_KEY} exec {claude} "$@"')
        self.fleet.configure({"name": "keyed"}, {"name": "mine", "auth": "login"})
        shown = self.fleet.run("doctor").stdout
        self.assertRegex(shown, r"ok +claude +2\.1\.358")
        self.assertRegex(shown, r"ok +account +key \$ANTHROPIC_API_KEY.* for keyed")
        self.assertRegex(shown, r"ok +account +login.* for mine: claude is logged in")
        self.assertNotIn(DUMMY_KEY, shown)
        self.assertEqual(self.model.requests(), [])
        self.assertFalse(os.path.exists(self.fleet.home.path))


class FindingTests(Examining, StandinTestCase):
    def answer_with(self, version, auth):
        self.use_claude(
            f'[ "$1" = --version ] && echo "{version} (Claude Code)" && exit\n'
            f"echo {shlex.quote(auth)}; exit 1"
        )

    def test_all_at_once(self):
        """One problem hides no other."""
        self.fleet.configure({"name": "w", "apiKey": "${UNSET_KEY}"})
        Path(self.fleet.home.path).touch()
        checks = self.examine(1, FLEET_CLAUDE="/no/claude")
        self.assert_finding(checks["claude"], "problem", "FLEET_CLAUDE")
        self.assert_finding(checks["config"], "problem", "UNSET_KEY")
        self.assert_finding(checks["home"], "problem", "FLEET_HOME")

    def test_no_commit(self):
        """A pool's tasks could get no worktree."""
        repository = Repository(self.fleet.project, self.fleet.environment)
        repository.git("init")
        self.fleet.configure({"name": "pool", "count": 2})
        self.assertIn("who you are", self.fleet.run("doctor", status=1).stdout)
        repository.commit({"a": "a"})
        self.assertNotIn("worktrees ", self.fleet.run("doctor", status=None).stdout)

    def test_claude_fails(self):
        """A claude that does not run is quoted."""
        self.use_claude("echo 'node: not found' >&2; exit 127")
        self.assert_finding(self.examine(1)["claude"], "problem", "node: not found")

    def test_not_logged_in(self):
        """A missing login is a problem for a worker, and a warning for a fallback."""
        self.answer_with("2.10.0", json.dumps({"loggedIn": False}))
        checks = self.examine(1, ANTHROPIC_API_KEY="")
        self.assert_finding(checks["account"], "problem", "claude auth login")
        self.assert_finding(checks["claude"], "ok", "2.10.0")
        self.fleet.configure({"name": "w", "fallback": [{"auth": "login"}]})
        self.assert_finding(self.examine(0)["account"], "warning", "not logged in")

    def test_warnings(self):
        """Old and missing programs fail nothing."""
        self.answer_with("1.0.99", "unknown option --json")
        git = self.fleet.project / "git"
        git.write_text("#!/bin/sh\necho git version 2.9.5\n")
        git.chmod(0o755)
        checks = self.examine(0, PATH=str(self.fleet.project), ANTHROPIC_API_KEY="")
        self.assert_finding(checks["claude"], "warning", "claude update")
        self.assert_finding(checks["account"], "warning", "unknown option")
        self.assert_finding(checks["git"], "warning", "Install git 2.38")
        self.assert_finding(checks["gh"], "warning", "Not on the PATH")
        self.assert_finding(checks["sleep"], "warning", "systemd-inhibit")

    def test_daemon(self):
        """A daemon is named; one with an open socket or with none is a problem."""
        self.fleet.start({"name": "w"})
        checks = self.examine(0)
        self.assert_finding(checks["daemon"], "ok", f"pid {self.fleet.daemon_pid()}")
        self.assert_finding(checks["database"], "ok", "schema version")
        os.chmod(self.fleet.home.socket, 0o666)
        self.assert_finding(self.examine(1)["daemon"], "problem", "other users")
        os.unlink(self.fleet.home.socket)
        self.assert_finding(self.examine(1)["daemon"], "problem", "does not answer")

    def test_changes_nothing(self):
        """The home stays as it is, be it sound or not."""
        home = Path(self.fleet.home.path)
        home.mkdir()
        home.chmod(0o755)
        database = Path(self.fleet.home.database)
        open_database(str(database)).close()
        whole = database.read_bytes()
        for content, status in ((whole, 0), (whole[:5000], 1)):
            database.write_bytes(content)
            checks = self.examine(status)
            self.assertEqual((list(home.iterdir()), database.read_bytes()), ([database], content))
            self.assert_finding(checks["home"], "warning", "other users")
        self.assert_finding(checks["database"], "problem", "damaged")
