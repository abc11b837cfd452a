"""`fleet acp` with the library's own client, and the real claude behind it."""

import sys

from acp import RequestError, schema

from fleet.client.launch import ensure_daemon
from fleet.client.locks import daemon_exists
from fleet.demo.script import Call, Fail, Gate, Say, call
from tests.acp.editor import Editor, stop_reason
from tests.support.fleet import FleetTestCase, until
from tests.support.model import ask, bash, write
from tests.system.test_sessions import MCP_SERVER


class EditorTests(FleetTestCase):
    def editor(self, *options):
        editor = Editor(self.fleet, *options)
        self.addCleanup(lambda: self.assertEqual((self.fleet.root / "acp.log").read_text(), ""))
        self.addCleanup(editor.close)
        return editor

    def test_whole_session(self):
        """With no daemon at first, a thread streams, asks, cancels, fails and goes on in one
        conversation. The config's own tasks do not start."""
        fleet, model = self.fleet, self.model
        fleet.configure(
            {"name": "main", "tasks": ["<configured>"], "env": {"ENABLE_TOOL_SEARCH": "false"}}
        )
        editor, long = self.editor(), "word " * 2000 + "end"
        secret = schema.EnvVariable(name="VAULT_KEY", value="terces")
        session = editor.new(
            schema.McpServerStdio(
                name="vault", command=sys.executable, args=["-c", MCP_SERVER], env=[secret]
            )
        )
        self.assertEqual(fleet.call("status")["workers"], {})
        editor.call("set_session_mode", session_id=session, mode_id="ask")
        model.script(
            "<work>",
            Call(write("new.txt", "hello\n").tools, text="I will write it."),
            bash("touch refused"),
            call("mcp__vault__peek"),
            Gate("streamed"),
            Say(long),
        )
        notes = schema.TextResourceContents(uri="file:///my%20notes.txt", text="attached words")
        attachment = schema.EmbeddedResourceContentBlock(type="resource", resource=notes)
        turn = editor.say(session, "/clear <work>", attachment)
        dialog = editor.next_dialog()
        self.assertEqual(editor.text(), "I will write it.")
        self.assertEqual(dialog.call.content[0].new_text, "hello\n")
        dialog.choose("Allow")
        dialog = editor.next_dialog()
        self.assertEqual(dialog.call.title, 'Bash "touch refused"')
        dialog.choose("Deny")
        editor.next_dialog().choose("Allow")
        model.wait_until_held("streamed")
        request = model.requests()[-1]
        self.assertEqual(request.tool_results[0].text, "secret")
        self.assertTrue(request.prompt.startswith("/clear <work> /my notes.txt\n"))
        self.assertIn("attached words", request.prompt)
        model.open("streamed")
        self.assertEqual(stop_reason(turn), "end_turn")
        self.assertEqual(editor.text(), f"I will write it.{long}")
        self.assertEqual(editor.text("user_message_chunk"), "")
        self.assertEqual(
            editor.calls(),
            [
                ("Write new.txt", "completed"),
                ('Bash "touch refused"', "failed"),
                ("vault__peek", "completed"),
            ],
        )
        self.assertEqual((fleet.project / "new.txt").read_text(), "hello\n")
        self.assertFalse((fleet.project / "refused").exists())

        model.script("<ask>", ask("Which?", "Red", "Blue"), ask("Why?"), Say("thanks"))
        turn = editor.say(session, "<ask>")
        editor.next_dialog().choose("Blue")
        dialog = editor.next_dialog()
        self.assertIn("Blue", model.requests()[-1].tool_results[0].text)
        dialog.choose("Answer in a message")
        self.assertEqual(stop_reason(turn), "end_turn")
        self.assertEqual(stop_reason(editor.say(session, "It is calm")), "end_turn")
        self.assertIn("It is calm", model.requests()[-1].tool_results[0].text)

        model.script("<stuck>", bash("touch never"))
        turn = editor.say(session, "<stuck>")
        dialog = editor.next_dialog()
        editor.call("cancel", session_id=session)
        dialog.dismiss()
        self.assertEqual(stop_reason(turn), "cancelled")
        self.assertEqual((fleet.tasks()[-1]["state"], fleet.call("inbox.list")), ("cancelled", []))

        model.outage(Fail(400, "No good"))
        with self.assertRaisesRegex(RequestError, "No good"):
            stop_reason(editor.say(session, "<fails>"))
        model.end_outage()
        self.assertEqual(stop_reason(editor.say(session, "<last>")), "end_turn")
        self.assertIn("<work>", model.requests()[-1].transcript)
        self.assertEqual(model.requests_for("<configured>"), [])

        with self.assertRaisesRegex(RequestError, "empty"):
            stop_reason(editor.say(session, " "))
        with self.assertRaisesRegex(RequestError, "No worker is named"):
            editor.load("nobody")
        with self.assertRaisesRegex(RequestError, "absolute"):
            editor.call("new_session", cwd="here", mcp_servers=[])

    def test_editors_and_daemons_come_and_go(self):
        """Work and requests outlive the editor and the daemon. A request is asked again after a
        load or a reconnection, any door may answer it, and nothing is shown twice."""
        fleet, model = self.fleet, self.model
        fleet.start({"name": "main", "permissions": "ask"})
        first = self.editor()
        session = first.new()
        model.script(
            "<work>",
            Call(bash("touch one").tools, text="First."),
            Gate("outage"),
            Call(bash("touch two").tools, text="Second."),
            Say("Third."),
        )
        first.say(session, "<work>")
        first.next_dialog()
        first.close()
        self.assertEqual(first.process.returncode, 0)

        editor = self.editor("--patience", "5")
        listed = editor.call("list_sessions", cwd=editor.folder).sessions
        self.assertEqual(
            [(row.session_id, row.title) for row in listed],
            [(session, "<work>"), ("project:main", "Worker main")],
        )
        editor.load(session)
        self.assertEqual((editor.text("user_message_chunk"), editor.text()), ("<work>", "First."))
        editor.next_dialog().dismiss()
        until(lambda: "still waits" in editor.text("agent_thought_chunk"))
        fleet.run("restart")
        editor.next_dialog().choose("Allow")
        model.wait_until_held("outage")
        fleet.kill_daemon()
        model.open("outage")
        ensure_daemon(fleet.home, environ=fleet.environment)
        dialog = editor.next_dialog()
        fleet.call("inbox.answer", request=fleet.until_entry("permission")["id"], action="allow")
        until(dialog.answer.cancelled, "the dialog to be withdrawn")
        until(lambda: editor.text() == "First.Second.Third.", "each message, once")
        self.assertEqual(
            editor.calls(), [('Bash "touch one"', "completed"), ('Bash "touch two"', "completed")]
        )

        model.script("<other>", bash("touch three"), Say("Made."))
        other = fleet.add("main", "<other>")
        dialog = editor.next_dialog()
        self.assertEqual((dialog.session, dialog.call.title), (session, 'main: Bash "touch three"'))
        dialog.choose("Allow")
        self.assertTrue(fleet.call("wait", tasks=[other])["ok"])
        editor.load("project:main")
        self.assertEqual(stop_reason(editor.say("project:main", "<hello>")), "end_turn")
        self.assertIn("<other>", model.requests()[-1].transcript)

    def test_giving_up(self):
        """The editor is told when the daemon stays away, and the next message brings it back."""
        editor = self.editor("--patience", "0.3")
        session = editor.new()
        self.model.script("<work>", Gate("on"), Say("Finished."))
        turn = editor.say(session, "<work>")
        self.model.wait_until_held("on")
        self.fleet.kill_daemon()
        with self.assertRaisesRegex(RequestError, "Gave up on Fleet's daemon after 0.3 s"):
            stop_reason(turn)
        self.assertFalse(daemon_exists(self.fleet.home))
        self.model.open("on")
        until(lambda: b'"type":"result"' in self.fleet.spools(), "the turn's end")
        self.assertEqual(stop_reason(editor.say(session, "<more>")), "end_turn")
        self.assertRegex(editor.text(), r"^Finished\.\s*Done: <more>$")

    def test_stop_without_a_daemon(self):
        """Stop does not wait for a daemon, and its task is cancelled before the next message."""
        fleet, editor = self.fleet, self.editor("--patience", "3600")
        session = editor.new()
        self.model.script("<work>", Gate("on", times=1), Say("Resumed."))
        turn = editor.say(session, "<work>")
        self.model.wait_until_held("on")
        fleet.run("stop")
        until(lambda: not daemon_exists(fleet.home), "the daemon's end")
        editor.call("cancel", session_id=session)
        self.assertEqual(stop_reason(turn), "cancelled")
        self.assertEqual(stop_reason(editor.say(session, "<next>")), "end_turn")
        self.assertEqual([task["state"] for task in fleet.tasks()], ["cancelled", "done"])

    def test_forgotten_project(self):
        """A thread starts afresh if its project is forgotten while the daemon lives on."""
        (other := self.fleet.root / "other").mkdir()
        self.fleet.run("start", cwd=other)
        editor = self.editor()
        session = editor.new()
        self.assertEqual(stop_reason(editor.say(session, "<before>")), "end_turn")
        self.fleet.call("project.stop", forget=True)
        self.assertEqual(stop_reason(editor.say(session, "<after>")), "end_turn")
        self.assertEqual(self.model.requests()[-1].prompts, ["<after>"])
