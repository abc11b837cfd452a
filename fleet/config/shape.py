"""The shape of the config file and of `models.json`, defined once.

A key that `WorkerSettings` or `ProjectSettings` has under the same name is copied there as it is.
`UNSET` means that the key was left out; `null` cancels a default.
"""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from fleet.config.names import MAX_COUNT
from fleet.core.requests import Id, Name, Priority, Time
from fleet.core.settings import Context, Desktop, Merge, Permissions, Role

Text = Annotated[str, Meta(min_length=1)]
Positive = Annotated[float, Meta(gt=0)]


class Shape(Struct, kw_only=True, rename="camel", forbid_unknown_fields=True):
    pass


class Provider(Shape, kw_only=True):
    model: Text | UnsetType = UNSET
    api_key: str | UnsetType = UNSET
    api_base_url: str | UnsetType = UNSET
    env: dict[str, str] = {}


# Users and other tools keep notes of their own in `models.json`.
class Profile(Provider, kw_only=True, forbid_unknown_fields=False):
    name: Text


class ModelsFile(Shape, kw_only=True, forbid_unknown_fields=False):
    schema: str | UnsetType = field(default=UNSET, name="$schema")
    models: list[Profile] = []


class Choice(Provider, kw_only=True):
    """A provider as the config gives it: for an instance, in `defaults` or as a fallback."""

    auth: Literal["login"] | UnsetType = UNSET
    profile: Text | UnsetType = UNSET


class Defaults(Choice, kw_only=True):
    cwd: Text | UnsetType = UNSET
    args: list[str] | UnsetType = UNSET
    permissions: Permissions | UnsetType = UNSET
    allow: list[Text] | UnsetType = UNSET
    allowed_paths: list[Text] | UnsetType = UNSET
    context: Context | UnsetType = UNSET
    idle_seconds: Annotated[float, Meta(ge=0)] | UnsetType = UNSET
    park_seconds: Annotated[float, Meta(ge=0)] | UnsetType = UNSET
    retries: Annotated[int, Meta(ge=0, le=1000)] | UnsetType = UNSET
    stall_seconds: Positive | UnsetType = UNSET
    timeout_seconds: Positive | UnsetType | None = UNSET
    fallback: list[Text | Choice] | UnsetType = UNSET
    task_budget_usd: Positive | UnsetType | None = UNSET
    daily_budget_usd: Positive | UnsetType | None = UNSET
    count: Annotated[int, Meta(ge=1, le=MAX_COUNT)] | UnsetType | None = UNSET
    pool: Text | UnsetType | None = UNSET
    check: str | UnsetType | None = UNSET
    check_rounds: Annotated[int, Meta(ge=0, le=1000)] | UnsetType = UNSET
    check_seconds: Positive | UnsetType = UNSET
    worktree: bool | UnsetType = UNSET
    base: Name | UnsetType | None = UNSET
    merge: Merge | UnsetType = UNSET
    copy: list[Text] | UnsetType = UNSET
    on_worktree_create: Text | UnsetType | None = UNSET
    on_worktree_remove: Text | UnsetType | None = UNSET
    role: Role | UnsetType = UNSET
    desktop: Desktop | UnsetType = UNSET
    max_teammates: Annotated[int, Meta(ge=1, le=100)] | UnsetType = UNSET


class Task(Shape, kw_only=True):
    text: str
    name: Name | None = None
    after: list[Name] = []
    check: str | None = None
    priority: Priority = 0


class TaskLine(Shape, kw_only=True):
    """A line of the .jsonl file that `--each` reads."""

    text: str
    name: Name | UnsetType | None = UNSET
    after: list[Id | Name] = []
    check: str | UnsetType | None = UNSET
    priority: Priority | UnsetType = UNSET
    base: Name | UnsetType | None = UNSET
    at: Time | Text | UnsetType | None = UNSET
    cron: Name | UnsetType | None = UNSET


class Instance(Defaults, kw_only=True):
    name: str
    tasks: list[str | Task] = []


class ConfigFile(Shape, kw_only=True):
    schema: str | UnsetType = field(default=UNSET, name="$schema")
    instances: list[Instance] | UnsetType = UNSET
    defaults: Defaults = field(default_factory=Defaults)
    env_file: Text | UnsetType = UNSET
    notify: list[Text] = []
    max_running: Annotated[int, Meta(ge=1, le=100_000)] | UnsetType | None = UNSET
    daily_budget_usd: Positive | UnsetType | None = UNSET
