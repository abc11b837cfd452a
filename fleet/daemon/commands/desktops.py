"""The commands about workers' screens."""

import json
from typing import Any

from twisted.internet.defer import Deferred

from fleet.core.desktops import Shot, desktop_of
from fleet.core.errors import FleetError
from fleet.core.text import one_line
from fleet.daemon.commands.registry import handler
from fleet.daemon.scope import Scope
from fleet.desktop.launch import shot_command


@handler
def take_shot(scope: Scope, request: Shot) -> dict[str, Any] | Deferred[dict[str, Any]]:
    """The user's own screen is never captured here, as nobody has been asked."""
    engine, worker = scope.engine, scope.worker(request.worker)
    name, settings = worker.record.name, worker.record.settings
    if (kind := desktop_of(settings)) is None:
        raise FleetError(f'{name} has no desktop. Set "desktop": "private" in the config.')
    if settings.node:
        raise FleetError(f"There is no picture here: the desktop of {name} is on {settings.node}.")
    folder = engine.desktops.folder_of(worker.record.id)

    def read(output: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(output))
        except ValueError:
            reason = one_line(output[-300:].decode(errors="replace")) or "it does not answer."
            raise FleetError(f"The desktop of {name} gives no picture: {reason}") from None

    if kind == "private" and (worker.project.id, name) in engine.projects.displays:
        program = engine.projects.desktop_program(worker.project, settings, shot_command(folder))
        # An alarm ends it if the display hangs, and a death by signal comes as a failure.
        return engine.run_briefly(program).addErrback(lambda _: b"").addCallback(read)
    if shot := folder.last_shot():
        return shot
    if kind == "private":
        raise FleetError(f"There is no picture: the desktop of {name} starts with its next task.")
    raise FleetError(f"There is no picture: {name} has taken no screenshot yet.")
