"""Looks at, and types into, the tmux pane of an interactive claude."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred

from fleet.core.terminals import Pane
from fleet.process.kept import Program

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine

_FRESH_SECONDS = 1.0
_STYLE = r"\x1b\[[0-9;:]*m"
# Claude dims a suggestion, all but the letter under the cursor.
_SUGGESTION = re.compile(rf"(\x1b\[7m[^\x1b]({_STYLE})*)?\x1b\[(0;)?2m({_STYLE})*[^\x1b\n]*")
_EMPTY_PROMPT = re.compile(r"^─.*\n❯[^\S\n]*\n─", re.MULTILINE)


def shows_empty_prompt(screen: str) -> bool:
    """A dialog takes the place of the prompt's box, and a `!` that of its arrow."""
    return bool(_EMPTY_PROMPT.search(re.sub(_STYLE, "", _SUGGESTION.sub("", screen))))


class PaneDriver:
    def __init__(self, engine: "Engine", pane: Pane, on_sight: Callable[[], None]) -> None:
        self._engine = engine
        self._pane = pane
        self._on_sight = on_sight
        self._is_looking = False
        self._sight: tuple[float, bool] | None = None

    def is_at_empty_prompt(self) -> bool | None:
        """None until it has had a fresh look, after which `on_sight` is called."""
        sight, self._sight = self._sight, None
        if sight and self._engine.awake() - sight[0] < _FRESH_SECONDS:
            return sight[1]
        self._engine.journal.after_commit(self._look)
        return None

    def submit(self, text: str) -> None:
        id = self._pane.id
        self._type(
            *("set-buffer", "-b", id, text, ";"),
            *("paste-buffer", "-p", "-d", "-b", id, "-t", id, ";"),
            # An Enter that comes with the paste would be taken for a part of it.
            *("run-shell", "-d", "0.3", ";", "send-keys", "-t", id, "Enter"),
        )

    def press_escape(self) -> None:
        self._type("send-keys", "-t", self._pane.id, "Escape")

    def _look(self) -> None:
        if not self._is_looking:
            self._is_looking = True
            capture = self._tmux("capture-pane", "-p", "-e", "-t", self._pane.id)
            capture.addErrback(lambda _: b"").addCallback(self._see)

    def _see(self, screen: bytes) -> None:
        self._is_looking = False
        self._sight = self._engine.awake(), shows_empty_prompt(screen.decode(errors="replace"))
        self._on_sight()

    def _type(self, *arguments: str) -> None:
        leave_copy_mode = ("copy-mode", "-q", "-t", self._pane.id, ";")
        self._engine.journal.after_commit(lambda: self._tmux(*leave_copy_mode, *arguments))

    def _tmux(self, *arguments: str) -> Deferred[bytes]:
        # A socket's address is short, so it is named from inside its folder.
        folder, socket = os.path.split(self._pane.socket)
        command = [self._pane.tmux, "-u", "-S", socket, *arguments]
        return self._engine.run_briefly(Program(command, folder, {}, 0o077))
