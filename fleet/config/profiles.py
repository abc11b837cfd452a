"""Edits `models.json`, and keeps all in it that Fleet does not know."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fleet.config.layers import LayerReader, references_in
from fleet.config.paths import Home
from fleet.config.problems import Place, quoted, suggestion
from fleet.config.reading import parse_json, read_bytes, read_object
from fleet.config.shape import Choice, ModelsFile
from fleet.core.errors import UsageError
from fleet.process.files import replace_file

Json = dict[str, Any]


def read_profiles(home: Home) -> list[Json]:
    profiles: list[Json] = _read(home)["models"]
    return profiles


@contextmanager
def editing_profiles(home: Home) -> Iterator[list[Json]]:
    """Edits take turns, and each is saved whole or not at all. A broken file is left alone."""
    os.makedirs(home.path, mode=0o700, exist_ok=True)
    lock_path = os.path.join(home.path, "models.lock")
    with open(os.open(lock_path, os.O_RDWR | os.O_CREAT, 0o600), "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        document = _read(home)
        yield document["models"]
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        # A link stays a link. Half a surrogate pair goes back as the escape that it came from.
        replace_file(os.path.realpath(home.models), text.encode(errors="backslashreplace"))


def find_profile(profiles: list[Json], name: str) -> Json:
    for profile in profiles:
        if profile["name"] == name:
            return profile
    hint = suggestion(name, [profile["name"] for profile in profiles], "profiles")
    raise UsageError(f"There is no profile {quoted(name)}; {hint}")


def check_profile(profile: Json) -> None:
    """Refuse what `fleet start` would. Variables need not be set until then."""
    place = Place(f"Profile {quoted(profile['name'])}")
    given: Json = {key: profile[key] for key in ("model", "apiKey", "env") if key in profile}
    if "apiBaseUrl" in profile and not profile["apiBaseUrl"].startswith("${"):
        given["apiBaseUrl"] = profile["apiBaseUrl"]
    known = dict.fromkeys(references_in(json.dumps(given)), "1")
    LayerReader(known, place).read(read_object(given, place, Choice), place)
    place.raise_problems("The profile")


def _read(home: Home) -> Json:
    place = Place(home.models)
    data = read_bytes(place) if os.path.lexists(home.models) else b"{}"
    if data is not None:
        parse_json(data, place, ModelsFile)
    place.raise_problems("models.json")
    assert data
    document: Json = json.loads(data)
    document.setdefault("models", [])
    return document
