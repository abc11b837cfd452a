"""Which git remote a repository's work goes to."""

from fleet.git.command import Git, Result
from fleet.git.problem import Problem


def remote_for(git: Git, base: str) -> str:
    remotes = git("remote").split()
    keys = (f"branch.{base}.pushRemote", "remote.pushDefault", f"branch.{base}.remote")
    if len(remotes) == 1:
        return remotes[0]
    for name in (*map(git.setting, keys), "origin"):
        if name in remotes:
            return name
    raise Problem(
        "The repository has no remote to push to. Run `git remote add origin URL`.",
        cause="repository",
    )


def hook_refused(pushed: Result) -> bool:
    """Whether a `git push --porcelain` was stopped by the pre-push hook, and not by the remote."""
    return pushed.code == 1 and "\n!\t" not in pushed.output
