"""Which window gets the keys, and whether it has read them."""

import select
import time
from contextlib import suppress
from typing import Any

from Xlib import X, error
from Xlib.protocol.event import ClientMessage

_PING_SECONDS = 3.0
_UNANSWERED_SECONDS = 0.2
_ANSWERED_SECONDS = 0.02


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
        """Wait until the focused program has dealt with the keys so far."""
        answered = False
        with suppress(error.BadWindow):
            ping = self._x.get_atom("_NET_WM_PING")
            for window in self._focused():
                if ping in window.get_wm_protocols():
                    answered = self._ping(window, ping)
                    break
        self._x.sync()
        time.sleep(_ANSWERED_SECONDS if answered else _UNANSWERED_SECONDS)

    def _ping(self, window: Any, ping: int) -> bool:
        """A program reads its events in order, and sends this one back to the root window."""
        deadline = time.monotonic() + _PING_SECONDS
        words = [ping, X.CurrentTime, window.id, 0, 0]
        protocols = self._x.get_atom("WM_PROTOCOLS")
        self._root.change_attributes(event_mask=X.SubstructureNotifyMask)
        window.send_event(ClientMessage(window=window, client_type=protocols, data=(32, words)))
        self._x.flush()
        try:
            while (left := deadline - time.monotonic()) > 0:
                while self._x.pending_events():
                    event = self._x.next_event()
                    if event.type == X.ClientMessage and event.data[1][0] == ping:
                        return True
                select.select([self._x], [], [], left)
            return False
        finally:
            self._root.change_attributes(event_mask=X.NoEventMask)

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
