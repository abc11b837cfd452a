"""Sessions in the engine: what is masked where, and what they keep and leave behind."""

import json
from unittest import mock

import psutil

from fleet.claude.mcp_logs import folder_of_logs
from fleet.core.errors import FleetError, UsageError
from fleet.daemon.listener import WITHHELD
from tests.daemon.fakes import RigTestCase

PASSWORD = "Hunter2-pw-91x"
SOURCE = {"repo": "https://git.example/shop.git"}


def server(*arguments):
    return {"mcpServers": {"db": {"command": "serve", "args": arguments}}}


def ask_to_run(claude, command):
    rule = {"toolName": "Bash", "ruleContent": command}
    request = {
        "subtype": "can_use_tool",
        "tool_name": "Bash",
        "input": {"command": command},
        "permission_suggestions": [{"type": "addRules", "behavior": "allow", "rules": [rule]}],
    }
    claude.say(type="control_request", request_id=command, request=request)


class SessionTests(RigTestCase):
    def setUp(self):
        super().setUp()
        self.rig.make_repository()
        self.rig.start({"name": "w", "worktree": False})

    def session(self, **fields):
        """Its task's id, and its claude."""
        task = self.rig.call("session.start", text="work", **fields)
        self.rig.let_jobs_succeed()
        return task["id"], self.rig.claude(task["worker"])

    def crash_with_its_claude(self, claude):
        claude.exit(1, tail=PASSWORD)
        with mock.patch("psutil.Process", side_effect=psutil.NoSuchProcess(claude.pid)):
            self.rig.restart()

    def test_masks_have_a_reach(self):
        """A secret is masked for all workers, and any other value for its own session alone."""
        rig, said = self.rig, f"checkout_service {PASSWORD}"
        url = f"postgres://app:{PASSWORD}@db.example/shop"
        id, claude = self.session(env={"SERVICE": "checkout_service", "DATABASE_URL": url})
        other = rig.add("w", "other work")
        rig.claude().finish(said)
        claude.finish(said)
        for task, shown in ((id, "[$SERVICE]"), (other, "checkout_service")):
            task = rig.task(task)
            texts = [event["summary"] for event in task["transcript"] if event["kind"] == "text"]
            self.assertEqual([task["result"], *texts], [f"{shown} [$DATABASE_URL]"] * 2)

    def test_masked_rule_is_not_offered(self):
        """A path in the worker's folder is shown. A rule that masking changes cannot be kept."""
        (self.rig.project / "data").mkdir()
        (self.rig.project / "data/app.sqlite").touch()
        _, claude = self.session(mcpConfig=server("data/app.sqlite", PASSWORD))
        ask_to_run(claude, "rm -f data/app.sqlite")
        ask_to_run(claude, f"login {PASSWORD}")
        self.assertEqual(
            [(e["summary"], e["actions"], e["detail"]["rules"]) for e in self.rig.inbox()],
            [
                (
                    'Bash "rm -f data/app.sqlite"',
                    ["allow", "always", "deny"],
                    ["Bash(rm -f data/app.sqlite)"],
                ),
                ('Bash "login [$argument]"', ["allow", "deny"], []),
            ],
        )

    def test_unread_words_of_a_dead_claude(self):
        """What cannot be masked any more is not stored, though its cost and its outcome are."""
        rig = self.rig
        id, claude = self.session(env={"DB_PASSWORD": PASSWORD})
        rig.kill()
        ask_to_run(claude, f"login {PASSWORD}")
        claude.finish(PASSWORD, cost=0.25)
        self.crash_with_its_claude(claude)
        rig.let_jobs_succeed()
        task = rig.task(id)
        self.assertEqual((task["state"], task["costUsd"], task["result"]), ("done", 0.25, WITHHELD))
        self.assertNotIn(PASSWORD, "\n".join(rig.disk.connection.iterdump()))

    def test_last_words_of_a_dead_claude(self):
        """Nor is its standard error stored."""
        id, claude = self.session(env={"DB_PASSWORD": PASSWORD})
        self.rig.kill()
        self.crash_with_its_claude(claude)
        self.assertIn(WITHHELD, self.rig.task(id)["attemptLog"][0]["error"])
        self.assertNotIn(PASSWORD, "\n".join(self.rig.disk.connection.iterdump()))

    def test_mcp_logs(self):
        """Claude's logs of a session's servers go with its secrets, and no other folder's do."""
        rig = self.rig
        id, claude = self.session(mcpConfig=server(PASSWORD))
        folders = (claude.program.cwd, str(rig.project))
        logs = [folder_of_logs(cwd, rig.shell) / "mcp-logs-db" for cwd in folders]
        for folder in logs:
            folder.mkdir(parents=True)
        rig.call("task.cancel", task=id)
        rig.let_jobs_succeed()
        self.assertEqual([folder.exists() for folder in logs], [False, True])

    def test_mcp_logs_of_a_long_path(self):
        """The folder is the one that the real claude made for this path."""
        top = f"/tmp/fleet-test-_6dlxgc1/fleet/{'d' * 120}/é😀x"
        cwd = f"{top}/claude-code-fleet/shop-session-74fb9782/.claude/worktrees/1-w"
        name = folder_of_logs(cwd, self.rig.shell).name
        self.assertTrue(name.endswith("d----x-claude-code-fleet-shop-session-74fb9782--cl-f1pge0"))

    def test_resume_keeps_settings(self):
        """What a request to resume leaves out stays as it was."""
        rig, terms = self.rig, {"permissions": "ask", "check": "make", "allow": ["Bash(ls)"]}
        id, claude = self.session(**terms, taskBudgetUsd=2, timeoutSeconds=60, model="haiku")
        record = rig.engine.worker_named(1, claude.name).record
        before = record.settings
        rig.call("session.start", text="work", resume=id)
        self.assertEqual(record.settings, before)
        rig.call("session.start", text="work", resume=id, permissions="edits")
        self.assertEqual((record.settings.permissions, record.settings.check), ("edits", "make"))

    def test_jobs_get_variables_apart(self):
        """The job that has the token runs with the shell's variables, not with the session's."""
        env = {"HOME": "/elsewhere", "GIT_TRACE": "1"}
        self.rig.call("session.start", text="work", source={**SOURCE, "token": PASSWORD}, env=env)
        given = self.rig.jobs()[0].program.environment
        self.assertEqual((given["HOME"], given.get("GIT_TRACE")), (str(self.rig.root), None))
        self.assertEqual(given["FLEET_SET_HOME"], "/elsewhere")

    def test_editor_in_another_folder(self):
        """A project that only an editor has opened is no candidate for a session."""
        rig = self.rig
        (other := rig.root / "other").mkdir()
        (other / "fleet.config.json").write_text(json.dumps({"instances": [{"name": "w"}]}))
        place = {"cwd": str(other), "shell": rig.shell}
        rig.call("conversation.open", conversation="editor-0123abcd", text="hello", **place)
        self.assertEqual(rig.call("session.start", text="work", cwd=None)["project"], "project")
        rig.call("project.start", **place)
        self.assertRaises(UsageError, rig.call, "session.start", text="work", cwd=None)

    def test_discard_after_landing(self):
        """A landed session's clone can be discarded, and the task stays landed if that fails."""
        rig = self.rig
        id, claude = self.session(source=SOURCE)
        claude.finish()
        rig.let_jobs_succeed()
        rig.call("task.merge", tasks=[id])
        rig.let_jobs_succeed()
        reply = rig.request("task.discard", task=id)
        rig.jobs("Remove")[0].report("blocked", summary="the only copy")
        self.assertEqual(rig.task(id)["landing"], "landed")
        self.assertIn("the only copy", str(self.assertRaises(FleetError, reply.poll)))
        rig.call("task.discard", task=id, force=True)
        (removal,) = rig.jobs("Remove")
        self.assertEqual((removal.job.whole, removal.job.force), (True, True))
        removal.report()
        self.assertEqual((rig.task(id)["landing"], rig.inbox()), ("discarded", []))
