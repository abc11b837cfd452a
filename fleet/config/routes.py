"""Decides who pays: which credential, endpoint and model a worker gets from its layers.

A route's variables are complete. Whatever it takes from the shell is copied into them, so that
their seal stands for one way of paying, whichever shell the daemon holds later.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fleet.claude.environment import (
    ACCESS,
    API_KEY,
    BASE_URL,
    CLOUDS,
    CONFIG_DIR,
    CREDENTIALS,
    HEADERS,
    KEYS,
    LOGIN_TOKEN,
    MANAGED,
    MODEL,
    MODELS,
    PLACEHOLDER_KEY,
    PROVIDER,
    selected_cloud,
)
from fleet.claude.locate import expand_home
from fleet.config.layers import Layer, Value, host_of, texts
from fleet.core.settings import Route

# These pick the account at a cloud. Other programs use them too, so they also stay in the shell.
_CLOUD_ACCOUNT = (
    "AWS_PROFILE",
    "AWS_ACCESS_KEY_ID",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "ANTHROPIC_FOUNDRY_RESOURCE",
)
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


@dataclass
class _Draft:
    """A route in the making."""

    shell: Mapping[str, str]
    values: dict[str, Value] = field(default_factory=dict)
    model: str | None = None
    force_login: bool = False
    managed: bool = False
    settings_file: str | None = None
    """The settings file from which claude takes its provider."""

    def has(self, *names: str) -> bool:
        return any(name in self.values for name in names)

    def inherit(self, names: Iterable[str]) -> None:
        for name in names:
            if text := self.shell.get(name):
                self.values.setdefault(name, Value(text, references=(name,)))

    @property
    def cloud(self) -> str | None:
        return selected_cloud(texts(self.values))

    @property
    def endpoint(self) -> str | None:
        return texts(self.values).get(BASE_URL)


def resolve_route(
    own: Layer, defaults: Layer, fallback: Layer | None, shell: Mapping[str, str], cwd: str
) -> tuple[Route, dict[str, str]]:
    """A worker's own route, or the one for its `fallback`, with the route's variables."""
    draft = _Draft(shell)
    _apply_layers(draft, own, defaults, fallback)
    if draft.force_login or (draft.has(LOGIN_TOKEN) and not draft.has(*KEYS)):
        _use_login(draft)
    elif draft.cloud:
        draft.inherit(PROVIDER - {*CREDENTIALS, *CLOUDS, BASE_URL, HEADERS})
    elif draft.has(*CREDENTIALS, BASE_URL):
        _use_own_key(draft)
    else:
        _use_plain_claude(draft, cwd)
    if draft.cloud:
        draft.inherit(_CLOUD_ACCOUNT)
    if not draft.managed:
        # This folder holds the login and the settings, so another folder is another payer.
        draft.inherit([CONFIG_DIR])
    if draft.force_login and set(draft.endpoint or "") & set("@?"):
        # This URL goes on claude's command line.
        own.place.report("the endpoint of a login must hold no password or query")
    return _finish(draft)


def seal_of(variables: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(variables, sort_keys=True).encode()).hexdigest()[:32]


def _apply_layers(draft: _Draft, own: Layer, defaults: Layer, fallback: Layer | None) -> None:
    """Take each value from the first layer that has it, and keep keys with their endpoints."""
    replaces_own = fallback and any(layer.has_access for layer in _with_profile(fallback))
    access_settled = model_settled = False
    for tier in filter(None, (fallback, own, defaults)):
        passed_over = access_settled or (tier is own and replaces_own)
        for layer in _with_profile(tier):
            if passed_over and layer is tier.profile and layer.has_access:
                continue  # Its model and env are meant for its own provider.
            takes_access = not (passed_over or access_settled)
            takes_credential = takes_access and not draft.has(*CREDENTIALS)
            if layer.login and takes_credential:
                draft.force_login = True
            for name, value in layer.values.items():
                if name not in ACCESS or (
                    takes_credential if name in CREDENTIALS else takes_access
                ):
                    draft.values.setdefault(name, value)
            if not model_settled:
                draft.model = layer.model
                model_settled = bool(layer.model) or MODEL in layer.values
            # An endpoint takes no key from further out. Nor does a login, or a profile's key,
            # go to an endpoint from further out.
            is_whole = draft.force_login or (layer is tier.profile and layer.has_credential)
            if takes_access and (layer.has_endpoint or is_whole):
                access_settled = True


def _with_profile(layer: Layer) -> Sequence[Layer]:
    return (layer, layer.profile) if layer.profile else (layer,)


def _use_own_key(draft: _Draft) -> None:
    draft.managed = True
    if not draft.has(BASE_URL):
        _use_shell_endpoint(draft)
    if not draft.has(*CREDENTIALS):
        draft.values[API_KEY] = Value(PLACEHOLDER_KEY)


def _use_login(draft: _Draft) -> None:
    draft.force_login = True
    url = draft.shell.get(BASE_URL, "")
    is_local = host_of(url) and urlsplit(url).hostname in THIS_MACHINE
    # A remote endpoint that the shell pairs with a key is that key's gateway, not the login's.
    is_gateway = url and not is_local and any(map(draft.shell.get, KEYS))
    if not draft.has(BASE_URL) and not is_gateway:
        _use_shell_endpoint(draft)
    draft.inherit([LOGIN_TOKEN])


def _use_shell_endpoint(draft: _Draft) -> None:
    draft.inherit([BASE_URL])
    if not draft.model and not selected_cloud(draft.shell):
        draft.inherit(MODELS)


def _use_plain_claude(draft: _Draft, cwd: str) -> None:
    draft.inherit(PROVIDER)
    folder = texts(draft.values).get(CONFIG_DIR) or draft.shell.get(CONFIG_DIR) or "~/.claude"
    user_file = os.path.join(cwd, expand_home(folder, draft.shell), "settings.json")
    if draft.cloud:
        return
    if _defines_provider(user_file):
        draft.settings_file = user_file
    elif draft.has(*KEYS):
        draft.managed = True
    elif draft.has(LOGIN_TOKEN):
        draft.force_login = True
    else:
        files = (os.path.join(cwd, ".claude", f"settings{kind}.json") for kind in (".local", ""))
        draft.settings_file = next(filter(_defines_provider, files), None)


def _defines_provider(settings_file: str) -> bool:
    try:
        with open(settings_file, "rb") as file:
            settings = json.load(file)
        return bool(settings.get("apiKeyHelper") or any(map(settings.get("env", {}).get, ACCESS)))
    except (OSError, ValueError, AttributeError):
        # Claude, too, passes over a file that it cannot use.
        return False


def _finish(draft: _Draft) -> tuple[Route, dict[str, str]]:
    variables = texts(draft.values) | ({MANAGED: "1"} if draft.managed else {})
    identifying = (*ACCESS, *_CLOUD_ACCOUNT, CONFIG_DIR) if not draft.managed else ACCESS
    account = {name: variables[name] for name in identifying if name in variables}
    sources = [f"${name}" for value in draft.values.values() for name in value.references]
    sources += [value.file for value in draft.values.values() if value.file]
    route = Route(
        payer=_payer(draft),
        billed=bool(draft.cloud or draft.settings_file or draft.has(*KEYS)),
        model=draft.model,
        account=seal_of(account | {"settings": draft.settings_file or ""}),
        seal=seal_of(variables),
        variable_names=tuple(sorted(variables)),
        sources=tuple(sorted(set(sources))),
        force_login=draft.force_login,
        login_endpoint=draft.endpoint if draft.force_login else None,
    )
    return route, variables


def _payer(draft: _Draft) -> str:
    if draft.cloud:
        return f"{draft.cloud}, as plain claude"
    if draft.settings_file:
        return f"as plain claude, set by {draft.settings_file}"
    payer = _credential_label(draft)
    if endpoint := draft.values.get(BASE_URL):
        payer += f" at {host_of(endpoint.text) or 'an invalid URL'}"
        if endpoint.file is None:
            payer += f" (${BASE_URL})"
    return payer


def _credential_label(draft: _Draft) -> str:
    name = next(filter(draft.has, CREDENTIALS), None)
    if name is None:
        return "login"
    credential = draft.values[name]
    kind = "login" if name == LOGIN_TOKEN else "key"
    if credential.profile:
        return f"profile {credential.profile}"
    if credential.references:
        return f"{kind} ${credential.references[0]}"
    return f"{kind} in {os.path.basename(credential.file)}" if credential.file else "no key"
