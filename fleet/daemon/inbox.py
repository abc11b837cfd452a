"""The inbox: all that waits for a person."""

from collections.abc import Iterable, Sequence
from typing import Any

from fleet.core.records import Entry, EntryKind, Project, Task, WorkerRecord
from fleet.daemon.journal import Journal

_SUMMARY_CHARACTERS = 4000
_DETAIL_CHARACTERS = 1_000_000


def entry_name(entry_id: int) -> str:
    return f"r{entry_id}"


class Inbox:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._store = journal.store

    def open(
        self,
        kind: EntryKind,
        summary: str,
        actions: Sequence[str],
        source: WorkerRecord | Project,
        task: Task | None,
        *,
        detail: dict[str, Any] | None = None,
        reference: str | None = None,
    ) -> Entry:
        is_project = isinstance(source, Project)
        worker = source.name if not is_project else task.owner if task else ""
        shown = self._storable(detail or {}, worker)
        if detail and shown.get("rules") != detail.get("rules"):
            # Masked, a rule allows something else. Unmasked, it would store the secret.
            shown["rules"], actions = [], [action for action in actions if action != "always"]
        entry = self._store.insert(
            Entry(
                project_id=source.id if isinstance(source, Project) else source.project_id,
                worker_id=None if is_project else source.id,
                task_id=task.id if task else None,
                kind=kind,
                summary=self._journal.storable(summary, _SUMMARY_CHARACTERS, worker),
                actions=list(actions),
                detail=shown,
                reference=reference,
                created_at=self._journal.now(),
            )
        )
        self._emit("request.opened", entry, f"{kind}: {entry.summary}")
        return entry

    def notify(
        self, summary: str, source: WorkerRecord | Project, task: Task | None, about: str
    ) -> None:
        """Tell the user something that needs no decision, unless they are being told already."""
        if not self._store.entries_named(about):
            self.open("notification", summary, ["dismiss"], source, task, reference=about)

    def close(self, entries: Iterable[Entry], how: str) -> None:
        for entry in entries:
            self._store.delete(entry)
            self._emit("request.closed", entry, how)

    def _emit(self, kind: str, entry: Entry, summary: str) -> None:
        worker = self._store.get(WorkerRecord, entry.worker_id)
        source = worker or self._store.get(Project, entry.project_id)
        assert source
        task = self._store.get(Task, entry.task_id)
        self._journal.emit(kind, f"{entry_name(entry.id)} {summary}", source, task)

    def _storable(self, value: Any, worker: str) -> Any:
        match value:
            case str():
                return self._journal.storable(value, _DETAIL_CHARACTERS, worker)
            case list():
                return [self._storable(item, worker) for item in value]
            case dict():
                return {name: self._storable(item, worker) for name, item in value.items()}
        return value
