"""The errors that only the bridge has, and the HTTP status of every error."""

from fleet.bridge.state import CannotSave
from fleet.core.errors import Denied, FleetError, NoDaemon, UsageError
from fleet.daemon.exchange import Bug
from fleet.store.database import StorageError


class Unauthorized(FleetError):
    code = "unauthorized"


class Expired(Unauthorized):
    code = "expired"


class Revoked(Unauthorized):
    code = "revoked"


class NotFound(FleetError):
    code = "not-found"


class WrongMethod(FleetError):
    code = "wrong-method"


class TooLarge(FleetError):
    code = "too-large"


class TooManyAttempts(FleetError):
    code = "too-many-attempts"

    def __init__(self, seconds: int) -> None:
        super().__init__(
            f"Too many wrong codes. Wait {seconds} s, or run `fleet bridge pair` for a new one."
        )
        self.seconds = seconds


_STATUSES = {
    UsageError: 400,
    Unauthorized: 401,
    Denied: 403,
    NotFound: 404,
    WrongMethod: 405,
    FleetError: 409,
    TooLarge: 413,
    TooManyAttempts: 429,
    Bug: 500,
    NoDaemon: 503,
    StorageError: 503,
    CannotSave: 503,
}


def status_of(error: FleetError) -> int:
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
