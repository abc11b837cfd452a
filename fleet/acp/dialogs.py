"""Puts a request from the inbox to the user, in the editor's permission dialog."""

import json
from typing import Literal, NamedTuple

from acp import Client, schema

from fleet.acp import content
from fleet.claude.calls import questions_of
from fleet.client.connection import Record
from fleet.core.text import one_line, visible

KINDS = ("permission", "question", "budget")
TYPE = "type"
"""In place of an action: the user's next message is the answer."""
_Kind = Literal["allow_once", "allow_always", "reject_once"]


class Choice(NamedTuple):
    action: str
    text: str | None = None


class Dialog:
    def __init__(self, editor: Client, session: str, call: str, entry: Record, asker: str) -> None:
        """`asker` names a worker that is not the session's own, and is otherwise empty."""
        self._editor = editor
        self._session = session
        self._call = call
        self._entry = entry
        self._asker = asker and f"{asker}: "

    async def ask(self) -> Choice | None:
        """None if the user has left it open."""
        entry, detail = self._entry, self._entry["detail"]
        if entry["kind"] == "question":
            return await self._ask_questions(questions_of(detail["input"]))
        names: dict[str, tuple[str, _Kind]] = {
            "allow": ("Allow", "allow_once"),
            "always": (f"Always allow {', '.join(detail.get('rules', ()))}", "allow_always"),
            "deny": ("Deny", "reject_once"),
            "continue": ("Continue", "allow_once"),
        }
        options = {action: names[action] for action in entry["actions"] if action in names}
        if "deny" not in options:
            options["later"] = ("Leave it in the inbox", "reject_once")
        picked = await self._pick(entry["summary"], options, _evidence(entry))
        return Choice(picked) if picked and picked in entry["actions"] else None

    async def _ask_questions(self, questions: list[Record]) -> Choice | None:
        answers = []
        for question in questions:
            offered = question.get("options") or ()
            labels = {str(index): option["label"] for index, option in enumerate(offered, 1)}
            options: dict[str, tuple[str, _Kind]] = {
                **{index: (label, "allow_once") for index, label in labels.items()},
                TYPE: ("Answer in a message", "allow_once"),
                "deny": ("Do not answer", "reject_once"),
            }
            lines = [f"{option['label']}: {option.get('description', '')}" for option in offered]
            shown = content.verbatim("\n".join([question["question"], *lines]))
            picked = await self._pick(question["question"], options, [shown])
            if picked not in labels:
                return Choice(picked) if picked else None
            answers.append(" ".join(labels[picked].split()))
        return Choice("answer", "\n".join(answers))

    async def _pick(
        self, title: str, options: dict[str, tuple[str, _Kind]], shown: list[object]
    ) -> str | None:
        call = schema.ToolCallUpdate.model_validate(
            {
                "toolCallId": self._call,
                "title": one_line(visible(self._asker + title), 400),
                "status": "pending",
                "content": shown,
            }
        )
        choices = [
            schema.PermissionOption(option_id=id, name=one_line(visible(name)), kind=kind)
            for id, (name, kind) in options.items()
        ]
        answer = await self._editor.request_permission(
            session_id=self._session, tool_call=call, options=choices
        )
        picked = getattr(answer.outcome, "option_id", None)
        return picked if picked in options else None


def _evidence(entry: Record) -> list[object]:
    """All of what is to be allowed, since a title may be cut short."""
    if entry["kind"] != "permission":
        return [content.verbatim(entry["summary"])]
    tool, arguments = entry["detail"]["tool"], dict(entry["detail"]["input"])
    main: list[object] = []
    if diff := content.diff_of(tool, arguments):
        main, told = [diff], {"file_path", "content", "old_string", "new_string"}
    elif isinstance(arguments.get("command"), str):
        main, told = [content.verbatim(arguments["command"])], {"command", "description"}
    else:
        told = set()
    if rest := {name: value for name, value in arguments.items() if name not in told and value}:
        main.append(content.verbatim(json.dumps(rest, indent=1, ensure_ascii=False)))
    return main
