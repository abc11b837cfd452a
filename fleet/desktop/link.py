"""A screen on a thread of its own, as its libraries wait for ever for a display that hangs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from queue import SimpleQueue
from typing import Generic, TypeVar

from fleet.desktop.screen import Screen, ScreenGone

T = TypeVar("T")

# Longer than the keyboard's wait for a busy program.
PATIENCE_SECONDS = 10.0
_LOOK_SECONDS = 0.02


class _Job(Generic[T]):
    def __init__(self, work: Callable[[Callable[[], None]], T]) -> None:
        self._work = work
        self.outcome: Future[T] = Future()
        self.stop: BaseException | None = None
        # Counted, not timed, so that a server that was itself suspended blames no display.
        self.silent_looks = 0

    def run(self) -> None:
        try:
            self.outcome.set_result(self._work(self._go_on))
        except BaseException as problem:
            self.outcome.set_exception(problem)

    def _go_on(self) -> None:
        self.silent_looks = 0
        if self.stop:
            raise self.stop


class Link:
    def __init__(self, display: str, open_screen: Callable[[str], Screen], patience: float) -> None:
        self._display = display
        self._open_screen = open_screen
        self._patience = patience
        self._screen: Screen | None = None
        self._is_stuck = False
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def use(
        self, work: Callable[[Screen, Callable[[], None]], T], check_cancelled: Callable[[], None]
    ) -> T:
        """`work` calls its second argument between steps, which raises if it is to stop."""

        def on_screen(go_on: Callable[[], None]) -> T:
            self._screen = self._screen or self._open_screen(self._display)
            return work(self._screen, go_on)

        job = _Job(on_screen)
        self._jobs.put(job.run)
        return self._await(job, check_cancelled)

    def close(self) -> None:
        """A screen that hangs is closed whenever it wakes."""
        job = _Job(lambda _: self._screen.close() if self._screen else None)
        self._jobs.put(job.run)
        self._jobs.put(None)
        if not self._is_stuck:
            with suppress(ScreenGone):
                self._await(job, lambda: None)

    def _await(self, job: _Job[T], check_cancelled: Callable[[], None]) -> T:
        while not wait([job.outcome], _LOOK_SECONDS).done:
            try:
                check_cancelled()
            except BaseException as reason:
                job.stop = reason
            job.silent_looks += 1
            if job.silent_looks * _LOOK_SECONDS > self._patience:
                self._is_stuck = True
                job.stop = ScreenGone(
                    f"The display {self._display} has not answered for {self._patience:g} seconds. "
                    "Take a screenshot to see if it is back, and what was done."
                )
                raise job.stop
        return job.outcome.result()

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
