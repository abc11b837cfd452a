"""Connects to an X11 display."""

import io
from contextlib import redirect_stdout
from typing import Any

from Xlib import error, xauth
from Xlib.display import Display

from fleet.desktop.screen import ScreenGone
from fleet.desktop.xvfb import FAMILY_WILD

LOST = (error.ConnectionClosedError, ConnectionError)


class _Cookies(xauth.Xauthority):
    """The library's own reader passes over wildcards, and prints warnings on standard output."""

    def __init__(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().__init__()

    def get_best_auth(self, family: Any, address: Any, *rest: Any, **named: Any) -> Any:
        try:
            return super().get_best_auth(family, address, *rest, **named)
        except error.XNoAuthError:
            entries: list[Any] = self.entries
            self.entries = [(family, address, *e[2:]) for e in entries if e[0] == FAMILY_WILD]
            return super().get_best_auth(family, address, *rest, **named)


# A connection takes no cookie as an argument.
xauth.Xauthority = _Cookies  # type: ignore[misc, assignment]


def connect(display: str) -> Any:
    try:
        # Given no host, the library would go on to try TCP.
        return Display(f"unix{display}" if display.startswith(":") else display)
    except (error.DisplayError, OverflowError, *LOST) as problem:
        reason = getattr(problem, "msg", problem)
        # Bytes are the display's own words, with which it turns a client away.
        if isinstance(reason, bytes):
            reason = reason.decode(errors="replace").strip()
            reason += ". Set XAUTHORITY to a file with its cookie for this host."
        raise ScreenGone(f"The display {display} has gone, or cannot be opened: {reason}") from None
