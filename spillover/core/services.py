"""What all the shared servers have in common: the project's name on them, and their errors."""

import secrets
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from filelock import FileLock

from spillover.core.errors import InputError
from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.core.settings.services import VARIABLES

TITLES = {"postgres": "PostgreSQL", "redis": "Redis", "mlflow": "MLflow", "ray": "Ray"}
MODULES = {"postgres": ["psycopg"], "redis": ["redis", "hiredis"], "ray": ["ray"]}


class ServiceError(Exception):
    """A server is down or refuses us. Unlike an `InputError`, the same call may work later."""


def failure(project: Project, service: str, cause: object) -> ServiceError:
    """The error for an unusable server. Raise it `from None`, since a client's own error may quote the password."""
    services = project.settings.services
    address = urlsplit(services.address(service))
    reason = " ".join(str(cause).split("\n")[0].split()).rstrip(".")
    for password in filter(None, [address.password, *parse_qs(address.query).get("password", [])]):
        reason = reason.replace(password, "***").replace(unquote(password), "***")
    return ServiceError(
        f"{TITLES[service]} at {services.shown(service)} cannot be used: {reason}. "
        f"Start it, or correct {VARIABLES[service]} or [services] {service}, and try again."
    )


def require_extra(service: str) -> None:
    if not all(map(find_spec, MODULES[service])):
        raise InputError(
            f"{TITLES[service]} needs the extra `{service}`. In Spillover's folder, run: "
            f"pip install --constraint constraints.txt '.[{service}]'"
        )


@dataclass(frozen=True)
class Tenancy:
    """The project's place on the servers. It lies in the project's folder, and holds no address."""

    # Sets its schema, keys, experiments and model apart from every other project's.
    name: str
    # The state folder's identity. A move keeps the inode, a restore keeps the path, and a copy neither.
    path: str
    inode: int
    # Whether the ledger and the decision log are in PostgreSQL.
    in_postgres: bool = False

    @classmethod
    def here(cls, project: Project, name: str | None = None, in_postgres: bool = False) -> "Tenancy":
        name = name or f"spillover_{secrets.token_hex(6)}"
        return cls(name, str(project.root), project.state.stat().st_ino, in_postgres)

    @classmethod
    def stored(cls, project: Project) -> "Tenancy | None":
        return cls(**read_json(_record(project))) if _record(project).exists() else None

    @classmethod
    def of(cls, project: Project) -> "Tenancy":
        """Made on first use. A copy of the folder is refused, or it would act as the original."""
        if not _record(project).exists():
            with enrolling(project):
                if not _record(project).exists():
                    cls.here(project).save(project)
        found = cls(**read_json(_record(project)))
        if found.is_elsewhere(project):
            raise InputError(
                f"The servers know this project as the folder {found.path}. If it was moved from there, run "
                "`spillover services moved`. If this is a copy, run `spillover services copied`."
            )
        return found

    def is_elsewhere(self, project: Project) -> bool:
        return self.path != str(project.root) and self.inode != project.state.stat().st_ino

    def save(self, project: Project) -> None:
        write_json(_record(project), asdict(self))


def enrolling(project: Project) -> FileLock:
    """A lock, so that replicas that start together agree on one name and one schema."""
    return FileLock(project.state / "services.lock")


def _record(project: Project) -> Path:
    return project.state / "services.json"
