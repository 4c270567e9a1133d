"""From the lender's headers to the names that everything else uses."""

import re
from collections.abc import Iterable, Sequence

from spillover.core.contracts import column_name, contract_of, squashed
from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings

# No header at all, or the one that pandas gives its index.
_UNNAMED = re.compile(r"|unnamed:_\d+|_index_level_\d+_")


def names_of(headers: Iterable[str]) -> set[str]:
    return set(map(column_name, headers))


def expected_headers(table: str, settings: TableSettings, more: Iterable[str] = ()) -> set[str]:
    listed = (*settings.ignore, *settings.categorical, *settings.protected, *settings.groups)
    return set(map(squashed, (*contract_of(table).columns, *settings.columns.values(), *listed, *more)))


def name_columns(table: str, settings: TableSettings, headers: Sequence[str], where: str) -> dict[str, int]:
    """Each column's name and position. A contract column may be under the lender's name or its own.

    Columns with no header are left out, and so is one whose name `columns` gives to another.
    """
    positions: dict[str, int] = {}
    ignored = names_of(settings.ignore)
    for position, name in enumerate(map(column_name, headers)):
        if name in positions and name not in ignored:
            raise InputError(
                f"{where}: columns {positions[name] + 1} and {position + 1} are both named `{name}`. "
                "Rename or remove one."
            )
        if not _UNNAMED.fullmatch(name):
            positions[name] = position
    loose = {squashed(name): name for name in sorted(positions)}

    def find(header: str) -> str | None:
        return column_name(header) if column_name(header) in positions else loose.get(squashed(header))

    taken = {ours: found for ours, theirs in settings.columns.items() if (found := find(theirs))}
    for ours in contract_of(table).columns:
        if (found := find(ours)) and found not in ignored and found not in taken.values():
            taken.setdefault(ours, found)
    others = {
        name: position
        for name, position in positions.items()
        if name not in taken.values() and name not in contract_of(table).columns
    }
    return {ours: positions[name] for ours, name in taken.items()} | others
