"""The user's own commands: checks, and those that set a worktree up and take it down."""

import os
from dataclasses import dataclass

from fleet.core.jobs import Check
from fleet.core.one_off_masks import labels_of, masker, masks_for
from fleet.core.one_off_settings import SET_FOR_COMMANDS, UNSET_FOR_COMMANDS
from fleet.core.text import one_line
from fleet.git import child
from fleet.git.problem import Problem


@dataclass(frozen=True)
class Shell:
    cwd: str
    task: int | None
    base: str | None
    checkout: str | None

    def check(self, check: Check, circumstance: str = "") -> None:
        if failure := self._run(check.command, check.seconds):
            how, output = failure
            raise Problem(f"The check {how}{circumstance}.", output, verdict="fix", cause="check")

    def set_up(self, key: str, command: str, seconds: float) -> None:
        if failure := self._run(command, seconds):
            how, output = failure
            raise Problem(f"The {key} command {how}. Correct it and try again.", output)

    def _run(self, command: str, seconds: float) -> tuple[str, str] | None:
        """If `command` fails, say how, and give the end of its output."""
        facts = {
            "FLEET_TASK_ID": self.task,
            "FLEET_BASE": self.base,
            "FLEET_CHECKOUT": self.checkout,
        }
        own = _prefixed(SET_FOR_COMMANDS)
        output = child.Capture(last=child.TAIL_BYTES)
        code = child.run(
            ["/bin/sh", "-c", command],
            cwd=self.cwd,
            variables={
                **dict.fromkeys(_prefixed(UNSET_FOR_COMMANDS)),
                **own,
                **{name: str(value) for name, value in facts.items() if value is not None},
            },
            seconds=seconds,
            output=output,
        )
        if code == 0:
            return None
        if code is None:
            how = f"was stopped at its time limit of {seconds:g} s"
        else:
            how = f"failed with exit status {code}" if code > 0 else f"died of signal {-code}"
        # The daemon that reads the report may be one that has never had a session's values.
        masks = masks_for(own.items(), lambda text: os.path.exists(os.path.join(self.cwd, text)))
        return f"`{one_line(command)}` {how}", masker(labels_of(masks))(str(output))


def _prefixed(prefix: str) -> dict[str, str]:
    return {k.removeprefix(prefix): v for k, v in os.environ.items() if k.startswith(prefix)}
