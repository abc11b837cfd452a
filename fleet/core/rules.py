"""What happens to a task after an attempt, and how long things wait."""

from dataclasses import dataclass
from enum import Enum, auto

from fleet.core.records import Outcome

# A task fails once an outage has lasted both so many rounds and so long.
MAX_OUTAGES, MAX_OUTAGE_SECONDS = 30, 4 * 3600
# After so many failures in a row without a word from the model, suspect the conversation, and
# after that the worker.
UNANSWERED_PER_CONVERSATION, UNANSWERED_PER_WORKER = 2, 3
OUTAGES_BEFORE_NOTICE = 3
# In a busy file, a branch can lose the race to land several times through no fault of its own.
MAX_RETURNS = 20
# Between two agents: with no other tool used by either, and in all during one goal.
MAX_IDLE_MESSAGES, MAX_MESSAGES = 20, 200
_GIB = 1 << 30


class Next(Enum):
    FINISH = auto()
    DROP = auto()
    REQUEUE = auto()
    FAIL = auto()
    BREAK = auto()
    """The worker cannot work, whatever the task."""


@dataclass(frozen=True)
class History:
    """A task's troubles, the latest attempt included."""

    setbacks: int
    outages: int
    outage_seconds: float


def what_next(outcome: Outcome, history: History, *, retries: int, can_fall_back: bool) -> Next:
    match outcome:
        case Outcome.DONE:
            return Next.FINISH
        case Outcome.CANCELLED:
            return Next.DROP
        case Outcome.STOPPED | Outcome.INTERRUPTED | Outcome.PARKED:
            return Next.REQUEUE
        case Outcome.LIMITED | Outcome.FORGOTTEN | Outcome.LOST:
            return Next.REQUEUE
        case Outcome.CRASHED | Outcome.STALLED:
            return Next.REQUEUE if history.setbacks <= retries else Next.FAIL
        case Outcome.OUTAGE:
            is_young = history.outages < MAX_OUTAGES or history.outage_seconds < MAX_OUTAGE_SECONDS
            return Next.REQUEUE if is_young else Next.FAIL
        case Outcome.REJECTED:
            return Next.REQUEUE if can_fall_back else Next.BREAK
        case Outcome.BROKEN:
            return Next.BREAK
        case Outcome.FAILED:
            return Next.FAIL


def retry_delay(setbacks: int) -> float:
    """Seconds before a task is resumed after its latest crash or stall."""
    return _doubling(setbacks, first=1, most=60)


def probe_delay(outcome: Outcome, probes: int) -> float:
    """Seconds before an account is tried again, when nobody has said how long to wait."""
    if outcome is Outcome.REJECTED:
        return 3600
    if outcome is Outcome.LIMITED:
        return _doubling(probes, first=15, most=900)
    return _doubling(probes, first=5, most=300)


def default_max_running(memory_bytes: int) -> int:
    """A GiB for each: a claude takes a few hundred MB, and its builds and tests take the rest."""
    return max(3, round(memory_bytes / _GIB))


def least(*limits: float | None) -> float | None:
    """The lowest of those that are set."""
    return min((limit for limit in limits if limit is not None), default=None)


def _doubling(count: int, *, first: float, most: float) -> float:
    return min(most, first * (1 << min(max(count - 1, 0), 20)))
