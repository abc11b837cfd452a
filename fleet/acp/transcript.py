"""Turns a worker's events into what an editor shows.

The log tells of a tool call's start and of its failure. A call counts as complete once claude has
gone on to something else.
"""

from collections.abc import Iterator
from typing import Literal

from acp import schema

from fleet.acp import content
from fleet.client.connection import Record
from fleet.core.text import one_line, visible

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
)
Status = Literal["pending", "in_progress", "completed", "failed"]

ENDINGS = ("task.done", "task.failed", "task.cancelled", "task.skipped")
_REMARKS = (
    *("notice", "warning", "mail", "check.passed", "check.failed"),
    *("task.interrupted", "task.returned", "task.landed"),
)
_SUMMARY_CHARACTERS = 4000
_REMEMBERED_CALLS = 100


def remark(text: str) -> schema.AgentThoughtChunk:
    """Fleet's own words, which editors set apart from claude's."""
    chunk = content.block(f"{text}\n\n")
    return schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=chunk)


def reply(text: str) -> schema.AgentMessageChunk:
    chunk = content.block(text)
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=chunk)


def progress(call: str, status: Status, output: str | None = None) -> schema.ToolCallProgress:
    return schema.ToolCallProgress(
        session_update="tool_call_update",
        tool_call_id=call,
        status=status,
        content=[content.verbatim(output)] if output else None,
    )


def call_started(call: str, title: str, folder: str | None = None) -> schema.ToolCallStart:
    return schema.ToolCallStart(
        session_update="tool_call",
        tool_call_id=call,
        title=one_line(visible(title), 400),
        kind=content.kind_of(title),
        status="in_progress",
        locations=content.locations_of(title, folder),
    )


class Transcript:
    def __init__(self, folder: str | None) -> None:
        self.cut_short: str | None = None
        """The start of claude's last message, if the log has no more of it."""
        self.heard_task: int | None = None
        """The task whose words the editor has."""
        self._folder = folder
        self._calls: dict[str, str] = {}
        self._open: str | None = None
        self._follows_text = False

    def updates(self, event: Record, result: str | None = None) -> Iterator[Update]:
        """`result` is that of the task that `event` ends, which holds a long message whole."""
        kind, summary = event["kind"], event["summary"]
        if kind in ("text", "tool", "message", *ENDINGS):
            yield from self._finish_text(result)
        if kind in ("text", "tool", *ENDINGS) and self._open:
            is_cut_off = kind in ENDINGS and kind != "task.done"
            yield progress(self._open, "failed" if is_cut_off else "completed")
            self._open = None
        match kind:
            case "text":
                if len(summary) == _SUMMARY_CHARACTERS and summary.endswith("…"):
                    summary = self.cut_short = summary[:-1]
                yield reply("\n\n" * self._follows_text + summary)
            case "tool":
                self._open = self._calls[summary] = f"call-{event['seq']}"
                if len(self._calls) > _REMEMBERED_CALLS:
                    del self._calls[next(iter(self._calls))]
                yield call_started(self._open, summary, self._folder)
            case "tool.error" if self._open:
                yield progress(self._open, "failed", summary)
                self._open = None
            case "message":
                self.heard_task = event["task"]
                yield _from_user(summary)
            case "task.started" if event["task"] != self.heard_task:
                self.heard_task = event["task"]
                yield _from_user(summary.partition(": ")[2])
            case "worker.state" if _is_held_up(summary):
                yield remark(summary.partition(": ")[2])
            case _ if kind in ("tool.error", "task.failed", *_REMARKS):
                yield remark(summary)
        if kind in ("text", "tool", "message", *ENDINGS):
            self._follows_text = kind == "text"

    def take_call(self, summary: str) -> str | None:
        """The call that a request is about. It stays open until `give_back`."""
        call = self._calls.pop(summary, None)
        if call == self._open:
            self._open = None
        return call

    def give_back(self, call: str) -> Iterator[Update]:
        """Its request is settled, so what happens next is its outcome."""
        if self._open:
            yield progress(self._open, "completed")
        self._open = call
        yield progress(call, "in_progress")

    def _finish_text(self, result: str | None) -> Iterator[Update]:
        if start := self.cut_short:
            self.cut_short = None
            _, found, rest = (result or "").partition(start)
            yield reply(rest if found else "…")


def _from_user(text: str) -> schema.UserMessageChunk:
    return schema.UserMessageChunk(session_update="user_message_chunk", content=content.block(text))


def _is_held_up(state: str) -> bool:
    return state.startswith("PENDING: ") and state != "PENDING: Starting claude"
