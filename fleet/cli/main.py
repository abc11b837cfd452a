"""The entry point: finds the command, and turns every failure into a message and a status."""

import gc
import os
import sys
from importlib import import_module

import click

from fleet import __version__
from fleet.cli.output import warn
from fleet.core.errors import FleetError

# To add a command, list it here. It is the attribute of that name in the module beside it,
# and only the module of the command that runs is imported.
SECTIONS = {
    "Set up": {"init": "setup", "demo": "setup", "doctor": "doctor"},
    "Configure": {"model": "models", "schema": "setup", "completion": "setup"},
    "Run": {"start": "running", "stop": "running", "restart": "running", "attach": "running"},
    "Run once": {"exec": "one_shot"},
    "Work in a terminal": {"run": "interactive", "takeover": "interactive"},
    "Work in tmux": {"up": "panes", "ls": "panes", "down": "panes"},
    "Work with agents": {"team": "teams", "mcp": "teams", "desktop": "desktop"},
    "Work from elsewhere": {"bridge": "bridge", "acp": "editors"},
    "Use several machines": {"join": "cluster", "nodes": "cluster"},
    "Change the fleet": {
        "worker": "workers",
        "pause": "workers",
        "resume": "workers",
        "interrupt": "workers",
    },
    "Give work": {"task": "tasks", "send": "tasks", "wait": "waiting"},
    "Answer": {"inbox": "inbox"},
    "Review": {"diff": "review", "open": "review", "merge": "review", "worktree": "review"},
    "Watch": {"status": "status", "logs": "logs", "cost": "cost"},
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}
_INTERRUPTED = 130


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULES else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            from difflib import get_close_matches

            hint = "".join(
                f" Did you mean {name!r}?" for name in get_close_matches(args[0], _MODULES, 1)
            )
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:10}", _load(name).get_short_help_str(64)) for name in names]
                )


def _load(name: str) -> click.Command:
    module = import_module(f"fleet.cli.{_MODULES[name]}")
    # A name that Python has taken, such as `open`, ends in an underscore.
    command: click.Command = getattr(module, name, None) or getattr(module, f"{name}_")
    return command


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 success, 1 the thing failed, 2 bad usage or config, 3 no daemon.",
)
@click.version_option(__version__, message="fleet %(version)s")
def fleet() -> None:
    """Run many Claude Code workers, each with a queue of tasks.

    Commands act on the project around the current folder; with --all, or outside any project, on
    all of them.

    \b
    Examples:
      fleet start -d
      fleet task add api "Fix the login redirect"
      fleet wait && fleet cost
    """


def main(args: list[str] | None = None) -> int:
    # Collecting among the modules' own objects, mostly at exit, takes a tenth of a short command.
    gc.freeze()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        return fleet.main(args, prog_name="fleet", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except FleetError as error:
        warn(str(error))
        return error.exit_status
    except Exception as error:
        if os.environ.get("FLEET_DEBUG"):
            raise
        warn(_explain(error))
        return FleetError.exit_status


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Fleet has hit a bug: {error!r}. Set FLEET_DEBUG=1 to see where."
