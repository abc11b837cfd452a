"""Reads claude's stream-json output into the few things that Fleet acts on."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import Struct, convert, field
from twisted.internet.protocol import ProcessProtocol
from twisted.python.failure import Failure

from fleet.claude.calls import describe_call
from fleet.claude.trouble import classify
from fleet.core.records import Outcome, Usage


class Activity(Struct):
    """Something that claude said or did, for the log."""

    kind: str
    summary: str


class ModelReplied(Struct):
    message_id: object = None
    """The same for all parts of one reply."""


class TurnBegan(Struct):
    session_id: str
    model: str | None = None
    mode: str | None = field(default=None, name="permissionMode")


class Receipt(Struct):
    """Claude has a message: it is `queued`, `started`, `completed` or `cancelled`."""

    uuid: str = field(name="command_uuid")
    state: str


class Response(Struct):
    """Claude's answer to one of Fleet's control requests."""

    request_id: str
    response: dict[str, Any] = {}
    error: str | None = None


class Ask(Struct):
    """A permission request or a question."""

    request_id: str
    tool_name: str
    input: dict[str, Any]
    tool_use_id: str = ""
    permission_suggestions: list[dict[str, Any]] | None = None
    decision_reason_type: str | None = None
    auto_mode_unchecked: bool = False

    @property
    def suggestions(self) -> list[dict[str, Any]]:
        """Claude makes its usual ones even for a file that it guards, where none should hold."""
        is_guarded = self.decision_reason_type == "safetyCheck"
        return [] if is_guarded else self.permission_suggestions or []


@dataclass(frozen=True)
class AutoModeFault:
    """The endpoint lacks auto mode's check or, with `denied`, a call went without a verdict."""

    denied: bool


@dataclass(frozen=True)
class Checkpoint:
    """Claude holds its next model request until Fleet answers."""

    request_id: str


class ToolTraffic(Struct):
    """An MCP message for the server that Fleet is to its teams."""

    request_id: str
    message: dict[str, Any]


@dataclass(frozen=True)
class Unsupported:
    """A request that Fleet cannot serve, and must refuse or claude would wait."""

    request_id: str


class Withdrawal(Struct):
    request_id: str


@dataclass(frozen=True)
class Trouble:
    """The API is failing. Unless it is `final`, claude is going to try again."""

    outcome: Outcome
    reason: str
    final: bool = False
    tries: int = 0
    retry_seconds: float | None = None
    resets_at: float | None = None


@dataclass(frozen=True)
class Result:
    uuids: list[str]
    text: str
    session_id: str | None
    failure: Outcome | None
    usage: list[Usage]
    """Since the last result."""
    totals: list[Usage]
    """Since the conversation began, as far as this process knows."""
    denials: list[tuple[str, str]]
    """The id and the description of each tool call that was not allowed."""
    unchecked: list[str]
    """The calls that did not run only because auto mode had no verdict on them."""


StreamEvent = (
    Activity
    | ModelReplied
    | TurnBegan
    | Receipt
    | Response
    | Ask
    | AutoModeFault
    | Checkpoint
    | ToolTraffic
    | Unsupported
    | Withdrawal
    | Trouble
    | Result
)


class ClaudeProtocol(ProcessProtocol):
    """Its transport hands it whole lines."""

    def __init__(
        self, heard: Callable[[list[StreamEvent]], None], ended: Callable[[Any], None]
    ) -> None:
        self._heard = heard
        self._ended = ended

    def outReceived(self, data: bytes) -> None:
        self._heard(parse(data))

    def processEnded(self, reason: Failure) -> None:
        self._ended(reason.value)


def parse(line: bytes) -> list[StreamEvent]:
    """What one line means. A line that makes no sense is only logged."""
    try:
        data = json.loads(line.decode(errors="replace"))
        return list(_READERS[data["type"]](data))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        shown = line[:300].decode(errors="replace")
        return [Activity("warning", f"Passed over a line from claude: {shown}")]


def usages(by_model: object) -> list[Usage]:
    return [
        Usage(model, used.cost, used.input, used.output, used.cache_read, used.cache_write)
        for model, used in convert(by_model or {}, dict[str, _ModelUsage]).items()
    ]


class _ModelUsage(Struct):
    cost: float = field(default=0.0, name="costUSD")
    input: int = field(default=0, name="inputTokens")
    output: int = field(default=0, name="outputTokens")
    cache_read: int = field(default=0, name="cacheReadInputTokens")
    cache_write: int = field(default=0, name="cacheCreationInputTokens")


class _Denial(Struct):
    tool_name: str
    tool_use_id: str = ""
    tool_input: dict[str, Any] = {}
    auto_mode_unchecked: Any = None

    def __str__(self) -> str:
        return describe_call(self.tool_name, self.tool_input)


class _Result(Struct):
    subtype: str
    is_error: bool
    result: str | None = None
    errors: list[str] = []
    session_id: str | None = None
    terminal_reason: str | None = None
    api_error_status: int | None = None
    api_error: str | None = None
    startup_failure_reason: str | None = None
    user_message_uuids: list[str] = []
    permission_denials: list[_Denial] = []


class _Retry(Struct):
    attempt: int
    retry_delay_ms: float
    error_status: int | None = None
    error: str = "unknown"


def _assistant(data: dict[str, Any]) -> Iterator[StreamEvent]:
    content = data["message"]["content"]
    if data.get("is_api_error_message"):
        text = _text_of(content)
        outcome = classify(data.get("api_error_status"), data.get("error"))
        # Only this line tells an empty balance, a missing login or a broken-off reply.
        if outcome in (Outcome.REJECTED, Outcome.OUTAGE) and not data.get("parent_tool_use_id"):
            yield Trouble(outcome, text, final=True)
        else:
            yield Activity("warning", text)
        return
    if data["message"].get("model") != "<synthetic>":
        yield ModelReplied(data["message"].get("id"))
    for block in content:
        if block["type"] == "text" and block["text"].strip():
            yield Activity("text", block["text"])
        elif block["type"] == "tool_use":
            yield Activity("tool", describe_call(str(block["name"]), block["input"]))


def _user(data: dict[str, Any]) -> Iterator[StreamEvent]:
    content = data["message"]["content"]
    for block in content if isinstance(content, list) else ():
        if block.get("is_error"):
            yield Activity("tool.error", _text_of(block.get("content")))


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return str(content or "")


def _system(data: dict[str, Any]) -> Iterator[StreamEvent]:
    match data.get("subtype"):
        case "init":
            yield convert(data, TurnBegan)
        case "api_retry":
            retry = convert(data, _Retry)
            status = retry.error_status
            yield Trouble(
                classify(status, retry.error, unreachable=status is None),
                f"API error {status} ({retry.error})" if status else "The API cannot be reached",
                tries=retry.attempt,
                retry_seconds=retry.retry_delay_ms / 1000,
            )
        case "informational" if str(data.get("tag")).startswith("auto_mode_"):
            yield AutoModeFault(denied=False)
        case "permission_denied" if "could not evaluate" in str(data.get("decision_reason")):
            yield AutoModeFault(denied=True)
        case "model_fallback":
            yield Activity("warning", str(data.get("content") or "Claude changed its model."))
        case "compact_boundary":
            yield Activity("notice", "Claude compacted the conversation.")


def _rate_limit(data: dict[str, Any]) -> Iterator[StreamEvent]:
    limit = data["rate_limit_info"]
    if limit["status"] == "rejected" and not limit.get("isUsingOverage"):
        resets_at = convert(limit.get("resetsAt"), float | None)
        yield Trouble(Outcome.LIMITED, "The usage limit is reached", resets_at=resets_at)


def _result(data: dict[str, Any]) -> Iterator[StreamEvent]:
    result = convert(data, _Result)
    failure, denials = None, result.permission_denials
    if result.startup_failure_reason == "resume_target_not_found":
        failure = Outcome.FORGOTTEN
    elif (
        result.is_error
        or result.subtype != "success"
        or result.terminal_reason not in (None, "completed")
    ):
        unreachable = result.api_error_status is None and bool(
            result.api_error in ("connection_failed", "unexpected_response")
            or "timed out" in (result.result or "")
        )
        failure = classify(
            result.api_error_status, None, result.result or "", unreachable=unreachable
        )
    explanation = "; ".join(result.errors) or result.result or result.terminal_reason
    yield Result(
        uuids=result.user_message_uuids,
        text=(explanation or result.subtype) if failure else result.result or "",
        session_id=result.session_id,
        failure=failure,
        usage=usages(data.get("model_usage_since_last_result")),
        totals=usages(data.get("modelUsage")),
        denials=[(call.tool_use_id, str(call)) for call in denials if not call.auto_mode_unchecked],
        unchecked=[str(call) for call in denials if call.auto_mode_unchecked],
    )


def _control_request(data: dict[str, Any]) -> Iterator[StreamEvent]:
    request_id, request = convert(data["request_id"], str), data["request"]
    match request["subtype"]:
        case "can_use_tool":
            yield convert({**request, "request_id": request_id}, Ask)
        case "mcp_message":
            yield convert({**request, "request_id": request_id}, ToolTraffic)
        case "hook_callback":
            yield Checkpoint(request_id)
        case _:
            yield Unsupported(request_id)


_READERS: dict[str, Callable[[dict[str, Any]], Iterator[StreamEvent] | list[StreamEvent]]] = {
    "assistant": _assistant,
    "user": _user,
    "system": _system,
    "result": _result,
    "rate_limit_event": _rate_limit,
    "control_request": _control_request,
    "control_response": lambda data: [convert(data["response"], Response)],
    "control_cancel_request": lambda data: [convert(data, Withdrawal)],
    "command_lifecycle": lambda data: [convert(data, Receipt)],
    **{
        quiet: lambda data: []
        for quiet in (
            *("tool_progress", "tool_use_summary", "stream_event", "keep_alive"),
            *("conversation_reset", "auth_status", "prompt_suggestion"),
        )
    },
}
