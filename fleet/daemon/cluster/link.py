"""Keeps the link's process running."""

from typing import Any

from twisted.application.service import Service

from fleet.daemon.engine import Engine


class Link(Service):
    def __init__(self, reactor: Any, engine: Engine) -> None:
        self._reactor = reactor
        self._engine = engine
