"""Changes to the store, the events that tell of them, and the effects that follow them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from fleet.core.records import Project, Task, WorkerRecord
from fleet.core.text import shorten
from fleet.daemon.masks import Masks
from fleet.store.store import Store

_SUMMARY_CHARACTERS = 4000

_log = Logger()


class Journal:
    def __init__(self, store: Store, clock: IReactorTime) -> None:
        self.store = store
        self.clock = clock
        self.watchers: set[Callable[[], None]] = set()
        """Called after each commit."""
        self.masks = Masks()
        self._effects: list[Callable[[], object]] = []

    def now(self) -> int:
        return int(self.clock.seconds() * 1000)

    def today(self) -> str:
        return datetime.fromtimestamp(self.clock.seconds()).date().isoformat()

    def next_midnight(self) -> int:
        tomorrow = datetime.fromisoformat(self.today()) + timedelta(days=1)
        return int(tomorrow.timestamp() * 1000)

    @contextmanager
    def change(self) -> Iterator[None]:
        """One transaction. Its effects happen once it is on disk, or not at all."""
        effects = self._effects = []
        with self.store.transaction():
            yield
        for effect in (*effects, *self.watchers):
            with _log.failuresHandled("After a commit"):
                effect()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A part of a change that leaves no trace if it fails."""
        earlier = len(self._effects)
        try:
            with self.store.savepoint():
                yield
        except BaseException:
            del self._effects[earlier:]
            raise

    def after_commit(self, effect: Callable[[], object]) -> None:
        assert self.store.in_transaction
        self._effects.append(effect)

    def emit(
        self, kind: str, summary: str, source: WorkerRecord | Project, task: Task | None = None
    ) -> None:
        if isinstance(source, Project):
            project_id, worker = source.id, task.owner if task else None
        else:
            project_id, worker = source.project_id, source.name
        summary = self.storable(summary, _SUMMARY_CHARACTERS, worker or "")
        task_id = task.id if task else None
        self.store.events.append(self.now(), kind, project_id, worker, task_id, summary)

    def hide(self, secrets: Iterable[str]) -> None:
        self.masks.hide(secrets)

    def storable(self, text: str, limit: int, worker: str | None = None) -> str:
        """Shorten `text`, mask the keys in it, and mend what SQLite would refuse.

        Naming the `worker` that it comes from spares it the masks of other workers' sessions.
        """
        # Masked before the last cut, so that the cut leaves no part of a key.
        text = self.masks.apply(shorten(text, 2 * limit + 4096), worker)
        return shorten(text, limit).encode(errors="replace").decode()
