"""What the last start of a project was given, for commands that run without a daemon."""

import json
import os
import sqlite3
from contextlib import closing, suppress

import msgspec

from fleet.core.settings import ProjectSettings
from fleet.store.database import open_to_read


def remembered_settings(path: str, root: str) -> ProjectSettings | None:
    """A damaged store is left for the daemon and `fleet doctor` to report."""
    if not os.path.isfile(path):
        return None
    with suppress(sqlite3.Error, UnicodeError), closing(open_to_read(path)) as store:
        for (settings,) in store.execute("SELECT settings FROM projects WHERE root = ?", [root]):
            return msgspec.convert(json.loads(settings), ProjectSettings)
    return None
