"""After a turn: bring whatever claude left in the worktree onto the task's branch, and check it."""

from contextlib import suppress

from fleet.core.jobs import Authorship, Finish, Report, Setup
from fleet.git import child, left_apart
from fleet.git.command import Git, Result, terminated
from fleet.git.history import body_for, subject_for
from fleet.git.layout import HEADS, find_repository
from fleet.git.markers import refuse_markers
from fleet.git.problem import Problem, listed
from fleet.git.shell import Shell
from fleet.git.status import Status, read_status
from fleet.git.task_branch import TaskBranch

_UNBORN = "(initial)"


def finish(job: Finish) -> Report:
    if job.workspace:
        branch = TaskBranch(job.workspace)
        return branch.report(lambda: _finish(branch, job))
    if job.check:
        repository = find_repository(job.cwd)
        checkout = repository.checkout if repository else None
        Shell(job.cwd, job.authorship.task, None, checkout).check(job.check)
    return Report(verdict="ok")


def _finish(branch: TaskBranch, job: Finish) -> Report:
    branch.facts.task = job.authorship.task
    branch.open(job.setup)
    _conclude_unfinished(branch)
    git = branch.tree.git
    status = read_status(git)
    if status.branch != branch.name or status.head == _UNBORN:
        _return_to_branch(branch, status)
        status = read_status(git)
    branch.head = status.head
    branch.find_start()
    has_leftovers = _stage(branch, status)
    conflict = branch.facts.conflict
    refuse_markers(git, branch.start, conflict.paths if conflict else ())
    if has_leftovers:
        _commit(branch, job.authorship, job.setup.seconds)
    branch.tidy(job.authorship)
    if job.check and (branch.commits or job.checks_unchanged):
        branch.check(job.check)
    branch.tree.litter.sweep()
    apart = left_apart.account_for(branch, job.written)
    if not branch.commits:
        return Report(verdict="unchanged", summary="The task changed nothing.", left_apart=apart)
    return Report(verdict="ok", left_apart=apart)


def save_leftovers(branch: TaskBranch, authorship: Authorship) -> None:
    """Commit unfinished work as it is. What cannot be committed stays in the worktree."""
    if not branch.tree.is_present or branch.facts.half_made:
        return
    git = branch.tree.git
    branch.tree.litter.sweep()
    status = read_status(git)
    if status.branch == branch.name and not git.unfinished():
        with suppress(Problem):
            if _stage(branch, status):
                _commit(branch, authorship, Setup().seconds)
        branch.head = git("rev-parse", "HEAD")
        branch.find_start()


def _conclude_unfinished(branch: TaskBranch) -> None:
    """Carry a rebase, a merge or the like to its end, as far as its conflicts are resolved."""
    git = branch.tree.git
    while operation := git.unfinished():
        if operation == "bisect":
            git("bisect", "reset")
            continue
        status = read_status(git)
        _stage(branch, status)
        refuse_markers(git, "HEAD")
        result = git.attempt(operation, "--continue")
        if result.code:
            after = read_status(git)
            if (after.head, git.unfinished()) != (status.head, operation):
                continue
            # A step that stops on a new conflict need not have made a commit.
            _stage(branch, after)
            refuse_markers(git, "HEAD")
            if branch.tree.work_in(after.changes) or git.attempt(operation, "--skip").code:
                raise Problem(
                    f"A `git {operation}` is unfinished and cannot go on. Finish or abort it.",
                    result.output[-child.TAIL_BYTES :] + result.errors,
                    verdict="fix",
                    cause="conflict",
                )


def _return_to_branch(branch: TaskBranch, status: Status) -> None:
    """HEAD has left the task's branch. Put it back, with the work of both."""
    git, history = branch.tree.git, branch.history
    tip = git.tip(branch.name) or branch.start
    shared = [branch.start, *filter(None, [branch.base_tip])]
    target = head = status.head
    if head == _UNBORN:
        git("update-ref", HEADS + branch.name, tip)
        git("symbolic-ref", "HEAD", HEADS + branch.name)
        return
    if history.commits(tip, head, *shared) or git.holds(tip, head):
        target = tip
        if history.commits(head, tip, *shared):
            merge = history.merge(tip, head)
            if not merge.clean:
                raise _off_branch(branch, merge.messages)
            target = history.join([tip, head], merge.tree, "Merge\n")
    with child.uninterrupted():
        switched = git.attempt("checkout", "--quiet", "-B", branch.name, target, "--")
    if switched.code:
        raise _off_branch(branch, switched.errors)


def _off_branch(branch: TaskBranch, output: str) -> Problem:
    return Problem(
        f"The worktree is not on the branch {branch.name}, and the two differ in the same files. "
        f"Switch back to {branch.name} and bring all of your work there.",
        output,
        verdict="fix",
        cause="conflict",
    )


def _stage(branch: TaskBranch, status: Status) -> bool:
    """Stage all work and nothing else. Return whether there is any."""
    git = branch.tree.git
    work = branch.tree.work_in(status.changes)
    if nested := [change.path for change in work if change.path.endswith("/")]:
        raise Problem(
            f"Git cannot commit {listed(nested)}, which has a .git of its own. Delete that .git "
            "if the files belong to the project; otherwise delete or ignore the folder.",
            verdict="fix",
        )
    if edited := [change.path for change in work if change.edited_inside]:
        raise Problem(
            f"Edits inside the submodule {listed(edited)} cannot be committed to this repository. "
            "Undo them, or commit and push them in the submodule.",
            verdict="fix",
        )
    unwanted = (c.path for c in status.changes if c.staged and branch.tree.is_furnishing(c.path))
    git.on_paths("reset", "--quiet", "HEAD", paths=unwanted)
    if deleted := [change.path for change in work if change.deleted]:
        git("update-index", "--force-remove", "-z", "--stdin", feed=terminated(deleted))
    if changed := [change.path for change in work if change.unstaged and not change.deleted]:
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        git("update-index", *options, feed=terminated(changed))
    return bool(work)


def _commit(branch: TaskBranch, authorship: Authorship, seconds: float) -> None:
    git, litter = branch.tree.git, branch.tree.litter
    subject, commits = subject_for(authorship), branch.commits
    # A later round completes Fleet's own commit, or one that failed its check would land.
    amends = commits and commits[-1].subject == subject and not branch.facts.conflict
    with litter.expected(untracked_only=True):
        result = git.attempt(
            # Staged changes may cancel out. `tidy` drops the empty commit.
            *("commit", "--quiet", "--allow-empty", "--cleanup=whitespace"),
            *(("--amend", "--no-edit") if amends else ("--file=-",)),
            feed=f"{subject}\n\n{body_for(authorship)}",
            seconds=seconds,
        )
    if result.code:
        litter.sweep()
        raise _commit_failure(git, result)
    # Now what the hooks did to tracked files can go too, with the check's litter.
    with litter.expected():
        branch.head = git("rev-parse", "HEAD")


def _commit_failure(git: Git, result: Result) -> Problem:
    if result.code == 1:
        return Problem(
            "A git hook of the repository refused the commit. Fix what it reports. If it objects "
            "to the message, commit the work yourself with a message that it accepts.",
            result.errors,
            verdict="fix",
            cause="hook",
        )
    git.require_identity()
    return git.failure("commit", result)
