"""A pairing code buys a device token, which buys access tokens."""

import hashlib
import math
import re
import secrets
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import jwt
from twisted.internet.interfaces import IDelayedCall, IReactorTime

from fleet.bridge.refusals import Expired, Revoked, TooManyAttempts, Unauthorized
from fleet.bridge.state import CannotSave, Device, StateFile
from fleet.core.bridge import CODE_SECONDS
from fleet.core.errors import UsageError
from fleet.core.text import one_line

MAX_NAME_CHARACTERS = 64
# No two of these look alike. Twelve of them are 59 bits.
_CODE_ALPHABET, _CODE_GROUPS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ", 3
_MAX_WRONG_CODES, _WRONG_CODE_SECONDS = 10, 60
_LAST_SEEN_MILLISECONDS = 60_000
_ALGORITHM, _AUDIENCE = "HS256", "fleet-bridge"
_EXPIRED = "The access token has expired. Get another from POST /api/token."
_REVOKED = "This device has been revoked. Pair it again with `fleet bridge pair`."


@dataclass(frozen=True)
class Grant:
    """What a valid access token says."""

    device_id: str
    expires_at: int


class Trust:
    def __init__(self, file: StateFile, clock: IReactorTime) -> None:
        self.clock = clock
        self.leases: set[Lease] = set()
        self._file = file
        self._wrong_codes: deque[float] = deque(maxlen=_MAX_WRONG_CODES)

    def offer_code(self) -> str:
        code = "-".join(
            "".join(secrets.choice(_CODE_ALPHABET) for _ in range(4)) for _ in range(_CODE_GROUPS)
        )
        now = self._now()
        with self._file.change() as state:
            state.codes = {digest: end for digest, end in state.codes.items() if end > now}
            state.codes[_code_digest(code)] = now + 1000 * CODE_SECONDS
        # A stranger's guesses must not keep the user waiting.
        self._wrong_codes.clear()
        return code

    def pair(self, code: str, name: str) -> tuple[str, str]:
        """Return the new device's token, and its name, which gets a number if it is taken."""
        self._check_attempts()
        if not (name := one_line(name, MAX_NAME_CHARACTERS).lstrip("- ")):
            raise UsageError("The device needs a name, such as 'phone'.")
        token, now = secrets.token_urlsafe(32), self._now()
        with self._file.change() as state:
            if state.codes.pop(_code_digest(code), 0) <= now:
                self._wrong_codes.append(self.clock.seconds())
                raise Unauthorized(
                    "That code is wrong, used or expired. Run `fleet bridge pair` for a new one."
                )
            taken = {device.name for device in state.devices}
            if name in taken:
                name = next(new for n in count(2) if (new := f"{name}-{n}") not in taken)
            state.devices.append(
                Device(
                    id=secrets.token_hex(8),
                    name=name,
                    token_digest=_digest(token),
                    paired_at=now,
                    last_seen_at=now,
                )
            )
        return token, name

    def issue(self, device_token: str, seconds: int) -> str:
        digest, state = _digest(device_token), self._file.state
        for device in state.devices:
            if secrets.compare_digest(device.token_digest, digest):
                self._note_seen(device)
                expires_at = math.ceil(self.clock.seconds()) + seconds
                claims = {"sub": device.id, "aud": _AUDIENCE, "exp": expires_at}
                return jwt.encode(claims, state.signing_key, _ALGORITHM)
        raise Unauthorized(
            "That device token is unknown or revoked. Pair again with `fleet bridge pair`."
        )

    def verify(self, access_token: str) -> Grant:
        state = self._file.state
        grant = _signed_grant(access_token, state.signing_key)
        if not any(device.id == grant.device_id for device in state.devices):
            raise Revoked(_REVOKED)
        if grant.expires_at <= self.clock.seconds():
            raise Expired(_EXPIRED)
        return grant

    def cut_off(self, device: Device) -> None:
        for lease in list(self.leases):
            if lease.grant.device_id == device.id:
                lease.end(Revoked(_REVOKED))

    def _check_attempts(self) -> None:
        """The limit is for all peers together, since behind a proxy they look alike."""
        if len(self._wrong_codes) == _MAX_WRONG_CODES:
            wait = self._wrong_codes[0] + _WRONG_CODE_SECONDS - self.clock.seconds()
            if wait > 0:
                raise TooManyAttempts(math.ceil(wait))

    def _note_seen(self, device: Device) -> None:
        if self._now() - device.last_seen_at >= _LAST_SEEN_MILLISECONDS:
            # A full disk must not lock the user out.
            with suppress(CannotSave), self._file.change() as state:
                state.devices[state.devices.index(device)].last_seen_at = self._now()

    def _now(self) -> int:
        return int(self.clock.seconds() * 1000)


class Lease:
    """Ends something that stays open, once its device is revoked or its token has expired."""

    def __init__(
        self, trust: Trust, grant: Grant, on_end: Callable[[Unauthorized], None], *, expires: bool
    ) -> None:
        self.grant = grant
        self._trust = trust
        self._on_end = on_end
        self._expiry: IDelayedCall | None = None
        trust.leases.add(self)
        if expires:
            self._await_expiry()

    def renew(self, access_token: str) -> None:
        grant = self._trust.verify(access_token)
        if grant.device_id != self.grant.device_id:
            raise Unauthorized("That access token belongs to another device.")
        self.grant = grant
        self._await_expiry()

    def end(self, reason: Unauthorized) -> None:
        self.release()
        self._on_end(reason)

    def release(self) -> None:
        self._trust.leases.discard(self)
        self._cancel_expiry()

    def _await_expiry(self) -> None:
        self._cancel_expiry()
        clock = self._trust.clock
        wait = max(self.grant.expires_at - clock.seconds(), 0)
        self._expiry = clock.callLater(wait, self.end, Expired(_EXPIRED))

    def _cancel_expiry(self) -> None:
        if self._expiry and self._expiry.active():
            self._expiry.cancel()


@lru_cache(maxsize=1024)
def _signed_grant(access_token: str, signing_key: str) -> Grant:
    """Cached, as this would be a third of each long poll's work. A failure is not cached."""
    try:
        claims = jwt.decode(
            access_token,
            signing_key,
            [_ALGORITHM],
            audience=_AUDIENCE,
            options={"require": ["sub", "exp"], "verify_exp": False},
        )
    except (jwt.InvalidTokenError, UnicodeError):
        raise Unauthorized(
            "That is not an access token of this bridge. Get one from POST /api/token."
        ) from None
    return Grant(claims["sub"], claims["exp"])


def _digest(secret: str) -> str:
    """The secrets are random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _code_digest(code: str) -> str:
    """A code may be typed in either case, with or without its dashes."""
    return _digest(re.sub(r"[\s-]", "", code).upper())
