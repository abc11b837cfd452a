"""Checks where a session's repository comes from. All of it goes on git's command line."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from fleet.claude.locate import expand_home
from fleet.config.layers import host_of
from fleet.config.problems import Place
from fleet.config.routes import THIS_MACHINE
from fleet.core.one_off_settings import Clone
from fleet.core.one_offs import Source
from fleet.git.layout import slug_words

_LONGEST = 2000
_HOST = r"(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-f:]+\])"
_OTHER_PLACES = re.compile(
    rf"(ssh|git)://{_HOST}(:\d+)?/\S+ | {_HOST}:(?![:-]|//)\S+ | (file://)?/.+",
    re.ASCII | re.VERBOSE,
)
# What `git check-ref-format` refuses, and what git would take for an option or a refspec.
_NOT_IN_A_REF = re.compile(r"^[-+/.]|[\s~^:?*\[\\]|\.\.|@\{|//|/\.|(\.lock|[./])$|^@?$")


def read_source(source: Source, place: Place) -> Clone:
    """No message quotes a value, which may be a secret in the wrong place."""
    repo, ref, token = source.repo, source.ref, source.token
    is_http = host_of(repo) is not None
    if not (_is_plain(repo) and (is_http or _OTHER_PLACES.fullmatch(repo))):
        place.key("repo").report("expected an https, http or ssh URL, or an absolute path")
    elif is_http and ("@" in urlsplit(repo).netloc or set(repo) & set("?#")):
        place.key("repo").report('the URL is stored, so it takes no user or query; use "token"')
    elif token is not None and not is_http:
        place.key("token").report("a token needs an https URL")
    elif token and urlsplit(repo).scheme == "http" and urlsplit(repo).hostname not in THIS_MACHINE:
        place.key("token").report("over http it would cross the network unencrypted; use https")
    if ref is not None and (not _is_plain(ref) or _NOT_IN_A_REF.search(ref)):
        place.key("ref").report('expected a branch, a tag or a commit, such as "main"')
    if token is not None and not re.fullmatch(r"[!-~]{1,8000}", token):
        place.key("token").report("it is empty, or holds a space or a character outside ASCII")
    if not (source.username and _is_plain(source.username)) or ":" in source.username:
        place.key("username").report("expected a user name without a colon")
    return Clone(repo=repo, ref=ref, username=source.username if token else None)


def folder_for(clone: Clone, session: str, shell: Mapping[str, str]) -> str:
    """Outside `$FLEET_HOME`, which claude may not touch, and outside the project."""
    data = shell.get("XDG_DATA_HOME", "")
    if not os.path.isabs(data):
        data = expand_home("~/.local/share", shell)
    name = slug_words(clone.repo.rstrip("/").removesuffix(".git").rpartition("/")[2])
    return os.path.realpath(os.path.join(data, "claude-code-fleet", f"{name}-{session}"))


def _is_plain(text: str) -> bool:
    return text.isprintable() and len(text) <= _LONGEST
