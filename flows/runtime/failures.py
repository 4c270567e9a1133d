"""Scheduled runs that failed for good. Each is posted to the webhook, and kept until its flow next succeeds."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path

from spillover.core.errors import InputError
from spillover.core.files import read_json, write_json
from spillover.core.project import Project

ENDED = "Its process ended before the run did."


@dataclass(frozen=True)
class Failure:
    flow: str
    as_of: str
    error: str
    # Whether the webhook has yet to take it.
    unsent: bool = True

    @property
    def headline(self) -> str:
        return f"The scheduled {self.flow} as of {self.as_of} failed."


def record(project: Project, flow: str, as_of: date, error: str) -> None:
    """Posts before it writes, since the disk may be full."""
    failure = Failure(flow, as_of.isoformat(), error)
    # When the settings are at fault, a worker that read them earlier still knows the address.
    with suppress(InputError):
        failure = replace(failure, unsent=not _post(project, failure))
    write_json(_path(project, flow), asdict(failure))


def resolve(project: Project, flow: str, as_of: date) -> None:
    """The flow has succeeded. A backfill of an earlier day mends nothing."""
    if any(found.flow == flow and found.as_of <= as_of.isoformat() for found in outstanding(project)):
        _path(project, flow).unlink(missing_ok=True)


def outstanding(project: Project) -> Iterator[Failure]:
    for path in sorted(_path(project, "").parent.glob("[!.]*.json")):
        with suppress(FileNotFoundError):
            yield Failure(**read_json(path))


def send(project: Project) -> None:
    for failure in outstanding(project):
        if failure.unsent and _post(project, failure):
            write_json(_path(project, failure.flow), asdict(replace(failure, unsent=False)))


def _post(project: Project, failure: Failure) -> bool:
    """Whether nothing is left to send. The error's own words may quote the book, and stay here."""
    from spillover.monitoring import webhook

    if not (url := webhook.address(project)):
        return True
    text = f"Spillover, {project.root.name}: {failure.headline} `spillover status` says why."
    body = {"status": "failed", "flow": failure.flow, "as_of": failure.as_of}
    if problem := webhook.post(url, body, text):
        logging.getLogger("spillover").warning(
            "the webhook did not take %s's failure: %s", failure.flow, problem
        )
    return not problem


def _path(project: Project, flow: str) -> Path:
    return project.state / "failures" / f"{flow}.json"
