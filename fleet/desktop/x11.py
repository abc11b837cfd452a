"""The X11 back end: mss for pictures, and the XTEST extension for input."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import mss
from PIL.Image import Image
from Xlib import X

from fleet.core.errors import FleetError
from fleet.desktop.needs import WAYLAND
from fleet.desktop.pictures import from_mss
from fleet.desktop.screen import Area, Button, Direction, Modifier, Point, ScreenGone, Window
from fleet.desktop.x11_connection import LOST, connect
from fleet.desktop.x11_focus import Focus
from fleet.desktop.x11_keyboard import Keyboard
from fleet.desktop.x11_windows import activate, list_windows

_BUTTONS = {"left": 1, "middle": 2, "right": 3}
_WHEEL = {"up": 4, "down": 5, "left": 6, "right": 7}


class X11Screen:
    def __init__(self, display: str) -> None:
        self._name = display
        self._x = connect(display)
        # What goes wrong without a reply concerns a window that has just closed.
        self._x.set_error_handler(lambda *_: None)
        self._root = self._x.screen().root
        self._focus = Focus(self._x)
        self._keyboard = Keyboard(self._x, self._focus)
        self._camera: mss.MSS | None = None
        self._bounds: Area | None = None
        if refusal := self._refusal():
            self.close()
            raise FleetError(refusal)

    def bounds(self) -> Area:
        with self._connected():
            geometry = self._root.get_geometry()
        if (bounds := Area(0, 0, geometry.width, geometry.height)) != self._bounds:
            # Its buffer has the size that the screen had.
            self._drop_camera()
            self._bounds = bounds
        return bounds

    def grab(self, area: Area) -> Image:
        try:
            self._camera = self._camera or mss.MSS(display=self._name)
            return from_mss(self._camera.grab(area._asdict()))
        except mss.ScreenShotError as problem:
            raise ScreenGone(f"The display {self._name} gives no picture: {problem}") from None

    def windows(self) -> list[Window]:
        with self._connected():
            return list_windows(self._x)

    def activate(self, window: Window) -> None:
        with self._connected():
            activate(self._x, window)

    def move(self, point: Point) -> None:
        with self._connected():
            self._x.xtest_fake_input(X.MotionNotify, x=point.x, y=point.y)

    @contextmanager
    def pressing(self, point: Point, button: Button, click_number: int) -> Iterator[None]:
        with self._connected():
            if click_number == 1:
                self._focus.follow_click()
            code = self._physical(_BUTTONS[button])
            self._x.xtest_fake_input(X.ButtonPress, code)
            try:
                yield
            finally:
                self._x.xtest_fake_input(X.ButtonRelease, code)

    @contextmanager
    def holding(self, modifiers: Sequence[Modifier]) -> Iterator[None]:
        with self._connected(), self._keyboard.holding(modifiers):
            yield

    def scroll(self, direction: Direction, notches: int) -> None:
        with self._connected():
            code = self._physical(_WHEEL[direction])
            for kind in (X.ButtonPress, X.ButtonRelease) * notches:
                self._x.xtest_fake_input(kind, code)

    def press(self, modifiers: Sequence[Modifier], key: str | None) -> None:
        with self._connected():
            self._keyboard.press(modifiers, key)

    def type(self, text: str) -> int:
        with self._connected():
            return self._keyboard.type(text)

    def settle(self) -> None:
        with self._connected():
            self._x.sync()
            # Every client is told of each change of layout, and these would pile up.
            while self._x.pending_events():
                self._x.next_event()

    def close(self) -> None:
        self._drop_camera()
        with suppress(*LOST):
            self._keyboard.restore()
            self._x.close()

    def _physical(self, button: int) -> int:
        """A left-handed mouse has its buttons swapped."""
        mapping = list(self._x.get_pointer_mapping())
        return mapping.index(button) + 1 if button in mapping else button

    def _refusal(self) -> str | None:
        extensions = self._x.list_extensions()
        if "XWAYLAND" in extensions:
            return WAYLAND
        if "XTEST" not in extensions:
            return f"The display {self._name} takes no input: it lacks the XTEST extension."
        return None

    def _drop_camera(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            with suppress(mss.ScreenShotError):
                camera.close()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except LOST:
            raise ScreenGone(
                f"The display {self._name} has gone, and its programs with it."
            ) from None
