"""A project's resolved config. All of it is stored, except `Environment`."""

from typing import Any, Literal

from msgspec import Struct

from fleet.core.one_off_settings import Clone, OneOff, OneOffSecrets

Permissions = Literal["auto", "edits", "ask", "bypass"]
Context = Literal["keep", "fresh"]
Role = Literal["worker", "lead", "coordinator"]
Merge = Literal["review", "auto", "pr"]
Desktop = Literal["private", "shared"]


class Route(Struct, frozen=True, kw_only=True):
    """One way to reach a model. It names its secrets and holds none."""

    payer: str
    """Who pays, for people: `login`, `key $OPUS_KEY`, `profile work at gateway.example`."""
    billed: bool
    """False for plan use, which costs nothing more."""
    model: str | None = None
    account: str
    """A digest of credential and endpoint. Routes that share it share their rate limits."""
    seal: str
    """A digest of the route's variables, which finds them in `Environment.variables`."""
    variable_names: tuple[str, ...] = ()
    """The names of those variables."""
    sources: tuple[str, ...] = ()
    """The `$VARIABLES` and files that the route's variables were read from."""
    force_login: bool = False
    """Whether claude's settings files must be kept from replacing the stored login."""
    login_endpoint: str | None = None
    """Where a forced login goes, if not to Anthropic."""


class WorkerSettings(Struct, frozen=True, kw_only=True):
    name: str
    cwd: str
    routes: tuple[Route, ...]
    """The worker's own route, then its fallbacks."""
    args: tuple[str, ...] = ()
    permissions: Permissions = "auto"
    allow: tuple[str, ...] = ()
    allowed_paths: tuple[str, ...] = ()
    context: Context | None = None
    idle_seconds: float = 300
    park_seconds: float = 600
    retries: int = 2
    stall_seconds: float = 1800
    timeout_seconds: float | None = None
    task_budget_usd: float | None = None
    daily_budget_usd: float | None = None
    pool: str | None = None
    instance: str | None = None
    """The name in the config, if `count` made several workers of it."""
    check: str | None = None
    check_rounds: int = 3
    check_seconds: float = 1800
    worktree: bool | None = None
    """None gives one only to a task that builds on a branch that has not landed."""
    base: str | None = None
    merge: Merge = "review"
    copy: tuple[str, ...] = ()
    on_worktree_create: str | None = None
    on_worktree_remove: str | None = None
    role: Role = "worker"
    max_teammates: int = 5
    member: str | None = None
    """A teammate's name within its team."""
    one_off: OneOff | None = None
    desktop: Desktop | None = None
    node: str | None = None
    """On a hub: the machine where it runs, if that is another."""

    @property
    def clone(self) -> Clone | None:
        """For a session that brings its own repository."""
        return self.one_off.clone if self.one_off else None

    @property
    def leads(self) -> bool:
        return self.role != "worker"


class ProjectOptions(Struct, frozen=True, kw_only=True):
    """What commands add to the config."""

    workers: int | None = None
    check: str | None = None
    merge: Merge | None = None
    one_shot: bool = False
    """For `fleet exec`: only the config's `defaults` count, and nobody is there to be asked."""
    clone: str | None = None
    """From `fleet join` with a config outside the project: the folder that `cwd` starts from."""
    added: tuple[dict[str, Any], ...] = ()
    """From `fleet worker add`: instances as a config would spell them, one for each worker."""


class ProjectSettings(Struct, frozen=True, kw_only=True):
    root: str
    options: ProjectOptions = ProjectOptions()
    config_path: str | None = None
    max_running: int | None = None
    daily_budget_usd: float | None = None
    protected_paths: tuple[str, ...] = ()
    """Files that configure the project or hold its keys; claude's file tools are denied them."""
    key_variables: tuple[str, ...] = ()
    """The variables that supply keys or notification URLs; no child process inherits them."""
    notify_seals: tuple[str, ...] = ()
    """A digest of each notification URL, which finds it in `Environment.notify`."""


class ConfiguredTask(Struct, frozen=True, kw_only=True):
    queue: str
    identity: str
    """What makes it the same task at the next start: its name, or its text and occurrence."""
    text: str
    name: str | None = None
    after: tuple[str, ...] = ()
    """Names of tasks: of this queue, else of this project; or `project:name`."""
    check: str | None = None
    priority: int = 0


class Target(Struct, frozen=True, kw_only=True):
    """Where notifications go."""

    url: str
    secrets: tuple[str, ...] = ()
    """The URL and the tokens in it, to be masked in whatever is stored or shown."""


class Environment(Struct, frozen=True, kw_only=True):
    """What a project's processes start with. It holds secrets, so it is never stored."""

    shell: dict[str, str]
    variables: dict[str, dict[str, str]]
    """By `Route.seal`: the route's key, endpoint and extra `env`."""
    missing: dict[str, str] = {}
    """By `Route.seal`: a sentence that names the secret that could not be read again."""
    notify: dict[str, Target] = {}
    """By seal: the notification targets."""
    one_offs: dict[str, OneOffSecrets] = {}
    """By the name of a session's worker."""


class LoadedProject(Struct, frozen=True, kw_only=True):
    settings: ProjectSettings
    workers: tuple[WorkerSettings, ...]
    tasks: tuple[ConfiguredTask, ...]
    environment: Environment
