"""A desk on an Xvfb where things get in its way: locks, other servers, hangs and the user."""

import io
import os
import shutil
import signal
import subprocess
from contextlib import closing, redirect_stdout
from pathlib import Path
from unittest import mock

from twisted.trial.unittest import SynchronousTestCase
from Xlib import X

from fleet.core.errors import FleetError
from fleet.desktop import aim
from fleet.desktop.desk import Desk
from fleet.desktop.lock import ScreenLock
from fleet.desktop.screen import ScreenGone, open_screen
from fleet.desktop.turns import OwnTurn, Turn
from fleet.desktop.x11_connection import connect
from fleet.desktop.x11_windows import list_windows
from tests.desktop.support import BUTTON, MISSING, PAD, TEXT, Display
from tests.support.fleet import until


class DeskTestCase(SynchronousTestCase):
    skip = MISSING

    def setUp(self):
        self.display = Display()
        self.addCleanup(self.display.close)
        self.name = self.display.xvfb.display
        self.display.enter_context(mock.patch.dict(os.environ, self.display.variables))
        self.user = self.display.enter_context(closing(connect(self.name)))

    def desk(self, turn=None, **options):
        desk = Desk(lambda: self.name, turn or Turn(), **options)
        return self.display.enter_context(closing(desk))

    def user_does(self, code, *kinds):
        for kind in kinds:
            self.user.xtest_fake_input(kind, code)
        self.user.sync()


class BareDisplayTests(DeskTestCase):
    def test_borrowed_keys(self):
        """A character that has lost its key gets another, and the last to type gives all back."""
        program, first, second = self.display.run_program(), self.desk(), self.desk()
        layout = self.user.get_keyboard_mapping(8, 248)
        text = "Съешь же ещё этих мягких французских булок, да выпей чаю."
        first.call("click", TEXT)
        first.call("type", {"text": text})
        second.call("type", {"text": "ю"})
        program.until(text=f"{text}ю")
        borrowed = self.user.get_keyboard_mapping(8, 248)
        first.close()
        self.assertEqual(self.user.get_keyboard_mapping(8, 248), borrowed)
        second.close()
        self.assertEqual(self.user.get_keyboard_mapping(8, 248), layout)

    def test_shift_lock(self):
        """Shift Lock is off while text is typed. A Shift that stays down is an error."""
        shift, lock = 50, 66
        subprocess.run(["setxkbmap", "-option", "caps:shiftlock", "us"], check=True)
        program, desk = self.display.run_program(), self.desk()
        desk.call("click", TEXT)
        self.user_does(shift, X.KeyPress)
        error = self.assertRaises(FleetError, desk.call, "type", {"text": "lost"})
        self.assertIn("Shift is on", str(error))
        self.user_does(shift, X.KeyRelease)
        self.user_does(lock, X.KeyPress, X.KeyRelease)
        desk.call("type", {"text": "abc ABC 123"})
        program.until(text="abc ABC 123")
        self.assertEqual(self.user.screen().root.query_pointer().mask, X.ShiftMask)

    def test_two_clicks(self):
        """Two calls at one point are two single clicks."""
        program, desk = self.display.run_program(), self.desk()
        desk.call("click", PAD)
        desk.call("click", PAD)
        program.until(buttons=[["single", 1, 0]] * 2)

    def test_cookie_files(self):
        """A wildcard entry is used. An empty file is an error with a remedy, and prints nothing."""
        cookie = Path(self.display.folder.cookie)
        content, path = cookie.read_bytes(), self.display.root / "other"
        os.environ["XAUTHORITY"] = str(path)
        path.write_bytes(content[content.index(b"\xff\xff\0\0\0\0") :])
        self.assertEqual(self.desk().call("screenshot", {})[0]["type"], "image")
        path.write_bytes(b"")
        with redirect_stdout(io.StringIO()) as printed:
            error = self.assertRaises(ScreenGone, open_screen, self.name)
        self.assertIn("Set XAUTHORITY", str(error))
        self.assertEqual(printed.getvalue(), "")

    def test_hung_display(self):
        """A call and the close both give up and free the lock, and the click is not made later."""
        program, xvfb = self.display.run_program(), self.display.xvfb.process
        self.addCleanup(xvfb.send_signal, signal.SIGCONT)
        lock, hasty = ScreenLock(self.name), self.desk(OwnTurn("hasty", 0), patience=0.4)

        def hang():
            until(lambda: _succeeds(hasty, "move", PAD))
            self.assertEqual(lock.holder().who, "hasty")
            xvfb.send_signal(signal.SIGSTOP)
            os.waitpid(xvfb.pid, os.WUNTRACED)

        hang()
        error = self.assertRaises(ScreenGone, hasty.call, "click", BUTTON)
        self.assertIn("has not answered", str(error))
        self.assertIsNone(lock.holder())
        xvfb.send_signal(signal.SIGCONT)
        hang()
        hasty.close()
        self.assertIsNone(lock.holder())
        xvfb.send_signal(signal.SIGCONT)
        self.desk().call("click", PAD)
        program.until(buttons=[["single", 1, 0]], pressed=0)


class WindowManagerTests(DeskTestCase):
    skip = MISSING or (None if shutil.which("openbox") else "openbox is not installed")

    def start_manager(self):
        ready = self.display.root / "ready"
        manager = subprocess.Popen(
            ["openbox", "--startup", f"touch {ready}"],
            env=self.display.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(manager.wait)
        self.addCleanup(manager.kill)
        until(ready.exists)
        return manager

    def turn_to_terminal(self):
        """The user clicks it, which brings it in front of the app."""
        self.user.xtest_fake_input(X.MotionNotify, x=650, y=130)
        self.user_does(1, X.ButtonPress, X.ButtonRelease)
        until(lambda: (front := self.windows()[0]).has_focus and front.area.left >= 300)

    def windows(self):
        return [window for window in list_windows(self.user) if window.takes_keys]

    def test_user_turns_to_a_terminal(self):
        """Keys and clicks go to the window that they were meant for, or else nowhere."""
        manager = self.start_manager()
        terminal, app = self.display.run_program(left=300), self.display.run_program()
        desk = self.desk()
        desk.call("click", TEXT)
        self.turn_to_terminal()
        desk.call("type", {"text": "a"})
        # The user turns to the terminal to approve a screenshot or a move, too.
        self.turn_to_terminal()
        self.assertIn("Keys go to the window that you", desk.call("screenshot", {})[1]["text"])
        desk.call("move", PAD)
        desk.call("key", {"combo": "b"})
        app.until(text="ab")

        desk.call("screenshot", {})
        self.turn_to_terminal()
        desk.call("click", PAD)
        app.until(buttons=[["single", 1, 0]])

        self.turn_to_terminal()
        manager.send_signal(signal.SIGSTOP)
        self.patch(aim, "_ACTIVATION_SECONDS", 0.05)
        for name, arguments, words in (
            ("type", {"text": "lost"}, "No key was pressed"),
            ("click", {"x": 450, "y": 45}, "not the one in your last screenshot"),
        ):
            self.assertIn(words, str(self.assertRaises(FleetError, desk.call, name, arguments)))
        manager.send_signal(signal.SIGCONT)
        desk.call("click", {"x": 650, "y": 110})
        desk.call("type", {"text": "meant"})
        terminal.until(text="meant", pressed=0)


def _succeeds(desk, name, arguments):
    try:
        return desk.call(name, arguments)
    except ScreenGone:
        return None
