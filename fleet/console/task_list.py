"""The tasks, the newest first. Older ones are read as the user scrolls or searches."""

from collections.abc import Sequence

from fleet.console.actions import task_bindings
from fleet.console.cells import Line, fit, line_width, width_of
from fleet.console.mirror import Record
from fleet.console.panes import Listing
from fleet.console.prompt import Draft
from fleet.console.task_copy import TaskCopy
from fleet.console.task_view import TaskView
from fleet.console.theme import worker_style
from fleet.console.view import Binding, Divider, Row, Shell, View
from fleet.console.words import cost_of, diff_size, state_of
from fleet.core.text import counted, one_line

_ROWS_AHEAD = 100
_WIDTH_FOR_DETAILS = 100


def task_lines(tasks: Sequence[Record], width: int, *, named: bool) -> list[Line]:
    id_width = max((len(str(task["id"])) for task in tasks), default=0)
    name_width = min(max((width_of(_owner(task)) for task in tasks), default=0), width // 5)
    lines = []
    for task in tasks:
        style, state = state_of(task)
        line: Line = [("faint", f"{task['id']:>{id_width}} "), (style, state.ljust(10))]
        if named:
            line.append((worker_style(_owner(task)), fit(_owner(task), name_width) + "  "))
        note = task["waitsFor"] if task["state"] == "queued" else None
        note = f"waits: {note}" if note else diff_size(task) if width >= _WIDTH_FOR_DETAILS else ""
        tail = one_line(note, max(2, width // 3))
        tail += cost_of(task).rjust(9) if task["attempts"] else ""
        room = width - line_width(line) - width_of(tail) - 1
        lines.append(
            [*line, ("plain", fit(one_line(task["text"], width), room)), ("faint", f" {tail}")]
        )
    return lines


class TaskList(View):
    def __init__(self, shell: Shell, owner: str | None = None) -> None:
        super().__init__(shell)
        self._owner = owner
        self._query = ""
        self._copy = TaskCopy(self.mirror, owner, self._passes)
        self._listing = Listing(lambda: self._copy.found)
        self.mirror.attach(self, self._copy)

    def title(self) -> str:
        return "tasks"

    def bindings(self) -> list[Binding]:
        search = [Binding("/", "search", self._ask_for_query)]
        if self._query:
            search.insert(0, Binding("esc", "clear search", lambda: self._search("")))
        if (id := self._listing.selected) is None:
            return search
        opening = [Binding("enter", "open", self._open), Binding("right", "", self._open)]
        return [*opening, *task_bindings(self.shell, self._copy.tasks[id]), *search]

    def move(self, key: str) -> None:
        self._listing.move(key)

    def wheel(self, row: int, step: int) -> None:
        self._listing.step(step)

    def rows(self, width: int, height: int) -> list[Row]:
        if not self._copy.is_loaded:
            return [[("faint", "Loading…")]]
        ids, found = self._listing.window(height - 1), self._copy.found
        if not ids or ids[-1] in found[-_ROWS_AHEAD:]:
            self._copy.reach_back()
        lines = task_lines([self._copy.tasks[id] for id in ids], width, named=True)
        title = ("" if self._copy.is_whole else "the newest ") + counted(len(found), "task")
        title += f" /{self._query}" if self._query else ""
        return [
            Divider(one_line(title), self._listing.position()),
            *(
                self._listing.row(id, line, width, self._open)
                for id, line in zip(ids, lines, strict=True)
            ),
        ]

    def close(self) -> None:
        super().close()
        self._copy.is_wanted = False

    def _passes(self, task: Record) -> bool:
        if self._owner and self._owner not in (task["worker"], task["pool"]):
            return False
        query = self._query.lower()
        return (
            not query
            or query in f"{task['id']} {state_of(task)[1]} {_owner(task)} {task['text']}".lower()
        )

    def _open(self) -> None:
        if id := self._listing.selected:
            self.shell.open(TaskView(self.shell, id))

    def _ask_for_query(self) -> None:
        draft = Draft("Search by text, state or worker", lambda text: None, on_edit=self._search)
        draft.insert(self._query)
        self.shell.open_input(draft)

    def _search(self, query: str) -> None:
        self._query = query
        self._copy.sift(self._copy.tasks.values())


def _owner(task: Record) -> str:
    return one_line(task["worker"] or task["pool"])
