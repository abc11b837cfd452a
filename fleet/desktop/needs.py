"""What a desktop needs of this machine, and how to get it."""

import shutil
import sys
from collections.abc import Mapping
from importlib.util import find_spec

from fleet.core.errors import FleetError

_USE_PRIVATE = (
    'For a virtual display, set "desktop": "private" in the config, or start an Xvfb and name it '
    "in `fleet desktop serve --display`."
)
WAYLAND = f"This is a Wayland session, which lets no program see or steer another. {_USE_PRIVATE}"


def check_extra() -> None:
    libraries = ("mss", "PIL", "Quartz" if sys.platform == "darwin" else "Xlib")
    if missing := [name for name in libraries if find_spec(name) is None]:
        from fleet.process.extras import how_to_install

        raise FleetError(
            f"Computer use needs Fleet's `desktop` extra ({', '.join(missing)} not found). "
            + how_to_install("desktop")
        )


def find_xvfb(environment: Mapping[str, str]) -> str:
    if sys.platform == "darwin":
        raise FleetError('A private desktop needs Linux. On macOS, set "desktop": "shared".')
    if path := shutil.which("Xvfb", path=environment.get("PATH")):
        return path
    raise FleetError(
        "A private desktop needs Xvfb, which is not on the PATH. Run `sudo apt install xvfb`, "
        "or `sudo dnf install xorg-x11-server-Xvfb`."
    )


def find_display(environment: Mapping[str, str]) -> str:
    """The name of the user's screen."""
    if sys.platform == "darwin":
        return "macOS"
    if environment.get("WAYLAND_DISPLAY") or environment.get("XDG_SESSION_TYPE") == "wayland":
        raise FleetError(WAYLAND)
    if display := environment.get("DISPLAY"):
        return display
    raise FleetError(f"There is no screen to share: DISPLAY is not set. {_USE_PRIVATE}")
