"""What a worker's desktop keeps on disk. The daemon imports this, so it needs no extra."""

import base64
import os
import struct
from typing import Any

from fleet.process.files import replace_file


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.cookie = os.path.join(path, "Xauthority")
        self.picture = os.path.join(path, "latest.png")
        self.in_use = os.path.join(path, "in-use")
        """The worker's MCP server locks it, and touches it at each call."""

    @classmethod
    def of_worker(cls, home: str, worker_id: int) -> "Folder":
        return cls(os.path.join(all_folders(home), str(worker_id)))

    def create(self) -> None:
        os.makedirs(self.path, mode=0o700, exist_ok=True)

    def keep_picture(self, png: bytes) -> None:
        replace_file(self.picture, png)

    def last_shot(self) -> dict[str, Any] | None:
        try:
            with open(self.picture, "rb") as file:
                return as_shot(file.read(), os.fstat(file.fileno()).st_mtime)
        except FileNotFoundError:
            return None


def all_folders(home: str) -> str:
    return os.path.join(home, "desktops")


def as_shot(png: bytes, seconds: float) -> dict[str, Any]:
    """The reply to `desktop.shot`."""
    width, height = struct.unpack_from(">II", png, 16)
    encoded = base64.b64encode(png).decode()
    return {"png": encoded, "width": width, "height": height, "time": int(1000 * seconds)}
