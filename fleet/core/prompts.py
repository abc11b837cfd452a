"""What Fleet says to claude in its own voice."""

import re
from collections.abc import Mapping, Sequence

from fleet.core.jobs import Report
from fleet.core.records import Task
from fleet.core.text import one_line, shorten

_BRIEFING_CHARACTERS = 100_000
_BRIEFED_TASKS = 200
_NOTICE_CHARACTERS = 8000
_LANDINGS = {
    "landed": "its branch has landed",
    "review": "its branch awaits the user's review",
    "unchanged": "it changed no file",
    "discarded": "its branch was discarded",
}


def prompt_for(task: Task, prerequisites: Sequence[Task], *, has_moved: bool = False) -> str:
    """A first attempt at a task that comes after no other gets its text and nothing else."""
    # On a node, each attempt has a worktree of its own.
    has_moved = has_moved or bool(task.errand and task.session_id and task.attempts == 1)
    if task.feedback and task.session_id and not (task.interruption or has_moved):
        return task.feedback
    briefing = task.errand.briefing if task.errand else briefing_on(prerequisites)
    # The task is repeated because a conversation that was cut off early may not hold it.
    parts = [task.text, briefing, task.feedback, task.answers]
    if has_moved and task.workspace:
        parts.append(
            f"This task has a new worktree, {task.workspace.cwd}. Work only there: the folders "
            "of your earlier tasks are gone or closed."
        )
    if task.interruption:
        parts.insert(
            0,
            f"Your work on the task below was interrupted ({task.interruption}). Some of it may "
            "be done, and a command that was running may or may not have taken effect. Check "
            "what state things are in, then finish the task.",
        )
    return "\n\n".join(part for part in parts if part)


def feedback_for(report: Report) -> str:
    parts = ["Your task is not done yet.", report.summary]
    if report.cause != "conflict":
        parts.append("Fix the cause, without weakening or bypassing what found it.")
    text = " ".join(parts)
    return f"{text}\n\n<output>\n{report.output}\n</output>" if report.output.strip() else text


def message_from(sender: str, text: str) -> str:
    return f'<message from="{sender}">\n{_unable_to_close(text)}\n</message>'


def sender_of(message: str) -> str | None:
    found = re.match(r'<message from="([^"]+)">', message)
    return found[1] if found else None


def idle_notice(member: str, task: Task, trouble: str | None = None) -> str:
    ending = f"{task.state} ({_LANDINGS[task.landing]})" if task.landing else task.state
    said = task.result if task.state == "done" else task.error
    lines = [f"Task {task.id} of {member} is {ending}. It was: {one_line(task.text, 200)}"]
    if task.workspace and task.landing != "unchanged":
        lines.append(f"Branch: {task.workspace.branch}")
    if trouble:
        lines.append(f"{member} cannot work, and the user has been told: {one_line(trouble, 1000)}")
    elif said:
        lines.append(f"{member} reports:\n{shorten(said, _NOTICE_CHARACTERS)}")
    body = _unable_to_close("\n".join(lines))
    return f'<notice about="{member}">\n{body}\n</notice>'


def _unable_to_close(text: str) -> str:
    """So that no agent can pass its words off as another's."""
    return re.sub(r"<(?=\s*/?\s*(?:message|notice)\b)", "&lt;", text, flags=re.IGNORECASE)


def late_answer(asked: str, action: str, text: str | None, answers: Mapping[str, str]) -> str:
    if action == "answer":
        return "\n".join(f'You asked "{q}" The user has answered: {a}' for q, a in answers.items())
    if action == "deny":
        return f"The user has declined this: {one_line(asked, 1000)}. {text or ''}".strip()
    return (
        f"This call seemed rejected only because the user was away: {one_line(asked, 1000)}. "
        "They have now allowed it. "
        "Make it again, with exactly the same input."
    )


def prompt_after_unchecked_calls(task: Task, calls: list[str]) -> str:
    listed = "".join(f"- {one_line(call)}\n" for call in calls)
    return (
        f"Auto mode could not check these calls, so they did not run:\n{listed}"
        "Such calls now go to the user for approval. Make the ones that you still need again, "
        f"then finish the task.\n\n{task.feedback or task.text}"
    )


def briefing_on(prerequisites: Sequence[Task]) -> str | None:
    if not prerequisites:
        return None
    told = prerequisites[:_BRIEFED_TASKS]
    parts = [_account_of(task, _BRIEFING_CHARACTERS // len(told)) for task in told]
    if untold := len(prerequisites) - len(told):
        parts.append(f"And {untold} more.")
    return "\n".join(["This task comes after the following, which are done.", *parts])


def _account_of(task: Task, characters: int) -> str:
    lines = [f'<task id="{task.id}">', f"Asked: {one_line(task.text, 300)}"]
    if (workspace := task.workspace) and task.landing != "unchanged":
        where = f"landed on {workspace.base}" if task.landing == "landed" else "not landed yet"
        lines.append(f"Branch: {workspace.branch} in {workspace.checkout}, {where}")
        lines += [f"Commit: {commit}" for commit in workspace.commits[-20:]]
    return "\n".join([*lines, f"Result: {shorten(task.result or '', characters)}", "</task>"])
