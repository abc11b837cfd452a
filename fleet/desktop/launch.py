"""The command lines and environments that give a worker its desktop."""

from collections.abc import Mapping, Sequence
from typing import Any

from fleet.desktop.files import Folder
from fleet.process.python import python_command

_HOST = python_command("fleet.desktop.host")
_USERS_SCREEN = ("DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET")
# Without WAYLAND_DISPLAY, a toolkit still tries the user's compositor under its usual name.
_ONLY_X11 = {
    "XDG_SESSION_TYPE": "x11",
    "GDK_BACKEND": "x11",
    "QT_QPA_PLATFORM": "xcb",
    "SDL_VIDEODRIVER": "x11",
    "MOZ_ENABLE_WAYLAND": "0",
    "ELECTRON_OZONE_PLATFORM_HINT": "x11",
}


def display_variables(display: str, folder: Folder) -> dict[str, str]:
    return {**_ONLY_X11, "DISPLAY": display, "XAUTHORITY": folder.cookie}


def on_display(environment: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    """`environment`, with `variables` in place of all that leads to the user's screen."""
    kept = {name: value for name, value in environment.items() if name not in _USERS_SCREEN}
    return {**kept, **variables}


def private_host(folder: Folder) -> list[str]:
    return [*_HOST, "private", folder.path]


def shared_host(folder: Folder, who: str, daemon_lock: str) -> list[str]:
    return [*_HOST, "shared", folder.path, who, daemon_lock]


def shot_command(folder: Folder) -> list[str]:
    return [*_HOST, "shot", folder.path]


def with_own_display(command: Sequence[str]) -> list[str]:
    return [*_HOST, "run", *command]


def server_entry(folder: Folder, lock: str, variables: Mapping[str, str]) -> dict[str, Any]:
    """The worker's `fleet desktop serve`, as an MCP config spells it."""
    command, *arguments = [*python_command("fleet.cli.main"), "desktop", "serve"]
    arguments += ["--folder", folder.path, "--lock", lock]
    return {"command": command, "args": arguments, "env": dict(variables)}
