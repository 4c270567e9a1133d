"""Who is to be erased: the party's id and its aliases, as the stored books know them."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc

from spillover.core.erased import Erased, is_pseudonym
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.pseudonyms import Pseudonyms
from spillover.data import versions
from spillover.data.parties import id_columns
from spillover.data.storage import months as month_files
from spillover.data.storage.tables import month_path


@dataclass(frozen=True)
class Party:
    pseudonym: str
    # Its ids that may still be stored somewhere.
    names: Pseudonyms
    spared: set[str]
    # The stored months that have one of its ids or pseudonyms.
    months: set[Path]


def book_months(project: Project) -> dict[Path, str]:
    """Each month's file of every stored book, and its table."""
    found: dict[Path, str] = {}
    for manifest in (versions.book_folder(project) / "versions").glob("[!.]*.json"):
        book = versions.open_book(project, manifest.stem)
        for table in filter(None, [*book.tables.values(), book.delivered_defaults]):
            found |= {month_path(table.folder, content): table.name for content in table.months.values()}
    return {path: table for path, table in found.items() if path.exists()}


def find_party(given: str, erased: Erased, months: dict[Path, str]) -> Party:
    """An alias stands for its firm, and a pseudonym for its party, whose later aliases can then be erased too."""

    def known_as(name: str) -> set[str]:
        return {name, erased.pseudonyms([name])[name]}

    aliases = {
        (row["alias_id"], row["firm_id"])
        for path, table in months.items()
        if table == "aliases"
        for row in month_files.read(path, ["alias_id", "firm_id"]).to_pylist()
    }
    own = known_as(given)
    if len(holders := {firm for alias, firm in aliases if alias in own} - own) > 1:
        raise InputError(f"`{given}` has been an alias of {len(holders)} firms. Give the firm's own id.")
    party = holders.pop() if holders else given
    own |= known_as(party)
    own |= {alias for alias, firm in aliases if firm in own}
    # A request may have sent 17 for 00017.
    bare = {name.lstrip("0") for name in own if name.isdecimal()} - own - {""}
    alike = {path: _ids_containing(path, table, own | bare) for path, table in months.items()}
    others = set().union(*alike.values()) - own
    ids = own - set(erased.pseudonyms([given, party]).values()) | (bare - others)
    names = erased.pseudonyms([name for name in sorted(ids) if not is_pseudonym(name)])
    unspared = Pseudonyms(names)
    spared = {other for other in others if unspared.in_sentence(other) != other}
    naming = {path for path, found in alike.items() if found & own}
    return Party(names.get(party, party), Pseudonyms(names, spared), spared, naming)


def _ids_containing(path: Path, table: str, parts: set[str]) -> set[str]:
    found = set()
    for cells in month_files.read(path, id_columns(table)).columns:
        ids = cells.unique()
        found |= {name for part in parts for name in ids.filter(pc.match_substring(ids, part)).to_pylist()}
    return found
