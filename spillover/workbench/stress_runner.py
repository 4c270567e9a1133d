"""Runs one stress test at a time in a process of its own, so that the screens keep answering."""

import multiprocessing
import os
import signal
import threading
import time
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

from spillover.core.errors import Busy, InputError
from spillover.core.project import Project
from spillover.monitoring.pages.stress import stress_test

DIED = (
    "It ended without a result, which a lack of memory can cause. Run it with `spillover stress` to see why."
)


@dataclass
class Job:
    firm: str
    by: str
    started: float = field(default_factory=time.monotonic)
    # When it has ended, one of these is set: the stored run's name, or why there is none.
    run: str = ""
    problem: str = ""

    @property
    def running(self) -> bool:
        return not (self.run or self.problem)

    @property
    def seconds(self) -> int:
        return round(time.monotonic() - self.started)


class StressRunner:
    def __init__(self) -> None:
        self.latest: Job | None = None
        self._starting = threading.Lock()

    def start(self, project: Project, firm: str, rounds: int, by: str) -> None:
        with self._starting:
            if (other := self.latest) and other.running:
                raise Busy(
                    f"{other.by} is running a stress test of {other.firm}. Try again when it has ended."
                )
            # A fork would copy the server's threads' locks. A daemon ends with the server.
            context = multiprocessing.get_context("spawn")
            answers, answer = context.Pipe(duplex=False)
            process = context.Process(target=_run, args=(project.root, firm, rounds, answer), daemon=True)
            process.start()
            answer.close()
            self.latest = job = Job(firm, by)

        def wait() -> None:
            with answers:
                try:
                    job.run, job.problem = answers.recv()
                except EOFError:
                    job.problem = DIED
            process.join()

        threading.Thread(target=wait, daemon=True).start()


def _run(root: Path, firm: str, rounds: int, answer: Connection) -> None:
    os.nice(10)
    # Ctrl-C is for the server, which then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        answer.send((Path(stress_test(Project.open(root), [firm], rounds=rounds)["report"]).stem, ""))
    except InputError as error:
        answer.send(("", str(error)))
