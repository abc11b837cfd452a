"""Filling and changing queues, through the real daemon."""

import json
import re
import time
from pathlib import Path

from tests.support.fleet import StandinTestCase


class PausedTestCase(StandinTestCase):
    def setUp(self):
        super().setUp()
        self.fleet.start({"name": "fix", "count": 2}, {"name": "solo"})
        self.fleet.call("pause")

    def add(self, *arguments, **options):
        return self.fleet.run("task", "add", "fix", *arguments, **options)

    def add_objects(self, objects, *arguments, **options):
        lines = (line if isinstance(line, str) else json.dumps(line) for line in objects)
        (self.fleet.project / "all.jsonl").write_text("\n".join(lines))
        return self.add("--each", "all.jsonl", *arguments, **options)


class OptionTests(PausedTestCase):
    def test_add(self):
        """Each option reaches the task, and `--after` takes ids and names, in any grouping."""
        for name in "abc":
            self.add("First", "--name", name)
        options = ["--after", "1,b", "--after", "c", "--priority", "-5", "--check", "true"]
        found = self.fleet.task(int(self.add("Last", *options, "--at", "+2h").stdout))
        self.assertEqual(
            [found[k] for k in ("after", "priority", "check")], [[1, 2, 3], -5, "true"]
        )
        self.assertApproximates(found["at"] / 1000, time.time() + 7200, 600)
        self.assertIn("1, 2, 3", self.fleet.run("task", "show", 4).stdout)

    def test_refusals(self):
        """Bad options add nothing."""
        for arguments in (
            [],
            ["x", "--each", "-"],
            ["x", "--after", ""],
            ["x", "--after", "nobody"],
            ["x", "--after", "9" * 30],
            ["x", "--name", "12"],
            ["x", "--at", "9"],
            ["x", "--cron", "often"],
            ["--each", "missing.txt"],
            ["--each", "-"],
        ):
            self.add(*arguments, status=2)
        self.assertEqual(self.fleet.tasks(), [])

    def test_edit_and_move(self):
        """An edit changes only what it names, and an empty value clears."""
        self.add("One")
        self.add("Two", "--after", 1, "--at", "+1h", "--priority", 3)
        edited = self.fleet.json("task", "edit", 2, "--after", "", "--at", "", "--text", "-v")
        self.assertEqual(
            [edited[k] for k in ("text", "after", "at", "priority")], ["-v", [], None, 3]
        )
        self.assertIn("for solo", self.fleet.run("task", "move", 2, "solo").stdout)

    def test_editor(self):
        """With no option the editor gives the text, which is kept if it is refused."""
        self.add("Fix teh login")
        self.fleet.run("task", "edit", 1, status=2)
        self.fleet.run("task", "edit", 1, env={"EDITOR": "sed -i.old s/teh/the/"})
        editor = {"EDITOR": """sh -c 'printf "Long\\377" > "$0"'"""}
        refused = self.fleet.run("task", "edit", 1, env=editor, status=1).stderr
        self.assertEqual(Path(re.search(r"is in (.*)\.$", refused)[1]).read_bytes(), b"Long\xff")
        self.assertEqual(self.fleet.task(1)["text"], "Fix the login")


class EachTests(PausedTestCase):
    def test_lines(self):
        """Only line endings part tasks; a BOM and blank lines are passed over."""
        text = '\ufeffOne\r\n\r\n  \n- [ ] 日本\u2028語\r{"text": 3}'
        self.assertEqual(self.add("--each", "-", input=text).stdout, "1\n2\n3\n")
        texts = [found["text"] for found in self.fleet.tasks()]
        self.assertEqual(texts, ["One", "- [ ] 日本\u2028語", '{"text": 3}'])

    def test_errors_name_lines(self):
        """Every bad line is named, and no line is added."""
        lines = [
            {"text": "Fine", "name": "a", "after": ["b"]},
            "",
            "{oops",
            {"text": "x", "prority": 1},
            {"text": " "},
            {"text": "x", "name": "a"},
            {"text": "x", "cron": "often"},
            {"text": "x", "at": 1800000000},
            {"text": "x", "name": "b", "after": ["a"]},
        ]
        refused = self.add_objects(lines, status=2).stderr
        self.assertEqual(sorted(re.findall(r"all.jsonl, line (\d)", refused)), list("1345678"))
        self.assertIn("'a' after 'b' after 'a'", refused)
        (self.fleet.project / "wide.txt").write_text("One\nTwo", encoding="utf-16")
        self.assertIn("UTF-8", self.add("--each", "wide.txt", status=2).stderr)
        self.assertEqual(self.fleet.tasks(), [])

    def test_what_is_no_task(self):
        """JSON in a text file and the scaffolding of Markdown are refused, and nothing is added."""
        for name, content, cause in (
            ("t.txt", '\n{"text": "a", "priority": 1}\n', "looks like JSON"),
            ("t.json", '[\n  "one",\n  "two"\n]\n', "looks like JSON"),
            ("t.jsonl", '[{"text": "a"}]\n', "looks like JSON"),
            ("t.md", "- [ ] fix it\n- [x] done already\n", "line 2: each line is a task"),
        ):
            (self.fleet.project / name).write_text(content)
            self.assertIn(
                cause, self.fleet.run("task", "add", "fix", "--each", name, status=2).stderr
            )
        self.assertEqual(self.fleet.tasks(), [])
        self.fleet.run(
            "task", "add", "fix", "--each", "-", input='["x"] is wrong\n# is no comment\n'
        )
        self.assertEqual(len(self.fleet.tasks()), 2)

    def test_many(self):
        """Names reach across pieces both ways, and adding the file again adds nothing."""
        lines = [{"text": f"Task {n}", "name": f"t{n}"} for n in range(1, 1301)]
        lines[1299]["after"] = ["nobody"]
        self.assertIn("line 1300", self.add_objects(lines, status=2).stderr)
        self.assertEqual(self.fleet.tasks(), [])
        lines[0]["after"], lines[1299] = ["t600"], lines[1299] | {"after": ["t2"], "priority": 1}
        for _ in range(2):
            ids = self.add_objects(lines, "--priority", 4).stdout.split()
            self.assertEqual(ids, [str(n) for n in range(1, 1301)])
        ends = [(found["after"], found["priority"]) for found in map(self.fleet.task, (1, 1300))]
        self.assertEqual(ends, [([600], 4), ([2], 1)])

    def test_wait(self):
        """`--wait` prints each result under its task."""
        self.fleet.run("resume")
        shown = self.add("--each", "-", "--wait", input="One\nTwo\n").stdout
        self.assertEqual(shown, "Task 1 done: One\n  Done: One\nTask 2 done: Two\n  Done: Two\n")


class WorkerTests(StandinTestCase):
    def test_big_pool(self):
        """A big pool takes one row, and its check is shown."""
        shown = self.fleet.run("start", "--workers", 40, "--check", "make test").stdout
        self.assertIn("project-1 … project-40", shown)
        self.assertIn("Pool project (40 workers): no worktrees, check `make test`.", shown)

    def test_init_keeps_the_last_start(self):
        """Or the tasks that wait would lose their check."""
        self.fleet.run("start", "--workers", 2, "--check", "make test")
        self.fleet.run("init")
        rows = self.fleet.json("start")["workers"]
        self.assertEqual(
            [(w["change"], w["check"]) for w in rows], [("unchanged", "make test")] * 2
        )

    def test_config_is_remembered(self):
        """A plain start goes on with the `--config` of a folder that has no other."""
        (self.fleet.project / "nightly.json").write_text('{"instances": [{"name": "night"}]}')
        self.fleet.run("start", "--config", "nightly.json")
        self.fleet.run("stop")
        self.assertEqual([w["name"] for w in self.fleet.json("start")["workers"]], ["night"])

    def test_only_a_pool(self):
        """`--only` takes a pool's name."""
        self.fleet.configure({"name": "a", "count": 2, "pool": "p"}, {"name": "b"})
        started = self.fleet.json("start", "--only", "p")
        self.assertEqual([worker["name"] for worker in started["workers"]], ["a-1", "a-2"])

    def test_add_pause_remove(self):
        """Added workers show in the status, with their pool and their pause, until removed."""
        self.fleet.start({"name": "api"})
        self.fleet.run("worker", "add", "fix", "--count", 2, "--model", "haiku", "--allow", "Edit")
        self.fleet.run("worker", "add", "api", status=2)
        self.fleet.run("pause", "fix")
        self.fleet.add("fix", "Later")
        shown = self.fleet.run("status").stdout
        self.assertIn("Pool fix: 2 workers, 1 task queued.", shown)
        self.assertRegex(shown, r"fix-2 .* [pP]aused")
        self.assertEqual(self.fleet.worker("fix-1")["model"], "haiku")
        self.fleet.run("resume", "fix")
        self.fleet.wait()
        self.fleet.run("worker", "remove", "fix")
        self.assertEqual(list(self.fleet.json("status")["workers"]), ["api"])

    def test_only_an_added_worker(self):
        """`--only` knows an added worker even while no daemon runs, and still leaves none idle."""
        self.fleet.start({"name": "api"})
        self.fleet.run("worker", "add", "extra")
        self.fleet.run("stop")
        self.fleet.run("start", "--only", "nobody", status=2)
        self.fleet.run("status", status=3)
        started = self.fleet.json("start", "--only", "extra")
        self.assertEqual([worker["name"] for worker in started["workers"]], ["extra"])
