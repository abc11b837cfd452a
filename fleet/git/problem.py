"""How a job ends early."""

from collections.abc import Iterable
from typing import Literal

from fleet.core.jobs import Cause, Report

Cause = Cause
_NAMES_SHOWN = 20


class Problem(Exception):
    def __init__(
        self,
        summary: str,
        output: str = "",
        *,
        verdict: Literal["fix", "blocked", "error"] = "error",
        cause: Cause = "other",
    ) -> None:
        super().__init__(summary)
        self.report = Report(verdict=verdict, summary=summary, output=output, cause=cause)


class Terminated(BaseException):
    """SIGTERM arrived."""


def listed(names: Iterable[str]) -> str:
    ordered = sorted(set(names))
    more = len(ordered) - _NAMES_SHOWN
    return ", ".join(ordered[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
