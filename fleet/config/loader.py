"""From a project's files to its settings, workers, tasks and environment.

This runs in the daemon too, so it looks only at the shell and the folder that it is given.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from fleet.claude.command import refused_arguments
from fleet.claude.environment import PROVIDER
from fleet.claude.locate import expand_home
from fleet.config import names
from fleet.config.discovery import CONFIG_NAMES as CONFIG_NAMES
from fleet.config.discovery import discover as discover
from fleet.config.layers import Layer, LayerReader, references_in
from fleet.config.notify import read_targets
from fleet.config.paths import Home
from fleet.config.pools import Roster, check_copied, uses_worktrees
from fleet.config.problems import Place, quoted
from fleet.config.reading import read_env_file, read_json, read_object
from fleet.config.routes import resolve_route
from fleet.config.shape import ConfigFile, Defaults, Instance
from fleet.config.tasks import TaskReader
from fleet.core.settings import (
    Environment,
    LoadedProject,
    ProjectOptions,
    ProjectSettings,
    Route,
    Target,
    WorkerSettings,
)

_NO_OPTIONS = ProjectOptions()

_POOL_TERMS = (
    *("cwd", "check", "check_rounds", "check_seconds", "worktree", "base", "merge"),
    *("copy", "on_worktree_create", "on_worktree_remove"),
)


def load_project(
    cwd: str,
    config: str | None,
    shell: Mapping[str, str],
    home: Home,
    options: ProjectOptions = _NO_OPTIONS,
    *,
    ask_apprise: bool = False,
) -> LoadedProject:
    """Find and resolve the config, or raise a `UsageError` that lists all its errors.

    `ask_apprise` has notification URLs checked in full, which is too slow for the daemon.
    """
    root, path = discover(cwd, config, shell, home)
    if options.one_shot:
        root = os.path.realpath(cwd)
    source = _Source(root, path, shell, home, options)
    project = _Resolver(source, shell, {**source.env_values, **shell}).project(ask_apprise)
    source.place.raise_problems()
    return project


def reread_environment(
    settings: ProjectSettings,
    workers: Sequence[WorkerSettings],
    shell: Mapping[str, str],
    home: Home,
) -> Environment:
    """Read the stored routes' and targets' secrets again. Each gets what it had, or nothing."""
    # No file and no shell has what a session has brought.
    readable = (worker for worker in workers if not (worker.one_off and worker.one_off.brought))
    routes = {route.seal: route for worker in readable for route in worker.routes}
    found: dict[str, dict[str, str]] = {}
    notify: dict[str, Target] = {}
    for candidate in _candidate_environments(settings, routes.values(), shell, home):
        found.update({seal: v for seal, v in candidate.variables.items() if seal in routes})
        notify.update({s: t for s, t in candidate.notify.items() if s in settings.notify_seals})
        if len(found) == len(routes) and len(notify) == len(settings.notify_seals):
            break
    missing = {seal: _why_missing(routes[seal], settings) for seal in routes if seal not in found}
    return Environment(shell=dict(shell), variables=found, missing=missing, notify=notify)


def check_rules(rules: Sequence[str], place: Place) -> None:
    for where, rule in place.each(rules):
        if not re.fullmatch(r"[\w*.-]+(\(.+\))?", rule, re.DOTALL):
            where.report('expected one permission rule, such as "Bash(make *)"')


def _candidate_environments(
    settings: ProjectSettings, routes: Iterable[Route], shell: Mapping[str, str], home: Home
) -> Iterator[Environment]:
    """Resolve the project in several ways, as `shell` may export more than the first one did.

    Errors do not matter here: a route that they touch gets another seal.
    """
    unwanted = {PROVIDER.difference(route.variable_names) for route in routes} or {PROVIDER}
    shells = [{name: shell[name] for name in shell.keys() - extra} for extra in unwanted]
    # A route that took nothing from the config is found even if that file is gone.
    for path in (settings.config_path, None):
        source = _Source(settings.root, path, shell, home, settings.options)
        for known in ({**source.env_values, **shell}, {**shell, **source.env_values}):
            for exported in shells:
                yield _Resolver(source, exported, known).project().environment


def _why_missing(route: Route, settings: ProjectSettings) -> str:
    sources = " or ".join(route.sources) or "$CLAUDE_CONFIG_DIR"
    return (
        f"Cannot restore the credentials ({route.payer}): {sources} is missing or has changed. "
        f"Run `fleet start` in {settings.root}."
    )


class _Source:
    """A project's files as they were read. `place` collects their problems."""

    def __init__(
        self,
        root: str,
        path: str | None,
        shell: Mapping[str, str],
        home: Home,
        options: ProjectOptions,
    ) -> None:
        self.options = options
        self.folder = root
        """What the config's paths are relative to."""
        if options.one_shot and path and os.path.realpath(path) != os.path.realpath(home.config):
            self.folder = os.path.dirname(path)
        self.root = root
        self.path = path
        self.home = home
        self.place = Place(path or root)
        self.file = (read_json(self.place, ConfigFile) if path else None) or ConfigFile()
        self.env_path: str | None = None
        self.env_values: dict[str, str] = {}
        if path and self.file.env_file:
            given = expand_home(self.file.env_file, shell)
            self.env_path = os.path.normpath(os.path.join(os.path.dirname(path), given))
            self.env_values = read_env_file(self.place.in_file(self.env_path))

    def instances(self) -> list[tuple[Place, Instance]]:
        """The instances that the config and `--workers` ask for."""
        count = self.options.workers
        if self.file.instances is UNSET or self.options.one_shot:
            name = names.made_legal(os.path.basename(self.root))
            if most := count or self.file.defaults.count:
                name = name[: names.MAX_LENGTH - len(f"-{most}")]
            instances = [(self.place, Instance(name=name))]
        else:
            instances = list(self.place.key("instances").each(self.file.instances))
        if count and len(instances) != 1:
            self.place.report(
                f"--workers needs a config with one instance, and this has {len(instances)}; "
                'give an instance a "count" instead'
            )
        elif count:
            return [(place, replace(instance, count=count)) for place, instance in instances]
        return instances

    def protected_paths(self) -> tuple[str, ...]:
        # Also the configs that do not exist: one that a worker wrote would apply at the next start.
        usual = (os.path.join(self.root, name) for name in CONFIG_NAMES)
        shared = (self.home.models, self.home.config)
        # A private home links to the user's files.
        linked = (os.path.realpath(path) for path in shared if os.path.islink(path))
        paths = (self.path, *usual, self.env_path, *shared, *linked)
        return tuple(dict.fromkeys(filter(None, paths)))


class _Resolver:
    """Resolves a source once. `known` has the values for `${VAR}`."""

    def __init__(self, source: _Source, shell: Mapping[str, str], known: Mapping[str, str]) -> None:
        self._source = source
        self._shell = shell
        self._layers = LayerReader(known, source.place.in_file(source.home.models))
        self._variables: dict[str, dict[str, str]] = {}
        self._roster = Roster()
        self._pool_terms: dict[str, dict[str, Any]] = {}
        self._tasks = TaskReader()

    def project(self, ask_apprise: bool = False) -> LoadedProject:
        source, file = self._source, self._source.file
        defaults = self._options(file.defaults, source.place.key("defaults"))
        if source.options.one_shot:
            defaults["cwd"] = source.root
            for _, instance in source.place.each(file.instances or ()):
                # These do not run, but their keys must still be kept from the workers that do.
                self._layers.note_keys(instance)
        # A pool's own instance goes first, as the others take its terms.
        for _, instance in source.instances():
            if instance.count:
                self._set_terms(instance.pool or instance.name, self._options(instance, Place("")))
        for place, instance in source.instances():
            self._add(instance, defaults, place)
        for given in source.options.added:
            place = source.place.in_file(f"worker {quoted(str(given.get('name')))}")
            instance = read_object(given, place, Instance)
            if not self._roster.has(instance.name):
                self._add(instance, defaults, place)
        self._roster.check_pools()
        notify = self._targets(ask_apprise)
        settings = ProjectSettings(
            root=source.root,
            options=source.options,
            config_path=source.path,
            protected_paths=source.protected_paths(),
            key_variables=tuple(sorted(self._layers.key_variables)),
            notify_seals=tuple(notify),
            **_shared_fields(file, ProjectSettings),
        )
        return LoadedProject(
            settings=settings,
            workers=tuple(self._roster.workers.values()),
            tasks=self._tasks.finish(),
            environment=Environment(
                shell=dict(self._shell), variables=self._variables, notify=notify
            ),
        )

    def _targets(self, ask_apprise: bool) -> dict[str, Target]:
        urls, place = self._source.file.notify, self._source.place.key("notify")
        if not self._source.options.one_shot:
            return read_targets(urls, self._layers, place, ask_apprise)
        # A one-shot notifies nobody, but its workers must not see the tokens either.
        for _, url in place.each(urls):
            self._layers.key_variables.update(references_in(url))
        return {}

    def _add(self, instance: Instance, defaults: dict[str, Any], place: Place) -> None:
        own = self._options(instance, place)
        if instance.pool:
            own = {**self._set_terms(instance.pool, own), **own}
        for key in ("check", "merge"):
            if (override := getattr(self._source.options, key)) is not None:
                own[key] = override
        options = {"cwd": self._source.options.clone or self._source.root, **defaults, **own}
        count = options.pop("count", None)
        if count:
            options["pool"] = options.get("pool") or instance.name
        options["check"] = (options.get("check") or "").strip() or None
        options["worktree"] = uses_worktrees(own, options, place)
        self._roster.add(self._worker(options, defaults["layer"]), count, place)
        queue = options["pool"] if count else instance.name
        self._tasks.read(instance.tasks, queue, place.key("tasks"))

    def _set_terms(self, pool: str, own: dict[str, Any]) -> dict[str, Any]:
        """A pool's tasks are checked and landed alike, whichever worker takes them."""
        terms = {key: value for key, value in own.items() if key in _POOL_TERMS}
        return self._pool_terms.setdefault(pool, terms)

    def _options(self, given: Defaults, place: Place) -> dict[str, Any]:
        """The keys given in an instance or in `defaults`, checked and resolved."""
        options = _shared_fields(given, WorkerSettings)
        options["layer"] = self._layers.read(given, place)
        if given.fallback is not UNSET:
            options["fallback"] = [
                Layer(where, profile=self._layers.profile(entry, where))
                if isinstance(entry, str)
                else self._layers.read(entry, where)
                for where, entry in place.key("fallback").each(given.fallback)
            ]
        if given.cwd:
            cwd, clone = given.cwd, self._source.options.clone
            cwd = os.path.join(clone, cwd) if clone and not cwd.startswith("~") else cwd
            options["cwd"] = self._folder(cwd, place.key("cwd"))
        if given.allowed_paths:
            paths = place.key("allowedPaths").each(given.allowed_paths)
            options["allowed_paths"] = tuple(self._folder(path, where) for where, path in paths)
        for index, cause in refused_arguments([word or "" for word in given.args or ()]):
            place.key("args").item(index).report(cause)
        check_rules(given.allow or (), place.key("allow"))
        if given.count is not UNSET:
            options["count"] = given.count
        if given.pool and not names.is_legal(given.pool):
            place.key("pool").report(names.RULE)
        if given.base and given.base.startswith("-"):
            place.key("base").report('expected a branch, such as "main"')
        for where, path in place.key("copy").each(given.copy or ()):
            check_copied(path, where)
        return options

    def _worker(self, options: dict[str, Any], defaults: Layer) -> WorkerSettings:
        layer = options.pop("layer")
        routes = []
        for fallback in (None, *options.pop("fallback", ())):
            route, variables = resolve_route(layer, defaults, fallback, self._shell, options["cwd"])
            self._variables[route.seal] = variables
            # A fallback in `defaults` may be the very route of this worker.
            if route not in routes:
                routes.append(route)
        return WorkerSettings(routes=tuple(routes), **options)

    def _folder(self, given: str, place: Place) -> str:
        path = os.path.realpath(os.path.join(self._source.folder, expand_home(given, self._shell)))
        existing = path
        while not os.path.lexists(existing):
            existing = os.path.dirname(existing)
        if "${" in given:
            place.report("variables are not expanded in a path; use ~ or a relative path")
        elif not os.path.isdir(existing):
            place.report(f"{existing} is a file, not a folder")
        return path


def _shared_fields(given: Struct, target: type[Struct]) -> dict[str, Any]:
    """The keys that are set in `given` and that `target` has under the same name."""
    values = {name: getattr(given, name, UNSET) for name in target.__struct_fields__}
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values.items()
        if value is not UNSET
    }
