"""Runs a virtual display that only the holders of its cookie can reach."""

import os
import secrets
import socket
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fleet.core.errors import FleetError
from fleet.core.text import one_line
from fleet.desktop.files import Folder
from fleet.desktop.needs import find_xvfb
from fleet.process.files import replace_file

SIZE = (1280, 800)
# Far above the displays of people, so that none of theirs is ever taken.
_NUMBERS = range(1000, 50_000)
_TRIES = 5
_FAMILY_LOCAL, FAMILY_WILD = 256, 65535


class Xvfb(NamedTuple):
    display: str
    process: "subprocess.Popen[bytes]"


@contextmanager
def running_xvfb(folder: Folder, size: tuple[int, int] = SIZE) -> Iterator[Xvfb]:
    """A folder gets the same display each time if it is free, so its clients find it again."""
    program = find_xvfb(os.environ)
    folder.create()
    replace_file(folder.cookie, _authority(secrets.token_bytes(16)))
    xvfb = _start(program, folder, size)
    try:
        yield xvfb
    finally:
        xvfb.process.terminate()
        xvfb.process.wait()


def _start(program: str, folder: Folder, size: tuple[int, int]) -> Xvfb:
    first = zlib.crc32(os.fsencode(folder.path))
    options = [
        *("-screen", "0", f"{size[0]}x{size[1]}x24"),
        *("-auth", folder.cookie),
        *("-nolisten", "tcp"),
        # It prints its number here once it takes connections.
        *("-displayfd", "1"),
        *("-s", "0"),
        "-noreset",
    ]
    for attempt in range(_TRIES):
        display = f":{_NUMBERS[(first + attempt) % len(_NUMBERS)]}"
        with tempfile.TemporaryFile(dir=folder.path) as errors:
            process = subprocess.Popen(
                [program, display, *options],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
            assert process.stdout
            with process.stdout:
                if process.stdout.readline():
                    return Xvfb(display, process)
            process.wait()
            errors.seek(0)
            complaint = errors.read().decode(errors="replace")
    reason = one_line(complaint, 500) or f"exit status {process.returncode}"
    raise FleetError(f"Xvfb does not start: {reason}")


def _authority(cookie: bytes) -> bytes:
    """python-xlib reads only the first entry. The second outlasts a change of host name."""
    content = b""
    for family, host in ((_FAMILY_LOCAL, socket.gethostname().encode()), (FAMILY_WILD, b"")):
        content += struct.pack(">H", family)
        for field in (host, b"", b"MIT-MAGIC-COOKIE-1", cookie):
            content += struct.pack(">H", len(field)) + field
    return content
