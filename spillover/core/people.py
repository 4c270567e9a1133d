"""The names under which the audit trail records who did what."""

import getpass
import os

from spillover.core.errors import InputError
from spillover.core.settings import Settings

# Stands for what no person did, such as a scheduled run.
SYSTEM = "spillover"


def signed(name: str, option: str = "--by") -> str:
    if not name.strip() or not name.strip().isprintable() or comparable(name) == SYSTEM:
        raise InputError(f"{option} needs the name of the person who answers for this change.")
    return name.strip()


def account() -> str:
    """The operating system's name for whoever runs this process. It is never `SYSTEM`."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a number that has no name.
        name = SYSTEM
    return f"account {os.getuid()}" if comparable(name) == SYSTEM else name


def author(settings: Settings, given: str | None) -> str:
    """Who runs a command that makes a version."""
    if given is None and settings.promotion.independent_approval and settings.access.oidc:
        raise InputError(
            "Give --by the name under which you sign in to the workbench. `independent_approval` compares "
            "the two, and this machine's account may have another name."
        )
    return account() if given is None else signed(given)


def comparable(name: str) -> str:
    """Equal for two names that differ only in case or spacing."""
    return " ".join(name.casefold().split())
