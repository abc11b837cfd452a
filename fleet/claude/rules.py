"""Claude's permission rules, as far as Fleet has to read them for "always"."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from typing import Any

Json = dict[str, Any]

DESKTOP_SERVER = "desktop"
DESKTOP_TOOLS = f"mcp__{DESKTOP_SERVER}"
_FOLDER = "Folder"
_EDITS = "Edit(./**)"
_EDITORS = {"Edit": "file_path", "Write": "file_path", "NotebookEdit": "notebook_path"}
_GLOB = re.compile(r"[*?\[\]\\]")
_RULE = re.compile(r"([^(]+)\((.*)\)", re.DOTALL)
# Anything that could make one command into several, or send its output to a file.
_SHELL_SYNTAX = re.compile(r"[;&|<>$`(){}\\\n\r]")


def escape(content: str) -> str:
    return re.sub(r"([\\()])", r"\\\1", content)


def rules_in(suggestions: Sequence[Json], cwd: str, tool: str, arguments: Json) -> list[str]:
    """What claude offers to remember of a call, in the form of its settings or `Folder(PATH)`."""
    rules = [rule for suggestion in suggestions for rule in _spell(suggestion, cwd)]
    if tool.startswith(f"{DESKTOP_TOOLS}__"):
        # Claude offers nothing where a rule of Fleet's has made it ask.
        return rules or [tool]
    if tool not in _EDITORS or not suggestions:
        return rules
    # For an edit it offers a whole permission mode, which "always" must not grant.
    path = os.path.normpath(os.path.join(cwd, str(arguments.get(_EDITORS[tool]))))
    edits = _rule_for_editing(path, cwd)
    return [*rules, edits] if edits else []


def _rule_for_editing(path: str, cwd: str) -> str | None:
    """Claude offers the same for an ordinary file as for one that it guards, such as a git hook
    or its own settings. So a hidden file, or one behind a link, is allowed only once."""
    is_inside = path.startswith(os.path.join(cwd, ""))
    top = cwd if is_inside else "/"
    below = os.path.relpath(path, top)
    is_linked = os.path.realpath(path) != os.path.join(os.path.realpath(top), below)
    if is_linked or any(part.startswith(".") for part in below.split("/")):
        return None
    if is_inside:
        return _EDITS
    folder = os.path.dirname(path)
    return None if folder == "/" or _GLOB.search(folder) else f"Edit(/{escape(folder)}/**)"


def as_settings(rules: Collection[str]) -> tuple[list[str], list[str]]:
    """The allow rules among `rules`, and the folders."""
    parsed = {rule: _parse(rule) for rule in rules}
    return (
        [rule for rule, (tool, _) in parsed.items() if tool != _FOLDER],
        [content for tool, content in parsed.values() if tool == _FOLDER and content],
    )


def as_updates(rules: Collection[str]) -> list[Json]:
    """For a running claude. Any other destination would have it write a settings file."""
    allowed, folders = as_settings(rules)
    entries = [
        {"toolName": tool, **({"ruleContent": content} if content else {})}
        for tool, content in map(_parse, allowed)
    ]
    updates: list[Json] = [
        {"type": "addRules", "behavior": "allow", "rules": entries} if entries else {},
        {"type": "addDirectories", "directories": folders} if folders else {},
    ]
    return [{**update, "destination": "session"} for update in updates if update]


def covers(granted: Collection[str], offered: Sequence[str], tool: str, arguments: Json) -> bool:
    """Whether `granted` surely allows a call for which claude has `offered` these rules."""
    if not offered or not set(offered) <= set(granted):
        return False
    if tool != "Bash":
        return True
    # Claude may have no rule to offer for a part of a compound command.
    command = str(arguments.get("command"))
    patterns = [content for name, content in map(_parse, offered) if name == "Bash" and content]
    return command in patterns or (
        not _SHELL_SYNTAX.search(command) and any(_begins(command, p) for p in patterns)
    )


def _begins(command: str, pattern: str) -> bool:
    if not pattern.endswith((" *", ":*")):
        return False
    try:
        words = shlex.split(pattern[:-2])
        return shlex.split(command)[: len(words)] == words
    except ValueError:
        return False


def _spell(suggestion: Json, cwd: str) -> Iterator[str]:
    if suggestion.get("type") == "addRules" and suggestion.get("behavior") == "allow":
        for rule in suggestion.get("rules") or ():
            tool, content = rule["toolName"], rule.get("ruleContent")
            yield f"{tool}({escape(content)})" if content else str(tool)
    elif suggestion.get("type") == "addDirectories":
        for folder in suggestion.get("directories") or ():
            if not f"{folder}/".startswith(f"{cwd}/"):
                yield f"{_FOLDER}({escape(folder)})"


def _parse(rule: str) -> tuple[str, str | None]:
    found = _RULE.fullmatch(rule)
    return (found[1], re.sub(r"\\([\\()])", r"\1", found[2])) if found else (rule, None)
