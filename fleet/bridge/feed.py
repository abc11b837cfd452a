"""The event log for many readers. Those at the same place share one query and one encoding."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fleet.core.limits import check_path
from fleet.core.requests import ListEvents, ListInbox
from fleet.daemon import api, views
from fleet.daemon.callers import USER
from fleet.daemon.engine import Engine
from fleet.daemon.exchange import Encoded, encode
from fleet.daemon.scope import Scope

# A reader that has stopped reading holds one page at most.
PAGE_BYTES = 512 * 1024
_LATER_PAGE_EVENTS = 1000
_KEPT_PAGES = 8
_INBOX_KINDS = ("request.", "project.")


@dataclass(frozen=True)
class Page(Encoded):
    events: list[tuple[int, bytes]]
    """Each one's seq and JSON."""
    end: int
    """The seq after which the next page starts."""
    touches_inbox: bool

    @cached_property
    def server_sent(self) -> bytes:
        return b"".join(b"id: %d\ndata: %b\n\n" % event for event in self.events)


@dataclass(frozen=True)
class Inbox(Encoded):
    @cached_property
    def server_sent(self) -> bytes:
        return b"data: %b\n\n" % self.json


class Selection(NamedTuple):
    """Whose events a reader gets. It is settled once, since a name can come to mean two workers."""

    cwd: str | None
    project_id: int | None
    worker: str | None


class Feed:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pages: dict[tuple[Selection, int | None, int], Page] = {}
        self._inbox: tuple[str | None, Inbox] | None = None
        self._newest: int | None = None
        engine.journal.watchers.add(self._forget)

    def close(self) -> None:
        self._engine.journal.watchers.discard(self._forget)

    @property
    def newest(self) -> int:
        if self._newest is None:
            self._newest = self._engine.store.events.newest()
        return self._newest

    def select(self, request: ListEvents) -> Selection:
        check_path(request.cwd, "cwd")
        scope = Scope(self._engine, request.cwd)
        return Selection(request.cwd, *scope.event_filter(request.worker))

    def page(self, selection: Selection, since: int | None, limit: int) -> Page:
        place = selection, since, limit
        if place not in self._pages:
            if len(self._pages) >= _KEPT_PAGES:
                del self._pages[next(iter(self._pages))]
            self._pages[place] = self._read(*place)
        return self._pages[place]

    def inbox(self, cwd: str | None) -> Inbox:
        if not self._inbox or self._inbox[0] != cwd:
            self._inbox = cwd, Inbox(encode(api.execute(self._engine, ListInbox(cwd=cwd), USER)))
        return self._inbox[1]

    def _read(self, selection: Selection, since: int | None, limit: int) -> Page:
        cwd, project_id, worker = selection
        found = self._engine.store.events.read(project_id, worker, since, limit)
        scope, events, size = Scope(self._engine, cwd), [], 0
        for event in found:
            events.append((event.seq, data := encode(views.event_view(scope, event))))
            if (size := size + len(data)) >= PAGE_BYTES:
                break
        has_more = len(events) < len(found) or (since is not None and len(events) == limit)
        array = b"[%b]" % b", ".join(data for _, data in events)
        touches_inbox = any(event.kind.startswith(_INBOX_KINDS) for event in found)
        return Page(array, events, events[-1][0] if has_more else self.newest, touches_inbox)

    def _forget(self) -> None:
        self._pages.clear()
        self._newest = self._inbox = None


class Reader:
    """History and live events come from the same query, so they meet without gap or repeat."""

    def __init__(self, feed: Feed, request: ListEvents) -> None:
        self._feed = feed
        self._request = request
        self._selection = feed.select(request)
        self._since: int | None = None

    def read(self) -> Page | None:
        """First the backlog, even an empty one. Then whatever is new."""
        feed, request = self._feed, self._request
        if self._since is None:
            page = feed.page(self._selection, request.since, request.limit)
            self._since = page.end
            return page
        if self._since == feed.newest:
            return None
        page = feed.page(self._selection, self._since, _LATER_PAGE_EVENTS)
        self._since = page.end
        return page if page.events else None


class InboxReader:
    """What waits for a person is put to each new connection, however old it is."""

    def __init__(self, feed: Feed, cwd: str | None) -> None:
        self._feed = feed
        self._cwd = cwd
        self._events = Reader(feed, ListEvents(cwd=cwd, limit=1))
        self._last: Inbox | None = None

    def read(self) -> Inbox | None:
        # Listing the inbox costs far more than a look at the events that others read anyway.
        touched = self._last is None
        while page := self._events.read():
            touched |= page.touches_inbox
        if not touched or (inbox := self._feed.inbox(self._cwd)) == self._last:
            return None
        self._last = inbox
        return inbox
