"""Which window gets the keys, and whether it has read them."""

import time
from contextlib import suppress
from typing import Any

import psutil
from Xlib import X, error
from Xlib.ext import res

_LOOK_SECONDS = 0.01
_NAPS = 12
_LONGEST_WAIT_SECONDS = 5.0


class Focus:
    """A bare display has no window manager to move the focus, so this does."""

    def __init__(self, connection: Any) -> None:
        self._x = connection
        self._root = connection.screen().root

    def follow_click(self) -> None:
        # A window may close at any moment.
        with suppress(error.BadWindow):
            if self._is_unmanaged() and (window := self._root.query_pointer().child):
                self._give_to(window)

    def prepare_for_keys(self) -> None:
        """If no window has the focus, it goes to the one under the pointer or the topmost."""
        with suppress(error.BadWindow):
            if self._is_unmanaged() and not self._focused():
                for window in filter(None, [self._root.query_pointer().child, *self._topmost()]):
                    if self._give_to(window):
                        return

    def await_reader(self) -> None:
        """Wait until the focused program has dealt with the keys so far.

        X11 gives no receipt, but a program that has gone back to sleep has read its events.
        """
        self._x.sync()
        deadline, naps = time.monotonic() + _LONGEST_WAIT_SECONDS, 0
        reader = self._focused_process()
        while naps < _NAPS and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS)
            naps += reader is None or _is_asleep(reader)

    def _focused_process(self) -> int | None:
        with suppress(error.XError):
            if self._x.has_extension(res.extname) and (windows := self._focused()):
                wanted = {"client": windows[0].id, "mask": res.LocalClientPIDMask}
                for found in self._x.res_query_client_ids([wanted]).ids:
                    return int(found.value[0])
        return None

    def _is_unmanaged(self) -> bool:
        return not self._root.get_attributes().all_event_masks & X.SubstructureRedirectMask

    def _topmost(self) -> list[Any]:
        return list(reversed(self._root.query_tree().children))

    def _focused(self) -> list[Any]:
        """The window that has the focus, and those around it."""
        windows, window = [], self._x.get_input_focus().focus
        while not isinstance(window, int) and window != self._root:
            windows.append(window)
            window = window.query_tree().parent
        return windows

    def _give_to(self, window: Any) -> bool:
        attributes = window.get_attributes()
        # A menu closes when its owner loses the focus.
        if attributes.override_redirect or attributes.map_state != X.IsViewable:
            return False
        if window not in self._focused():
            window.set_input_focus(X.RevertToPointerRoot, X.CurrentTime)
        return True


def _is_asleep(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_SLEEPING
    except psutil.Error:
        return True
