"""Requests that look back from the present, a bounded stretch at a time."""

from typing import Annotated

from msgspec import Meta

from fleet.core.records import TaskState
from fleet.core.requests import Id, PageSize, Request, Time


class RecentTasks(Request, tag="task.recent"):
    worker: str | None = None
    state: TaskState | None = None
    search: Annotated[str, Meta(max_length=200)] = ""
    before: Id | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class Timeline(Request, tag="timeline"):
    since: Time = 0
    limit: PageSize = 2000
