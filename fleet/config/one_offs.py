"""From a request to the worker that serves it alone, with the settings of an existing one."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from msgspec import UNSET
from msgspec.structs import replace

from fleet.claude.environment import (
    BASE_URL,
    CLOUDS,
    MANAGED,
    MCP_PREFIX,
    MODELS,
    PROVIDER,
    SHORTEST_SECRET,
)
from fleet.config.layers import Layer, LayerReader, texts
from fleet.config.loader import check_rules
from fleet.config.mcp import Servers, read_servers
from fleet.config.problems import Place
from fleet.config.routes import resolve_route, seal_of
from fleet.config.shape import Choice
from fleet.config.sources import folder_for, read_source
from fleet.core.errors import UsageError
from fleet.core.one_off_settings import OneOff, OneOffSecrets
from fleet.core.one_offs import OpenConversation, StartSession
from fleet.core.settings import Environment, Route, WorkerSettings
from fleet.git.layout import find_repository

# Without these, claude would run a repository's hooks and MCP servers, and obey its `env`.
_DISTRUST = ("--setting-sources", "user", "--strict-mcp-config")
_MODEL = re.compile(r"\w[\w.:/@\[\]-]*", re.ASCII)
_SECRET_NAME = re.compile("auth|key|token|secret|cookie|pass|credential", re.IGNORECASE)
_WORD_OR_OPTION = re.compile(r"[A-Z]?[a-z]+|--[a-z-]+")
# Linux takes 128 KiB in one variable, and macOS 256 KiB in all.
_ENVIRONMENT_BYTES = 100_000


class Outfit(NamedTuple):
    """A worker's settings, which are stored, and what they need that is not."""

    settings: WorkerSettings
    variables: dict[str, dict[str, str]]
    secrets: OneOffSecrets


def for_session(
    name: str, request: StartSession, like: WorkerSettings, environment: Environment
) -> Outfit:
    place = Place("the request", "$")
    clone = read_source(request.source, place.key("source")) if request.source else None
    clone = clone and replace(clone, identity_from=like.cwd)
    layer = _read_layer(request, place)
    servers = read_servers(request.mcp_config, request.env, place.key("mcpConfig"))
    check_rules(request.allow, place.key("allow"))
    _check_values([*texts(layer.values).values(), *servers.variables.values()], place)
    if not (clone or find_repository(like.cwd)):
        place.key("source").report(f"it is needed, as {like.cwd} is in no git repository")
    place.raise_problems("The request")
    token = request.source.token if request.source else None
    brought = {
        "apiKey": request.api_key,
        "apiBaseUrl": request.api_base_url,
        "env": request.env,
        "mcpConfig": servers.arguments,
    }
    one_off = OneOff(like=like.name, clone=clone, brought=tuple(filter(brought.get, brought)))
    settings = _alone(name, like, one_off)
    if clone:
        if not layer.has_access and f"set by {like.cwd}/.claude/" in like.routes[0].payer:
            raise UsageError(f'The key of {like.name} holds only in its folder. Give an "apiKey".')
        # What the project says of its own code does not apply to another's.
        settings = replace(
            settings,
            cwd=folder_for(clone, name, environment.shell),
            args=(*settings.args, *_DISTRUST),
            allowed_paths=(),
            check=None,
            base=None,
            copy=(),
            on_worktree_create=None,
            on_worktree_remove=None,
        )
    settings = replace(
        settings,
        worktree=True,
        context="fresh",
        merge="review",
        check=settings.check if request.check is None else request.check.strip() or None,
        permissions=request.permissions or settings.permissions,
        allow=(*settings.allow, *request.allow),
        task_budget_usd=request.task_budget_usd or settings.task_budget_usd,
        timeout_seconds=request.timeout_seconds or settings.timeout_seconds,
    )
    return _outfit(settings, layer, servers, environment, token)


def for_conversation(
    name: str,
    title: str,
    request: OpenConversation,
    like: WorkerSettings,
    environment: Environment,
) -> Outfit:
    """It works in the editor's folder, where the user sees each change as it is made."""
    assert request.cwd
    place = Place("the editor")
    servers = read_servers(request.mcp_config, {}, place.key("mcpServers"))
    _check_values(servers.variables.values(), place)
    place.raise_problems("The editor's request")
    brought = ("mcpConfig",) if servers.arguments else ()
    settings = replace(
        _alone(name, like, OneOff(like=like.name, brought=brought, title=title)),
        cwd=os.path.realpath(request.cwd),
        worktree=False,
        context="keep",
        check=None,
        permissions=request.permissions or like.permissions,
    )
    return _outfit(settings, Layer(place), servers, environment, None)


def _alone(name: str, like: WorkerSettings, one_off: OneOff) -> WorkerSettings:
    return replace(
        like,
        name=name,
        one_off=one_off,
        pool=None,
        instance=None,
        role="worker",
        member=None,
        desktop=None,
    )


def _read_layer(request: StartSession, place: Place) -> Layer:
    """A request's values are taken as they are: they cannot name the daemon's variables."""

    def literal(text: str | None) -> Any:
        return UNSET if text is None else text.replace("${", "$${")

    for name in request.env:
        if name in CLOUDS or name.startswith(MCP_PREFIX):
            place.key("env").key(name).report("a session cannot set this variable; remove it")
    if request.model and not _MODEL.fullmatch(request.model):
        place.key("model").report('expected a model\'s name, such as "sonnet"')
    choice = Choice(
        model=request.model or UNSET,
        api_key=literal(request.api_key),
        api_base_url=literal(request.api_base_url),
        env={name: literal(text) for name, text in request.env.items()},
    )
    return LayerReader({}, place).read(choice, place)


def _check_values(values: Iterable[str], place: Place) -> None:
    joined = " ".join(values)
    if re.search("[\0\ud800-\udfff]", joined):
        place.report("a value holds a NUL, or is not valid UTF-8")
    elif len(joined.encode()) > _ENVIRONMENT_BYTES:
        place.report(f"variables and MCP servers may have {_ENVIRONMENT_BYTES:,} bytes in all")


def _outfit(
    settings: WorkerSettings,
    layer: Layer,
    servers: Servers,
    environment: Environment,
    token: str | None,
) -> Outfit:
    own = {**texts(layer.values), **servers.variables}
    routes, variables = [], {}
    for index, (route, inherited) in enumerate(_routes(settings, layer, environment)):
        complete = {**inherited, **own}
        # A digest of the values would let a weak password be guessed from the store.
        seal = seal_of({"worker": settings.name, "route": str(index)}) if own else route.seal
        variables[seal] = complete
        names = tuple(sorted(complete))
        model = layer.model or route.model
        routes.append(replace(route, seal=seal, variable_names=names, model=model))
    masked = secrets_among([*texts(layer.values).items(), *servers.named_values])
    return Outfit(
        replace(settings, routes=tuple(routes), args=(*settings.args, *servers.arguments)),
        variables,
        OneOffSecrets(token=token, masked=tuple(masked)),
    )


def _routes(
    like: WorkerSettings, layer: Layer, environment: Environment
) -> list[tuple[Route, Mapping[str, str]]]:
    """A key or an endpoint of its own replaces every way in which `like` pays."""
    first, known = like.routes[0], environment.variables
    if not layer.has_access:
        if first.seal not in known:
            raise UsageError(environment.missing.get(first.seal, "Run `fleet start` first."))
        return [(route, known[route.seal]) for route in like.routes if route.seal in known]
    route, variables = resolve_route(layer, Layer(layer.place), None, environment.shell, like.cwd)
    theirs = known.get(first.seal, {})
    if theirs.get(BASE_URL) == variables.get(BASE_URL):
        route = replace(route, model=first.model)
    harmless = {name: text for name, text in theirs.items() if name not in {*PROVIDER, MANAGED}}
    return [(route, {**harmless, **variables})]


def secrets_among(named_values: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Masking a plain word or a path, such as NODE_ENV's, would garble every worker's log."""
    for name, value in named_values:
        is_path = value.startswith("/") and os.path.exists(value)
        is_named_so = _SECRET_NAME.search(name) or value.startswith(("Bearer ", "Basic "))
        if is_named_so or not (is_path or _WORD_OR_OPTION.fullmatch(value) or name in MODELS):
            # The token in `Bearer TOKEN`, `--token=TOKEN` or `?key=TOKEN` may show up alone.
            parts = [value, *(text for _, text in parse_qsl(value.rpartition("?")[2]))]
            parts += value.split()[-1:] if is_named_so else []
            yield from (part for part in parts if len(part) >= SHORTEST_SECRET)
