"""The wire format of the Messages API: reading a request, and writing a reply or an error."""

import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from msgspec import Struct
from msgspec.structs import asdict

from fleet.demo.script import Call, Fail, Reply

Json = dict[str, Any]

# Text that claude itself puts in the user's messages.
_NOT_A_PROMPT = (
    "<system-reminder>",
    "<local-command-",
    "<command-name>",
    "[Request interrupted by user",
)

_ERRORS = {
    400: ("invalid_request_error", "Invalid request"),
    401: ("authentication_error", "invalid x-api-key"),
    403: ("permission_error", "Your API key does not have permission to use this resource"),
    404: ("not_found_error", "Not found"),
    429: ("rate_limit_error", "This request would exceed your rate limit"),
    529: ("overloaded_error", "Overloaded"),
}


class ToolResult(Struct):
    text: str
    is_error: bool
    images: list[str] = []
    """In base64."""


class Request(Struct):
    """What the model was asked."""

    time: float
    api_key: str | None
    bearer: str | None
    model: str
    system: str
    tools: list[str]
    prompts: list[str]
    """Every prompt of the conversation, oldest first."""
    replies_given: int
    """How many times the model has replied since the latest prompt."""
    tool_results: list[ToolResult]
    """The results of the model's latest tool calls."""
    reminders: list[str]
    """What claude has added since the model's latest reply, such as a message sent mid-turn."""
    earlier_reminders: list[str] = []

    @property
    def transcript(self) -> str:
        """All that the model was told in this conversation, but for its tools' results."""
        return "\n".join([*self.prompts, *self.earlier_reminders, *self.reminders])

    @property
    def key(self) -> str | None:
        return self.api_key or self.bearer

    @property
    def prompt(self) -> str:
        return self.prompts[-1] if self.prompts else ""


def read_request(body: Json, time: float, api_key: str | None, bearer: str | None) -> Request:
    tools = [tool["name"] for tool in body.get("tools", [])]
    system = _text(body.get("system", ""))
    request = Request(time, api_key, bearer, body["model"], system, tools, [], 0, [], [])
    for message in body["messages"]:
        if message["role"] == "assistant":
            request.replies_given += 1
            request.earlier_reminders += request.reminders
            request.tool_results, request.reminders = [], []
            continue
        for block in _blocks(message["content"]):
            if block["type"] == "tool_result":
                content = block.get("content", "")
                result = ToolResult(_text(content), block.get("is_error", False), _images(content))
                request.tool_results.append(result)
            elif block["type"] != "text":
                continue
            elif message["role"] == "user" and not block["text"].startswith(_NOT_A_PROMPT):
                request.prompts.append(block["text"])
                request.replies_given = 0
            else:
                request.reminders.append(block["text"])
    return request


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content: str | list[Json]) -> str:
    return "\n".join(block["text"] for block in _blocks(content) if block["type"] == "text")


def _images(content: str | list[Json]) -> list[str]:
    return [block["source"]["data"] for block in _blocks(content) if block["type"] == "image"]


def error_body(failure: Fail) -> Json:
    error_type, message = _ERRORS.get(failure.status, ("api_error", "Internal server error"))
    error = {"type": failure.error_type or error_type, "message": failure.message or message}
    return {"type": "error", "error": error}


def message_body(reply: Reply, model: str) -> Json:
    tools = reply.tools if isinstance(reply, Call) else []
    content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [{"type": "tool_use", "id": f"toolu_{uuid4().hex}", **asdict(t)} for t in tools]
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if tools else "end_turn",
        "stop_sequence": None,
        "usage": asdict(reply.usage),
    }


def event_stream(message: Json) -> str:
    """The same message as server-sent events."""
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(message))


def _events(message: Json) -> Iterator[Json]:
    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}
