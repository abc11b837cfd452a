"""The config's JSON Schema, for editors. It is made from the types that validate a config."""

from typing import Any

import msgspec

from fleet.config.shape import ConfigFile, Defaults
from fleet.core.settings import WorkerSettings

_DESCRIPTIONS = {
    "$schema": "Where editors find this schema. Fleet ignores it.",
    "instances": "The workers.",
    "defaults": "Values for every instance that does not give its own.",
    "envFile": "A file of NAME=value lines, relative to this one, with values for ${VAR}.",
    "notify": 'Apprise URLs that are told of new requests and of "all done". ${VAR} expands.',
    "maxRunning": "How many of the project's workers run at once.",
    "ConfigFile.dailyBudgetUsd": "The project's daily limit on what is billed to keys.",
    "name": "The worker's name: letters, digits and ._- and at most 64 of them.",
    "tasks": "What to do. Each task is queued once, however often the fleet starts.",
    "cwd": "Where the worker runs, relative to the project's folder. Created if missing.",
    "model": "An alias such as opus, or a model id.",
    "apiKey": "The key that pays, best written as ${VAR}.",
    "apiBaseUrl": "The endpoint, if not Anthropic's. It never gets an inherited key or login.",
    "auth": '"login" uses your claude login even where a key is set.',
    "profile": "A profile in models.json, which supplies model, key and endpoint.",
    "env": "Extra environment variables for claude. ${VAR} expands.",
    "args": "Extra arguments for claude, each word a string.",
    "permissions": "What runs unasked. The rest goes to the inbox.",
    "allow": 'Claude permission rules, such as "Bash(make *)".',
    "allowedPaths": "Further folders that the worker may work in.",
    "context": '"keep" one conversation across tasks, or start a "fresh" one for each.',
    "idleSeconds": "An idle worker's process ends after this. Its next task resumes it.",
    "parkSeconds": "A pool task that has waited this long for you is set aside until you answer.",
    "retries": "Automatic resumptions of a task after a crash or a stall.",
    "stallSeconds": "The silence that ends an attempt.",
    "timeoutSeconds": "The working time after which a task fails.",
    "fallback": "Profiles or providers to move to when the worker's own is limited or down.",
    "taskBudgetUsd": "The most that one task may cost before you are asked.",
    "dailyBudgetUsd": "The worker's daily limit on what is billed to keys.",
    "count": "Makes this many workers, name-1 and so on, which share one pool.",
    "pool": "Joins the shared queue of this name.",
    "check": "A shell command that must exit 0 before a task is done.",
    "checkRounds": "How often a failing check goes back to claude before the task fails.",
    "checkSeconds": "The time that one run of the check may take.",
    "worktree": "Whether each task gets a git worktree and a branch. True for a pool.",
    "base": "The branch that work starts from and lands on.",
    "merge": 'A finished branch waits for "review", lands ("auto") or becomes a "pr".',
    "copy": 'Ignored files to copy into a new worktree, such as ".env".',
    "onWorktreeCreate": "A shell command that runs in a worktree once it is made.",
    "onWorktreeRemove": "A shell command that runs in a worktree before it is removed.",
    "role": 'A "lead" can form a team; a "coordinator" can do nothing else.',
    "desktop": 'A screen to look at and click: a "private" one, or yours, "shared".',
    "maxTeammates": "The most members that a lead's team may have.",
    "text": "What to do.",
    "Task.name": 'What "after" calls this task.',
    "after": "Names of the tasks that must be done first.",
    "priority": "Higher goes first.",
}


def config_schema() -> dict[str, Any]:
    # Draft 7 is the newest that the common editors support in full.
    _, shapes = msgspec.json.schema_components([ConfigFile], ref_template="#/definitions/{name}")
    usual = {field.name: field.default for field in msgspec.structs.fields(WorkerSettings)}
    for title, shape in shapes.items():
        shape.pop("description", None)
        for key, schema in shape["properties"].items():
            if description := _DESCRIPTIONS.get(f"{title}.{key}") or _DESCRIPTIONS.get(key):
                schema["description"] = description
    for field in msgspec.structs.fields(Defaults):
        if isinstance(usual.get(field.name), str | int | float):
            for title in ("Defaults", "Instance"):
                shapes[title]["properties"][field.encode_name]["default"] = usual[field.name]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **shapes.pop("ConfigFile"),
        "title": "Fleet config",
        "definitions": shapes,
    }
