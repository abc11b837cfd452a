"""`--each`: a file of tasks, checked as a whole and then sent in pieces."""

import io
import json
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NoReturn

import msgspec

from fleet.cli.output import warn
from fleet.cli.times import read_time
from fleet.client.connection import Client, Record
from fleet.config.problems import Place
from fleet.config.reading import parse_json
from fleet.config.shape import TaskLine
from fleet.core.cron import next_time
from fleet.core.errors import FleetError, UsageError
from fleet.core.limits import MAX_LINE_BYTES, check_text
from fleet.core.text import counted, shorten

_CHUNK_TASKS = 500
_CHUNK_BYTES = MAX_LINE_BYTES // 8
_MOST_PROBLEMS_SHOWN = 20
_LIST = re.compile(r"""\s*\[\s*(["{].*[]{,"]\s*)?""")
_OBJECT = re.compile(r'\s*\{\s*$|\s*\{.*"text"\s*:.*\}\s*$')
_ONE_A_LINE = "Write an object a line, in a .jsonl file or with --jsonl."
_MARKUP = re.compile(r"#+\s|[-=*_]{3,}\s*$|```|\s*[-*+] \[[xX]\]|\s+\S")
_NO_TASK = "each line is a task, so remove headings, rules and ticked items, and join wrapped lines"


@dataclass
class Line:
    number: int
    task: Record


class Backlog:
    """`shared` has the fields that the command's options give to every task."""

    def __init__(self, path: str, jsonl: bool, shared: Record) -> None:
        self._file = "standard input" if path == "-" else path
        self._problems = Place(self._file)
        self._now = time.time()
        self._named: dict[str, int] = {}
        self.lines: list[Line] = []
        objects = jsonl or path.lower().endswith((".jsonl", ".ndjson"))
        is_markdown = path.lower().endswith((".md", ".markdown"))
        for number, text in enumerate(_read_lines(path), 1):
            if not self.lines and (_LIST.fullmatch(text) or (_OBJECT.match(text) and not objects)):
                raise UsageError(f"{self._file} looks like JSON. {_ONE_A_LINE}")
            if is_markdown and _MARKUP.match(text):
                self.place(number).report(_NO_TASK)
            elif text.strip() and (task := self._task(number, text, objects)):
                after = [*shared.get("after", ()), *task.get("after", ())]
                self._append(Line(number, {**shared, **task, "after": after}))
        self._check_cycles()
        self.raise_problems()
        if not self.lines:
            raise UsageError(f"There is no task in {self._file}.")

    def place(self, number: int) -> Place:
        return self._problems.in_file(f"{self._file}, line {number}")

    def raise_problems(self) -> None:
        self._problems.raise_problems("The list of tasks", _MOST_PROBLEMS_SHOWN)

    def add(self, client: Client, worker: str) -> Iterator[int]:
        """Queue the tasks, and yield each id once it is on disk."""
        self._check_outside_prerequisites(client)
        for chunk in self._chunks():
            try:
                added = client.call("task.add", worker=worker, tasks=[line.task for line in chunk])
            except FleetError as error:
                self._fail_at(chunk[0], error)
            yield from added["ids"]

    def _task(self, number: int, text: str, is_object: bool) -> Record | None:
        place = self.place(number)
        if "\0" in text or not _is_utf8(text):
            place.report("this is not UTF-8 text; save the file as UTF-8")
            return None
        given = parse_json(text, place, TaskLine) if is_object else TaskLine(text=text)
        if given is None or place.has_problems:
            return None
        task: Record = msgspec.to_builtins(given)
        try:
            check_text(given.text)
            if isinstance(given.at, str):
                task["at"] = read_time(given.at, self._now)
            elif given.at and given.at < self._now * 1000:
                raise UsageError('"at" is in the past. As a number, it counts milliseconds.')
            if given.cron:
                next_time(given.cron, int(self._now * 1000))
        except UsageError as error:
            place.report(str(error))
        return task

    def _append(self, line: Line) -> None:
        if name := line.task.get("name"):
            first = self._named.setdefault(name, len(self.lines))
            if first < len(self.lines):
                self.place(line.number).report(
                    f"line {self.lines[first].number} already has the name {name!r}"
                )
        self.lines.append(line)

    def _prerequisites(self, line: Line) -> list[int]:
        """The indexes of those that are in this file."""
        return [self._named[name] for name in line.task["after"] if name in self._named]

    def _check_cycles(self) -> None:
        lines = enumerate(self.lines)
        edges = {index: self._prerequisites(line) for index, line in lines if line.task["after"]}
        try:
            TopologicalSorter(edges).prepare()
        except CycleError as error:
            cycle = [self.lines[index] for index in reversed(error.args[1])]
            chain = shorten(" after ".join(repr(line.task["name"]) for line in cycle), 500)
            self.place(cycle[0].number).report(f"a cycle, which cannot start: {chain}")

    def _check_outside_prerequisites(self, client: Client) -> None:
        """The daemon would find a missing one only once earlier pieces had been added."""
        unknown = {name for line in self.lines for name in line.task["after"]} - self._named.keys()
        if not unknown:
            return
        own = client.call("status", brief=True)["workers"].values()
        projects = {worker["project"] for worker in own}
        unknown -= {f"{project}:{name}" for project in projects for name in self._named}
        unknown = {name for name in unknown if not _exists(Client(client.home), name)}
        for line in self.lines:
            for name in unknown.intersection(line.task["after"]):
                self.place(line.number).report(f"it comes after {name!r}, which is no task")
        self.raise_problems()

    def _chunks(self) -> Iterator[list[Line]]:
        """Cut only where no line so far comes after one that is still to be sent."""
        start = size = reach = 0
        for index, line in enumerate(self.lines):
            reach = max(reach, index, *self._prerequisites(line))
            size += len(json.dumps(line.task))
            is_full = index + 1 - start >= _CHUNK_TASKS or size >= _CHUNK_BYTES
            if reach == index and (is_full or line is self.lines[-1]):
                yield self.lines[start : index + 1]
                start, size = index + 1, 0

    def _fail_at(self, line: Line, error: FleetError) -> NoReturn:
        if added := self.lines.index(line):
            raise type(error)(
                f"{error}\nThe {counted(added, 'task')} before line {line.number} of "
                f"{self._file} have been added."
            )
        raise error


def _exists(everywhere: Client, reference: int | str) -> bool:
    """Whether a task has this id, name or `project:name`."""
    if isinstance(reference, int):
        nearest = everywhere.call("task.list", since=max(reference - 1, 0), limit=1)
        return any(found["id"] == reference for found in nearest)
    return any(
        reference in (found["name"], f"{found['project']}:{found['name']}")
        for name in filter(None, {reference, reference.partition(":")[2]})
        for found in everywhere.tasks(name=name)
    )


def _read_lines(path: str) -> Iterator[str]:
    if path == "-" and sys.stdin.isatty():
        warn("Type a task a line, then Ctrl-D on a line of its own.")
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            text = file.read().decode("utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    return (line.removesuffix("\n") for line in io.StringIO(text, newline=None))


def _is_utf8(text: str) -> bool:
    return text.encode(errors="replace").decode() == text
