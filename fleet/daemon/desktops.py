"""The workers' screens."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fleet.core.records import Task
from fleet.daemon.routing import Obstacle

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker


class Desktops:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def follow(self, worker: "Worker") -> None:
        """`worker` has taken all its steps."""

    def read(self) -> bool:
        return False

    def advance(self) -> None:
        pass

    def release(self) -> None:
        pass

    def recover(self) -> None:
        pass

    def claim(self, worker: "Worker", task: Task) -> Obstacle | None:
        """The last thing asked before `worker` takes `task`."""
        return None

    def agents(self) -> Iterator[tuple[str, int | None, "Worker"]]:
        return iter(())
