"""The commands that say what a task is: `fleet task add` and `fleet task edit`."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import click

from fleet.cli import completion
from fleet.cli.free_text import TextCommand, read_text
from fleet.cli.options import (
    ID,
    all_option,
    json_option,
    listed,
    project_client,
    report,
    task_argument,
    wants_json,
)
from fleet.cli.output import say, say_json, warn
from fleet.cli.task_views import print_result, print_state
from fleet.cli.waiting import finish, timeout_option, wait_in_view
from fleet.client.connection import Client, Record
from fleet.core.errors import FleetError, UsageError

_MOST_PRIORITY = 10**9


def each_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--jsonl", is_flag=True, help="Read task objects from FILE, whatever its name."
    )(command)
    return click.option(
        "--each",
        metavar="FILE",
        help="In place of TEXT: a task a line, or a task object a line in a .jsonl file.",
    )(command)


def check_source(text: str | None, each: str | None, jsonl: bool) -> None:
    if (text is None) == (each is None):
        has_worker = "worker" in click.get_current_context().params
        hint = " The worker's name comes first." if has_worker and text is None else ""
        raise click.UsageError("Give either TEXT or --each FILE." + hint)
    if jsonl and each is None:
        raise click.UsageError("--jsonl needs --each.")


def _field_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--at", metavar="TIME", help="Not before 21:30, 2031-05-17T21:30 or +30m."),
        click.option("--base", metavar="BRANCH", help="Start from this branch, and land on it."),
        click.option("--check", metavar="CMD", help="Must exit 0 before the task is done."),
        click.option(
            "--priority",
            metavar="N",
            type=click.IntRange(-_MOST_PRIORITY, _MOST_PRIORITY),
            help="Higher goes first; 0 by default.",
        ),
        click.option(
            "--after", metavar="A,B", multiple=True, help="Wait for these tasks, by id or name."
        ),
    ):
        command = option(command)
    return command


def _fields(given: Record) -> Record:
    """The options that were given, as the daemon takes them."""
    fields = {name: value for name, value in given.items() if value not in (None, ())}
    if "after" in fields:
        fields["after"] = [ID(word) if _is_id(word) else word for word in listed(fields["after"])]
    if fields.get("at"):
        from fleet.cli.times import read_time

        fields["at"] = read_time(fields["at"], time.time())
    return fields


def _is_id(word: str) -> bool:
    return word.isascii() and word.isdigit()


@click.command(cls=TextCommand)
@click.argument("worker", shell_complete=completion.queues)
@click.argument("text", required=False)
@each_options
@click.option("--name", help="What --after calls it. A name that exists is not added again.")
@_field_options
@click.option("--cron", metavar="EXPR", help='Repeat on a schedule, such as "0 3 * * 1-5".')
@click.option("--wait", is_flag=True, help="Wait, print the result, and exit as `fleet wait` does.")
@timeout_option
@all_option
@json_option
def add(
    worker: str,
    text: str | None,
    each: str | None,
    jsonl: bool,
    wait: bool,
    timeout: float | None,
    **given: Any,
) -> None:
    """Queue a task for a worker or a pool, and print its id once it is on disk.

    TEXT reaches claude exactly as given; `-` reads it, or FILE, from standard input. If TEXT is the
    name of one of the options below, put `--` before it.

    \b
    Examples:
      fleet task add api "Fix the login redirect"
      fleet task add api - < plan.md
      fleet task add api "Which tests are flaky?" --wait > answer.md
      fleet task add fixers "Document both" --after 7,8 --at 21:30
      fleet task add fixers --each backlog.txt --check "make test"
    """
    check_source(text, each, jsonl)
    if timeout is not None and not wait:
        raise click.UsageError("--timeout needs --wait.")
    fields = _fields(given)
    _check_new(fields, several=each is not None)
    client = project_client()
    if each is not None:
        ids = _add_each(client, worker, each, jsonl, fields, quietly=wait)
    else:
        fields["text"] = read_text(text or "", "task")
        ids = client.call("task.add", worker=worker, tasks=[fields])["ids"]
        if not wait:
            report({"id": ids[0]}, lambda added: say(str(added["id"])))
    if wait:
        _wait_for_results(client, ids, timeout, several=each is not None)


def _check_new(fields: Record, several: bool) -> None:
    for option in ("after", "at", "name", "base", "cron"):
        # Most likely a shell variable that is not set.
        if not fields.get(option, True):
            raise UsageError(f"--{option} is empty.")
    if several and "name" in fields:
        raise UsageError('--name names one task. In a .jsonl file, each line can have a "name".')
    if _is_id(fields.get("name", "")):
        raise UsageError("A name of digits alone would be taken for an id. Add a letter.")


def _add_each(
    client: Client, worker: str, path: str, jsonl: bool, shared: Record, quietly: bool
) -> list[int]:
    from fleet.cli.backlog import Backlog

    ids: list[int] = []
    try:
        for task_id in Backlog(path, jsonl, shared).add(client, worker):
            ids.append(task_id)
    finally:
        # Only now, so that a reader that leaves early cannot cut the list short.
        if ids and not quietly:
            report({"ids": ids}, lambda _: say("\n".join(map(str, ids))))
    return ids


def _wait_for_results(client: Client, ids: list[int], timeout: float | None, several: bool) -> None:
    warn(f"Waiting for {len(ids):,} tasks." if len(ids) > 1 else f"Waiting for task {ids[0]}.")
    outcome = wait_in_view(client, ids, timeout)
    if several:
        wanted = set(ids)
        tasks = [found for found in client.tasks(since=min(ids) - 1) if found["id"] in wanted]
    else:
        tasks = [client.call("task.show", task=ids[0])]
    if wants_json():
        say_json(tasks if several else tasks[0])
    else:
        for found in tasks:
            print_result(found, titled=several)
    finish(outcome)


@click.command()
@task_argument
@click.option("--text", metavar="TEXT", help="The new text; `-` reads standard input.")
@_field_options
@all_option
@json_option
def edit(task_id: int, **given: Any) -> None:
    """Change a queued or failed task.

    With no option, its text opens in $VISUAL or $EDITOR. An empty --after, --check or --at clears
    it.

    \b
    Examples:
      fleet task edit 7
      fleet task edit 7 --priority 5 --after ""
    """
    client, fields = project_client(), _fields(given)
    if not fields:
        report(_edit_in_editor(client, task_id), print_state)
        return
    if "text" in fields:
        fields["text"] = read_text(fields["text"], "task")
    if fields.get("at") == "":
        fields["at"] = 0
    report(client.call("task.edit", task=task_id, **fields), print_state)


def _edit_in_editor(client: Client, task_id: int) -> Record:
    import tempfile

    from fleet.core.limits import check_text

    found: Record = client.call("task.show", task=task_id)
    if found["state"] not in ("queued", "failed"):
        raise UsageError(f"Task {task_id} is {found['state']}, so it is too late to edit it.")
    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise UsageError("Give an option such as --text, or set $EDITOR.")
    descriptor, path = tempfile.mkstemp(prefix=f"fleet-task-{task_id}-", suffix=".md")
    with open(descriptor, "wb") as draft:
        draft.write(f"{found['text']}\n".encode())
    try:
        click.edit(filename=path)
        with open(path, encoding="utf-8-sig", errors="surrogateescape", newline="") as saved:
            text = saved.read().removesuffix("\n")
        if text != found["text"]:
            check_text(text)
            found = client.call("task.edit", task=task_id, text=text)
    except (FleetError, click.ClickException) as error:
        raise FleetError(f"{error}\nThe task is as it was, and your text is in {path}.") from None
    os.unlink(path)
    return found
