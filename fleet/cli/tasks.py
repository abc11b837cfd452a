"""`fleet task` and `fleet send`."""

import click

from fleet.cli import completion
from fleet.cli.free_text import TextCommand, read_text
from fleet.cli.options import (
    ID,
    all_option,
    json_option,
    project_client,
    report,
    report_summary,
    task_argument,
)
from fleet.cli.output import say
from fleet.cli.task_input import add, edit
from fleet.cli.task_views import print_list, print_state, print_task

_STATES = ("queued", "running", "done", "failed", "skipped", "cancelled")


@click.group(commands=[add, edit])
def task() -> None:
    """Add, list, show, change and review tasks."""


@task.command("list")
@click.argument("worker", required=False, shell_complete=completion.queues)
@click.option("--state", type=click.Choice(_STATES), help="Only tasks in this state.")
@all_option
@json_option
def list_tasks(worker: str | None, state: str | None) -> None:
    """List tasks, oldest first.

    \b
    Examples:
      fleet task list api --state failed
      fleet task list --json | jq -r '.[].result'
    """
    report(list(project_client().tasks(worker=worker, state=state)), print_list)


@task.command()
@task_argument
@all_option
@json_option
def show(task_id: int) -> None:
    """Show a task's result, attempts, cost and transcript.

    \b
    Example:
      fleet task show 7 --json | jq -r .result
    """
    report(project_client().call("task.show", task=task_id), print_task)


@task.command()
@task_argument
@click.argument("worker", shell_complete=completion.queues)
@all_option
@json_option
def move(task_id: int, worker: str) -> None:
    """Move a task to the queue of another worker or pool.

    \b
    Example:
      fleet task move 7 fixers
    """
    report(
        project_client().call("task.move", task=task_id, worker=worker),
        lambda moved: say(f"Task {moved['id']} is now for {moved['worker'] or moved['pool']}."),
    )


@task.command()
@task_argument
@click.option("--before", metavar="ID", type=ID, help="Just ahead of this task, at its priority.")
@click.option("--first", is_flag=True, help="At the head of its queue.")
@click.option("--last", is_flag=True, help="At the end of its queue.")
@all_option
@json_option
def reorder(task_id: int, before: int | None, first: bool, last: bool) -> None:
    """Give a queued task another place in its queue.

    \b
    Examples:
      fleet task reorder 9 --first
      fleet task reorder 9 --before 7
    """
    if first + last + (before is not None) != 1:
        raise click.UsageError("Give one of --before ID, --first and --last.")
    client = project_client()
    where = "first" if first else "last" if last else f"just ahead of task {before}"
    if first:
        found = client.call("task.show", task=task_id)
        queue = f"{found['project']}:{found['pool'] or found['worker']}"
        head = client.call("task.queue", worker=queue, limit=1)
        before = head[0]["id"] if head else None
    report(
        client.call("task.reorder", task=task_id, before=before),
        lambda _: say(f"Task {task_id} is now {where} in its queue."),
    )


@task.command(cls=TextCommand)
@task_argument
@click.argument("text")
@all_option
@json_option
def revise(task_id: int, text: str) -> None:
    """Ask for changes to a task's branch, in the conversation that wrote it.

    TEXT `-` reads standard input.

    \b
    Example:
      fleet task revise 7 "Keep the old name as an alias"
    """
    revised = project_client().call("task.revise", task=task_id, text=read_text(text, "message"))
    report(revised, print_state)


@task.command()
@task_argument
@click.option("--force", is_flag=True, help="Even if work is lost that exists nowhere else.")
@all_option
@json_option
def discard(task_id: int, force: bool) -> None:
    """Drop a task's branch and worktree. Tasks that come after it are held for you.

    \b
    Example:
      fleet task discard 7
    """
    report(
        project_client().call("task.discard", task=task_id, force=force),
        lambda discarded: say(f"Discarded the work of task {discarded['id']}."),
    )


def _add_change(verb: str, description: str) -> None:
    @task.command(verb, help=f"{description}\n\n\b\nExample:\n  fleet task {verb} 7")
    @task_argument
    @all_option
    @json_option
    def change(task_id: int) -> None:
        report(project_client().call(f"task.{verb}", task=task_id), print_state)


_add_change("retry", "Queue a failed, skipped or cancelled task again.")
_add_change("skip", "Pass over a task, so that its queue goes on.")
_add_change("cancel", "Drop a queued task, or interrupt a running one.")


@click.command(cls=TextCommand)
@click.argument("worker", shell_complete=completion.workers)
@click.argument("text")
@all_option
@json_option
def send(worker: str, text: str) -> None:
    """Speak to a worker now, even in the middle of a task.

    TEXT `-` reads standard input.

    \b
    Example:
      fleet send api "Leave the public interface as it is"
    """
    sent = project_client().call("send", worker=worker, text=read_text(text, "message"))
    report_summary(sent)
