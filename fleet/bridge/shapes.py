"""The shapes of the HTTP API, from which both the routes and their description are made."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from fleet.core.requests import NewTask


class Pairing(Struct, forbid_unknown_fields=True):
    code: Annotated[str, Meta(max_length=100)]
    name: Annotated[str, Meta(max_length=200)]


class AddTask(NewTask, kw_only=True):
    worker: str
    cwd: str | None = None
    key: str | None = None


class CommandRoute(NamedTuple):
    """The request's fields come from the path, and from the query of a GET or else the body."""

    method: str
    path: str
    command: str
    summary: str


COMMAND_ROUTES = (
    CommandRoute("GET", "/api/status", "status", "The workers and the pools."),
    CommandRoute("GET", "/api/cost", "cost", "Spending by worker, task, model and day."),
    CommandRoute("GET", "/api/tasks", "task.list", "A page of tasks, after the id `since`."),
    CommandRoute("GET", "/api/tasks/{task}", "task.show", "A task, with its transcript."),
    CommandRoute("GET", "/api/tasks/{task}/diff", "task.diff", "What a task's branch changes."),
    CommandRoute("POST", "/api/sessions", "session.start", "Run a task in a worker of its own."),
    CommandRoute("GET", "/api/inbox", "inbox.list", "What waits for a person."),
    CommandRoute("POST", "/api/inbox/{request}", "inbox.answer", "Take one of its `actions`."),
)
