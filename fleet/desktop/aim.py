"""Keeps input on the window that it is meant for.

Between two calls the user may turn to another window, if only to approve the second. So a change
of focus counts as the model's only if its own input made it, or a window has opened.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fleet.core.errors import FleetError
from fleet.desktop.screen import Point, Screen, Window

_LOOK_SECONDS = 0.01
_REACTION_SECONDS = 0.15
_ACTIVATION_SECONDS = 1.0


class Aim:
    def __init__(self) -> None:
        self._target: Window | None = None
        """Where keys go."""
        self._used: set[int] = set()
        self._known: set[int] = set()
        """The windows that were open at the last picture or input."""
        self._pictured: list[Window] = []
        self._has_acted = False
        """Since the last picture."""

    def look(self, windows: list[Window]) -> bool:
        """Note what a picture shows, and tell if keys go to the window with the focus there."""
        focused, target = _focused(windows), self._find_target(windows)
        if target is None or (focused and focused.id not in self._known):
            target = focused
        self._note(target, windows)
        self._pictured, self._has_acted = windows, False
        return target == focused

    @contextmanager
    def keys(self, screen: Screen, go_on: Callable[[], None]) -> Iterator[None]:
        windows = screen.windows()
        target = self._find_target(windows) if self._known else _focused(windows)
        go_on()
        if target != _focused(windows) and not (target and _bring_back(screen, target, _focused)):
            raise FleetError(
                "No key was pressed: another window has the keyboard, and the one that you were "
                "using cannot be brought back. Take a screenshot, and click where the keys belong."
            )
        go_on()
        try:
            yield
        finally:
            if windows:
                screen.settle()
                # A key may open, close or switch windows.
                time.sleep(_REACTION_SECONDS)
                self._note_input(_focused(windows := screen.windows()), windows)

    def uncover(self, screen: Screen, point: Point) -> None:
        """See that `point` is in the window that the picture showed there."""
        if not self._pictured:
            return
        windows = screen.windows()
        meant, found = _at(self._pictured, point), _at(windows, point)
        if _id(meant) == _id(found) or (found and self._is_own_doing(found, windows)):
            return
        meant = next((window for window in windows if window.id == _id(meant)), None)
        if not (meant and _bring_back(screen, meant, lambda now: _at(now, point))):
            raise FleetError(
                "Nothing was done: the window at that point is not the one in your last "
                "screenshot. Take a new one."
            )

    @contextmanager
    def button(self, screen: Screen, point: Point) -> Iterator[None]:
        before = screen.windows()
        yield
        if before:
            screen.settle()
            clicked = _id(_at(before, point))
            _wait(lambda: _id(_focused(screen.windows())) == clicked, _REACTION_SECONDS)
            focused = _focused(windows := screen.windows())
            is_moved = _id(focused) == clicked or _id(focused) != _id(_focused(before))
            self._note_input(focused if is_moved else self._find_target(windows), windows)

    def _is_own_doing(self, window: Window, windows: list[Window]) -> bool:
        """Input since the picture may have raised a window, or opened a menu or a dialog."""
        if not (self._has_acted and (target := self._find_target(windows))):
            return False
        is_new = all(window.id != pictured.id for pictured in self._pictured)
        return window == target or (is_new and window.owner == target.owner)

    def _find_target(self, windows: list[Window]) -> Window | None:
        """Its program may have opened a dialog since, or closed one."""
        if (target := self._target) is None:
            return None
        own = [w for w in windows if w.owner == target.owner and (w.takes_keys or w.has_focus)]
        candidates = [
            *(window for window in own if window.id not in self._known),
            *(window for window in own if window.id == target.id),
            *(window for window in own if window.id in self._used),
        ]
        return next(iter(candidates), None)

    def _note_input(self, target: Window | None, windows: list[Window]) -> None:
        self._note(target, windows)
        self._has_acted = True
        if target:
            self._used.add(target.id)

    def _note(self, target: Window | None, windows: list[Window]) -> None:
        self._target, self._known = target, {window.id for window in windows}
        self._used &= self._known


def _bring_back(
    screen: Screen, window: Window, pick: Callable[[list[Window]], Window | None]
) -> bool:
    screen.activate(window)
    return _wait(lambda: _id(pick(screen.windows())) == window.id, _ACTIVATION_SECONDS)


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(_LOOK_SECONDS)
    return is_met


def _focused(windows: list[Window]) -> Window | None:
    return next((window for window in windows if window.has_focus), None)


def _at(windows: list[Window], point: Point) -> Window | None:
    return next((window for window in windows if window.area and window.area.has(point)), None)


def _id(window: Window | None) -> int | None:
    return window.id if window else None
