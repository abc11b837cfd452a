"""The console's copy of the newest tasks, which reaches back only as far as the user looks."""

from collections.abc import Callable, Iterable

from fleet.console.mirror import REFETCH_SECONDS, Mirror, Record
from fleet.core.errors import FleetError
from fleet.core.requests import ListTasks

_PAGE_TASKS = 200
# With more changes than this, it is quicker to start again from the newest task.
_MOST_OUTDATED = 5 * _PAGE_TASKS
_BEYOND_ALL = 2**63 - 1


class TaskCopy:
    """Reads tasks a page at a time, and from then on only those that events name."""

    def __init__(self, mirror: Mirror, owner: str | None, passes: Callable[[Record], bool]) -> None:
        self.tasks: dict[int, Record] = {}
        self.found: list[int] = []
        """The ids of the tasks that pass, the newest first."""
        self.is_wanted = True
        self._mirror = mirror
        self._owner = owner
        self._passes = passes
        self._oldest = _BEYOND_ALL
        self._outdated: set[int] = set()
        self._wants_older = False
        self._is_stale = False
        self._busy = False

    @property
    def is_loaded(self) -> bool:
        return self._oldest != _BEYOND_ALL

    @property
    def is_whole(self) -> bool:
        return self._oldest == 0

    def reload(self) -> None:
        self._is_stale = True
        self._fetch()

    def take(self, events: list[Record]) -> None:
        named = (event["task"] for event in events if event["kind"].startswith("task."))
        self._outdated.update(id for id in named if id and id >= self._oldest)
        self._is_stale |= len(self._outdated) > _MOST_OUTDATED
        self._fetch()

    def reach_back(self) -> None:
        if not (self.is_whole or self._wants_older):
            self._wants_older = True
            self._fetch()

    def sift(self, tasks: Iterable[Record]) -> None:
        """Ask again whether these pass."""
        verdicts = {task["id"]: self._passes(task) for task in tasks}
        kept = [id for id in self.found if id not in verdicts]
        self.found = sorted(kept + [id for id in verdicts if verdicts[id]], reverse=True)

    def _fetch(self) -> None:
        if self._busy or not self.is_wanted:
            return
        if self._is_stale:
            self.tasks, self.found, self._outdated = {}, [], set()
            self._oldest, self._is_stale, self._wants_older = _BEYOND_ALL, False, True
        if self._wants_older:
            self._ask_for_older()
        elif self._outdated:
            self._ask_for_outdated()

    def _ask_for_older(self) -> None:
        def got(page: list[Record]) -> None:
            self._oldest, self._wants_older = page[-1]["id"] if page else 0, False
            self._keep(page, rest=0)

        self._ask(ListTasks(worker=self._owner, before=self._oldest, limit=_PAGE_TASKS), got)

    def _ask_for_outdated(self) -> None:
        since = min(self._outdated) - 1
        asked = {id for id in self._outdated if id <= since + _PAGE_TASKS}
        self._outdated -= asked

        def got(page: list[Record]) -> None:
            # A page may be cut short by its size.
            self._outdated |= {id for id in asked if page and id > page[-1]["id"]}
            self._keep(page, rest=REFETCH_SECONDS)

        self._ask(ListTasks(since=since, limit=max(asked) - since), got)

    def _ask(self, request: ListTasks, on_page: Callable[[list[Record]], None]) -> None:
        self._busy = True
        self._mirror.link.ask(request, on_page, self._failed)

    def _keep(self, page: list[Record], rest: float) -> None:
        self.tasks.update((task["id"], task) for task in page)
        self.sift(page)
        self._mirror.clock.callLater(rest, self._rested)
        self._mirror.on_change()

    def _failed(self, error: FleetError) -> None:
        self._busy = False
        self._mirror.failed(error)

    def _rested(self) -> None:
        self._busy = False
        self._fetch()
