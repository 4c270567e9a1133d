"""What is left of faulty settings: enough to read the ledger and to roll back, and no more."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from spillover.core.errors import InputError
from spillover.core.settings.services import Services


class Salvaged:
    """Stands in for `Settings`. Asking it for another section raises the fault, so no default takes its place.

    If the file cannot be parsed, the servers are those of the environment. That cannot open the wrong ledger:
    the folder itself records whether it is in PostgreSQL.
    """

    def __init__(self, path: Path, fault: InputError) -> None:
        given: dict[str, Any] = {}
        with suppress(tomllib.TOMLDecodeError, UnicodeDecodeError):
            given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        self._fault, self.simulated = fault, given.get("simulated") is True
        try:
            self.services = Services.model_validate(given.get("services", {}))
        except ValidationError:
            raise fault from None

    def __getattr__(self, section: str) -> NoReturn:
        raise self._fault
