"""How tasks are shown to a person."""

from collections.abc import Iterator

from fleet.cli.logs import print_event
from fleet.cli.output import STATE_COLOURS, Painted, dollars, duration, indented, local_time, say
from fleet.cli.table import print_table
from fleet.client.connection import Record
from fleet.core.text import counted, one_line

_LANDINGS = {
    "review": "awaits review",
    "landed": "landed",
    "unchanged": "changed nothing",
    "discarded": "discarded",
}


def print_state(found: Record) -> None:
    waits = found["waitsFor"] and f" Waits for: {one_line(found['waitsFor'], 1000)}"
    say(f"Task {found['id']} is ", _state(found), f".{waits or ''}")


def print_result(found: Record, titled: bool) -> None:
    """What a task came to. Untitled, it is the bare result, for a script to keep."""
    result = found["result"] if found["state"] == "done" else None
    if titled:
        title = Painted(f"Task {found['id']} ", bold=True)
        say(title, _state(found), f": {one_line(found['text'], 60)}")
    if result:
        say(indented(result.rstrip()) if titled else result)


def whereabouts(found: Record) -> str:
    """What a task waits for, or what became of its work."""
    if found["mergePlace"]:
        place = found["mergePlace"]
        return "landing" if place == 1 else f"number {place} in the merge queue"
    if found["waitsFor"] == "its time":
        return local_time(found["at"]) + (", and repeats" if found["cron"] else "")
    where = found["waitsFor"] or found["url"] or _LANDINGS.get(found["landing"], "")
    return one_line(where, 1000)


def describe_work(found: Record) -> str | None:
    """A task's branch, its size and its fate, on one line."""
    if found["landing"] == "unchanged":
        return "No file was changed."
    place = f" in the clone {one_line(found['checkout'] or '', 1000)}" if found["source"] else ""
    if found["landing"] == "landed":
        return f"Landed on {found['base']}{place}{_sized(found)}."
    if found["url"]:
        return f"Pull request {found['url']} from {found['branch']}{_sized(found)}."
    return f"Branch {found['branch']}{place}{_sized(found)}." if found["branch"] else None


def _sized(found: Record) -> str:
    size = _size(found)
    return size and f" ({counted(found['diff']['files'], 'file')}, {size})"


def _size(found: Record) -> str:
    diff = found["diff"]
    return f"+{diff['insertions']:,} -{diff['deletions']:,}" if diff and diff["files"] else ""


def print_list(tasks: list[Record]) -> None:
    if not tasks:
        say("No tasks.")
        return
    several = len({found["project"] for found in tasks}) > 1
    print_table(
        ["ID", "PROJECT", "WORKER", "STATE", "COST", "BRANCH", "DIFF", "NOTE", "TEXT"],
        (
            [
                str(found["id"]),
                found["project"] if several else "",
                _queue(found),
                _state(found),
                _cost(found) if found["attempts"] else "",
                "" if found["landing"] not in (None, "review") else found["branch"] or "",
                _size(found),
                one_line(("Waits for: " if found["waitsFor"] else "") + whereabouts(found), 60),
                found["text"],
            ]
            for found in tasks
        ),
        right={"ID", "COST"},
        optional={"PROJECT", "BRANCH", "DIFF", "NOTE"},
    )


def _queue(found: Record) -> str:
    return str(found["worker"] or found["pool"])


def _state(found: Record) -> Painted:
    return Painted(found["state"], STATE_COLOURS.get(found["state"]))


def _cost(record: Record) -> str:
    return dollars(record["costUsd"], record["costComplete"])


def print_task(found: Record) -> None:
    title = Painted(f"Task {found['id']}", bold=True)
    say(title, f" for {_queue(found)} in {found['project']}: ", _state(found), f", {_cost(found)}")
    for label, value in _facts(found):
        if value:
            say(f"  {label:11}{one_line(str(value), 1000)}")
    for heading, text in (
        ("Text", found["text"]),
        ("Result", found["result"]),
        ("Error", found["error"]),
        ("Check output", found["checkOutput"]),
        ("Commits", "\n".join(found["commits"])),
    ):
        if text:
            _heading(heading)
            say(indented(text.rstrip()))
    if found["attemptLog"]:
        _heading("Attempts")
        print_table(
            ["WORKER", "MODEL", "PAID BY", "TOOK", "COST", "OUTCOME"],
            map(_attempt_row, found["attemptLog"]),
            right={"TOOK", "COST"},
        )
    if found["transcript"]:
        _heading("Transcript")
        for event in found["transcript"]:
            print_event(event)


def _facts(found: Record) -> Iterator[tuple[str, object]]:
    verdict = {True: " (passed)", False: " (failed)", None: ""}[found["checkPassed"]]
    yield "Waits for" if found["waitsFor"] else "Now", whereabouts(found)
    yield "Name", found["name"]
    yield "Priority", found["priority"]
    yield "After", ", ".join(map(str, found["after"]))
    yield "At", found["at"] and local_time(found["at"])
    yield "Repeats", found["cron"]
    yield "Check", found["check"] and found["check"] + verdict
    yield "Branch", found["branch"] and found["branch"] + _sized(found)
    yield "Base", found["base"]
    yield "Source", found["source"]
    yield "Checkout", found["source"] and found["checkout"]
    yield "Worktree", found["worktree"]


def _heading(text: str) -> None:
    say()
    say(Painted(text, bold=True))


def _attempt_row(attempt: Record) -> list[str]:
    return [
        attempt["worker"],
        attempt["model"] or "default",
        attempt["payer"],
        duration(attempt["finishedAt"] - attempt["startedAt"]) if attempt["finishedAt"] else "",
        _cost(attempt),
        ": ".join(part for part in (attempt["outcome"] or "running", attempt["error"]) if part),
    ]
