"""What the bridge keeps on disk. It needs no daemon, so a device can be revoked without one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from fleet.config.paths import Home
from fleet.core.errors import FleetError, UsageError
from fleet.core.text import one_line
from fleet.process.files import replace_file


class CannotSave(FleetError):
    """A file of the bridge could not be written, and is as it was."""


class Settings(Struct, kw_only=True, frozen=True, rename="camel"):
    host: str
    port: int
    public_url: str | None
    tls: bool
    certificate: str | None
    """With `tls` and without this, the bridge makes its own."""
    private_key: str | None
    token_seconds: int


class Device(Struct, kw_only=True, rename="camel"):
    id: str
    name: str
    token_digest: str
    paired_at: int
    last_seen_at: int


class State(Struct, kw_only=True, rename="camel"):
    is_on: bool = False
    settings: Settings | None = None
    """The last ones, which outlive a stop so that the port stays the same."""
    signing_key: str = field(default_factory=secrets.token_hex)
    devices: list[Device] = []
    codes: dict[str, int] = {}
    """When each pairing code expires, by its digest."""


class StateFile:
    def __init__(self, home: Home) -> None:
        self.folder = Path(home.path, "bridge")
        self._path = self.folder / "state.json"
        self._state: State | None = None

    @property
    def state(self) -> State:
        if self._state is None:
            self._state = self._read()
        return self._state

    @contextmanager
    def change(self) -> Iterator[State]:
        """The change holds once it is on disk, or not at all."""
        draft = deepcopy(self.state)
        yield draft
        if draft != self.state:
            save(self._path, msgspec.json.format(msgspec.json.encode(draft)))
            self._state = draft

    def view(self) -> dict[str, Any]:
        """All that can be said while nothing listens."""
        return {"on": self.state.is_on, "url": None, "devices": len(self.state.devices)}

    def device_views(self) -> list[dict[str, Any]]:
        return [
            {"name": device.name, "pairedAt": device.paired_at, "lastSeenAt": device.last_seen_at}
            for device in self.state.devices
        ]

    def revoke(self, name: str) -> Device:
        with self.change() as state:
            for device in state.devices:
                if device.name == name:
                    state.devices.remove(device)
                    return device
        raise UsageError(f"No device is named '{one_line(name, 64)}'. See `fleet bridge devices`.")

    def switch_off(self) -> None:
        with self.change() as state:
            state.is_on, state.codes = False, {}

    def _read(self) -> State:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=State)
        except FileNotFoundError:
            return State()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise FleetError(
                f"Cannot read {self._path}: {error}. Repair it, or delete it and pair again."
            ) from None


def save(path: Path, content: bytes) -> None:
    try:
        os.makedirs(path.parent, mode=0o700, exist_ok=True)
        replace_file(path, content)
    except OSError as error:
        raise CannotSave(f"Cannot write {path}: {error.strerror}.") from None
