"""The rows of workers and pools."""

from collections.abc import Sequence

from fleet.console.cells import Line, fit, line_width, width_of
from fleet.console.mirror import Mirror, Record
from fleet.console.theme import worker_style
from fleet.console.words import duration, time_of_day
from fleet.core.text import one_line

_LOOKS = {
    "pending": ("◌", "faint"),
    "running": ("●", "good"),
    "checking": ("◐", "busy"),
    "idle": ("○", "faint"),
    "error": ("!", "bad"),
}
_STATUS_WIDTH = 8
_WIDTH_FOR_TIMES = 60
_WIDTH_FOR_COSTS = 110


def roster_lines(
    mirror: Mirror, names: Sequence[str], width: int, folded: set[str] | None = None
) -> list[Line]:
    """A row for each name, in columns that line up."""
    labels = {name: _label(mirror, name, folded) for name in names}
    name_width = min(max(map(width_of, labels.values())), max(width // 4, 6))
    count_width = max(len(_progress(mirror, name)) for name in names)
    # The inbox is fresher than the workers' records.
    asks = {
        entry["worker"]: entry
        for entry in reversed(mirror.inbox.values())
        if entry["kind"] in ("permission", "question") and not entry.get("parked")
    }
    lines = []
    for name in names:
        worker = mirror.workers.get(name)
        if worker is None:
            mark, status, style = "▸" if folded and name in folded else "▾", "POOL", "strong"
            doing = _pool_summary(mirror, name)
        else:
            (mark, style), status = _LOOKS[worker["status"]], worker["status"].upper()
            doing = style if worker["status"] in ("idle", "error") else "plain", _doing(worker)
            entry = asks.get(name) or mirror.inbox.get(worker["request"])
            if entry and worker["status"] != "error" and not entry.get("parked"):
                mark, style, doing = "?", "attention", ("attention", entry["summary"])
            elif worker["paused"] and worker["status"] != "error":
                mark, style = "‖", "attention"
            if not mirror.link.connected:
                # It may have been stopped, or may be working on.
                mark, status, style, doing = "·", "UNKNOWN", "faint", ("faint", doing[1])
        line: Line = [
            (style, f"{mark} "),
            (
                worker_style(name, worker["color"] if worker else None),
                fit(labels[name], name_width) + "  ",
            ),
            (style, status.ljust(_STATUS_WIDTH) + " "),
            ("plain", _progress(mirror, name).rjust(count_width) + "  "),
        ]
        room = width - line_width(line)
        tail = _tail(mirror, worker, width, room) if worker else []
        lines.append(
            [*line, (doing[0], fit(one_line(doing[1], width), room - line_width(tail))), *tail]
        )
    return lines


def _label(mirror: Mirror, name: str, folded: set[str] | None) -> str:
    """In the main view, which alone has `folded`, teammates hang from their lead."""
    lead = mirror.workers.get(name, {}).get("lead")
    if folded is None or lead not in mirror.workers:
        hidden = len(mirror.team_of(name)) if folded and name in folded else 0
        return one_line(name) + (f" +{hidden}" if hidden else "")
    twig = "└" if mirror.team_of(lead)[-1:] == [name] else "├"
    return f"{twig} {one_line(name.rpartition('.')[2])}"


def _tail(mirror: Mirror, worker: Record, width: int, room: int) -> Line:
    if width < _WIDTH_FOR_TIMES:
        return []
    tail: Line = []
    if branch := one_line(worker["branch"] or ""):
        most = max(room * 2 // 7, 2)
        branch = branch if width_of(branch) <= most else branch.removeprefix("fleet/")
        tail.append(("branch", "  " + fit(branch, most).rstrip()))
    if width >= _WIDTH_FOR_COSTS:
        tail.append(("faint", f"${worker['costUsd']:,.2f}".rjust(9)))
    return [*tail, ("faint", "  " + duration(mirror.clock.seconds() * 1000 - worker["since"]))]


def _progress(mirror: Mirror, name: str) -> str:
    worker = mirror.workers.get(name)
    return f"{worker['taskIndex']}/{worker['totalTasks']}" if worker else ""


def _pool_summary(mirror: Mirror, name: str) -> tuple[str, str]:
    pool = mirror.pools[name]
    members = [mirror.workers[member] for member in pool["workers"]]
    busy = sum(member["status"] in ("running", "checking") for member in members)
    waiting = sum(member["request"] is not None for member in members)
    paused = sum(member["paused"] for member in members)
    parts = [f"{pool['queued']:,} queued", f"{busy} of {len(members)} busy"]
    parts += [
        f"{count} {what}" for count, what in ((waiting, "for you"), (paused, "paused")) if count
    ]
    return "attention" if waiting else "plain", " · ".join(parts)


def _doing(worker: Record) -> str:
    task, note = worker["currentTask"], worker["note"]
    if worker["resumesAt"]:
        return f"Resumes at {time_of_day(worker['resumesAt'])}. {note or ''}"
    if worker["status"] == "running":
        return str(task or note or "")
    if worker["status"] == "idle":
        rest = next(
            (f"({why})" for why in ("stopped", "paused") if worker[why]), "(no pending tasks)"
        )
        return f"{'Interactive. ' if worker['interactive'] else ''}{note or rest}"
    return str(note or task or "")
