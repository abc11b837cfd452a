"""Carries out the desktop's tools, one at a time, on either back end."""

import base64
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from fleet.core.errors import FleetError, UsageError
from fleet.core.text import counted, one_line
from fleet.desktop import pictures, tools
from fleet.desktop.files import Folder
from fleet.desktop.keys import parse_combo, typable
from fleet.desktop.screen import Point, Screen, ScreenGone, open_screen
from fleet.desktop.turns import Turn

Content = list[dict[str, str]]

# A picture that follows input at once would show the screen from before it.
_REPAINT_SECONDS = 0.15
# Programs tell a drag from a click by the movements on the way.
_DRAG_STEPS = 10
_DRAG_STEP_SECONDS = 0.015
_CHARACTERS_AT_ONCE = 100


class Desk:
    def __init__(
        self,
        find_display: Callable[[], str],
        turn: Turn,
        folder: Folder | None = None,
        open_screen: Callable[[str], Screen] = open_screen,
    ) -> None:
        self._find_display = find_display
        self._turn = turn
        self._folder = folder
        self._open_screen = open_screen
        self._screen: Screen | None = None
        self._seen: pictures.View | None = None
        self._busy = threading.Lock()
        self._closing = False
        self._input_at = self._used_at = -float("inf")

    def call(
        self, name: str, arguments: Any, check_cancelled: Callable[[], None] = lambda: None
    ) -> Content:
        """Blocks. `check_cancelled` raises once the caller has lost interest."""

        def go_on() -> None:
            check_cancelled()
            if self._closing:
                raise FleetError("The desktop server is closing.")

        tool = _decode(name, arguments)
        with self._busy:
            go_on()
            display = self._find_display()
            self._turn.take(display, go_on)
            try:
                screen = self._screen = self._screen or self._open_screen(display)
                return self._perform(screen, tool, go_on)
            except ScreenGone:
                self._leave()
                raise
            finally:
                self._used_at = time.monotonic()

    def rest(self, idle_seconds: float) -> None:
        """Let go of the screen if no call has come for this long."""
        with self._busy:
            if time.monotonic() - self._used_at >= idle_seconds:
                self._leave()

    def close(self) -> None:
        """A call that is under way first releases its keys and buttons."""
        self._closing = True
        self.rest(0)

    def _leave(self) -> None:
        screen, self._screen = self._screen, None
        try:
            if screen:
                screen.close()
        finally:
            self._turn.give_up()

    def _perform(
        self, screen: Screen, tool: tools.DesktopTool, go_on: Callable[[], None]
    ) -> Content:
        if isinstance(tool, tools.Screenshot | tools.Zoom):
            time.sleep(max(0, self._input_at + _REPAINT_SECONDS - time.monotonic()))
            return self._zoom(screen, tool) if isinstance(tool, tools.Zoom) else self._look(screen)
        try:
            return [_text(self._act(screen, tool, go_on))]
        finally:
            screen.settle()
            self._input_at = time.monotonic()

    def _look(self, screen: Screen) -> Content:
        view = self._seen = pictures.View(screen.bounds())
        png = pictures.as_png(pictures.of_screen(screen, view.bounds))
        if self._folder:
            # The copy is for onlookers, and a full disk is no reason to blind the model.
            with suppress(OSError):
                self._folder.keep_picture(png)
        return [_image(png), _text(f"The screen, in {view.width}x{view.height} pixels.")]

    def _zoom(self, screen: Screen, zoom: tools.Zoom) -> Content:
        area = self._view(screen).area(zoom.x, zoom.y, zoom.width, zoom.height)
        words = (
            f"The {zoom.width}x{zoom.height} pixels at ({zoom.x}, {zoom.y}), enlarged. "
            "Take coordinates from a screenshot, not from this."
        )
        return [_image(pictures.as_png(pictures.of_area(screen, area))), _text(words)]

    def _view(self, screen: Screen) -> pictures.View:
        view = pictures.View(screen.bounds())
        if self._seen and self._seen.bounds != view.bounds:
            raise FleetError("The screen has changed its size. Take a new screenshot first.")
        return view

    def _act(self, screen: Screen, tool: tools.DesktopTool, go_on: Callable[[], None]) -> str:
        if isinstance(tool, tools.Type):
            text = typable(tool.text)
            for start in range(0, len(text), _CHARACTERS_AT_ONCE):
                go_on()
                screen.type(text[start : start + _CHARACTERS_AT_ONCE])
            return f"Typed {counted(len(text), 'character')}."
        if isinstance(tool, tools.Key):
            screen.press(*parse_combo(tool.combo))
            return f"Pressed {tool.combo}."
        assert isinstance(tool, tools.Click | tools.Scroll | tools.Move | tools.Drag)
        return _use_mouse(screen, self._view(screen), tool)


def _use_mouse(
    screen: Screen, view: pictures.View, tool: tools.Click | tools.Scroll | tools.Move | tools.Drag
) -> str:
    point, place = view.point(tool.x, tool.y), f"({tool.x}, {tool.y})"
    end = view.point(tool.to_x, tool.to_y) if isinstance(tool, tools.Drag) else point
    screen.move(point)
    if isinstance(tool, tools.Move):
        return f"Moved to {place}."
    with screen.holding(list(dict.fromkeys(tool.hold))):
        if isinstance(tool, tools.Scroll):
            screen.scroll(tool.direction, tool.amount)
            return f"Scrolled {tool.direction} by {tool.amount} at {place}."
        if isinstance(tool, tools.Drag):
            with screen.pressing(point, tool.button, 1):
                _glide(screen, point, end)
            return f"Dragged from {place} to ({tool.to_x}, {tool.to_y})."
        for number in range(1, tool.count + 1):
            with screen.pressing(point, tool.button, number):
                pass
        return f"Clicked at {place}."


def _glide(screen: Screen, start: Point, end: Point) -> None:
    for step in range(_DRAG_STEPS + 1):
        x, y = (a + (b - a) * step // _DRAG_STEPS for a, b in zip(start, end, strict=True))
        screen.move(Point(x, y))
        screen.settle()
        time.sleep(_DRAG_STEP_SECONDS)


def _decode(name: str, arguments: Any) -> tools.DesktopTool:
    if name not in tools.TOOLS:
        known = ", ".join(tools.TOOLS)
        raise UsageError(f"There is no tool '{one_line(name, 40)}'. The tools are {known}.")
    try:
        # Not strict: a model may write a number as a string, or as 10.0.
        return msgspec.convert(arguments or {}, tools.TOOLS[name], strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"{name}: {one_line(str(error))}") from None


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _image(png: bytes) -> dict[str, str]:
    return {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png).decode()}
