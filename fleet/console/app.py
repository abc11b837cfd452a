"""Runs the console on this terminal."""

import os
import socket
import sys
from functools import partial
from typing import Any

import urwid
from twisted.internet.protocol import Factory, Protocol
from twisted.logger import LogEvent, globalLogBeginner
from twisted.python.failure import Failure

from fleet.client.connection import connect
from fleet.config.paths import Home
from fleet.console.console import Console
from fleet.console.frame import Frame
from fleet.console.link import Link
from fleet.console.mirror import Mirror
from fleet.console.paste import PasteFilter
from fleet.console.takeover import run_takeover
from fleet.console.theme import PALETTE
from fleet.core.errors import UsageError

FRAME_SECONDS = 1 / 60
LOG_FRAME_SECONDS = 1 / 10


def run_console(home: Home, cwd: str | None) -> None:
    """Show the project around `cwd` until the user leaves. Raises `NoDaemon` if none runs."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(
            "The console needs a terminal. Without one, use `fleet status` or `fleet logs -f`."
        )
    events = urwid.TwistedEventLoop()
    reactor: Any = events.reactor
    mirror = Mirror(Link(reactor, partial(_dial, reactor, home), cwd), reactor)
    mirror.start()

    def take_over(worker: str) -> None:
        screen.stop()
        try:
            succeeded = run_takeover(worker, cwd)
        finally:
            screen.start()
            loop.screen_size = None
        if not succeeded:
            console.say(f"The takeover of {worker} failed.", "bad")

    # The screen cannot stop while its input is being read.
    def take_over_next(worker: str) -> None:
        events.alarm(0, partial(take_over, worker))

    console = Console(mirror, _leave, take_over_next)
    console.page = os.environ.get("FLEET_CONSOLE_PAGE")
    frame = Frame(console)
    screen = urwid.display.raw.Screen(bracketed_paste_mode=True)
    loop = urwid.MainLoop(
        frame,
        PALETTE,
        screen,
        input_filter=PasteFilter(console.press, console.paste, frame.point),
        event_loop=events,
    )
    painter = _Painter(events)
    mirror.on_change = partial(painter.request, FRAME_SECONDS)
    mirror.on_events = partial(painter.request, LOG_FRAME_SECONDS)
    painter.each_second()

    faults: list[Failure] = []

    def stop_on_fault(event: LogEvent) -> None:
        # Twisted would print the traceback over the screen and carry on.
        if "log_failure" in event:
            faults.append(event["log_failure"])
            reactor.crash()

    observers: list[Any] = [stop_on_fault]
    globalLogBeginner.beginLoggingTo(observers, redirectStandardIO=False)
    loop.run()
    if faults:
        faults[0].raiseException()


def _dial(reactor: Any, home: Home, protocol: Protocol) -> None:
    with connect(home) as connected:
        connected.setblocking(False)
        factory = Factory.forProtocol(lambda: protocol)
        reactor.adoptStreamConnection(connected.fileno(), socket.AF_UNIX, factory)


def _leave() -> None:
    raise urwid.ExitMainLoop


class _Painter:
    """urwid redraws after each of its own alarms, so one alarm serves any number of changes."""

    def __init__(self, events: urwid.TwistedEventLoop) -> None:
        self._events = events
        self._alarm: Any = None
        self._due_at = 0.0
        self._painted_at = 0.0

    def request(self, spacing: float) -> None:
        """Redraw as soon as the last frame is `spacing` seconds old."""
        now = self._events.reactor.seconds()
        due_at = min(self._painted_at, now) + spacing
        if self._alarm is not None:
            if self._due_at <= due_at:
                return
            self._events.remove_alarm(self._alarm)
        self._due_at = due_at
        self._alarm = self._events.alarm(max(0, due_at - now), self._painting)

    def each_second(self) -> None:
        self._events.alarm(1 - self._events.reactor.seconds() % 1, self.each_second)

    def _painting(self) -> None:
        self._alarm = None
        self._painted_at = self._events.reactor.seconds()
