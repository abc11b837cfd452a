"""Tasks that bring their own source and settings."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker


class OneOffs:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def recover(self) -> None:
        pass

    def follow(self, worker: "Worker") -> None:
        """`worker` has taken all its steps."""

    def read(self) -> bool:
        return False

    def advance(self) -> None:
        pass

    def release(self) -> None:
        pass
