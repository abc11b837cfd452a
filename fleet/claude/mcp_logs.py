"""Claude's logs of MCP servers, which hold their URLs and their standard error."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from fleet.claude.locate import expand_home


def folder_of_logs(cwd: str, environment: Mapping[str, str]) -> Path:
    """For a claude that was started in `cwd`."""
    if sys.platform == "darwin":
        cache = expand_home("~/Library/Caches", environment)
    else:
        cache = environment.get("XDG_CACHE_HOME") or expand_home("~/.cache", environment)
    return Path(os.path.join(cwd, cache), "claude-cli-nodejs", re.sub("[^A-Za-z0-9]", "-", cwd))


def delete_mcp_logs(cwd: str, environment: Mapping[str, str]) -> None:
    for logs in folder_of_logs(cwd, environment).glob("mcp-logs-*"):
        shutil.rmtree(logs, ignore_errors=True)
