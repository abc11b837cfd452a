"""Carries out the desktop's tools, one at a time, on either back end."""

import base64
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from fleet.core.errors import FleetError, UsageError
from fleet.core.text import counted, one_line
from fleet.desktop import pictures, tools
from fleet.desktop.aim import Aim
from fleet.desktop.files import Folder
from fleet.desktop.keys import parse_combo, parse_modifiers, typable
from fleet.desktop.link import PATIENCE_SECONDS, Link
from fleet.desktop.screen import Modifier, Point, Screen, ScreenGone, open_screen
from fleet.desktop.turns import Turn

Content = list[dict[str, str]]

# A picture that follows input at once would show the screen from before it.
_REPAINT_SECONDS = 0.15
# Programs tell a drag from a click by the movements on the way.
_DRAG_STEPS = 10
_DRAG_STEP_SECONDS = 0.015
_CHARACTERS_AT_ONCE = 100
# Toolkits join two clicks that are within half a second and a few pixels of each other.
_DOUBLE_CLICK_SECONDS = 0.55
_DOUBLE_CLICK_DISTANCE = 10
_KEYS_GO_ELSEWHERE = (
    " Keys go to the window that you last used, though another has the focus here. "
    "Click a window to change that."
)


class Desk:
    def __init__(
        self,
        find_display: Callable[[], str],
        turn: Turn,
        folder: Folder | None = None,
        open_screen: Callable[[str], Screen] = open_screen,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._find_display = find_display
        self._turn = turn
        self._folder = folder
        self._open_screen = open_screen
        self._patience = patience
        self._link: Link | None = None
        self._aim = Aim()
        self._seen: pictures.View | None = None
        self._busy = threading.Lock()
        self._closing = False
        self._input_at = self._used_at = self._clicked_at = -math.inf
        self._clicked = Point(0, 0)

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
                self._link = self._link or Link(display, self._open_screen, self._patience)
                return self._link.use(partial(self._perform, tool), go_on)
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
        link, self._link = self._link, None
        try:
            if link:
                link.close()
        finally:
            self._turn.give_up()

    def _perform(
        self, tool: tools.DesktopTool, screen: Screen, go_on: Callable[[], None]
    ) -> Content:
        if isinstance(tool, tools.Screenshot | tools.Zoom):
            time.sleep(max(0, self._input_at + _REPAINT_SECONDS - time.monotonic()))
            if isinstance(tool, tools.Zoom):
                return self._zoom(screen, tool)
            return self._look(screen, go_on)
        try:
            return [_text(self._act(screen, tool, go_on))]
        finally:
            screen.settle()
            self._input_at = time.monotonic()

    def _look(self, screen: Screen, go_on: Callable[[], None]) -> Content:
        view, windows = pictures.View(screen.bounds()), screen.windows()
        png = pictures.as_png(pictures.of_screen(screen, view.bounds))
        # A picture that nobody waits for any more has not been seen.
        go_on()
        self._seen = view
        words = f"The screen, in {view.width}x{view.height} pixels."
        if not self._aim.look(windows):
            words += _KEYS_GO_ELSEWHERE
        if self._folder:
            # The copy is for onlookers, and a full disk is no reason to blind the model.
            with suppress(OSError):
                self._folder.keep_picture(png)
        return [_image(png), _text(words)]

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
            text, done = typable(tool.text), 0
            with self._aim.keys(screen, go_on):
                while done < len(text):
                    go_on()
                    done += screen.type(text[done : done + _CHARACTERS_AT_ONCE])
            return f"Typed {counted(len(text), 'character')}."
        if isinstance(tool, tools.Key):
            combo = parse_combo(tool.combo)
            with self._aim.keys(screen, go_on):
                screen.press(*combo)
            return f"Pressed {tool.combo}."
        assert isinstance(tool, tools.Click | tools.Scroll | tools.Move | tools.Drag)
        return self._use_mouse(screen, tool, go_on)

    def _use_mouse(
        self,
        screen: Screen,
        tool: tools.Click | tools.Scroll | tools.Move | tools.Drag,
        go_on: Callable[[], None],
    ) -> str:
        view = self._view(screen)
        point, place = view.point(tool.x, tool.y), f"({tool.x}, {tool.y})"
        end = view.point(tool.to_x, tool.to_y) if isinstance(tool, tools.Drag) else point
        go_on()
        if isinstance(tool, tools.Move):
            screen.move(point)
            return f"Moved to {place}."
        held = parse_modifiers(tool.hold)
        is_near = math.dist(point, self._clicked) <= _DOUBLE_CLICK_DISTANCE
        if is_near and not isinstance(tool, tools.Scroll):
            time.sleep(max(0, self._clicked_at + _DOUBLE_CLICK_SECONDS - time.monotonic()))
        self._aim.uncover(screen, point)
        go_on()
        screen.move(point)
        if isinstance(tool, tools.Scroll):
            with screen.holding(held):
                screen.scroll(tool.direction, tool.amount)
            return f"Scrolled {tool.direction} by {tool.amount} at {place}."
        with self._aim.button(screen, point):
            _press(screen, tool, point, end, held)
        self._clicked, self._clicked_at = point, time.monotonic()
        if isinstance(tool, tools.Drag):
            return f"Dragged from {place} to ({tool.to_x}, {tool.to_y})."
        return f"Clicked at {place}."


def _press(
    screen: Screen,
    tool: tools.Click | tools.Drag,
    point: Point,
    end: Point,
    held: Sequence[Modifier],
) -> None:
    with screen.holding(held):
        if isinstance(tool, tools.Drag):
            with screen.pressing(point, tool.button, 1):
                _glide(screen, point, end)
            return
        for number in range(1, tool.count + 1):
            with screen.pressing(point, tool.button, number):
                pass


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
