"""The macOS back end: mss for pictures, and Quartz events for input. Units are points."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import mss
from PIL.Image import Image

from fleet.core.errors import FleetError, UsageError
from fleet.desktop.keys import TYPED_AS
from fleet.desktop.pictures import from_mss
from fleet.desktop.screen import Area, Button, Direction, Modifier, Point, ScreenGone, Window

_FUNCTION_KEYS = (122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111, 105, 107, 113, 106, 64)
CODES = {
    "enter": 36,
    "tab": 48,
    "escape": 53,
    "backspace": 51,
    "delete": 117,
    "left": 123,
    "right": 124,
    "down": 125,
    "up": 126,
    "home": 115,
    "end": 119,
    "pageup": 116,
    "pagedown": 121,
    **{f"f{n}": code for n, code in enumerate((*_FUNCTION_KEYS, 79, 80, 90), 1)},
    "cmd": 55,
    "shift": 56,
    "alt": 58,
    "ctrl": 59,
}
# The keys whose characters depend on the layout. The keypad's lie above them.
_CHARACTER_CODES = range(51)
# A layout with no Latin letters takes its shortcuts from the keys of an American one.
_ANSI_CODES = {
    key: code
    for code, key in enumerate("asdfhgzxcv bqweryt123465 97 80 ou ip lj k    nm")
    if key != " "
}
# Caps Lock, the four modifiers, and the bits that tell their left keys from their right.
_MODIFIER_BITS = 0x1F0000 | 0x207F
_IGNORING_OTHER_APPS = 2
_FLAGS = {"cmd": "Command", "shift": "Shift", "alt": "Alternate", "ctrl": "Control"}
_BUTTONS = {"left": ("Left", 0), "right": ("Right", 1), "middle": ("Other", 2)}
_WHEELS = {"up": (1, 0), "down": (-1, 0), "left": (0, 1), "right": (0, -1)}
_LINES_A_NOTCH = 3
_EVENT_SECONDS = 0.005
_PERMISSIONS = {"ScreenCapture": "Screen Recording", "PostEvent": "Accessibility"}


def open_mac_screen() -> "MacScreen":
    darwin: Any = import_module("mss.darwin")
    # Otherwise a Retina screen gives only one pixel to a point, and `zoom` would show no more.
    darwin.IMAGE_OPTIONS &= ~darwin.kCGWindowImageNominalResolution
    return MacScreen(import_module("Quartz"), import_module("AppKit"), mss.MSS)


class MacScreen:
    def __init__(self, quartz: Any, appkit: Any, new_camera: Callable[[], mss.MSS]) -> None:
        self._quartz = quartz
        self._appkit = appkit
        self._new_camera = new_camera
        self._flags = 0
        self._point = Point(0, 0)
        self._dragging: Button | None = None
        self._check_permissions()

    def bounds(self) -> Area:
        # A camera remembers the monitors that it first saw.
        with self._new_camera() as camera:
            whole = camera.monitors[0]
        if not whole["width"]:
            raise ScreenGone("The display has gone: it is asleep, or none is connected.")
        return Area(whole["left"], whole["top"], whole["width"], whole["height"])

    def grab(self, area: Area) -> Image:
        try:
            with self._new_camera() as camera:
                return from_mss(camera.grab(area._asdict()))
        except mss.ScreenShotError as problem:
            raise ScreenGone(f"The display gives no picture: {problem}") from None

    def windows(self) -> list[Window]:
        """Ordinary ones only: the layers above hold clear windows as large as the screen.

        The first has the focus. AppKit's own answer goes stale in a program with no run loop.
        """
        quartz = self._quartz
        listed = quartz.CGWindowListCopyWindowInfo(
            quartz.kCGWindowListOptionOnScreenOnly, quartz.kCGNullWindowID
        )
        windows: list[Window] = []
        for found in listed or ():
            if found[quartz.kCGWindowLayer] == 0 and found[quartz.kCGWindowAlpha]:
                bounds = found[quartz.kCGWindowBounds]
                area = Area(*(int(bounds[name]) for name in ("X", "Y", "Width", "Height")))
                id, owner = found[quartz.kCGWindowNumber], found[quartz.kCGWindowOwnerPID]
                windows.append(Window(id, owner, area, True, not windows))
        return windows

    def activate(self, window: Window) -> None:
        apps = self._appkit.NSRunningApplication
        if app := apps.runningApplicationWithProcessIdentifier_(window.owner):
            app.activateWithOptions_(_IGNORING_OTHER_APPS)

    def move(self, point: Point) -> None:
        self._point = point
        if self._dragging:
            self._mouse(self._dragging, "Dragged", 1)
        else:
            kind = self._quartz.kCGEventMouseMoved
            self._post(self._quartz.CGEventCreateMouseEvent(None, kind, tuple(point), 0))

    @contextmanager
    def pressing(self, point: Point, button: Button, click_number: int) -> Iterator[None]:
        self._point, self._dragging = point, button
        try:
            self._mouse(button, "Down", click_number)
            yield
        finally:
            self._dragging = None
            self._mouse(button, "Up", click_number)

    @contextmanager
    def holding(self, modifiers: Sequence[Modifier]) -> Iterator[None]:
        if not modifiers:
            yield
            return
        first, *others = modifiers
        flag = getattr(self._quartz, f"kCGEventFlagMask{_FLAGS[first]}")
        try:
            self._flags |= flag
            self._post(self._key_event(CODES[first], True))
            with self.holding(others):
                yield
        finally:
            self._flags &= ~flag
            self._post(self._key_event(CODES[first], False))

    def scroll(self, direction: Direction, notches: int) -> None:
        quartz, lines = self._quartz, [_LINES_A_NOTCH * sign for sign in _WHEELS[direction]]
        for _ in range(notches):
            unit = quartz.kCGScrollEventUnitLine
            event = quartz.CGEventCreateScrollWheelEvent(None, unit, 2, *lines)
            quartz.CGEventSetLocation(event, tuple(self._point))
            self._post(event)

    def press(self, modifiers: Sequence[Modifier], key: str | None) -> None:
        code = self._code_of(key) if key else None
        if key and code is None and modifiers:
            code = _ANSI_CODES.get(key)
        if key and code is None:
            if modifiers or len(key) > 1:
                raise UsageError(
                    f"This Mac's keyboard has no key '{key}'. For a symbol that takes shift, name "
                    "shift and the plain key, as in cmd+shift+=."
                )
            self.type(key)
        with self.holding(modifiers):
            if code is not None:
                self._tap(code)

    def type(self, text: str) -> int:
        for character in text:
            if character in TYPED_AS:
                self._tap(CODES[TYPED_AS[character]])
            else:
                self._tap(self._code_of(character) or 0, character)
        return len(text)

    def settle(self) -> None:
        """Each event is with the system once it is posted."""

    def close(self) -> None:
        """It keeps nothing open."""

    def _check_permissions(self) -> None:
        """Without them macOS reports no error: it shows a bare wallpaper, and drops input."""
        missing = []
        for right, pane in _PERMISSIONS.items():
            if not getattr(self._quartz, f"CGPreflight{right}Access")():
                # This puts the app on the list in the settings.
                getattr(self._quartz, f"CGRequest{right}Access")()
                missing.append(pane)
        if missing:
            raise FleetError(
                f"macOS has not granted {' and '.join(missing)}. In System Settings > Privacy & "
                f"Security, under {' and under '.join(missing)}, turn on the app that started "
                "Fleet, such as your terminal. Then restart that app, and run `fleet restart`."
            )

    def _code_of(self, key: str) -> int | None:
        if key in CODES:
            return CODES[key]
        for code in _CHARACTER_CODES:
            event = self._key_event(code, True)
            if self._quartz.CGEventKeyboardGetUnicodeString(event, 4, None, None)[1] == key:
                return code
        return None

    def _tap(self, code: int, character: str = "") -> None:
        events = [self._key_event(code, is_down) for is_down in (True, False)]
        for event in events if character else ():
            # The length is in UTF-16, where an emoji counts twice.
            length = len(character.encode("utf-16-le")) // 2
            self._quartz.CGEventKeyboardSetUnicodeString(event, length, character)
        for event in events:
            self._post(event)

    def _key_event(self, code: int, is_down: bool) -> Any:
        return self._quartz.CGEventCreateKeyboardEvent(None, code, is_down)

    def _mouse(self, button: Button, action: str, click_number: int) -> None:
        quartz, (name, number) = self._quartz, _BUTTONS[button]
        kind = getattr(quartz, f"kCGEvent{name}Mouse{action}")
        event = quartz.CGEventCreateMouseEvent(None, kind, tuple(self._point), number)
        quartz.CGEventSetIntegerValueField(event, quartz.kCGMouseEventClickState, click_number)
        self._post(event)

    def _post(self, event: Any) -> None:
        # An arrow key comes with flags of its own, which the system's shortcuts ask for.
        kept = self._quartz.CGEventGetFlags(event) & ~_MODIFIER_BITS
        self._quartz.CGEventSetFlags(event, kept | self._flags)
        self._quartz.CGEventPost(self._quartz.kCGHIDEventTap, event)
        time.sleep(_EVENT_SECONDS)
