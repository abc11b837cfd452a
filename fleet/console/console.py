"""The console's behaviour: which views are open, where a key goes, and what was last said."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fleet.console.actions import outcome
from fleet.console.help import Help
from fleet.console.inbox import Inbox
from fleet.console.mirror import Mirror, Record
from fleet.console.overview import Overview
from fleet.console.panes import MOVES
from fleet.console.prompt import Draft, History
from fleet.console.task_list import TaskList
from fleet.console.view import Binding, OnDone, View
from fleet.core.errors import FleetError
from fleet.core.requests import Change
from fleet.core.text import one_line

NOTICE_SECONDS = 5
_ALIASES = {
    "j": "down",
    "k": "up",
    "h": "left",
    "l": "right",
    "g": "home",
    "G": "end",
    "shift up": "K",
    "shift down": "J",
}


def _ignore(accepted: bool) -> None:
    pass


class _Confirmation(NamedTuple):
    question: str
    proceed: Callable[[], None]


class Console:
    def __init__(
        self, mirror: Mirror, leave: Callable[[], None], take_over: Callable[[str], None]
    ) -> None:
        self.mirror = mirror
        self._leave = leave
        self._take_over = take_over
        self.views: list[View] = [Overview(self)]
        self.draft: Draft | None = None
        self.confirmation: _Confirmation | None = None
        self.page: str | None = None
        """A link to the web page, which the overview then offers."""
        self._after_draft: OnDone = _ignore
        self._history = History()
        self._notice: tuple[str, str] | None = None
        self._noticed_at = 0.0
        mirror.on_error = self._show_error

    @property
    def view(self) -> View:
        return self.views[-1]

    def notice(self) -> tuple[str, str] | None:
        """The style and text of what the user most needs to know now."""
        if not self.mirror.link.connected:
            return "bad", "The daemon is gone. Waiting for it to return; `fleet start` starts it."
        if self._notice is not None:
            is_recent = self.mirror.clock.seconds() < self._noticed_at + NOTICE_SECONDS
            # An error stays until the next key, in case the user was looking away.
            if is_recent or self._notice[0] == "bad":
                return self._notice
        if self.draft is not None or len(self.views) > 1:
            return None
        if not _all_is_done(self.mirror):
            return ("plain", f"Web page: {self.page}") if self.page else None
        if self.page:
            return "good", f"All done. Press q, or open {self.page}"
        return "good", "All done: no task is left. Press q to leave."

    def bindings(self) -> list[Binding]:
        """The keys that do something now. Of two for one key, the first counts."""
        if draft := self.draft:
            offers = [("enter", "send" if draft.is_prose else "done"), ("esc", "cancel")]
            offers += [("meta enter", "new line"), ("up", "history")] * draft.is_prose
            offers += [("tab", "complete")] * bool(draft.choices)
            return [Binding(key, label, partial(self.press, key)) for key, label in offers]
        if self.confirmation:
            return [
                Binding(key, label, partial(self.press, key))
                for key, label in (("y", "yes"), ("n", "no"))
            ]
        inbox = partial(self._toggle, Inbox, lambda: Inbox(self, self.view.subject()))
        is_called = self.mirror.inbox and len(self.views) == 1
        bindings = [
            Binding("i", "inbox" if is_called else "", inbox),
            *self.view.bindings(),
            Binding("t", "tasks", partial(self._toggle, TaskList, lambda: TaskList(self))),
            Binding("?", "help", partial(self._toggle, Help, lambda: Help(self))),
            Binding("q", "quit", self._leave),
        ]
        if len(self.views) > 1:
            bindings += [Binding("esc", "back", self._back), Binding("left", "", self._back)]
        return bindings

    def say(self, text: str, style: str = "plain") -> None:
        self._notice = style, one_line(text, 500)
        self._noticed_at = self.mirror.clock.seconds()
        self.mirror.on_change()

    def open(self, view: View) -> None:
        self.views.append(view)

    def open_input(self, draft: Draft, on_done: OnDone = _ignore) -> None:
        self.draft = draft
        self._after_draft = on_done

    def confirm(self, question: str, request: Change, on_done: OnDone = _ignore) -> None:
        self.confirmation = _Confirmation(question, partial(self.submit, request, on_done))

    def take_over(self, worker: str) -> None:
        self._take_over(worker)

    def submit(self, request: Change, on_done: OnDone = _ignore) -> None:
        def accepted(result: Record) -> None:
            on_done(True)
            self.say(outcome(request, result), "good")

        def refused(error: FleetError) -> None:
            on_done(False)
            self._show_error(error)

        self.mirror.link.ask(request, accepted, refused)

    def press(self, key: str) -> None:
        self._notice = None
        if self.draft is not None:
            self._type(self.draft, key)
        elif confirmation := self.confirmation:
            self.confirmation = None
            if key == "y":
                confirmation.proceed()
        elif (key := _ALIASES.get(key, key)) in MOVES:
            self.view.move(key)
        elif binding := next((each for each in self.bindings() if each.key == key), None):
            binding.run()

    def paste(self, text: str) -> None:
        self.confirmation = None
        if self.draft is None:
            self.view.paste(text)
        elif not self.draft.sending:
            self.draft.insert(text)

    def _toggle(self, kind: type[View], make: Callable[[], View]) -> None:
        """Open a view, go back to it if it is open further down, or close it if it is on top."""
        if isinstance(self.view, kind):
            self._back()
        elif any(isinstance(view, kind) for view in self.views):
            while not isinstance(self.view, kind):
                self._back()
        else:
            self.open(make())

    def _back(self) -> None:
        self.views.pop().close()

    def _type(self, draft: Draft, key: str) -> None:
        if key == "esc":
            self._close_input(draft)
            if draft.on_edit:
                draft.on_edit("")
        elif draft.sending:
            # Until the daemon has replied, the text must stay as it was sent.
            return
        elif key == "enter":
            self._send(draft)
        elif not draft.edit(key) and key in ("up", "down") and draft.is_prose:
            self._history.recall(draft, -1 if key == "up" else 1)

    def _send(self, draft: Draft) -> None:
        after = self._after_draft

        def settled(accepted: bool) -> None:
            draft.sending = False
            if accepted and self.draft is draft:
                self._close_input(draft)
            after(accepted)

        if (request := draft.accept(draft.text)) is None:
            settled(True)
        else:
            request.key, draft.sending = draft.key, True
            self.submit(request, settled)

    def _close_input(self, draft: Draft) -> None:
        if draft.is_prose:
            self._history.add(draft.text)
        self.draft = None

    def _show_error(self, error: FleetError) -> None:
        self.say(str(error), "bad")


def _all_is_done(mirror: Mirror) -> bool:
    workers = mirror.workers.values()
    return (
        not (mirror.inbox or mirror.landing)
        and all(worker["status"] == "idle" for worker in workers)
        and not any(pool["queued"] for pool in mirror.pools.values())
        and any(worker["totalTasks"] for worker in workers)
    )
