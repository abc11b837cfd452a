"""From a request to the worker that serves it alone, with the settings of an existing one."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from fleet.claude.environment import (
    BASE_URL,
    CLOUDS,
    DIVERTS_KEY,
    MANAGED,
    MCP_PREFIX,
    MODELS,
    PROVIDER,
)
from fleet.config.layers import Layer, LayerReader, texts
from fleet.config.loader import check_rules
from fleet.config.mcp import Servers, named_values, read_servers
from fleet.config.problems import Place
from fleet.config.routes import resolve_route, seal_of
from fleet.config.shape import Choice
from fleet.config.sources import folder_for, read_source
from fleet.core.errors import UsageError
from fleet.core.one_off_masks import masks_for
from fleet.core.one_off_settings import Mask, OneOff, OneOffSecrets
from fleet.core.one_offs import OpenConversation, StartSession
from fleet.core.settings import Environment, Route, WorkerSettings
from fleet.git.layout import find_repository

# Without these, claude would run a repository's hooks and MCP servers, and obey its `env`.
_DISTRUST = ("--setting-sources", "user", "--strict-mcp-config")
_MODEL = re.compile(r"\w[\w.:/@\[\]-]*", re.ASCII)
# Linux takes 128 KiB in one variable, and macOS 256 KiB in all.
_ENVIRONMENT_BYTES = 100_000


class Outfit(NamedTuple):
    """A worker's settings, which are stored, and what they need that is not."""

    settings: WorkerSettings
    variables: dict[str, dict[str, str]]
    secrets: OneOffSecrets


def for_session(
    name: str,
    request: StartSession,
    like: WorkerSettings,
    environment: Environment,
    before: WorkerSettings | None = None,
) -> Outfit:
    """A session that is resumed keeps, from `before`, whatever the request leaves out."""
    place = Place("the request", "$")
    clone = read_source(request.source, place.key("source")) if request.source else None
    clone = clone and replace(clone, identity_from=like.cwd)
    layer = _read_layer(request, place)
    if before and not layer.model and before.routes[0].model != like.routes[0].model:
        layer.model = before.routes[0].model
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
    one_off = OneOff(
        like=like.name,
        clone=clone,
        brought=tuple(filter(brought.get, brought)),
        variables=tuple(request.env),
    )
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
    usual = before or settings
    permissions = request.permissions or usual.permissions
    settings = replace(
        settings,
        cwd=usual.cwd,
        worktree=True,
        context="fresh",
        merge="review",
        check=usual.check if request.check is None else request.check.strip() or None,
        permissions="auto" if clone and permissions == "bypass" else permissions,
        allow=(*settings.allow, *request.allow) if request.allow else usual.allow,
        task_budget_usd=request.task_budget_usd or usual.task_budget_usd,
        timeout_seconds=request.timeout_seconds or usual.timeout_seconds,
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
    layer = LayerReader({}, place).read(choice, place)
    for name in () if layer.has_access else filter(DIVERTS_KEY.fullmatch, request.env):
        place.key("env").key(name).report("it could divert the project's key; give an apiKey")
    return layer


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
    settings = replace(settings, routes=tuple(routes), args=(*settings.args, *servers.arguments))
    return Outfit(settings, variables, OneOffSecrets(token=token, masks=masks_of(settings, own)))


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


def masks_of(settings: WorkerSettings, variables: Mapping[str, str]) -> tuple[Mask, ...]:
    def is_path(text: str) -> bool:
        return os.path.exists(os.path.join(settings.cwd, text))

    named = named_values(variables, settings.args)
    return masks_for(((name, value) for name, value in named if name not in MODELS), is_path)
