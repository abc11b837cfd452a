"""Writing a file that other processes read."""

import os
from pathlib import Path


def replace_file(path: str | Path, content: bytes) -> None:
    """In one step, and private from the first byte. Another process may be writing it too."""
    draft = Path(f"{path}.{os.getpid()}")
    try:
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
