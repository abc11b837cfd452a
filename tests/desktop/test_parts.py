"""Keys, scaling, needs and a worker's turn, with no display."""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock
from uuid import uuid4

from hypothesis import given
from hypothesis import strategies as st
from twisted.trial.unittest import SynchronousTestCase

from fleet.core.errors import FleetError, UsageError
from fleet.desktop.desk import Desk
from fleet.desktop.files import Folder
from fleet.desktop.keys import parse_combo, typable
from fleet.desktop.lock import ScreenLock
from fleet.desktop.needs import check_extra, find_display
from fleet.desktop.pictures import View
from fleet.desktop.screen import Area
from fleet.desktop.turns import Turn, WorkersTurn


class KeyTests(SynchronousTestCase):
    def test_spellings(self):
        """Menus' and X11's spellings are understood. In a shortcut a capital means no shift."""
        for combo, parsed in {
            "ctrl+shift+t": (("ctrl", "shift"), "t"),
            "Cmd+C": (("cmd",), "c"),
            "C": ((), "C"),
            "Control_L + Page_Down": (("ctrl",), "pagedown"),
            "ctrl++": (("ctrl",), "+"),
            "+": ((), "+"),
            "ctrl+-": (("ctrl",), "-"),
            "option+space": (("alt",), " "),
            "ctrl+ctrl+F12": (("ctrl",), "f12"),
            "super": (("cmd",), None),
        }.items():
            self.assertEqual(parse_combo(combo), parsed, combo)

    def test_refusals(self):
        """What is no key, or has two, is refused."""
        for combo in ("", "ctrl+", "a+b", "ctrl-c", "f99", "hyper+x", "\x00", "ctrl+\ud83d"):
            self.assertRaises(UsageError, parse_combo, combo)

    def test_text(self):
        """Each line ending is one Enter, and half an emoji is refused."""
        self.assertEqual(typable("a\r\nb\rc\n\t"), "a\nb\nc\n\t")
        self.assertRaises(UsageError, typable, "\ud83d")


class ViewTests(SynchronousTestCase):
    @given(st.integers(-4000, 0), st.integers(200, 16_000), st.integers(200, 9000), st.data())
    def test_any_screen(self, left, width, height, data):
        """The picture fits the model, and a pixel leads to the part of the screen that it shows."""
        view = View(Area(left, 0, width, height))
        self.assertLessEqual(max(view.width, view.height), 1568)
        self.assertLessEqual(view.width * view.height, 1_150_000)
        x, y = (data.draw(st.integers(0, size - 1)) for size in (view.width, view.height))
        point = view.point(x, y)
        self.assertLessEqual(abs((point.x + 0.5 - left) / width * view.width - (x + 0.5)), 0.5)
        self.assertLessEqual(abs((point.y + 0.5) / height * view.height - (y + 0.5)), 0.5)
        self.assertEqual(view.area(0, 0, view.width, view.height), view.bounds)


class NeedTests(SynchronousTestCase):
    def test_wayland(self):
        """On Wayland a call points to a private desktop, though DISPLAY is set."""
        desk = Desk(lambda: find_display({"DISPLAY": ":59000", "WAYLAND_DISPLAY": "w"}), Turn())
        with mock.patch.object(sys, "platform", "linux"):
            error = self.assertRaises(FleetError, desk.call, "screenshot", {})
        self.assertRegex(str(error), 'Wayland.*"desktop": "private".*--display')

    def test_extra(self):
        """A missing library names the command that installs it."""
        with mock.patch.dict(sys.modules, mss=None):
            error = self.assertRaises(FleetError, check_extra)
        self.assertRegex(str(error), r"mss not found.*pip install 'mss")


class WorkersTurnTests(SynchronousTestCase):
    def test_only_while_held_for_it(self):
        """A worker's server outlasts its task, and must then leave the screen alone."""
        root = tempfile.TemporaryDirectory()
        self.addCleanup(root.cleanup)
        display = f"test-{uuid4().hex}:0"
        turn, lock = WorkersTurn(Folder(root.name)), ScreenLock(display)
        self.addCleanup(Path(lock.path).unlink)
        lock.acquire("shop:me", root.name)
        turn.take(display, None)
        lock.release()
        self.assertRaises(FleetError, turn.take, display, None)
        lock.acquire("shop:other", "/elsewhere")
        self.addCleanup(lock.release)
        error = self.assertRaises(FleetError, turn.take, display, None)
        self.assertIn(f"shop:other (pid {os.getpid()}) has it", str(error))
