"""A second copy of each ledger entry, in a file of its own.

The copies show when the ledger has lost or altered an entry, and let `repair` put it back. Restoring an older
backup over the project leaves the newer files in place, so that shows too.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from spillover.core.checksums import RESTORE, is_intact, sealed
from spillover.core.errors import Damaged
from spillover.core.project import Project


class Row(NamedTuple):
    """An entry as the ledger's table holds it. `details` and `state` are JSON."""

    number: int
    at: str
    action: str
    actor: str
    details: str
    state: str

    def is_well_formed(self) -> bool:
        try:
            return all(isinstance(json.loads(text), dict) for text in (self.details, self.state))
        except (TypeError, ValueError):
            return False


class LedgerCopies:
    def __init__(self, project: Project) -> None:
        self.project = project

    def path(self, number: int) -> Path:
        return self.project.state / "audit-trail" / f"{number:06}.json"

    def numbers(self) -> set[int]:
        names = (path.stem for path in self.path(0).parent.glob("*.json"))
        return {int(name) for name in names if name.isdecimal()}

    def get(self, number: int) -> Row | None:
        """None when the copy is missing or damaged."""
        path = self.path(number)
        return Row(*json.loads(path.read_bytes())) if is_intact(path) else None

    def agree_with(self, row: Row) -> bool:
        """Whether the row is as it was written. A row without a sound copy is taken to be, and gets one."""
        with suppress(FileNotFoundError):
            if self.path(row.number).read_bytes() == _encoded(row):
                return True
        if self.get(row.number) or not row.is_well_formed():
            return False
        self.save(row)
        return True

    def merged_with(self, held: set[Row]) -> set[Row]:
        """Every entry: from its copy, or else from among the rows that a damaged ledger still holds."""
        copies = {number: self.get(number) for number in self.numbers()}
        # Without the number, since damage may have given a copied row another one.
        copied = {row[1:] for row in copies.values() if row}
        rows = {row.number: row for row in held if row.is_well_formed() and row[1:] not in copied}
        rows |= {number: row for number, row in copies.items() if row}
        if lost := copies.keys() - rows.keys():
            raise Damaged(self.path(min(lost)), "is damaged, and so is the ledger", RESTORE)
        return set(rows.values())

    def save(self, row: Row) -> None:
        # The entry has taken effect, so a full disk must not say otherwise. The next read writes the copy.
        with suppress(OSError), sealed(self.path(row.number)) as partial:
            partial.write_bytes(_encoded(row))


def _encoded(row: Row) -> bytes:
    return json.dumps(row, default=repr).encode()
