"""The jobs of a task that brings its own repository: its clone comes first, and may go last."""

import base64
import os
from pathlib import Path
from string import ascii_letters, digits
from urllib.parse import urlsplit

from msgspec import structs

from fleet.core.jobs import Prepare, Remove, Report
from fleet.core.one_off_settings import SOURCE_TOKEN, Clone
from fleet.git import prepare as preparing
from fleet.git import remove as removing
from fleet.git.command import Git, open_repository
from fleet.git.layout import HEADS, Repository, find_repository, repository_at
from fleet.git.left_apart import copies_of_ignored
from fleet.git.notes import delete_folder
from fleet.git.problem import Problem
from fleet.git.worktree import registered

_REMOTE = "refs/remotes/origin/"
_START = "refs/fleet-source"
_TAGS = "refs/tags/"
_SOURCE_TAGS = "refs/fleet-source-tags/"
_BASE_SETTING = "fleet.base"
_PLAIN_BASE = "base"
_UNBORN = "nothing-checked-out"


def prepare(job: Prepare) -> Report:
    assert job.clone
    token = os.environ.pop(SOURCE_TOKEN, None)
    if job.clone.username:
        _use_only_token(job.clone, token)
    try:
        if not repository_at(job.cwd):
            if job.clone.username and not token:
                raise Problem(
                    f"The token for {job.clone.repo} is gone, as Fleet keeps it only in memory. "
                    f'Send the session again with "resume": {job.task}.'
                )
            _clone(job.clone, job.cwd)
        base = open_repository(job.cwd).setting("--local", _BASE_SETTING)
        return preparing.prepare(structs.replace(job, base=base))
    except Problem as problem:
        # A server may quote what it was sent, and a report passes through a file.
        said = (problem.report.summary, problem.report.output)
        summary, output = (text.replace(token, "[key]") if token else text for text in said)
        return structs.replace(problem.report, summary=summary, output=output)


def remove(job: Remove) -> Report:
    doomed = _beside(job.checkout, "deleted")
    report = Report(verdict="ok")
    if repository := repository_at(job.checkout):
        report = removing.remove(job)
        work = "a branch" if report.branch_kept else _work_in(Git(repository))
        if not work or (job.whole and job.force):
            os.rename(job.checkout, doomed)
        elif job.whole:
            raise Problem(
                f"{job.checkout} holds the only copy of {work}. "
                "Push or save what you need, or discard it with --force.",
                verdict="blocked",
            )
    delete_folder(doomed)
    return report


def _use_only_token(clone: Clone, token: str | None) -> None:
    """Configure this job's git commands, those for submodules too, through their environment."""
    url = urlsplit(clone.repo)
    server = f"{url.scheme}://{url.netloc}/"
    settings = [
        ("credential.helper", ""),
        (f"url.{server}.insteadOf", f"git@{url.hostname}:"),
        # Git would send the header on to wherever a redirect points.
        (f"http.{server}.followRedirects", "false"),
        (f"http.{server}.extraHeader", ""),
    ]
    # A rule of the user's may send the server's URLs to ssh. Git cannot be told to drop one, but
    # it obeys the longest that matches: so these, which change nothing, are a character longer.
    folders = {server, clone.repo.rstrip("/").rpartition("/")[0] + "/"}
    starts = (folder + letter for folder in folders for letter in f"{ascii_letters}{digits}_~")
    settings += [(f"url.{start}.insteadOf", start) for start in (clone.repo, *starts)]
    if token:
        basic = base64.b64encode(f"{clone.username}:{token}".encode()).decode()
        settings.append((f"http.{server}.extraHeader", f"Authorization: Basic {basic}"))
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate(settings, first):
        os.environ.update({f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value})
    os.environ.update(
        GIT_CONFIG_COUNT=str(first + len(settings)), GIT_ASKPASS="", GIT_ALLOW_PROTOCOL="http:https"
    )


def _clone(clone: Clone, folder: str) -> None:
    """Nothing is checked out, so no file of the repository has a say in where worktrees go."""
    partial = _beside(folder, "partial")
    delete_folder(partial)
    os.makedirs(partial)
    git_dir = os.path.join(partial, ".git")
    git = Git(Repository(partial, git_dir, git_dir, None))
    try:
        options = ("--quiet", "--no-checkout", "--no-local", "--template=", "--origin=origin")
        _download(git, f"Cannot clone {clone.repo}.", "clone", *options, "--", clone.repo, ".")
        base, commit = _starting_point(git, clone)
        git("symbolic-ref", "HEAD", HEADS + _UNBORN)
        git("update-ref", HEADS + base, commit)
        git("update-ref", _START, commit)
        tags = _tags(git, _TAGS).items()
        git(
            "update-ref",
            "--stdin",
            feed="".join(f"create {_SOURCE_TAGS}{n} {t}\n" for n, t in tags),
        )
        git("config", _BASE_SETTING, base)
        # A relative hooksPath in the user's own config would name the repository's scripts.
        git("config", "core.hooksPath", os.path.join(folder, ".git", "hooks"))
        _borrow_identity(git, clone.identity_from)
        os.rename(partial, folder)
    finally:
        delete_folder(partial)


def _borrow_identity(git: Git, folder: str | None) -> None:
    if repository := find_repository(folder) if folder else None:
        for key in ("user.name", "user.email"):
            if not git.setting(key) and (value := Git(repository).setting(key)):
                git("config", "--", key, value)


def _starting_point(git: Git, clone: Clone) -> tuple[str, str]:
    """The name of the base branch, and its commit."""
    ref = clone.ref or git("branch", "--show-current")
    branch = ref.removeprefix(HEADS)
    if commit := _commit(git, _REMOTE + branch):
        return _PLAIN_BASE if branch == "HEAD" else branch, commit
    if commit := _commit(git, clone.ref or "HEAD"):
        return _PLAIN_BASE, commit
    if not clone.ref:
        raise Problem(f'{clone.repo} has no default branch. Push a commit, or give a "ref".')
    # Such as refs/pull/7/head, which a clone leaves out.
    complaint = f"Cannot get {ref} from {clone.repo}."
    _download(git, complaint, "fetch", "--quiet", "--", "origin", ref)
    return _PLAIN_BASE, git("rev-parse", "--verify", "FETCH_HEAD^{commit}")


def _commit(git: Git, name: str) -> str:
    query = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
    return git.attempt(*query).output.strip()


def _download(git: Git, complaint: str, *arguments: str) -> None:
    result = git.attempt(*arguments)
    if result.code:
        raise Problem(f'{complaint} Check "source", its token included.', result.errors)


def _tags(git: Git, namespace: str) -> dict[str, str]:
    return {ref.removeprefix(namespace): target for ref, target in git.refs(namespace).items()}


def _work_in(git: Git) -> str | None:
    """Something that the clone has and its source lacks."""
    if git("rev-list", "-1", "--all", "--not", "--remotes", f"--glob={_SOURCE_TAGS}*", _START):
        return "a commit"
    if _tags(git, _TAGS).items() - _tags(git, _SOURCE_TAGS).items():
        return "a tag"
    if any(path.is_file() for path in copies_of_ignored(git.repository).rglob("*")):
        return "a file that git ignores"
    if set(os.listdir(git.path)) - {".git", ".claude"} or len(registered(git)) > 1:
        return "a worktree or a checked-out file"
    return None


def _beside(folder: str, purpose: str) -> str:
    path = Path(folder)
    return str(path.with_name(f".{path.name}.{purpose}"))
