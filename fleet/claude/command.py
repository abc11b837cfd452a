"""Claude's command line. Any user of the machine can read it, so it holds no secret."""

import json
import math
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fleet.claude import mcp
from fleet.claude.briefings import system_prompt
from fleet.claude.environment import BASE_URL, PROVIDER
from fleet.claude.hook_client import FIELDS as HOOK_FIELDS
from fleet.claude.rules import DESKTOP_SERVER, DESKTOP_TOOLS, escape
from fleet.core.settings import Route, WorkerSettings

_STREAM = (
    *("--verbose", "-p"),
    *("--input-format", "stream-json"),
    *("--output-format", "stream-json"),
    *("--permission-prompt-tool", "stdio"),
)
_MODES = {
    "auto": ("--permission-mode", "auto"),
    "edits": ("--permission-mode", "acceptEdits"),
    "ask": ("--permission-mode", "default"),
    "bypass": ("--dangerously-skip-permissions",),
}
_ONLY_MANAGING = ("--strict-mcp-config", "--tools", "AskUserQuestion")
_EDITS_RULES = ("Bash(git add *)", "Bash(git commit *)")
# Each of these starts a turn that no task asked for, in this claude or in another.
_DISALLOWED_TOOLS = "Monitor,CronCreate,ScheduleWakeup,Workflow,SendMessage,ListAgents"
_HOOK_SECONDS = 5
_STOP_MARGIN_SECONDS = 120
# Claude's timers count milliseconds in 32 bits.
_LONGEST_HOOK = 2_000_000

_RESERVED = {
    flag: reason
    for flags, reason in {
        "-p --print --verbose --input-format --output-format --permission-prompt-tool": (
            "Fleet sets it to talk to claude; remove it"
        ),
        "-- -h --help -v --version -w --worktree --tmux --bg --background --remote --teleport "
        "--init-only --replay-user-messages --no-session-persistence --sdk-url": (
            "a worker cannot run with it; remove it"
        ),
        "-c --continue -r --resume --session-id --fork-session --from-pr": (
            'Fleet chooses the conversation; see the key "context"'
        ),
        "--model": 'use the key "model"',
        "--permission-mode --dangerously-skip-permissions": 'use the key "permissions"',
        "--allowedTools --allowed-tools": 'use the key "allow"',
        "--add-dir": 'use the key "allowedPaths"',
        "--max-budget-usd": 'use the key "taskBudgetUsd"',
        "--settings": "Fleet sets it; put your settings in .claude/settings.json",
        "--append-system-prompt --append-system-prompt-file": (
            "Fleet sets it; put your instructions in CLAUDE.md"
        ),
    }.items()
    for flag in flags.split()
}


class DesktopAccess(NamedTuple):
    server: Mapping[str, object]
    """Its entry in an MCP config."""
    variables: Mapping[str, str]
    is_private: bool
    tools: Sequence[str]


def refused_arguments(args: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The index of each of a user's `args` that a worker cannot take, with the reason."""
    for index, argument in enumerate(args):
        flag = re.split(r"[= ]", argument)[0]
        if flag in _RESERVED:
            yield index, f"{flag} is not allowed: {_RESERVED[flag]}"
        elif re.match(r"--[\w-]+ ", argument):
            yield index, "write an option and its value as two strings"
        elif index == 0 and not argument.startswith("-"):
            yield index, 'claude would take this for a prompt; start with an option, or use "tasks"'


def headless_command(
    claude: str,
    worker: WorkerSettings,
    route: Route,
    *,
    protected_paths: Sequence[str],
    home: str,
    hooks: Mapping[str, object] | None = None,
    desktop: DesktopAccess | None = None,
) -> list[str]:
    """The command for one long-lived claude that speaks stream-json."""
    return [
        *plain_command(
            claude,
            worker,
            route,
            protected_paths=protected_paths,
            home=home,
            hooks=hooks,
            desktop=desktop,
        ),
        *_team_arguments(worker),
        *_STREAM,
        *("--disallowedTools", _DISALLOWED_TOOLS),
        *("--append-system-prompt", system_prompt(worker)),
    ]


def terminal_hooks(hook_client: str, worker: WorkerSettings) -> dict[str, object]:
    """The hooks by which an interactive claude is a worker. Its check runs inside Stop."""
    stop_seconds = min(math.ceil(worker.check_seconds) + _STOP_MARGIN_SECONDS, _LONGEST_HOOK)
    return {
        event: _hook_entry(hook_client, event, stop_seconds if event == "Stop" else _HOOK_SECONDS)
        for event in HOOK_FIELDS
    }


def _hook_entry(hook_client: str, event: str, seconds: int) -> list[object]:
    # The client gives up just before claude would report an error.
    command = shlex.join([sys.executable, "-I", "-S", hook_client, event, str(seconds - 1)])
    return [{"hooks": [{"type": "command", "command": command, "timeout": seconds}]}]


def plain_command(
    claude: str,
    worker: WorkerSettings,
    route: Route,
    *,
    protected_paths: Sequence[str],
    home: str,
    hooks: Mapping[str, object] | None = None,
    desktop: DesktopAccess | None = None,
) -> list[str]:
    """The worker's claude for a person at a terminal. The headless one adds to it."""
    # "auto" has the rules of "edits" too: it falls back on that mode without a restart.
    check = [f"Bash({escape(worker.check)})"] if worker.check else []
    granted = [*_EDITS_RULES, *check] if worker.permissions in ("auto", "edits") else []
    team_tools = [f"mcp__{mcp.SERVER}"] if worker.leads or worker.member else []
    desktop_tools = [DESKTOP_TOOLS] if desktop and desktop.is_private else []
    login = _login_settings(route) if route.force_login else {}
    # Here they outrank a DISPLAY in the user's or the project's settings.
    variables = {**login.get("env", {}), **(desktop.variables if desktop else {})}
    settings = {
        # Rules go here because --allowedTools splits its value at commas and spaces.
        "permissions": {
            "allow": [*granted, *team_tools, *desktop_tools, *worker.allow],
            **({"ask": _desktop_asks(desktop, worker)} if desktop else {}),
            "deny": _deny_rules([*protected_paths, home]),
        },
        "hooks": hooks or {},
        "crossSessionInbound": "refuse",
        **login,
        **({"env": variables} if variables else {}),
    }
    return [
        claude,
        *worker.args,
        *(("--model", route.model) if route.model else ()),
        *(_ONLY_MANAGING if worker.role == "coordinator" else ()),
        *_MODES[worker.permissions],
        *(word for path in worker.allowed_paths for word in ("--add-dir", path)),
        *(_desktop_arguments(desktop) if desktop else ()),
        *("--settings", json.dumps(settings)),
    ]


def _team_arguments(worker: WorkerSettings) -> list[str]:
    return ["--mcp-config", mcp.CONFIG] if worker.leads or worker.member else []


def _desktop_arguments(desktop: DesktopAccess) -> list[str]:
    # With alwaysLoad, claude waits for the server and shows its tools from the first turn.
    servers = {DESKTOP_SERVER: {**desktop.server, "alwaysLoad": True}}
    return ["--mcp-config", json.dumps({"mcpServers": servers})]


def _desktop_asks(desktop: DesktopAccess, worker: WorkerSettings) -> list[str]:
    """Auto mode would open the user's screen on a model's word. An ask outranks an allow."""
    allows_all = {DESKTOP_TOOLS, f"{DESKTOP_TOOLS}__*"}.intersection(worker.allow)
    if desktop.is_private or allows_all or worker.permissions != "auto":
        return []
    rules = (f"{DESKTOP_TOOLS}__{tool}" for tool in desktop.tools)
    return [rule for rule in rules if rule not in worker.allow]


def resume_arguments(session_id: str) -> list[str]:
    return ["--resume", session_id]


def _login_settings(route: Route) -> dict[str, Any]:
    """Blank out every other provider. `--settings` outranks the user's files."""
    blanks = dict.fromkeys(sorted(PROVIDER.difference(route.variable_names)), "")
    endpoint = route.login_endpoint or "https://api.anthropic.com"
    return {"apiKeyHelper": "", "env": {**blanks, BASE_URL: endpoint}}


def _deny_rules(paths: Sequence[str]) -> list[str]:
    """Rules that keep the file tools from `paths` and from all that lies under them."""
    spellings = dict.fromkeys(form for path in paths for form in (path, os.path.realpath(path)))
    return [f"{tool}(/{_literal(path)})" for path in spellings for tool in ("Read", "Edit")]


def _literal(path: str) -> str:
    """Escape `path` as a gitignore pattern, then as the content of a rule."""
    # An escaped `?` matches nothing in claude; a bare one matches itself, among others.
    pattern = re.sub(r"([\\*\[\]]| $)", r"\\\1", path)
    return escape(pattern)
