"""Claude's logs of MCP servers, which hold their URLs and their standard error."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from string import ascii_lowercase, digits

from fleet.claude.locate import expand_home

_LONGEST_NAME = 200


def folder_of_logs(cwd: str, environment: Mapping[str, str]) -> Path:
    """For a claude that was started in `cwd`."""
    if sys.platform == "darwin":
        cache = expand_home("~/Library/Caches", environment)
    else:
        cache = environment.get("XDG_CACHE_HOME") or expand_home("~/.cache", environment)
    return Path(os.path.join(cwd, cache), "claude-cli-nodejs", _folder_name(cwd))


def delete_mcp_logs(cwd: str, environment: Mapping[str, str]) -> None:
    for logs in folder_of_logs(cwd, environment).glob("mcp-logs-*"):
        shutil.rmtree(logs, ignore_errors=True)


def _folder_name(cwd: str) -> str:
    """Claude counts in UTF-16, and ends a name that it cuts with a 32-bit hash in base 36."""
    units = memoryview(cwd.encode("utf-16", "replace")).cast("H")[1:]
    name = re.sub("[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _LONGEST_NAME:
        return name
    number, suffix = 0, ""
    for unit in units:
        number = (31 * number + unit) % 2**32
    number = min(number, 2**32 - number)
    while number:
        number, digit = divmod(number, 36)
        suffix = (digits + ascii_lowercase)[digit] + suffix
    return f"{name[:_LONGEST_NAME]}-{suffix}"
