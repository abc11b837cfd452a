"""`fleet desktop serve` on an Xvfb with a real program, through the official MCP client."""

import os
import signal
import string
from concurrent.futures import CancelledError
from contextlib import closing
from unittest import mock

import psutil
from twisted.trial.unittest import SynchronousTestCase
from Xlib import XK, X
from Xlib.display import Display as Connection

from fleet.desktop.lock import ScreenLock
from tests.desktop.support import BUTTON, MISSING, PAD, ROWS, SLIDE, TEXT, WORDS, Display, serving
from tests.support.fleet import until

RED, BLUE, BLACK = (255, 0, 0), (0, 0, 255), (0, 0, 0)


class ServerTestCase(SynchronousTestCase):
    skip = MISSING

    def open_display(self, *size):
        self.display = Display(*size)
        self.addCleanup(self.display.close)

    def serve(self, *options, **variables):
        environment = {**self.display.environment, **variables}
        return self.display.enter_context(serving(environment, *options))

    def connect(self):
        with mock.patch.dict(os.environ, self.display.variables):
            return self.display.enter_context(closing(Connection(self.display.xvfb.display)))

    def server_pid(self):
        return ScreenLock(self.display.xvfb.display).holder().pid

    def assert_nothing_held(self, connection):
        self.assertFalse(any(connection.query_keymap()))
        self.assertEqual(connection.screen().root.query_pointer().mask, 0)


class UseTests(ServerTestCase):
    def test_every_tool(self):
        """Each tool has its effect on the program's own state, and leaves nothing held down."""
        self.open_display()
        program, other = self.display.run_program(), self.display.run_program("#0000ff", left=650)
        tools = self.serve()
        listed = tools.portal.call(tools.client.list_tools).tools
        self.assertEqual(
            [tool.name for tool in listed],
            ["screenshot", "click", "type", "key", "scroll", "move", "drag", "zoom"],
        )
        picture = tools.picture()
        self.assertEqual(picture.size, (1280, 800))
        colours = [picture.getpixel(point) for point in ((599, 399), (600, 399), (650, 399))]
        self.assertEqual(colours, [RED, BLACK, BLUE])
        close_up = tools.picture("zoom", x=590, y=380, width=100, height=50)
        self.assertEqual(close_up.size, (400, 200))
        self.assertEqual([close_up.getpixel((x, 9)) for x in (20, 140, 300)], [RED, BLACK, BLUE])

        tools.call("click", **BUTTON)
        program.until(pressed=1)
        tools.call("click", **TEXT)
        # The keys go to the window that was clicked, though the pointer is over another.
        tools.call("move", x=850, y=100)
        other.until(pointer=[850, 100])
        tools.call("type", text=WORDS)
        program.until(text=WORDS)
        tools.call("key", combo="ctrl+shift+t")
        program.until(shortcuts=1, text=WORDS)
        tools.call("scroll", **ROWS, direction="down", amount=3)
        program.until(top_row=15)
        tools.call("scroll", **ROWS, direction="up", amount=1)
        program.until(top_row=10)
        tools.call("drag", **SLIDE)
        program.until(slider=100)
        tools.call("click", **PAD, count=2)
        tools.call("click", **PAD, button="right", hold=["Ctrl"])
        program.until(buttons=[["single", 1, 0], ["double", 1, 0], ["single", 3, X.ControlMask]])

        tools.call("click", x=850, y=100)
        for combo in ("H", "i", "plus", "Return", "é", "x", "BackSpace"):
            tools.call("key", combo=combo)
        other.until(text="Hi+\né", pressed=0, shortcuts=0, top_row=0, slider=0)
        self.assertEqual(program.state()["text"], WORDS)
        self.assert_nothing_held(self.connect())

    def test_hard_typing(self):
        """Text arrives whole: with more scripts than spare keys, a slow reader and Caps Lock."""
        self.open_display()
        program, tools, connection = self.display.run_program(), self.serve(), self.connect()
        layout = connection.get_keyboard_mapping(8, 248)
        caps_lock = connection.keysym_to_keycode(XK.XK_Caps_Lock)
        for kind in (X.KeyPress, X.KeyRelease):
            connection.xtest_fake_input(kind, caps_lock)
        connection.sync()
        chinese = "".join(map(chr, range(0x4E00, 0x4E30)))
        text = f"{chinese}\n\tÜber Ωμέγα Привет 👩‍💻 {string.ascii_letters}{string.punctuation}"
        tools.call("click", **TEXT)
        reader = psutil.Process(program.state()["pid"])
        reader.suspend()
        typing = tools.portal.start_task_soon(tools.client.call_tool, "type", {"text": text})
        # The server waits for the reader before it gives a key another character.
        self.assertRaises(TimeoutError, typing.result, 1)
        reader.resume()
        self.assertFalse(typing.result().is_error)
        program.until(text=text)
        self.assertEqual(connection.screen().root.query_pointer().mask, X.LockMask)

        os.kill(pid := self.server_pid(), signal.SIGTERM)
        until(lambda: not ScreenLock(self.display.xvfb.display).holder(), f"the end of {pid}")
        self.assertEqual(connection.get_keyboard_mapping(8, 248), layout)

    def test_large_screen(self):
        """A large screen is scaled down, and coordinates are those of the picture."""
        self.open_display((3840, 2160))
        program, tools = self.display.run_program(left=3000), self.serve()
        picture = tools.picture()
        self.assertEqual(picture.size, (1429, 804))
        left, top, right, bottom = picture.getbbox()
        tools.call("click", x=left + (right - left) // 6, y=top + (bottom - top) // 16)
        x, y = program.until(pressed=1)["pointer"]
        self.assertLess(max(abs(x - 3100), abs(y - 25)), 5)
        self.assertIn("x is 0 to 1428", tools.refusal("click", x=3100, y=25))


class TroubleTests(ServerTestCase):
    def test_bad_input(self):
        """Bad input and a lost display are errors that say so, and the server goes on."""
        self.open_display()
        program, tools = self.display.run_program(), self.serve()
        tools.call("click", **TEXT)
        for name, arguments, words in (
            ("click", {"x": 1280, "y": 0}, "(1280, 0) is outside the picture"),
            ("move", {"x": 5, "y": -1}, "y is 0 to 799"),
            ("drag", {**SLIDE, "to_y": 800}, "(590, 800) is outside"),
            ("zoom", {"x": 1200, "y": 0, "width": 81, "height": 9}, "reaches outside"),
            ("key", {"combo": "ctrl+entr"}, "'entr' is an unknown key. Did you mean enter?"),
            ("type", {"text": "lost\x1b"}, "U+001B cannot be typed"),
            ("scroll", {**ROWS, "direction": "back"}, "$.direction"),
            ("click", {**PAD, "hold": ["hyper"]}, "'hyper' is no modifier"),
            ("click", {"x": 1}, "missing required field `y`"),
            ("paste", {}, "There is no tool 'paste'"),
        ):
            self.assertIn(words, tools.refusal(name, **arguments))
        tools.call("type", text="kept")
        program.until(text="kept", slider=0)
        tools.picture()

        self.display.end()
        for name, arguments in (("screenshot", {}), ("click", PAD), ("type", {"text": "a"})):
            self.assertIn("has gone", tools.refusal(name, **arguments))
        self.display.start((800, 600))
        self.assertIn("Take a new screenshot", tools.refusal("click", **PAD))
        self.assertEqual(tools.picture().size, (800, 600))
        tools.call("click", **PAD)

    def test_turns(self):
        """One server has the screen at a time, until it is idle or dead. Typing can be stopped."""
        self.open_display()
        program, first = self.display.run_program(), self.serve()
        name = f"unix{self.display.xvfb.display}.0"
        second = self.serve("--wait", "0", "--release-after", "0.1", "--display", name)
        first.call("click", **TEXT)
        pid = self.server_pid()
        self.assertIn(f"(pid {pid}) has it", second.refusal("click", **BUTTON))

        typing = first.portal.start_task_soon(first.client.call_tool, "type", {"text": "A" * 9000})
        until(lambda: program.state()["text"])
        typing.cancel()
        self.assertRaises(CancelledError, typing.result)
        first.call("type", text=".")
        self.assertLess(len(until(lambda: (t := program.state()["text"])[-1] == "." and t)), 9000)

        first.portal.start_task_soon(first.client.call_tool, "type", {"text": "B" * 9000})
        until(lambda: "B" in program.state()["text"])
        os.kill(pid, signal.SIGKILL)
        until(lambda: not second.attempt("click", **BUTTON).is_error)
        program.until(pressed=1)
        self.assert_nothing_held(self.connect())
        until(lambda: not ScreenLock(self.display.xvfb.display).holder(), "its release")
