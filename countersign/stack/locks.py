"""File locks. The kernel releases them when their holder dies, so none is ever stale."""

import fcntl
from pathlib import Path
from typing import IO


def lock(path: Path, mode: int = fcntl.LOCK_EX) -> IO[bytes]:
    """Wait for the lock. Closing the file releases it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, mode)
    except BaseException:
        file.close()
        raise
    return file


def try_lock(path: Path) -> IO[bytes] | None:
    try:
        return lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None


def is_held(path: Path) -> bool:
    if file := try_lock(path):
        file.close()
    return file is None
