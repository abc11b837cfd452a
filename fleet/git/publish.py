"""Pushing a task's branch and opening its pull request."""

import json
import shutil

from fleet.core.jobs import Publish, Report
from fleet.core.text import one_line
from fleet.git import child, locks
from fleet.git.command import NO_PROMPTS, Git, Result
from fleet.git.history import body_for, subject_for
from fleet.git.land import rebase, settle
from fleet.git.layout import HEADS
from fleet.git.problem import Problem
from fleet.git.remotes import hook_refused, remote_for
from fleet.git.task_branch import TaskBranch

_NETWORK_SECONDS = 300


def publish(job: Publish) -> Report:
    branch = TaskBranch(job.workspace)
    return branch.report(lambda: _publish(branch, job))


def _publish(branch: TaskBranch, job: Publish) -> Report:
    if not shutil.which("gh"):
        raise Problem(
            'A pull request needs the GitHub command `gh`. Install it, or set "merge" to "review".',
            cause="repository",
        )
    git = branch.users
    if branch.tree.is_present:
        git = branch.tree.git
        branch.tree.litter.sweep()
        settle(branch, job.authorship)
    onto = branch.base_tip if job.target == branch.base else None
    if onto and not git.holds(onto, branch.start):
        # It was stacked on work that has been dropped, and that must not be pushed with it.
        branch.open(job.setup)
        rebase(branch, onto, job.authorship)
    if not branch.commits:
        return Report(verdict="unchanged", summary="The task changed nothing.")
    _push(git, branch)
    url = _existing_request(git, branch) or _create_request(git, branch, job)
    return Report(verdict="ok", summary=f"The pull request is {url}", url=url)


def _tip_on_remote(git: Git, branch: TaskBranch, name: str) -> str:
    remote, ref = remote_for(git, branch.base), HEADS + name
    url = git("remote", "get-url", "--push", "--", remote)
    found = git.attempt("ls-remote", "--", url, ref, seconds=_NETWORK_SECONDS)
    if found.code:
        raise Problem(
            f"The remote {remote} cannot be reached without a prompt. See that `git push` works.",
            found.errors,
            cause="repository",
        )
    return found.output.partition("\t")[0]


def _push(git: Git, branch: TaskBranch) -> None:
    remote, ref = remote_for(git, branch.base), HEADS + branch.name
    there = _tip_on_remote(git, branch, branch.name)
    if there == branch.head:
        return
    # Only what Fleet itself pushed may be replaced.
    lease = [f"--force-with-lease={ref}:{there}"] if there in branch.facts.pushed else []
    branch.facts.pushed.append(branch.head)
    branch.tree.notes.save()
    pushed = git.attempt(
        *("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", *lease),
        *("--", remote, f"{ref}:{ref}"),
        takes=locks.of_refs(f"refs/remotes/{remote}/{branch.name}"),
    )
    if pushed.code:
        raise _push_failure(branch, remote, pushed)


def _push_failure(branch: TaskBranch, remote: str, pushed: Result) -> Problem:
    output = pushed.output[-child.TAIL_BYTES :] + pushed.errors
    if "\t[rejected]" in pushed.output:
        return Problem(
            f"{branch.name} on {remote} has commits that Fleet did not push. Bring them into "
            f"{branch.tree.path} or delete that branch, then try again.",
            output,
            verdict="blocked",
        )
    if hook_refused(pushed):
        return Problem(
            "The repository's pre-push hook refused the branch. Fix what it reports.",
            output,
            verdict="fix",
            cause="hook",
        )
    return Problem(f"{remote} refused the push: {one_line(pushed.errors)}", output)


def _gh(git: Git, *arguments: str, feed: str = "") -> Result:
    output, errors = (child.Capture(last=child.TAIL_BYTES) for _ in range(2))
    code = child.run(
        ["gh", *arguments],
        cwd=git.path,
        variables=NO_PROMPTS,
        seconds=_NETWORK_SECONDS,
        output=output,
        errors=errors,
        feed=feed.encode(),
    )
    if code is None:
        raise Problem(f"`gh` did not answer in {_NETWORK_SECONDS} s.", str(errors))
    return Result(code, str(output), str(errors))


def _existing_request(git: Git, branch: TaskBranch) -> str | None:
    viewed = _gh(git, "pr", "view", branch.name, "--json", "url,state,headRefOid")
    if viewed.code:
        return None
    request = json.loads(viewed.output)
    # A closed one may belong to an earlier branch of the same name.
    is_ours = request["state"] == "OPEN" or request["headRefOid"] == branch.head
    return str(request["url"]) if is_ours else None


def _create_request(git: Git, branch: TaskBranch, job: Publish) -> str:
    # The pull request that it was stacked on may have been merged, and its branch deleted.
    is_gone = job.target != branch.base and not _tip_on_remote(git, branch, job.target)
    created = _gh(
        git,
        *(
            "pr",
            "create",
            f"--head={branch.name}",
            f"--base={branch.base if is_gone else job.target}",
        ),
        *(f"--title={subject_for(job.authorship)}", "--body-file=-"),
        feed=body_for(job.authorship),
    )
    if created.code or not created.output.strip():
        raise Problem(
            f"{branch.name} is pushed, but `gh pr create` failed: {one_line(created.errors)}",
            created.errors,
        )
    return created.output.split()[-1]
