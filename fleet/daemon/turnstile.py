"""Lets a limited number of workers do something at once, in the order in which they asked."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Turnstile(Generic[T]):
    """It only keeps the line. `has_room` looks at the workers, so there is no count to go wrong."""

    def __init__(self, has_room: Callable[[], bool]) -> None:
        self._has_room = has_room
        self._line: dict[T, None] = {}

    def __contains__(self, who: T) -> bool:
        return who in self._line

    def admits(self, who: T) -> bool:
        """Let `who` pass, or keep its place in the line."""
        self._line.setdefault(who)
        if self.next_up() is not who:
            return False
        self.leave(who)
        return True

    def leave(self, who: T) -> None:
        self._line.pop(who, None)

    def next_up(self) -> T | None:
        return next(iter(self._line)) if self._line and self._has_room() else None
