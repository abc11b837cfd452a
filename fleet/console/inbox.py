"""The inbox view: what waits for a person, with the selected entry in full."""

from collections.abc import Iterator
from functools import partial

from fleet.console.actions import answer_draft, confirm_discard
from fleet.console.cells import Line, fit
from fleet.console.diffs import Patch
from fleet.console.mirror import Record, concerns
from fleet.console.panes import WHEEL_ROWS, Listing, Pager, Text
from fleet.console.permission import permission_texts
from fleet.console.prompt import Draft
from fleet.console.question import Form
from fleet.console.task_view import TaskView
from fleet.console.theme import worker_style
from fleet.console.view import Binding, Divider, OnDone, Row, Shell, View
from fleet.console.words import duration
from fleet.core.requests import Action, Answer
from fleet.core.text import one_line, printable

READING_SECONDS = 0.5
"""How long an entry that selected itself is on show before a key can answer it."""
_ACTION_KEYS: dict[str, Action] = {
    "y": "allow",
    "A": "always",
    "d": "deny",
    "m": "merge",
    "v": "revise",
    "D": "discard",
    "r": "retry",
    "s": "skip",
    "c": "continue",
    "x": "dismiss",
}
_ASKED_FOR = {"deny": "Reason to deny (optional)", "revise": "What should change"}


class Inbox(View):
    def __init__(self, shell: Shell, about: str | None = None) -> None:
        """Start at the first entry `about` this worker or pool, if there is one."""
        super().__init__(shell)
        # If another console answers the selected entry, no other one slides under a finger that
        # is about to allow it.
        self._listing = Listing(lambda: list(self.mirror.inbox), sticky=True)
        self._pager = Pager(self._detail)
        self._shown: Record = {}
        self._form: Form | None = None
        self._patch: Patch | None = None
        self._answerable_at = 0.0
        names = self.mirror.members(about) if about else set()
        own = (id for id, entry in self.mirror.inbox.items() if concerns(entry, names))
        self._listing.chosen = next(own, None) or next(iter(self.mirror.inbox), None)

    def title(self) -> str:
        return "inbox"

    def bindings(self) -> list[Binding]:
        if (entry := self._entry()) is None:
            return []
        bindings = self._form_bindings(entry, self._form) if self._form else []
        bindings += [
            Binding(key, action, partial(self._act, entry, action))
            for key, action in _ACTION_KEYS.items()
            if action in entry["actions"]
        ]
        if self.mirror.clock.seconds() < self._answerable_at:
            bindings = [binding._replace(label="", run=self._too_soon) for binding in bindings]
        return [*bindings, *([Binding("right", "task", self._open)] if entry["task"] else [])]

    def move(self, key: str) -> None:
        if key in ("up", "down"):
            self._listing.move(key)
        else:
            self._pager.move(key)

    def wheel(self, row: int, step: int) -> None:
        if row < self._listing.page:
            self._listing.step(step)
        else:
            self._pager.scroll(step * WHEEL_ROWS)

    def rows(self, width: int, height: int) -> list[Row]:
        entries, entry = self.mirror.inbox, self._entry()
        if not entries:
            return [[("faint", "Inbox: nothing waits for you.")]]
        rows: list[Row] = [
            self._listing.row(id, self._entry_line(entries[id], width), width, self._open)
            for id in self._listing.window(min(len(entries), height // 3))
        ]
        if entry is None:
            return [
                *rows,
                Divider("Inbox"),
                [("faint", "That entry is settled. ↓ selects the next.")],
            ]
        detail = self._pager.rows(width, height - len(rows) - 1)
        title = f"Inbox {list(entries).index(entry['id']) + 1} of {len(entries)}: {entry['kind']}"
        title += f" of task {entry['task']}" if entry["kind"] == "failure" and entry["task"] else ""
        return [*rows, Divider(title, self._pager.more()), *detail]

    def _entry(self) -> Record | None:
        """The selected entry. The pane below the list is brought in step with it."""
        entries, listing = self.mirror.inbox, self._listing
        if not entries:
            listing.chosen = None
        elif listing.chosen is None:
            listing.chosen = next(iter(entries))
            self._allow_for_reading()
        entry = entries.get(listing.chosen or "")
        if entry and entry["id"] != self._shown.get("id"):
            self._shown, self._form, self._patch = entry, None, None
            self._pager.refresh(rewind=True)
            if entry["kind"] == "question":
                self._form = Form(entry["detail"]["input"], self._pager.refresh)
            elif entry["kind"] == "review":
                self._patch = Patch(self.mirror, entry["task"], self._pager.refresh)
                self._patch.fetch()
        return entry

    def _allow_for_reading(self) -> None:
        self._answerable_at = self.mirror.clock.seconds() + READING_SECONDS
        self.mirror.clock.callLater(READING_SECONDS, self.mirror.on_change)

    def _too_soon(self) -> None:
        # Counted anew, so that a key which is held down never gets through.
        self._allow_for_reading()
        self.shell.say("This entry has only just come. Read it, then answer.")

    def _detail(self) -> Iterator[Text]:
        if self._form:
            yield from self._form.texts()
        elif self._shown["kind"] == "permission":
            yield from permission_texts(self._shown)
        else:
            yield Text("plain", printable(self._shown["summary"]))
            yield from self._patch.texts() if self._patch else ()

    def _form_bindings(self, entry: Record, form: Form) -> list[Binding]:
        def send() -> None:
            answer = Answer(request=entry["id"], action="answer", text="\n".join(form.answers()))
            self.shell.submit(answer, self._moving_on(entry))

        def pick(option: int) -> None:
            form.pick(option)
            if form.takes_one_key:
                send()

        def write() -> None:
            if form.takes_one_key:
                draft = answer_draft(entry, "answer", "Answer")
                self.shell.open_input(draft, self._moving_on(entry))
            else:
                self.shell.open_input(Draft(f"Answer: {form.question.get('question')}", form.write))

        answers, options = form.answers(), range(min(len(form.labels), 9))
        if all(answers):
            enter = Binding("enter", "send", send)
        elif answers[form.current]:
            enter = Binding("enter", "next", form.advance)
        else:
            enter = Binding("enter", "", write)
        return [
            *(Binding(str(option + 1), "choose", partial(pick, option)) for option in options),
            enter,
            Binding("o", "own words", write),
            Binding("tab", "next question" if len(answers) > 1 else "", form.turn),
        ]

    def _act(self, entry: Record, action: Action) -> None:
        answer, move_on = Answer(request=entry["id"], action=action), self._moving_on(entry)
        if action in _ASKED_FOR:
            self.shell.open_input(answer_draft(entry, action, _ASKED_FOR[action]), move_on)
        elif action == "discard":
            confirm_discard(self.shell, entry["task"], answer, move_on)
        else:
            self.shell.submit(answer, move_on)

    def _moving_on(self, entry: Record) -> OnDone:
        ids = list(self.mirror.inbox)
        position = ids.index(entry["id"])

        def move_on(accepted: bool) -> None:
            if accepted and self._listing.chosen == entry["id"]:
                self.mirror.inbox.pop(entry["id"], None)
                rest = ids[position + 1 :] + ids[:position]
                self._listing.chosen = next((id for id in rest if id in self.mirror.inbox), None)
                self._allow_for_reading()

        return move_on

    def _open(self) -> None:
        if (entry := self._entry()) and entry["task"]:
            self.shell.open(TaskView(self.shell, entry["task"]))

    def _entry_line(self, entry: Record, width: int) -> Line:
        name = one_line(entry["worker"] or entry["project"])
        age = duration(self.mirror.clock.seconds() * 1000 - entry["createdAt"])
        tail = f"{' parked' if entry.get('parked') else ''} {age}"
        name_width = min(width // 6, 20)
        room = width - 20 - name_width - len(tail)
        return [
            ("faint", fit(entry["id"], 6)),
            ("bad" if entry["kind"] == "failure" else "attention", fit(entry["kind"], 13)),
            (worker_style(name), fit(name, name_width) + " "),
            ("plain", fit(one_line(entry["summary"], width), room)),
            ("faint", tail),
        ]
