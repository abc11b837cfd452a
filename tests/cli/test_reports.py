import json

from urwid import calc_width

from tests.cli.command import CommandTestCase
from tests.client.fake_daemon import SILENCE, FakeDaemon, result

HOSTILE = "a\x1b[2Jb\x1b]8;;http://x\x07c\x9b1md\u202e\x7f\ud83d"


def columns(text):
    return calc_width(text, 0, len(text))


def status_of(**tasks):
    worker = {"status": "running", "note": None, "resumesAt": None, "since": 0, "project": "shop"}
    worker |= {"taskIndex": 1, "totalTasks": 2, "costUsd": 0.5, "paused": False}
    workers = {name: worker | {"currentTask": text} for name, text in tasks.items()}
    return {"waiting": 0, "workers": workers, "pools": {}, "landing": []}


def task(id, **fields):
    record = {"id": id, "worker": "api", "pool": None, "project": "shop", "text": "Fix it"}
    record |= {"state": "done", "attempts": 1, "result": None, "error": None}
    record |= dict.fromkeys(["name", "at", "cron", "check", "checkPassed", "checkOutput", "url"])
    record |= dict.fromkeys(["waitsFor", "branch", "base", "worktree", "diff", "landing", "source"])
    record |= {"mergePlace": None, "priority": 0, "after": [], "commits": []}
    return (
        record | {"costUsd": 0, "costComplete": True, "attemptLog": [], "transcript": []} | fields
    )


def event(seq, summary="Hello"):
    return {"seq": seq, "time": 0, "kind": "text", "worker": "api", "summary": summary}


def request(kind, actions, **detail):
    record = {"id": "r3", "worker": "api", "project": "shop", "task": 7, "summary": "In short"}
    return record | {"kind": kind, "parked": False, "actions": actions, "detail": detail}


def outcome(*problems):
    return {"ok": not problems, "done": 1, "failed": len(problems), "held": 0, "problems": problems}


class TableTests(CommandTestCase):
    def test_wide_characters(self):
        """Columns line up, and no line is wider than the terminal."""
        self.environ["NO_COLOR"] = "1"
        tasks = {"日本語": "한글 🚀 " * 30, "e\u0301": "x" * 200}
        for width in (80, 40):
            self.daemon(status_of(**tasks))
            lines = self.on_terminal("status", columns=width).splitlines()
            self.assertEqual(max(map(columns, lines)), width)
            self.assertEqual(len({columns(line.partition("1/2")[0]) for line in lines[1:]}), 1)

    def test_colour(self):
        """Colour shows on a terminal, but not in a pipe or under NO_COLOR."""
        self.daemon(*[status_of(api="Fix it")] * 3)
        self.assertIn("\x1b[32mRUNNING", self.on_terminal("status"))
        self.assertNotIn("\x1b", self.fleet("status")[1])
        self.environ["NO_COLOR"] = "1"
        self.assertNotIn("\x1b", self.on_terminal("status"))

    def test_incomplete_cost(self):
        """Billed and plan use stay apart, and a figure that lacks a turn is marked."""
        spent = {"billedUsd": 1.5, "planUsd": 0.004, "complete": False}
        self.daemon(spent | {"byWorker": [], "byModel": [], "byDay": [], "byTask": []})
        self.assertIn("$1.50+ billed, $0.0040+ of plan use", self.fleet("cost")[1])


class TerminalSafetyTests(CommandTestCase):
    def test_words_stay(self):
        """A task's or a model's words are shown without their escape sequences."""
        for args, reply in [
            (["status"], status_of(api=HOSTILE)),
            (["logs"], [event(1, HOSTILE)]),
            (["task", "show", "1"], task(1, text=HOSTILE, result=HOSTILE, error=HOSTILE)),
        ]:
            self.daemon(reply)
            out = self.fleet(*args)[1]
            self.assertIn("abcd\n", out)
            self.assertTrue(out.replace("\n", "").isprintable(), out)

    def test_json(self):
        """JSON keeps the text whole, in printable ASCII."""
        self.daemon(task(1, result=HOSTILE))
        out = self.fleet("task", "show", "1", "--json")[1]
        self.assertEqual(json.loads(out)["result"], HOSTILE)
        self.assertRegex(out, r"\A[ -~]+\n\Z")


class BranchTests(CommandTestCase):
    size = {"files": 2, "insertions": 10, "deletions": 3}

    def test_merge_queue(self):
        """A task's branch, size and place in the merge queue show in the list and on its own."""
        queued = task(7, state="running", branch="fleet/7-fix", diff=self.size, mergePlace=2)
        self.daemon([queued], [], queued | {"checkOutput": "12 passed"})
        self.assertRegex(self.fleet("task", "list")[1], r"fleet/7-fix +\+10 -3 +number 2 in")
        shown = self.fleet("task", "show", "7")[1]
        for words in ("fleet/7-fix (2 files, +10 -3)", "number 2 in the merge queue", "12 passed"):
            self.assertIn(words, shown)

    def test_diff_on_terminal(self):
        """On a terminal a patch is coloured, and its control characters are spelt out."""
        self.daemon({"patch": "diff --git a/x b/x\n--- a/x\n@@ -1 +1 @@\n--- old\n+\x1b[2Jnew\n"})
        shown = self.on_terminal("diff", "7")
        for words in ("\x1b[1m--- a/x", "\x1b[31m--- old", "\x1b[32m+\\x1b[2Jnew"):
            self.assertIn(words, shown)


class PagingTests(CommandTestCase):
    def test_tasks(self):
        """The task list asks for pages until one is empty."""
        daemon = self.daemon([task(1), task(2)], [task(5)], [])
        listed = json.loads(self.fleet("task", "list", "--json")[1])
        self.assertEqual([found["id"] for found in listed], [1, 2, 5])
        self.assertEqual([sent["since"] for sent in daemon.requests], [0, 2, 5])

    def test_events_since(self):
        """`logs --since` prints every later event, one a line."""
        daemon = self.daemon([event(4)], [event(5)], [])
        lines = self.fleet("logs", "--since", "3", "--json")[1].splitlines()
        self.assertEqual([json.loads(line)["seq"] for line in lines], [4, 5])
        self.assertEqual([sent["since"] for sent in daemon.requests], [3, 4, 5])

    def test_follow_from_now(self):
        """`logs -f -n 0` prints only what happens next."""
        FakeDaemon(self, self.home, result([event(4)]) + result([event(5)]))
        process = self.spawn("logs", "-f", "-n", "0", "--json")
        self.assertEqual(json.loads(process.stdout.readline())["seq"], 5)


class InboxTests(CommandTestCase):
    def test_permission(self):
        """The whole command is shown, with hidden characters spelt out, and how to answer."""
        command = "ls " + "x" * 500 + "\r\x1b[2K\nrm -rf ~"
        actions = ["allow", "always", "deny"]
        self.daemon([request("permission", actions, tool="Bash", input={"command": command})])
        self.assertEqual(
            self.fleet("inbox")[1].splitlines(),
            [
                "r3 permission (api, task 7, shop)",
                "  │ Bash",
                "  │ command:",
                "  │     ls " + "x" * 500 + r"\r\x1b[2K",
                "  │     rm -rf ~",
                "  fleet inbox allow r3",
                "  fleet inbox allow r3 --always",
                "  fleet inbox deny r3 [REASON]",
            ],
        )

    def test_question(self):
        """A question is shown with its numbered options."""
        options = [{"label": "Redis", "description": "Shared"}, {"label": "Memory"}]
        questions = [{"question": "Which cache?", "options": options}]
        self.daemon([request("question", ["answer"], input={"questions": questions})])
        self.assertEqual(
            self.fleet("inbox")[1].splitlines()[1:],
            [
                "  │ Which cache?",
                "  │   1. Redis: Shared",
                "  │   2. Memory",
                "  fleet inbox answer r3 TEXT",
            ],
        )

    def test_actions(self):
        """Each command sends its own action."""
        plain = ["allow", "deny", "retry", "skip", "continue", "dismiss", "merge", "discard"]
        daemon = self.daemon(*[{"summary": "Done."}] * 9)
        for args in [*([action] for action in plain), ["allow", "--always"]]:
            self.fleet("inbox", *args, "r3")
        self.assertEqual([sent["action"] for sent in daemon.requests], [*plain, "always"])


class WaitTests(CommandTestCase):
    problem = {"id": 7, "worker": "api", "text": "Fix it", "reason": "API key rejected"}

    def test_exit_status(self):
        """`wait` exits 0 when all is done; otherwise 1, with the reason on standard error."""
        self.daemon(outcome(), outcome(self.problem))
        self.assertEqual(self.fleet("wait"), (0, "1 task done.\n", ""))
        self.assertEqual(
            self.fleet("wait"),
            (1, "1 task done, 1 failed.\n", "Task 7 (api: Fix it): API key rejected\n"),
        )

    def test_timeout(self):
        """Running out of time is a failure."""
        FakeDaemon(self, self.home, SILENCE)
        status, _, err = self.fleet("wait", "--timeout", "0")
        self.assertEqual(status, 1)
        self.assertIn("Time is up", err)

    def test_add_and_wait(self):
        """`task add --wait` prints the result alone, and nothing for a task that failed."""
        self.daemon({"ids": [7]}, outcome(), task(7, result="42"))
        self.assertEqual(self.fleet("task", "add", "api", "Count", "--wait")[:2], (0, "42\n"))
        self.daemon({"ids": [7]}, outcome(self.problem), task(7, state="failed", result="Oh"))
        self.assertEqual(self.fleet("task", "add", "api", "Count", "--wait")[:2], (1, ""))
