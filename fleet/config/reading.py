"""Reads a project's files. What is wrong is reported and left out, and the rest is returned."""

import io
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from dotenv.parser import parse_stream

from fleet.config.problems import Place, nearest, suggestion
from fleet.config.shape import Shape
from fleet.core.limits import MAX_CONFIG_BYTES

File = TypeVar("File", bound=Shape)

_INVALID = object()
_TYPE_WORDS = {
    "str": "a string",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}


class _Object(dict[str, Any]):
    """A JSON object that remembers which keys it was given twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]


def read_json(place: Place, shape: type[File]) -> File | None:
    data = read_bytes(place)
    return None if data is None else parse_json(data, place, shape)


def parse_json(data: bytes | str, place: Place, shape: type[File]) -> File | None:
    """`data` is a whole file as bytes, or one line of a file as text."""
    try:
        checked = _check(json.loads(data, object_pairs_hook=_Object), shape, place.at("$"))
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if isinstance(data, bytes) else ""
        place.at(f"{line}column {error.colno}").report(_syntax_cause(error))
    except UnicodeDecodeError as error:
        _report_encoding(error, place)
    except (RecursionError, ValueError):
        place.report("a value is nested too deeply or has too many digits")
    else:
        return None if checked is _INVALID else checked
    return None


def read_object(value: dict[str, Any], place: Place, shape: type[File]) -> File:
    checked: File = _check(value, shape, place)
    return checked


def read_env_file(place: Place) -> dict[str, str]:
    try:
        text = (read_bytes(place) or b"").decode("utf-8-sig")
    except UnicodeDecodeError as error:
        _report_encoding(error, place)
        return {}
    values = {}
    # `dotenv_values` would skip a bad line, and fill in variables from this process.
    for binding in parse_stream(io.StringIO(text, newline=None)):
        source = binding.original.string
        if binding.error or "\0" in source:
            blank_lines = source[: -len(source.lstrip())].count("\n")
            place.at(f"line {binding.original.line + blank_lines}").report("expected NAME=value")
        elif binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values


def read_bytes(place: Place) -> bytes | None:
    if os.path.exists(place.file) and not os.path.isfile(place.file):
        # Reading a pipe would block the daemon.
        place.report("is not a regular file")
        return None
    try:
        with open(place.file, "rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        place.report(f"cannot be read: {error.strerror}")
        return None
    if len(data) > MAX_CONFIG_BYTES:
        place.report(f"is larger than the limit of {MAX_CONFIG_BYTES >> 20} MiB")
        return None
    return data


def _report_encoding(error: UnicodeDecodeError, place: Place) -> None:
    line = error.object.count(b"\n", 0, error.start) + 1
    place.at(f"line {line}").report("this is not UTF-8 text; save the file as UTF-8")


def _syntax_cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty; write {} in it, or delete it"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments; remove this one"
    if rest.startswith(tuple("“”‘’'")):
        return 'JSON takes only straight double quotes (")'
    if rest.startswith("```"):
        return "remove the lines of the Markdown fence"
    if before.endswith(",") and rest.startswith(("]", "}")):
        return "JSON allows no comma after the last item; remove it"
    return f"not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}"


def _check(value: Any, annotation: Any, place: Place) -> Any:
    """Convert `value` as msgspec would, but carry on past the first error."""
    for key in getattr(value, "repeated", ()):
        place.key(key).report("this key is given twice; keep one")
    for option in _options(annotation):
        if isinstance(value, dict) and isinstance(option, type) and issubclass(option, Shape):
            return _check_object(value, option, place)
        if isinstance(value, dict) and get_origin(option) is dict:
            entries = {k: _check(v, get_args(option)[1], place.key(k)) for k, v in value.items()}
            return {key: entry for key, entry in entries.items() if entry is not _INVALID}
        if isinstance(value, list) and get_origin(option) is list:
            items = (_check(v, get_args(option)[0], place.item(i)) for i, v in enumerate(value))
            # A bad item leaves a gap, which `Place.each` skips, so the others keep their index.
            return [None if item is _INVALID else item for item in items]
    return _check_value(value, annotation, place)


def _check_object(value: dict[str, Any], shape: type[Shape], place: Place) -> Shape:
    fields = _fields(shape)
    checked = {}
    for key, entry in value.items():
        if key not in fields:
            if shape.__struct_config__.forbid_unknown_fields or _looks_meant(key, fields):
                place.key(key).report(f"unknown key; {suggestion(key, fields, 'keys here')}")
        elif (result := _check(entry, fields[key].type, place.key(key))) is not _INVALID:
            checked[fields[key].name] = result
    for key, field in fields.items():
        if field.required and field.name not in checked:
            place.key(key).report("this key is required")
            checked[field.name] = ""
    return shape(**checked)


def _looks_meant(key: str, known: Iterable[str]) -> bool:
    """Whether to pass over an unknown key could change who is asked, or who pays."""
    is_about_access = re.search("(key|token|secret|auth|url|host|endpoint)$", key, re.IGNORECASE)
    return bool(is_about_access or nearest(key, known))


def _check_value(value: Any, annotation: Any, place: Place) -> Any:
    words = [w for o in _options(annotation) if get_origin(o) is Literal for w in get_args(o)]
    if words and value not in words:
        place.report(f"unknown value; {suggestion(str(value), words, 'choices')}")
    elif isinstance(value, float) and not math.isfinite(value):
        place.report("expected a finite number")
    elif isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        place.report("holds a NUL or half of a surrogate pair; remove it")
    else:
        try:
            is_whole = isinstance(value, float) and value.is_integer()
            return msgspec.convert(int(value) if is_whole else value, annotation)
        except msgspec.ValidationError as error:
            place.report(_in_plain_words(str(error)))
    return _INVALID


def _in_plain_words(message: str) -> str:
    def translate(types: re.Match[str]) -> str:
        return " or ".join(_TYPE_WORDS.get(name, name) for name in types[1].split(" | "))

    message = message.replace("`str` of length >= 1", "a string that is not empty")
    return re.sub("`([^`]*)`", translate, message[0].lower() + message[1:])


def _options(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


@cache
def _fields(shape: type[Shape]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(shape)}
