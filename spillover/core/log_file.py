"""The project's log file, which commands, workers and servers all write at once."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import RotatingFileHandler
from pathlib import Path

MOST_BYTES, OLDER_FILES = 10_000_000, 3


class SharedLog(RotatingFileHandler):
    """Opens the file for each record, under a lock, so that no process goes on writing to one that was rotated."""

    def __init__(self, path: Path, most_bytes: int = MOST_BYTES) -> None:
        super().__init__(path, "a", most_bytes, OLDER_FILES, "utf-8", delay=True, errors="backslashreplace")

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with held(Path(self.baseFilename)):
                try:
                    super().emit(record)
                finally:
                    stream, self.stream = self.stream, None
                    if stream:
                        stream.close()
        except OSError:
            self.handleError(record)


@contextmanager
def held(log: Path) -> Iterator[None]:
    """No other process writes or rotates the log meanwhile. `filelock` would itself log."""
    with log.with_name("log.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # A process that was forked meanwhile shares the lock, and closing would leave it held.
            fcntl.flock(lock, fcntl.LOCK_UN)
