"""Work of claude's that the task's branch does not hold, and that would be lost unseen."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from fleet.git.command import fields, terminated
from fleet.git.layout import Repository
from fleet.git.notes import notes_folder
from fleet.git.problem import listed
from fleet.git.status import read_status
from fleet.git.task_branch import TaskBranch


def account_for(branch: TaskBranch, written: Sequence[str]) -> str:
    """What to tell the user of it, if anything."""
    return " ".join(filter(None, [_in_other_worktrees(branch), _ignored(branch, written)]))


def copies_of_ignored(repository: Repository) -> Path:
    return notes_folder(repository) / ".ignored"


def _in_other_worktrees(branch: TaskBranch) -> str:
    paths = []
    for tree in branch.tree.offshoots():
        if tree.is_present:
            status = read_status(tree.git)
            if tree.work_in(status.changes) or tree.adds_to(branch.head, status.head):
                paths.append(tree.path)
    return f"Claude left work in {listed(paths)} that is not on {branch.name}." if paths else ""


def _ignored(branch: TaskBranch, written: Sequence[str]) -> str:
    """Files that git ignores go with the worktree, so those that claude wrote are copied out."""
    tree = branch.tree
    whole = (os.path.realpath(os.path.join(tree.cwd, path)) for path in written)
    inside = [os.path.relpath(path, tree.path) for path in whole if os.path.isfile(path)]
    if not (inside := [path for path in inside if not path.startswith("../")]):
        return ""
    paths = fields(
        tree.git.attempt("check-ignore", "-z", "--stdin", feed=terminated(inside)).output
    )
    kept = copies_of_ignored(tree.users.repository) / os.path.basename(tree.path)
    for path in paths:
        (kept / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(os.path.join(tree.path, path), kept / path)
    if not paths:
        return ""
    return (
        f"Claude wrote {listed(paths)}, which git ignores: {branch.name} may not work without "
        f"that. There is a copy in {kept}."
    )
