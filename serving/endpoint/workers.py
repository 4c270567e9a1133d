"""Forks the endpoint's workers, replaces one that is killed, and takes them all along when it ends.

`bentoml serve` does this with a supervisor that opens control ports of its own, and whose workers outlive a `kill -9`.
"""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

from spillover.core.progress import say

Started = TypeVar("Started")

# Each holds its own model and snapshots, and they take turns to write the log.
MOST_BY_DEFAULT = 4
BACKLOG = 2048
CAN_SHARE_A_PORT = sys.platform == "linux"


def default_count() -> int:
    """One for each core that this process may use, within a container's limit."""
    from joblib import cpu_count

    return min(cpu_count(), MOST_BY_DEFAULT) if CAN_SHARE_A_PORT else 1


class Workers(Generic[Started]):
    """Each calls `warm`, and then `serve` with a socket of its own on the address that `reserved` is bound to.

    The kernel deals connections among those sockets. On a shared one, a single worker could accept them all.
    """

    def __init__(
        self, reserved: socket.socket, warm: Callable[[], Started], serve: Callable[[socket.socket], None]
    ) -> None:
        self._reserved, self._warm, self._serve = reserved, warm, serve
        self._address, self._family = reserved.getsockname(), reserved.family
        # By sentinel.
        self._running: dict[Any, multiprocessing.process.BaseProcess] = {}

    def run(self, count: int, ready: Callable[[Started], None]) -> None:
        """Until this process is stopped. An error of `warm` is raised here, and `ready` is given its result."""
        try:
            pipes = [self._fork() for _ in range(count)]
            started = [_received(pipe) for pipe in pipes]
            # This fails if another server took the port meanwhile. The workers' own sockets would share it.
            self._reserved.listen()
            self._reserved.close()
            for pipe in pipes:
                _listen(pipe)
            ready(started[0])
            while True:
                self._replace(wait(list(self._running))[0])
        finally:
            for worker in self._running.values():
                worker.terminate()
            for worker in self._running.values():
                worker.join()

    def _replace(self, sentinel: Any) -> None:
        (ended := self._running.pop(sentinel)).join()
        # Only a signal, such as the kernel's when memory runs out, leaves hope that another will do better.
        if (ended.exitcode or 0) >= 0:
            raise RuntimeError(f"A worker stopped by itself, with status {ended.exitcode}.")
        say(f"Worker {ended.pid} was ended by signal {-(ended.exitcode or 0)}. Starting another.")
        pipe = self._fork()
        try:
            _received(pipe)
            _listen(pipe)
        except Exception as error:
            # The others may still hold a champion whose files have been damaged since.
            self._running.popitem()[1].join()
            if not self._running:
                raise
            say(f"It could not start, so the others go on without it until a restart. {error}")

    def _fork(self) -> Connection:
        """A fork shares the libraries that are loaded. This process has opened no store, and runs no work."""
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            worker = multiprocessing.get_context("fork").Process(target=self._work, args=[theirs])
            worker.start()
        self._running[worker.sentinel] = worker
        return ours

    def _work(self, pipe: Connection) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._reserved.close()
        threading.Thread(target=_end_with_parent, daemon=True).start()
        try:
            pipe.send(self._warm())
            pipe.recv()
            listener = socket.socket(self._family, proto=socket.IPPROTO_TCP)
            for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
                listener.setsockopt(socket.SOL_SOCKET, option, 1)
            listener.bind(self._address)
            listener.listen(BACKLOG)
        except Exception as error:
            logging.getLogger("spillover").exception("a worker could not start")
            pipe.send(error)
            return
        pipe.send(None)
        self._serve(listener)


def _listen(pipe: Connection) -> None:
    with pipe:
        pipe.send(None)
        _received(pipe)


def _received(pipe: Connection) -> Any:
    try:
        message = pipe.recv()
    except EOFError:
        raise RuntimeError("A worker ended as it started. If memory ran out, use fewer --workers.") from None
    if isinstance(message, Exception):
        raise message
    return message


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
