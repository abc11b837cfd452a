"""The windows of a display that has a window manager."""

from contextlib import suppress
from typing import Any

from Xlib import X, Xatom, error
from Xlib.protocol.event import ClientMessage

from fleet.desktop.screen import Area, Window

_CLOSED = (error.BadWindow, error.BadDrawable)
# Window managers ignore a mere application that asks for the focus.
_AS_PAGER = 2


def list_windows(connection: Any) -> list[Window]:
    root = connection.screen().root
    listed = root.get_full_property(connection.get_atom("_NET_CLIENT_LIST"), Xatom.WINDOW)
    if listed is None:
        return []
    clients = {
        _frame(connection.create_resource_object("window", id), root): id for id in listed.value
    }
    focused = _frame(connection.get_input_focus().focus, root)
    windows = []
    for frame in reversed(root.query_tree().children):
        with suppress(*_CLOSED):
            area, is_client = _area(frame), frame.id in clients
            if area or is_client:
                id = clients.get(frame.id, frame.id)
                owner = id & ~connection.display.info.resource_id_mask
                windows.append(Window(id, owner, area, is_client, frame.id == focused))
    return windows


def activate(connection: Any, window: Window) -> None:
    request = ClientMessage(
        window=window.id,
        client_type=connection.get_atom("_NET_ACTIVE_WINDOW"),
        data=(32, [_AS_PAGER, X.CurrentTime, 0, 0, 0]),
    )
    mask = X.SubstructureRedirectMask | X.SubstructureNotifyMask
    connection.screen().root.send_event(request, event_mask=mask)
    connection.sync()


def _frame(window: Any, root: Any) -> int | None:
    """The child of the root that holds `window`."""
    with suppress(*_CLOSED):
        while not isinstance(window, int):
            if (parent := window.query_tree().parent) == root:
                return int(window.id)
            window = parent
    return None


def _area(frame: Any) -> Area | None:
    attributes = frame.get_attributes()
    if attributes.map_state != X.IsViewable or attributes.win_class == X.InputOnly:
        return None
    shape = frame.get_geometry()
    border = 2 * shape.border_width
    return Area(shape.x, shape.y, shape.width + border, shape.height + border)
