"""Runs one program, with a time limit and bounded output, and leaves none of it running."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from fleet.core.one_off_settings import SET_FOR_COMMANDS, UNSET_FOR_COMMANDS

TAIL_BYTES = 16_000
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1
_PIPE_BYTES = 1 << 20
# Set when Fleet is started from a git hook. They would aim every command at the user's checkout.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
)


class Capture:
    """Keeps a program's output: all of it, its `first` bytes or its `last` bytes."""

    def __init__(self, *, first: int | None = None, last: int | None = None) -> None:
        self.data = bytearray()
        self._first, self._last = first, last
        self._total = 0

    def add(self, chunk: bytes) -> None:
        self._total += len(chunk)
        self.data += chunk
        if self._first:
            del self.data[self._first :]
        if self._last:
            del self.data[: -self._last]

    def __str__(self) -> str:
        text, cut = self.data.decode(errors="replace"), self._total - len(self.data)
        if not cut:
            return text
        if self._first:
            return f"{text}\n[{cut:,} later bytes cut]\n"
        return f"[{cut:,} earlier bytes cut]\n{text}"


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold SIGTERM back, from this process and from the children that it starts meanwhile."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def run(
    command: Sequence[str],
    *,
    cwd: str,
    variables: Mapping[str, str | None],
    seconds: float,
    output: Capture,
    errors: Capture | None = None,
    feed: bytes = b"",
) -> int | None:
    """Return the exit status, or None if time ran out. `errors` defaults to `output`.

    A variable that is given as None is unset.
    """
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in _REPOSITORY_VARIABLES
        and not name.startswith((SET_FOR_COMMANDS, UNSET_FOR_COMMANDS))
    }
    with ExitStack() as stack:
        source = stack.enter_context(tempfile.TemporaryFile()) if feed else None
        if source:
            source.write(feed)
            source.seek(0)
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={k: v for k, v in {**inherited, **variables}.items() if v is not None},
            stdin=source or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if errors else subprocess.STDOUT,
            # With no terminal, nothing can prompt.
            start_new_session=True,
        )
        pipes = stack.enter_context(selectors.PollSelector())
        for pipe, capture in ((process.stdout, output), (process.stderr, errors)):
            if pipe:
                pipes.register(stack.enter_context(pipe), selectors.EVENT_READ, capture)
        try:
            code = _follow(process, pipes, time.monotonic() + seconds)
        finally:
            _end_group(process)
        _read(pipes, 0)
        return code


def _follow(
    process: "subprocess.Popen[bytes]", pipes: selectors.BaseSelector, deadline: float
) -> int | None:
    # The exit ends the wait, since a background child may hold the pipes open for ever.
    while process.poll() is None and time.monotonic() < deadline:
        if pipes.get_map():
            _read(pipes, _POLL_SECONDS)
        else:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
    return process.returncode


def _read(pipes: selectors.BaseSelector, seconds: float) -> None:
    for key, _ in pipes.select(seconds):
        if chunk := os.read(key.fd, _PIPE_BYTES):
            key.data.add(chunk)
        else:
            pipes.unregister(key.fileobj)


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    with uninterrupted(), suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.005)
            process.poll()
            os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
