"""What a back end does. Points are in the system's own units for input."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from fleet.core.errors import FleetError

if TYPE_CHECKING:
    from PIL.Image import Image

Button = Literal["left", "middle", "right"]
Direction = Literal["up", "down", "left", "right"]
Modifier = Literal["ctrl", "shift", "alt", "cmd"]


class Point(NamedTuple):
    x: int
    y: int


class Area(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def has(self, point: Point) -> bool:
        return 0 <= point.x - self.left < self.width and 0 <= point.y - self.top < self.height


class Window(NamedTuple):
    id: int
    owner: int
    """The same for all windows of a program."""
    area: Area | None
    """None while it is minimised, or on another workspace."""
    takes_keys: bool
    """A menu or a tooltip does not."""
    has_focus: bool


class ScreenGone(FleetError):
    """The back end is of no more use, though a new one may be."""


class Screen(Protocol):
    def bounds(self) -> Area: ...

    def grab(self, area: Area) -> "Image":
        """With all the pixels that the screen has, which may be several to a unit."""

    def windows(self) -> list[Window]:
        """From front to back. Empty where no window manager lists them."""

    def activate(self, window: Window) -> None:
        """Ask for it to be raised and given the focus, which may be ignored."""

    def move(self, point: Point) -> None: ...

    def pressing(
        self, point: Point, button: Button, click_number: int
    ) -> AbstractContextManager[None]:
        """Hold a button down, where the pointer already is."""

    def holding(self, modifiers: Sequence[Modifier]) -> AbstractContextManager[None]: ...

    def scroll(self, direction: Direction, notches: int) -> None: ...

    def press(self, modifiers: Sequence[Modifier], key: str | None) -> None:
        """Press and release a character or one of `keys.NAMED`, or else the modifiers alone."""

    def type(self, text: str) -> int:
        """Type as much of `text` as can go at once, and give its length.

        It has no control characters but newlines and tabs.
        """

    def settle(self) -> None:
        """Return once the system has all the input so far."""

    def close(self) -> None: ...


def open_screen(display: str) -> Screen:
    if sys.platform == "darwin":
        from fleet.desktop.macos import open_mac_screen

        return open_mac_screen()
    from fleet.desktop.x11 import X11Screen

    return X11Screen(display)
