"""The macOS back end, on a fake Quartz that has only the real one's names and signatures."""

from contextlib import nullcontext
from types import SimpleNamespace

from mss.screenshot import ScreenShot
from twisted.trial.unittest import SynchronousTestCase

from fleet.core.errors import FleetError
from fleet.desktop.desk import Desk
from fleet.desktop.macos import MacScreen
from fleet.desktop.turns import Turn
from tests.desktop.support import decode

SHIFT, CONTROL, COMMAND = 1 << 17, 1 << 18, 1 << 20
ARROW = 1 << 21 | 1 << 23
MOVED, DOWN, DRAGGED, UP = 5, 1, 6, 2


class Quartz:
    kCGHIDEventTap, kCGScrollEventUnitLine, kCGMouseEventClickState = 0, 1, 1
    kCGEventFlagMaskShift, kCGEventFlagMaskControl = SHIFT, CONTROL
    kCGEventFlagMaskAlternate, kCGEventFlagMaskCommand = 1 << 19, COMMAND
    kCGWindowListOptionOnScreenOnly, kCGNullWindowID = 1, 0
    kCGWindowNumber, kCGWindowOwnerPID, kCGWindowLayer = "number", "pid", "layer"
    kCGWindowBounds, kCGWindowAlpha = "bounds", "alpha"
    kCGEventMouseMoved = MOVED
    kCGEventLeftMouseDown, kCGEventLeftMouseDragged, kCGEventLeftMouseUp = DOWN, DRAGGED, UP
    kCGEventRightMouseDown, kCGEventRightMouseDragged, kCGEventRightMouseUp = 3, 7, 4
    kCGEventOtherMouseDown, kCGEventOtherMouseDragged, kCGEventOtherMouseUp = 25, 27, 26

    def __init__(self):
        self.posted, self.requested = [], []
        self.granted = {"screen", "events"}
        self.fails_on = None
        self.apps = []
        self.user_holds = 0
        # Part of a French layout, where A is not where an American keyboard has it.
        self.layout = {0: "q", 8: "c", 12: "a", 17: "t"}

    def CGPreflightScreenCaptureAccess(self):
        return "screen" in self.granted

    def CGPreflightPostEventAccess(self):
        return "events" in self.granted

    def CGRequestScreenCaptureAccess(self):
        self.requested.append("screen")

    def CGRequestPostEventAccess(self):
        self.requested.append("events")

    def CGEventCreateKeyboardEvent(self, source, code, down):
        return SimpleNamespace(code=code, down=down, text=self.layout.get(code, ""))

    def CGEventKeyboardGetUnicodeString(self, event, most, length, text):
        return len(event.text), event.text

    def CGEventKeyboardSetUnicodeString(self, event, length, text):
        event.text = text.encode("utf-16-le")[: 2 * length].decode("utf-16-le")

    def CGEventCreateMouseEvent(self, source, kind, point, button):
        return SimpleNamespace(kind=kind, point=point, button=button, clicks=0)

    def CGEventCreateScrollWheelEvent(self, source, unit, count, *wheels):
        assert len(wheels) == count
        return SimpleNamespace(wheels=wheels)

    def CGEventSetLocation(self, event, point):
        event.point = point

    def CGEventSetIntegerValueField(self, event, field, value):
        event.clicks = value

    def CGWindowListCopyWindowInfo(self, option, window):
        bounds = {"X": 0.0, "Y": 0.0, "Width": 800.0, "Height": 600.0}
        return [
            {"number": pid, "pid": pid, "layer": layer, "alpha": 1.0, "bounds": bounds}
            for pid, layer in [(1, 25), *((pid, 0) for pid in self.apps)]
        ]

    def CGEventGetFlags(self, event):
        return self.user_holds | (ARROW if getattr(event, "code", 0) in range(123, 127) else 0)

    def CGEventSetFlags(self, event, flags):
        event.flags = flags

    def CGEventPost(self, tap, event):
        if self.fails_on is not None and getattr(event, "code", None) == self.fails_on:
            raise FleetError("refused")
        self.posted.append(event)


def appkit(quartz):
    def find(pid):
        def activate(options):
            quartz.apps.sort(key=lambda other: other != pid)

        return SimpleNamespace(activateWithOptions_=activate)

    apps = SimpleNamespace(runningApplicationWithProcessIdentifier_=find)
    return SimpleNamespace(NSRunningApplication=apps)


class RetinaCamera:
    """Two pixels to a point, in stripes one pixel wide."""

    monitors = [{"left": 0, "top": 0, "width": 1728, "height": 1117}]

    def grab(self, area):
        stripes = bytearray(b"\0\0\0\0\xff\xff\xff\0" * area["width"] * 2 * area["height"])
        return ScreenShot.from_size(stripes, 2 * area["width"], 2 * area["height"])


class MacTests(SynchronousTestCase):
    def setUp(self):
        self.quartz = Quartz()

        def open_screen(display):
            return MacScreen(self.quartz, appkit(self.quartz), lambda: nullcontext(RetinaCamera()))

        self.desk = Desk(lambda: "macOS", Turn(), open_screen=open_screen)

    def events(self, fields, tool, **arguments):
        self.quartz.posted.clear()
        self.desk.call(tool, arguments)
        return [
            tuple(getattr(e, name, None) for name in fields.split()) for e in self.quartz.posted
        ]

    def test_permissions(self):
        """The error names the missing permission and its place. Once granted, calls work."""
        for granted, missing in (("screen", "Accessibility"), ("events", "Screen Recording")):
            self.quartz.granted = {granted}
            error = self.assertRaises(FleetError, self.desk.call, "screenshot", {})
            self.assertIn(f"System Settings > Privacy & Security, under {missing},", str(error))
        self.assertEqual(self.quartz.requested, ["events", "screen"])
        self.quartz.granted = {"screen", "events"}
        self.assertEqual(self.events("kind", "move", x=1, y=1), [(MOVED,)])

    def test_retina(self):
        """The picture's pixels become points, and a close-up has the screen's own pixels."""
        self.assertEqual(decode(self.desk.call("screenshot", {})[0]["data"]).size, (1333, 862))
        self.assertEqual(self.events("point", "move", x=1332, y=861), [((1727, 1116),)])
        zoomed = self.desk.call("zoom", {"x": 0, "y": 0, "width": 40, "height": 20})
        darkest, lightest = decode(zoomed[0]["data"]).convert("L").getextrema()
        self.assertGreater(lightest - darkest, 150)

    def test_mouse(self):
        """Clicks are counted, a drag is sent as one, and the wheel turns at the point."""
        self.assertEqual(
            self.events("kind clicks", "click", x=0, y=0, count=2),
            [(MOVED, 0), (DOWN, 1), (UP, 1), (DOWN, 2), (UP, 2)],
        )
        middle = self.events("kind button", "click", x=0, y=0, button="middle")
        self.assertEqual(middle[1:], [(25, 2), (26, 2)])
        _, down, *way, up = self.events("kind point", "drag", x=0, y=0, to_x=100, to_y=0)
        self.assertEqual((down, up), ((DOWN, (0, 0)), (UP, (130, 0))))
        self.assertEqual({kind for kind, _ in way}, {DRAGGED})
        scrolled = self.events("wheels point", "scroll", x=100, y=0, direction="down", amount=2)
        self.assertEqual(scrolled[1:], [((-3, 0), (130, 0))] * 2)

    def test_shortcut(self):
        """A shortcut goes by the layout, carries its flags, and is released in reverse."""
        both = COMMAND | SHIFT
        pressed = [(55, True, COMMAND), (56, True, both), (12, True, both)]
        released = [(12, False, both), (56, False, COMMAND), (55, False, 0)]
        self.assertEqual(
            self.events("code down flags", "key", combo="Cmd+Shift+A"), pressed + released
        )

    def test_shortcut_without_latin_letters(self):
        """A letter or digit that the layout lacks is the key of an American keyboard."""
        self.quartz.layout = {0: "ф", 8: "с"}
        for key, code in {"a": 0, "c": 8, "t": 17, "5": 23, "0": 29, "p": 35, "m": 46}.items():
            self.assertEqual(self.events("code", "key", combo=f"cmd+{key}")[1], (code,))
        self.assertEqual(self.events("text", "key", combo="c"), [("c",), ("c",)])

    def test_arrow_flags(self):
        """An arrow keeps its own flags, and takes no modifier from the user's hands."""
        self.quartz.user_holds = SHIFT
        arrow = self.events("code flags", "key", combo="ctrl+left")[1]
        self.assertEqual(arrow, (123, CONTROL | ARROW))

    def test_app_is_brought_back(self):
        """Keys go to the app that was clicked, and nowhere once it has closed."""
        self.quartz.apps = [70, 80]
        self.events("kind", "click", x=5, y=5)
        self.quartz.apps = [80, 70]
        self.assertTrue(self.events("code", "key", combo="enter"))
        self.assertEqual(self.quartz.apps, [70, 80])
        self.quartz.apps = [80]
        self.assertRaises(FleetError, self.events, "code", "key", combo="enter")
        self.assertEqual(self.quartz.posted, [])

    def test_nothing_stays_down(self):
        """A key that the Mac lacks presses nothing, and a failure releases the modifiers."""
        for combo in ("cmd+insert", "cmd+日"):
            self.assertRaises(FleetError, self.desk.call, "key", {"combo": combo})
        self.assertEqual(self.quartz.posted, [])
        self.quartz.fails_on = 8
        self.assertRaises(FleetError, self.desk.call, "key", {"combo": "cmd+c"})
        self.assertEqual([(e.code, e.down) for e in self.quartz.posted], [(55, True), (55, False)])

    def test_typing(self):
        """Every character arrives whole, and a newline is the Return key."""
        events = self.events("text code down", "type", text="aï日🚀\n")
        self.assertEqual([text for text, _, down in events if down], [*"aï日🚀", ""])
        self.assertEqual(events[-2:], [("", 36, True), ("", 36, False)])
