"""Real claude workers on private desktops and on a shared one, which is an Xvfb too."""

import os
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import psutil
from PIL import Image

from fleet.core.errors import FleetError
from fleet.demo.script import Call, Gate, Say, Tool, call
from fleet.desktop.lock import ScreenLock
from fleet.desktop.screen import ScreenGone, open_screen
from tests.desktop.support import (
    BUTTON,
    MISSING,
    PROGRAM,
    ROWS,
    SLIDE,
    TEXT,
    WORDS,
    Display,
    Program,
    decode,
)
from tests.support.fleet import FleetTestCase, StandinTestCase, is_alive, standin_fleet, until
from tests.support.model import bash
from tests.support.repository import Repository

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
CORNER = (599, 399)


def use(name, **arguments):
    return Tool(f"mcp__desktop__{name}", arguments)


def look_after(*tools):
    return Call([*tools, use("screenshot")])


def displays_of(fleet):
    return [process for process in fleet.processes() if process.name() == "Xvfb"]


def stop_at_cleanup(test):
    """A killed Xvfb would leave its socket behind."""
    test.addCleanup(lambda: [xvfb.terminate() for xvfb in displays_of(test.fleet)])


def _shot_errands(fleet):
    return [process for process in fleet.processes() if "shot" in process.cmdline()]


def _gives_picture(fleet, worker):
    try:
        return fleet.call("desktop.shot", worker=worker)
    except FleetError:
        return None


class PrivateTests(FleetTestCase):
    skip = MISSING
    folder_name = "My Work/é x"

    def script(self, name, number):
        state = shlex.quote(str(self.fleet.root / f"{name}.json"))
        colour = "#{:02x}{:02x}{:02x}".format(*COLOURS[name])
        start = (
            f"{shlex.join(PROGRAM)} {state} '{colour}' >/dev/null 2>&1 &\n"
            f"until [ -e {state} ]; do sleep 0.05; done; env >{name}.env"
        )
        self.model.script(
            f"<{name}>",
            bash(start),
            Gate("all three"),
            look_after(*[use("click", **BUTTON)] * number),
            look_after(use("click", **TEXT), use("type", text=f"{WORDS} {name}")),
            Gate("a new daemon"),
            look_after(use("scroll", **ROWS, direction="down", amount=number)),
            look_after(use("drag", **SLIDE), use("key", combo="ctrl+shift+t")),
            Say("used"),
        )
        return Program(self.fleet.root / f"{name}.json")

    def variables(self, file):
        lines = (self.fleet.project / file).read_text().splitlines()
        return dict(line.partition("=")[::2] for line in lines)

    def test_three_at_once(self):
        """Each sees and steers only its own display, unasked, and across a daemon's death."""
        fleet, model = self.fleet, self.model
        stop_at_cleanup(self)
        # Nothing listens on these.
        fleet.environment |= {"DISPLAY": ":59000", "WAYLAND_DISPLAY": "wayland-9"}
        (fleet.user_home / ".claude").mkdir()
        (fleet.user_home / ".claude/settings.json").write_text('{"env": {"DISPLAY": ":59001"}}')
        programs = {name: self.script(name, n) for n, name in enumerate(COLOURS, 1)}
        fleet.start(
            *({"name": n, "tasks": [f"<{n}>"], "check": f"env >{n}.check"} for n in COLOURS),
            defaults={"desktop": "private", "permissions": "ask", "allow": ["Bash"]},
            maxRunning=3,
        )
        model.wait_until_held("all three", 3)
        displays = displays_of(fleet)
        live = fleet.call("desktop.shot", worker="green")
        self.assertEqual(decode(live["png"]).getpixel(CORNER), COLOURS["green"])
        self.assertEqual((live["width"], live["height"]), (1280, 800))
        model.open("all three")
        model.wait_until_held("a new daemon", 3)
        fleet.kill_daemon()
        model.open("a new daemon")
        fleet.start()
        fleet.wait()

        self.assertEqual((len(displays), displays_of(fleet)), (3, displays))
        for number, (name, program) in enumerate(programs.items(), 1):
            text = f"{WORDS} {name}"
            program.until(pressed=number, text=text, top_row=5 * number, slider=100, shortcuts=1)
            requests = model.requests_for(f"<{name}>")
            self.assertIn("mcp__desktop__screenshot", requests[0].tools)
            pictures = [decode(r.tool_results[-1].images[0]) for r in requests[2:]]
            self.assertEqual([p.getpixel(CORNER) for p in pictures], [COLOURS[name]] * 4)
            self.assertEqual({picture.size for picture in pictures}, {(1280, 800)})
            self.assertEqual(len({picture.tobytes() for picture in pictures}), 4)
            own, checks = self.variables(f"{name}.env"), self.variables(f"{name}.check")
            self.assertIn([own["DISPLAY"]], [xvfb.cmdline()[1:2] for xvfb in displays])
            for variable in ("DISPLAY", "XAUTHORITY"):
                self.assertEqual(own[variable], checks[variable])
            self.assertNotIn("WAYLAND_DISPLAY", {**own, **checks})

        red, blue = self.variables("red.env"), self.variables("blue.env")
        self.assertEqual(os.stat(red["XAUTHORITY"]).st_mode & 0o777, 0o600)
        for cookie in (blue["XAUTHORITY"], "/nonexistent"):
            with mock.patch.dict(os.environ, XAUTHORITY=cookie):
                error = self.assertRaises(ScreenGone, open_screen, red["DISPLAY"])
            self.assertRegex(str(error), "Invalid MIT-MAGIC-COOKIE|Authorization required")
        self.assertEqual([xvfb.net_connections("inet") for xvfb in displays], [[], [], []])

        # Once its program has closed, the worker's last picture is of more use than a blank.
        psutil.Process(programs["red"].state()["pid"]).kill()
        until(lambda: not is_alive(programs["red"].state()["pid"]))
        self.assertIn("1280x800", fleet.run("desktop", "shot", "red", "red.png").stdout)
        with Image.open(fleet.project / "red.png") as saved:
            self.assertEqual(saved.getpixel(CORNER), COLOURS["red"])
        fleet.run("stop")
        self.assertEqual([xvfb for xvfb in displays if is_alive(xvfb.pid)], [])
        self.assertEqual(os.listdir(Path(fleet.home.path, "desktops")), [])


class SharedTests(FleetTestCase):
    skip = MISSING

    def test_take_turns(self):
        """The user is asked, and a task keeps the screen from every other worker of any daemon."""
        fleet, model, display = self.fleet, self.model, Display()
        self.addCleanup(display.close)
        program, lock = display.run_program(), ScreenLock(display.xvfb.display)
        fleet.environment |= display.variables
        for name in ("a", "b"):
            typing = call("mcp__desktop__type", text=name)
            steps = [Call([use("click", **TEXT)]), typing, Gate(name), typing]
            model.script(f"<{name}>", *steps, look_after(), look_after(use("type", text=name)))
        rules = [f"mcp__desktop__{name}" for name in ("click", "type")]
        fleet.start(
            {"name": "a", "tasks": ["<a>"], "allow": rules},
            {"name": "b", "allow": ["mcp__desktop"]},
            defaults={"desktop": "shared"},
        )
        model.wait_until_held("a")
        model.open("b")
        fleet.add("b", "<b>")
        note = f"Waits for the shared desktop: project:a (pid {lock.holder().pid}) has it"
        fleet.until_worker("b", status="pending", note=note)
        stranger = standin_fleet(fleet.root / "another")
        self.addCleanup(stranger.close)
        stranger.environment |= display.variables
        stranger.start({"name": "c", "desktop": "shared", "tasks": ["Look"]})
        stranger.until_worker("c", status="pending", note=note)

        fleet.kill_daemon()
        fleet.start()
        model.open("a")
        entry = fleet.until_entry("permission")
        self.assertIn("desktop__screenshot", entry["summary"])
        error = self.assertRaises(FleetError, fleet.call, "desktop.shot", worker="a")
        self.assertIn("a has taken no screenshot yet", str(error))
        self.assertEqual(model.requests_for("<b>"), [])
        self.assertEqual([fleet.worker("b")["note"], stranger.worker("c")["note"]], [note, note])
        fleet.run("inbox", "allow", entry["id"], "--always")
        self.assertTrue(fleet.call("wait", timeout=60)["ok"])
        self.assertTrue(stranger.call("wait", timeout=60)["ok"])
        program.until(text="aaabbb")
        seen = model.requests_for("<a>")[-1].tool_results[-1].images[0]
        shown = fleet.call("desktop.shot", worker="a")["png"]
        self.assertEqual(decode(shown).tobytes(), decode(seen).tobytes())
        until(lambda: lock.holder() is None, "the lock's release")


class StandinTests(StandinTestCase):
    skip = MISSING

    def test_checks_and_a_lost_display(self):
        """A lost display comes back, and the check of a landing has one of its own."""
        fleet = self.fleet
        stop_at_cleanup(self)
        repository = Repository(fleet.project, fleet.environment)
        repository.create({"README": "x"})
        seen, gate = fleet.root / "seen", fleet.root / "gate"
        connect = f"{shlex.quote(sys.executable)} -c 'import tkinter; tkinter.Tk()'"
        settings = {"worktree": True, "merge": "auto", "desktop": "private"}
        fleet.start({"name": "w", "check": f"{connect} && echo $DISPLAY >>{seen}", **settings})
        error = self.assertRaises(FleetError, fleet.call, "desktop.shot", worker="w")
        self.assertIn("starts with its next task", str(error))
        fleet.add("w", f"[gate {gate}] [sh {connect} && touch made]")
        fleet.until_worker("w", status="running")
        (lost,) = displays_of(fleet)
        display = lost.cmdline()[1]
        lost.suspend()
        with ThreadPoolExecutor() as pool:
            shot = pool.submit(fleet.call, "desktop.shot", worker="w")
            # This spares the wait for its own alarm.
            until(lambda: _shot_errands(fleet))[0].send_signal(signal.SIGALRM)
            self.assertIn("gives no picture: it does not answer", str(shot.exception()))
        lost.kill()
        until(lambda: not is_alive(lost.pid) and _gives_picture(fleet, "w"), "a new display")
        repository.commit({"moved": "the base"})
        gate.touch()
        self.assertTrue(fleet.call("wait", timeout=60)["ok"])
        self.assertTrue((fleet.project / "made").exists())
        at_hand, landing = seen.read_text().split()
        self.assertEqual(at_hand, display)
        self.assertNotEqual(landing, display)
        self.assertEqual([xvfb.cmdline()[1] for xvfb in displays_of(fleet)], [display])
        fleet.run("worker", "remove", "w")
        until(lambda: not displays_of(fleet), "the display's end")

    def test_dead_holder(self):
        """With its daemon dead and nothing using the screen, a task no longer keeps it."""
        fleet, display = self.fleet, Display()
        self.addCleanup(display.close)
        lock = ScreenLock(display.xvfb.display)
        fleet.environment |= display.variables
        fleet.start({"name": "w", "desktop": "shared", "tasks": ["[hang]"]})
        fleet.until_worker("w", status="running")
        self.assertEqual(lock.holder().who, "project:w")
        fleet.kill_daemon()
        until(lambda: lock.holder() is None, "the lock's release")

    def test_missing(self):
        """Without Xvfb or a screen, the doctor and the worker say what to do. Tasks are kept."""
        fleet = self.fleet
        (programs := fleet.root / "bin").mkdir()
        fleet.configure(
            {"name": "p", "desktop": "private", "env": {"PATH": str(programs)}, "tasks": ["Look"]},
            {"name": "s", "desktop": "shared", "tasks": ["Look"]},
        )
        checks = fleet.json("doctor", status=1)["checks"]
        remedies = [check["remedy"] for check in checks if check["name"] == "desktop"]
        self.assertIn("sudo apt install xvfb", remedies[0])
        self.assertIn("DISPLAY is not set", remedies[1])
        fleet.start()
        self.assertEqual([fleet.until_worker(n, status="error")["note"] for n in "ps"], remedies)
        self.assertEqual([task["state"] for task in fleet.tasks()], ["queued", "queued"])
