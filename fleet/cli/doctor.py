"""`fleet doctor`: looks at all that a start needs, and changes none of it."""

import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import click

from fleet import __version__
from fleet.cli.options import current_folder, json_option, report
from fleet.cli.output import Painted, indented, say
from fleet.client.connection import connect
from fleet.client.locks import daemon_exists
from fleet.config.paths import Home
from fleet.core.errors import FleetError
from fleet.core.text import counted, one_line

if TYPE_CHECKING:
    from fleet.core.settings import LoadedProject

_TESTED_CLAUDE = (2, 1, 358)
_PROGRAM_SECONDS = 20
_DAEMON_SECONDS = 5
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_MARGIN = " " * 19
# What each is for, and the oldest version that will do.
_PROGRAMS = {"git": ("for worktrees", (2, 38)), "gh": ("to open pull requests", ())}


class Finding(NamedTuple):
    name: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    remedy: str | None = None


@click.command()
@click.option("--config", metavar="FILE", type=click.Path(), help="Check this config file.")
@json_option
@click.pass_context
def doctor(ctx: click.Context, config: str | None) -> None:
    """Check the set-up, and say how to mend it.

    It checks claude, the config, logins and keys, desktops, Fleet's home, daemon and database,
    and the programs that Fleet can use. It repairs nothing and calls no model. It exits 1 if
    something that Fleet needs is wrong.
    """
    home = Home()
    about_claude, claude = _claude()
    about_config, project = _config(home, config)
    findings = [
        about_claude,
        about_config,
        *(_accounts(project, claude) if project else ()),
        *(_repositories(project) if project else ()),
        *(_desktops(project) if project else ()),
        _home(home),
        _daemon(home),
        _database(home),
        *_programs(),
    ]
    ok = all(finding.status != "problem" for finding in findings)
    report({"ok": ok, "checks": [finding._asdict() for finding in findings]}, _describe)
    ctx.exit(0 if ok else 1)


def _describe(result: dict[str, Any]) -> None:
    for check in result["checks"]:
        text = "\n".join(filter(None, (check["detail"], check["remedy"])))
        status = Painted(f"{check['status']:9}", _COLOURS[check["status"]])
        say(status, f"{check['name']:10}", indented(text, _MARGIN).lstrip())


def _ask(command: list[str], environment: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    """A program that does not run or end counts as one that failed."""
    try:
        return subprocess.run(
            command,
            # Only a start trusts a project, so claude must not see its settings.
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PROGRAM_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _complaint(answer: subprocess.CompletedProcess[str]) -> str:
    return one_line(answer.stderr or answer.stdout) or f"exit status {answer.returncode}"


def _version_of(program: str) -> subprocess.CompletedProcess[str]:
    from fleet.claude.environment import plain_environment

    return _ask([program, "--version"], plain_environment(os.environ, ()))


def _numbers_in(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _claude() -> tuple[Finding, str | None]:
    from fleet.claude.locate import find_claude

    remedy = "Install Claude Code, or set FLEET_CLAUDE to its path."
    try:
        path = find_claude(os.environ)
    except FleetError as error:
        return Finding("claude", "problem", "No claude was found.", str(error)), None
    answer = _version_of(path)
    found = re.search(r"\d+\.\d+\.\d+(?= \(Claude Code\))", answer.stdout)
    if answer.returncode or not found:
        detail = f"{path} does not give Claude Code's version: {_complaint(answer)}"
        return Finding("claude", "problem", detail, remedy), None
    detail = f"{found[0]} at {path}"
    if _numbers_in(found[0]) < _TESTED_CLAUDE:
        remedy = f"Fleet is tested with {_dotted(_TESTED_CLAUDE)}. Run `claude update`."
        return Finding("claude", "warning", detail, remedy), path
    return Finding("claude", "ok", detail), path


def _config(home: Home, config: str | None) -> tuple[Finding, "LoadedProject | None"]:
    from fleet.cli.starting import as_last_started
    from fleet.config.loader import load_project
    from fleet.core.settings import ProjectOptions

    cwd = current_folder()
    config, last = (config, {}) if config else as_last_started(home, cwd)
    try:
        options = ProjectOptions(**last)
        project = load_project(cwd, config, os.environ, home, options, ask_apprise=True)
    except FleetError as error:
        remedy = "Correct this. Logins and keys are checked once the config loads."
        return Finding("config", "problem", str(error), remedy), None
    source = project.settings.config_path or "No config file"
    return Finding("config", "ok", f"{source}: {counted(len(project.workers), 'worker')}"), project


def _accounts(project: "LoadedProject", claude: str | None) -> Iterator[Finding]:
    from fleet.claude.environment import claude_environment

    routes, users = {}, defaultdict(list)
    for worker in project.workers:
        for route in worker.routes:
            routes[route.account] = route
            users[route.account].append(worker.name)
    needed = {worker.routes[0].account for worker in project.workers}
    for account, route in routes.items():
        who = f"{route.payer}, for {one_line(', '.join(dict.fromkeys(users[account])), 80)}"
        if route.billed:
            yield Finding("account", "ok", f"{who}: set, not tried")
        elif claude:
            environment = claude_environment(
                os.environ,
                project.settings.key_variables,
                project.environment.variables[route.seal],
                worker="",
                socket="",
            )
            yield _login(claude, environment, who, account in needed)


def _login(claude: str, environment: Mapping[str, str], who: str, needed: bool) -> Finding:
    # A claude without this command refuses --json, and so cannot take the words for a prompt.
    answer = _ask([claude, "auth", "status", "--json"], environment)
    try:
        is_logged_in = json.loads(answer.stdout)["loggedIn"]
    except (ValueError, LookupError, TypeError):
        detail = f"{who}: claude does not say whether it is logged in ({_complaint(answer)})"
        return Finding("account", "warning", detail, "Run `claude`, and type /status.")
    if is_logged_in:
        return Finding("account", "ok", f"{who}: claude is logged in")
    remedy = 'Run `claude auth login`, or set "apiKey" in the config.'
    status: Literal["problem", "warning"] = "problem" if needed else "warning"
    return Finding("account", status, f"{who}: claude is not logged in", remedy)


def _repositories(project: "LoadedProject") -> Iterator[Finding]:
    """Only what would stop every task that gets a worktree."""
    from fleet.git.command import Git
    from fleet.git.layout import HEADS, find_repository
    from fleet.git.prepare import no_commits
    from fleet.git.problem import Problem

    found = (find_repository(worker.cwd) for worker in project.workers if worker.worktree)
    for git in map(Git, dict.fromkeys(filter(None, found))):
        try:
            git.require_identity()
            if not git.refs("--count=1", HEADS):
                raise no_commits(git)
        except Problem as problem:
            yield Finding("worktrees", "problem", problem.report.summary)


def _desktops(project: "LoadedProject") -> Iterator[Finding]:
    from fleet.desktop.needs import check_extra, find_display, find_xvfb

    for kind, find in (("private", find_xvfb), ("shared", find_display)):
        workers = [w for w in project.workers if w.desktop == kind and not w.node]
        if not workers:
            continue
        who = f"{kind}, for {one_line(', '.join(worker.name for worker in workers), 80)}"
        own = project.environment.variables[workers[0].routes[0].seal]
        found, remedies = None, []
        for check in (check_extra, partial(find, {**os.environ, **own})):
            try:
                found = check()
            except FleetError as error:
                remedies.append(str(error))
        if remedies:
            yield Finding("desktop", "problem", f"{who}: it cannot start.", "\n".join(remedies))
        else:
            yield Finding("desktop", "ok", f"{who}: {found}")


def _home(home: Home) -> Finding:
    from fleet.store.database import RESERVE_BYTES

    nearest = home.path
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not (os.path.isdir(nearest) and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        detail = f"{nearest} is not a folder that you can write to."
        return Finding("home", "problem", detail, "Set FLEET_HOME to one that is.")
    free = shutil.disk_usage(nearest).free
    detail = f"{home.path}, with {free >> 20:,} MiB free"
    if free < RESERVE_BYTES:
        return Finding("home", "problem", detail, "Make room on that disk.")
    if nearest != home.path:
        return Finding("home", "ok", f"{detail}; `fleet start` creates it")
    if os.stat(home.path).st_mode & 0o077:
        remedy = "`fleet start` makes it private."
        return Finding("home", "warning", f"{detail}, is open to other users.", remedy)
    return Finding("home", "ok", detail)


def _daemon(home: Home) -> Finding:
    try:
        if not (os.path.isdir(home.path) and daemon_exists(home)):
            return Finding("daemon", "ok", "Not running; `fleet start` starts it")
        with connect(home) as connection, connection.makefile("rb") as replies:
            connection.settimeout(_DAEMON_SECONDS)
            connection.sendall(b'{"command": "ping"}\n')
            reply = json.loads(replies.readline())
        version, pid = reply["version"], reply["result"]["pid"]
        mode = os.stat(home.socket).st_mode
    except (FleetError, OSError, ValueError, LookupError):
        remedy = (
            f"See {home.log}. Unless it is just starting, kill it (its pid is in {home.pid}) "
            "and run `fleet start`; workers keep running."
        )
        return Finding("daemon", "problem", f"It does not answer on {home.socket}.", remedy)
    detail = f"{version}, pid {pid}, on {home.socket}"
    remedy = "Run `fleet restart`; workers keep running."
    if mode & 0o077:
        return Finding("daemon", "problem", f"{detail}, which is open to other users.", remedy)
    if version != __version__:
        return Finding("daemon", "warning", f"{detail}; this is Fleet {__version__}.", remedy)
    return Finding("daemon", "ok", detail)


def _database(home: Home) -> Finding:
    from fleet.store.database import check_database

    if not os.path.lexists(home.database):
        return Finding("database", "ok", "None yet; `fleet start` creates it")
    try:
        version = check_database(home.database)
    except FleetError as error:
        return Finding("database", "problem", "It cannot be used.", str(error))
    return Finding("database", "ok", f"{home.database}, schema version {version}")


def _programs() -> Iterator[Finding]:
    from fleet.daemon.wakefulness import find_inhibitor

    for name, (purpose, oldest) in _PROGRAMS.items():
        wanted = f"{name} {_dotted(oldest)} or later" if oldest else name
        remedy = f"Install {wanted} {purpose}."
        if not (path := shutil.which(name)):
            yield Finding(name, "warning", "Not on the PATH.", remedy)
        elif (answer := _version_of(os.path.abspath(path))).returncode:
            yield Finding(name, "warning", f"{path} fails: {_complaint(answer)}", remedy)
        else:
            version = one_line(answer.stdout.partition("\n")[0])
            if _numbers_in(version) < oldest:
                yield Finding(name, "warning", version, remedy)
            else:
                yield Finding(name, "ok", version)
    if inhibitor := find_inhibitor():
        yield Finding("sleep", "ok", f"{inhibitor[0]} is there to hold off idle sleep")
    else:
        detail = "Neither systemd-inhibit nor caffeinate is on the PATH."
        yield Finding("sleep", "warning", detail, "Turn off idle sleep before a long run.")
