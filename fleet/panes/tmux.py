"""A team's panes as a tmux session. Its last window runs the watcher, which opens the others."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from fleet.core.errors import FleetError
from fleet.panes.screen import View

_PANES_IN_A_WINDOW = 6
_WATCHER_WINDOW = "99"
_PRINT_ID = ("-P", "-F", "#{pane_id}")


class Server(Protocol):
    def run(self, *arguments: str, check: bool = True) -> str: ...


class _Pane(NamedTuple):
    id: str
    window: str
    is_dead: bool
    title: str


class TmuxScreen:
    def __init__(self, server: Server, session: str) -> None:
        self._server = server
        self._session = session
        # With `=`, tmux does not take it for the start of another session's name.
        self.target = f"={session}:"

    def start_watcher(self, command: Sequence[str]) -> str:
        """Run it in place of any earlier one, and return its pane's id."""
        window = self.target + _WATCHER_WINDOW
        replace = ("new-window", "-d", "-k", "-t", window, "-n", "watcher", *_PRINT_ID)
        create = ("new-session", "-d", "-s", self._session, "-x", "200", "-y", "50")
        if self._panes():
            first: tuple[str, ...] = (*replace, *command)
        else:
            first = (*create, "-n", "watcher", *_PRINT_ID, *command, ";")
            first += ("move-window", "-s", self.target, "-t", window)
        # So that the reason for a failure can be read.
        keep = ("set", "-w", "-t", window, "remain-on-exit", "failed")
        return self._server.run(*first, ";", *keep).strip()

    def close_watcher(self, pane: str) -> None:
        """Left to tmux, it stays open for ever if tmux misses how its process ended."""
        self._server.run("kill-pane", "-t", pane, check=False)

    def is_running(self, pane: str) -> bool:
        return any(found.id == pane and not found.is_dead for found in self._panes())

    def titles(self) -> list[str]:
        return [pane.title for pane in self._panes() if pane.title]

    def open(self, view: View) -> None:
        id = self._split(view.command) or self._new_window(view.command)
        heading = f"#[fg={view.colour},bold] #{{@worker}} #[default]"
        self._server.run(
            *("set", "-p", "-t", id, "@worker", view.title, ";"),
            *("set", "-p", "-t", id, "pane-border-format", heading, ";"),
            *("set", "-w", "-t", id, "pane-border-status", "top", ";"),
            *("select-layout", "-t", id, "tiled"),
            # The user may close it at any moment.
            check=False,
        )

    def close(self, title: str) -> None:
        for pane in self._panes():
            if pane.title == title:
                retile = ("select-layout", "-t", pane.window, "tiled")
                self._server.run("kill-pane", "-t", pane.id, ";", *retile, check=False)

    def _split(self, command: Sequence[str]) -> str | None:
        shown = [pane for pane in self._panes() if pane.title]
        counts = Counter(pane.window for pane in shown)
        if roomy := [pane for pane in shown if counts[pane.window] < _PANES_IN_A_WINDOW]:
            # It fails on a terminal that is too small.
            with suppress(FleetError):
                split = ("split-window", "-d", "-t", roomy[-1].id, *_PRINT_ID)
                return self._server.run(*split, *command).strip()
        return None

    def _new_window(self, command: Sequence[str]) -> str:
        in_background = ["-d"] if self.titles() else []
        new = ("new-window", *in_background, "-t", self.target, "-n", "team", *_PRINT_ID)
        return self._server.run(*new, *command).strip()

    def _panes(self) -> list[_Pane]:
        fields = "#{pane_id} #{window_id} #{pane_dead} #{@worker}"
        listed = self._server.run("list-panes", "-s", "-t", self.target, "-F", fields, check=False)
        return [
            _Pane(id, window, dead == "1", title)
            for id, window, dead, title in (line.split(" ", 3) for line in listed.splitlines())
        ]
