"""How to add one of Fleet's extras to this installation, however it was made."""

import os
import re
import shlex
import sys
from importlib.metadata import requires


def how_to_install(extra: str) -> str:
    """It names the packages, since Fleet itself is on no index."""
    wanted = (line.partition(";") for line in requires("fleet") or ())
    packages = [
        package.strip()
        for package, _, marker in wanted
        if f'extra == "{extra}"' in marker
        and all(name == sys.platform for name in re.findall(r'sys_platform == "(\w+)"', marker))
    ]
    is_pipx = os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json"))
    command = ["pipx", "inject", "fleet"] if is_pipx else [sys.executable, "-m", "pip", "install"]
    return f"Run `{shlex.join([*command, *packages])}`."
