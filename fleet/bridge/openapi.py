"""The OpenAPI description, generated from the request types."""

import re
from functools import cache
from typing import Any

import msgspec

from fleet import __version__
from fleet.bridge.door import OPEN_TO_DEVICES
from fleet.bridge.shapes import COMMAND_ROUTES, AddTask, Pairing
from fleet.daemon import api

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_STRING, _INTEGER = {"type": "string"}, {"type": "integer"}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "For a day, a repeat gets the first reply and changes nothing.",
    "schema": {"type": "string", "maxLength": 200},
}
_LAST_EVENT = {"name": "Last-Event-ID", "in": "header", "schema": _INTEGER}


@cache
def describe() -> Json:
    types = {name: kind for name, kind in api.request_types().items() if name in OPEN_TO_DEVICES}
    _, schemas = msgspec.json.schema_components(
        [Pairing, AddTask, *types.values()], ref_template=_SCHEMAS + "{name}"
    )
    fields = {name: schemas.pop(kind.__name__) for name, kind in types.items()}
    paths = _fixed_paths(_parameters(fields.pop("events.follow"), []))
    for route in COMMAND_ROUTES:
        if route.command in fields:
            operation = _command(route.method, route.path, route.summary, fields[route.command])
            paths.setdefault(route.path, {})[route.method.lower()] = operation
    for name, schema in fields.items():
        path = f"/api/commands/{name}"
        paths[path] = {"post": _command("POST", path, f"The command `{name}`.", schema)}
    for path in "/api/events", "/api/inbox":
        paths[path]["get"]["responses"]["200"]["content"]["text/event-stream"] = {"schema": _STRING}
    error = _object(error=_object(code=_STRING, message=_STRING))
    return {
        "openapi": "3.1.0",
        "info": {"title": "Fleet bridge", "version": __version__},
        "security": [{"accessToken": []}],
        "paths": paths,
        "components": {
            "schemas": {**schemas, "Error": error, "Event": _event()},
            "securitySchemes": {
                "accessToken": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
                "deviceToken": {"type": "http", "scheme": "bearer"},
            },
        },
    }


def _fixed_paths(event_parameters: list[Json]) -> Json:
    events = _operation(
        "Events after `since`: by long poll, or as a stream with `Accept: text/event-stream`.",
        {"type": "array", "items": _reference("Event")},
        parameters=[*event_parameters, _LAST_EVENT],
    )
    socket = _operation("A WebSocket that carries commands and events.")
    del socket["responses"]["200"]
    socket["responses"]["101"] = {"description": "Upgraded."}
    health = _operation("Whether the bridge is up.", _object(ok={"type": "boolean"}), security=[])
    pair = _operation(
        "Trade a pairing code for a device token.",
        _object(deviceToken=_STRING, name=_STRING),
        security=[],
        requestBody=_body(_reference("Pairing")),
    )
    token = _operation(
        "Trade a device token for an access token.",
        _object(accessToken=_STRING, expiresIn=_INTEGER),
        security=[{"deviceToken": []}],
    )
    add = _operation("Add a task.", parameters=[_KEY], requestBody=_body(_reference("AddTask")))
    return {
        "/healthz": {"get": health},
        "/api/pair": {"post": pair},
        "/api/token": {"post": token},
        "/api/tasks": {"post": add},
        "/api/events": {"get": events},
        "/api/ws": {"get": socket},
    }


def _command(method: str, path: str, summary: str, schema: Json) -> Json:
    in_path = re.findall(r"{(\w+)}", path)
    parameters = _parameters(schema, in_path)
    if method == "GET":
        return _operation(summary, parameters=parameters)
    elsewhere = {"command", *in_path}
    body = schema | {
        "properties": {n: each for n, each in schema["properties"].items() if n not in elsewhere},
        "required": [name for name in schema["required"] if name not in elsewhere],
    }
    parameters = [parameter for parameter in parameters if parameter["in"] == "path"]
    return _operation(summary, parameters=[*parameters, _KEY], requestBody=_body(body))


def _parameters(schema: Json, in_path: list[str]) -> list[Json]:
    return [
        {
            "name": name,
            "in": "path" if name in in_path else "query",
            "required": name in schema["required"],
            "schema": field,
        }
        for name, field in schema["properties"].items()
        if name not in ("command", "key")
    ]


def _operation(summary: str, result: Json | None = None, **details: Any) -> Json:
    responses = {
        "200": {"description": "The result.", "content": _content(result or {})},
        "default": {"description": "A refusal.", "content": _content(_reference("Error"))},
    }
    return {"summary": summary, **details, "responses": responses}


def _event() -> Json:
    return _object(
        seq=_INTEGER,
        time=_INTEGER,
        kind=_STRING,
        worker={"type": ["string", "null"]},
        project=_STRING,
        task={"type": ["integer", "null"]},
        summary=_STRING,
    )


def _object(**properties: Any) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _reference(name: str) -> Json:
    return {"$ref": _SCHEMAS + name}


def _content(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _body(schema: Json) -> Json:
    return {"required": True, "content": _content(schema)}
