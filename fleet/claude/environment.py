"""The variables that choose claude's provider, and the environments that children start with."""

import re
from collections.abc import Iterable, Mapping

from fleet.core.one_off_masks import SHORTEST_SECRET, credentials_in
from fleet.core.settings import Environment

API_KEY = "ANTHROPIC_API_KEY"
AUTH_TOKEN = "ANTHROPIC_AUTH_TOKEN"
LOGIN_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
BASE_URL = "ANTHROPIC_BASE_URL"
HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
MODEL = "ANTHROPIC_MODEL"
CONFIG_DIR = "CLAUDE_CONFIG_DIR"
# Makes claude ignore the provider in its settings files, and keeps the key from its Bash tool.
# It then ignores every login too, even one in LOGIN_TOKEN.
MANAGED = "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"

KEYS = (API_KEY, AUTH_TOKEN)
CREDENTIALS = (*KEYS, LOGIN_TOKEN)
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Vertex",
    "CLAUDE_CODE_USE_FOUNDRY": "Foundry",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "Anthropic on AWS",
    "CLAUDE_CODE_USE_GATEWAY": "a gateway",
}
SECRETS = (
    *CREDENTIALS,
    HEADERS,
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
)
# These decide who is asked and who pays.
ACCESS = (*SECRETS, BASE_URL, *CLOUDS)
MODELS = (
    MODEL,
    "ANTHROPIC_DEFAULT_MODEL",
    *(f"ANTHROPIC_DEFAULT_{alias}_MODEL" for alias in ("FABLE", "OPUS", "SONNET", "HAIKU")),
    "ANTHROPIC_SMALL_FAST_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
)
# Claude gets these only from its route, never straight from the shell.
PROVIDER = frozenset((*ACCESS, *MODELS))

# For an endpoint given without a key: claude would send it the user's login, or refuse to run.
PLACEHOLDER_KEY = "fleet-has-no-key"

WORKER_NAME = "FLEET_WORKER_NAME"
SOCKET_PATH = "FLEET_SOCK_PATH"
MCP_PREFIX = "FLEET_MCP_"
"""These variables carry the values of a session's MCP servers, and are for its claude alone."""
_NO_BACKGROUND = "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"
SET_BY_FLEET = (WORKER_NAME, SOCKET_PATH, _NO_BACKGROUND, MANAGED)

_PARENT_CLAUDE = re.compile(
    r"CLAUDECODE|CLAUDE_PID|CLAUDE_EFFORT|AI_AGENT"
    r"|CLAUDE_CODE_(ENTRYPOINT|EXECPATH|(SESSION|CHILD|MESSAGING|PERSONS|STARTER)_\w+)"
    r"|CLAUDE_CODE_\w+_FILE_DESCRIPTOR"
)
NATS_PASSWORD = "FLEET_NATS_PASSWORD"
DIVERTS_KEY = re.compile(
    r"ANTHROPIC_UNIX_SOCKET|ANTHROPIC_\w+_BASE_URL|AWS_ENDPOINT_URL\w*|(?i:(HTTPS?|ALL)_PROXY)"
    r"|NODE_EXTRA_CA_CERTS|NODE_TLS_REJECT_UNAUTHORIZED|SSL_CERT_(FILE|DIR)"
)
"""Besides `BASE_URL`, these decide where claude's requests go, or who may read them."""


def selected_cloud(variables: Mapping[str, str]) -> str | None:
    """The name of the cloud that `variables` switch claude to."""
    for name, cloud in CLOUDS.items():
        if variables.get(name, "").strip().lower() in ("1", "true", "yes", "on"):
            return cloud
    return None


def plain_environment(shell: Mapping[str, str], hidden: Iterable[str]) -> dict[str, str]:
    """For checks and git: the user's shell, less keys and the marks of a claude or a worker."""
    dropped = {*hidden, *SECRETS, NATS_PASSWORD, WORKER_NAME, SOCKET_PATH, MANAGED}
    return {
        name: value
        for name, value in shell.items()
        if name not in dropped
        and not (_PARENT_CLAUDE.fullmatch(name) or name.startswith(MCP_PREFIX))
    }


def claude_environment(
    shell: Mapping[str, str],
    hidden: Iterable[str],
    variables: Mapping[str, str],
    *,
    worker: str,
    socket: str,
) -> dict[str, str]:
    """For a worker's claude. `variables`, those of its route, alone choose the provider."""
    plain = plain_environment(shell, hidden)
    return {
        **{name: value for name, value in plain.items() if name not in PROVIDER},
        **variables,
        WORKER_NAME: worker,
        SOCKET_PATH: socket,
        # Work sent to the background would outlast the result that reports its task as done.
        _NO_BACKGROUND: "1",
    }


def secret_values(environment: Environment) -> set[str]:
    """The credentials in `environment`, to be masked in whatever is stored or shown."""
    found: set[str] = set()
    for variables in (environment.shell, *environment.variables.values()):
        found.update(variables.get(name, "") for name in SECRETS if name != HEADERS)
        for header in variables.get(HEADERS, "").splitlines():
            name, _, value = header.partition(":")
            if re.search("auth|key|token|secret|cookie", name, re.IGNORECASE):
                found.update(value.split()[-1:])
        found.update(credentials_in(variables.get(BASE_URL, "")))
    found.update(secrets.token or "" for secrets in environment.one_offs.values())
    return {value for value in found if len(value) >= SHORTEST_SECRET} - {PLACEHOLDER_KEY}
