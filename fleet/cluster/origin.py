"""The git remote through which code travels: finding it on the hub, and cloning it on a node."""

import os
import subprocess
from urllib.parse import urlsplit, urlunsplit

from fleet.core.errors import FleetError
from fleet.core.wire import Origin
from fleet.git.command import Git
from fleet.git.layout import find_repository, repository_at
from fleet.git.problem import Problem
from fleet.git.remotes import remote_for


def origin_of(folder: str) -> Origin | None:
    """The URL to which the repository around `folder` pushes, less any credentials."""
    if not (repository := find_repository(folder)):
        return None
    git = Git(repository)
    try:
        url = git("remote", "get-url", "--push", "--", remote_for(git, repository.branch or ""))
    except Problem:
        return None
    if url.startswith(("http://", "https://")):
        parts = urlsplit(url)
        url = urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))
    elif ":" not in url:
        url = os.path.normpath(os.path.join(repository.checkout, url))
    top = repository.checkout
    return Origin(url, os.path.basename(top), os.path.relpath(folder, top))


def clone(origin: str, folder: str) -> None:
    """Git has the terminal, so that it can ask for a password and show its progress."""
    if repository_at(folder):
        return
    if subprocess.run(["git", "clone", "--", origin, folder], stdout=2).returncode:
        raise FleetError(
            f"Cannot clone {origin} into {folder}. If this machine reaches it by another URL, "
            "clone it yourself, and run `fleet join` in the clone."
        )
