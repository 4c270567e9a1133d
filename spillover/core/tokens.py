"""The tokens that the endpoint and the dashboards ask for."""

import hmac
import os
import secrets
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from filelock import FileLock

from spillover.core.files import write_text
from spillover.core.project import Project

Purpose = Literal["api", "explain", "ui"]


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    variable: str = ""
    # Where the project keeps it. None when the environment gave it.
    file: Path | None = None

    @classmethod
    def of(cls, project: Project, purpose: Purpose) -> "Token":
        """From `SPILLOVER_<PURPOSE>_TOKEN`, or else the project's own, which is generated on first use."""
        variable = f"SPILLOVER_{purpose.upper()}_TOKEN"
        if given := os.environ.get(variable, "").strip():
            return cls(given, variable)
        file = project.state / f"{purpose}.token"
        # Replicas that start together must agree on one token.
        with FileLock(project.state / "tokens.lock"):
            if not (file.exists() and file.read_bytes().strip()):
                write_text(file, secrets.token_hex(24))
            file.chmod(0o600)
            return cls(os.fsdecode(file.read_bytes().strip()), variable, file)

    @property
    def printable(self) -> str | None:
        """The project's own token. One from the environment is never printed, since output may go to a log."""
        return self.value if self.file else None

    @property
    def in_shell(self) -> str:
        """Shell text that expands to the token."""
        return f"$(cat {shlex.quote(str(self.file))})" if self.file else f"${self.variable}"

    def matches(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), os.fsencode(self.value))

    def authorises(self, header: str) -> bool:
        """Whether an `Authorization` header, which servers decode as Latin-1, bears this token."""
        scheme, _, given = header.partition(" ")
        sent = given.strip().encode("latin-1")
        return hmac.compare_digest(sent, os.fsencode(self.value)) and scheme.lower() == "bearer"
