"""`fleet init`, `schema`, `completion` and `demo`: first steps."""

import json
import os
from contextlib import suppress
from typing import Any

import click

from fleet.cli.options import current_folder
from fleet.cli.output import say
from fleet.cli.starting import as_last_started
from fleet.config.paths import Home
from fleet.core.errors import UsageError

_CONFIG_NAME = "fleet.config.json"
_SCHEMA_NAME = "fleet.config.schema.json"


@click.command()
def init() -> None:
    """Write a fleet.config.json to start from.

    It has one worker, named after the current folder, or what you last started here. Beside it
    goes its JSON Schema, for your editor. An existing file is never overwritten.
    """
    from fleet.config.names import made_legal
    from fleet.config.schema import config_schema

    name = made_legal(os.path.basename(current_folder()))
    _, last = as_last_started(Home(), current_folder())
    kept = {"count" if key == "workers" else key: value for key, value in last.items()}
    instance = {"name": name, **kept, "permissions": "auto", "tasks": []}
    try:
        # A relative path works offline, and in every clone.
        _create(_CONFIG_NAME, {"$schema": f"./{_SCHEMA_NAME}", "instances": [instance]})
    except FileExistsError:
        raise UsageError(f"{_CONFIG_NAME} already exists. Edit it, or move it away.") from None
    with suppress(FileExistsError):
        _create(_SCHEMA_NAME, config_schema())
    kind = "pool" if "count" in kept else "worker"
    say(f"Wrote {_CONFIG_NAME}, with the {kind} {name}. Editors check it with {_SCHEMA_NAME}.")
    say("Next:")
    say("  fleet start -d")
    say(f'  fleet task add {name} "Explain how this project is laid out" --wait')


def _create(path: str, content: dict[str, Any]) -> None:
    with open(path, "x", encoding="utf-8") as file:
        print(json.dumps(content, indent=2, ensure_ascii=False), file=file)


@click.command()
def schema() -> None:
    """Print the config's JSON Schema.

    \b
    Example, after an upgrade:
      fleet schema > fleet.config.schema.json
    """
    from fleet.config.schema import config_schema

    say(json.dumps(config_schema(), indent=2))


@click.command()
@click.argument("shell", type=click.Choice(("bash", "zsh", "fish")))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands and names.

    \b
    To install it:
      bash  echo 'eval "$(fleet completion bash)"' >> ~/.bashrc
      zsh   echo 'eval "$(fleet completion zsh)"' >> ~/.zshrc    # after compinit
      fish  fleet completion fish > ~/.config/fish/completions/fleet.fish
    """
    from click.shell_completion import get_completion_class

    script = get_completion_class(shell)
    assert script
    say(script(ctx.find_root().command, {}, "fleet", "_FLEET_COMPLETE").source())


@click.command()
@click.pass_context
def demo(ctx: click.Context) -> None:
    """See a fleet at work, with no key and no network.

    Real claude workers change a sample project, directed by a scripted model.
    """
    from fleet.demo.run import run_demo

    ctx.exit(run_demo())
