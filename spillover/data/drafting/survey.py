"""Finds the tables in a folder, and which of the contract's columns each seems to have."""

import glob
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from spillover.core.contracts import CONTRACTS, Type, bare, column_name
from spillover.core.errors import InputError
from spillover.core.settings.tables import TableSettings
from spillover.data.drafting import vocabulary
from spillover.data.drafting.outcomes import Evidence, PossibleOutcome, contenders, possible_outcomes
from spillover.data.parsing.column_kinds import holds_dates
from spillover.data.parsing.text import read_text
from spillover.data.sources.base import Request, shown
from spillover.data.sources.formats import open_source

TABLE_NAME = re.compile(r"\.(csv|tsv|txt|dat|parquet|pq|xls[xm]?|sas7bdat|zip)(\.gz)?$", re.IGNORECASE)
# A file with neither kind of name counts if it reads as a table, and is otherwise passed over in silence.
OTHER_NAME = re.compile(
    r"(\.(bak|old|orig|tmp|md|rst|log|toml|ya?ml|ini|jsonl?|ipynb|py|r|sas|sh|sql|tar|tgz)|~)(\.gz)?$",
    re.IGNORECASE,
)
DEPTH = 3
MOST_FILES = 5_000
# A list of defaults or of accounts has few columns.
LIST_COLUMNS = 6


@dataclass(frozen=True)
class Export:
    """One file, or several with the same columns."""

    path: str
    # The first rows of the first file, under the lender's headers.
    sample: dict[str, pa.Array]
    size: int
    # False for applications whose outcomes are in a table of defaults.
    has_outcomes: bool = True

    @cached_property
    def dates(self) -> list[str]:
        """The headers of the columns that hold days."""
        plain = TableSettings(path=".")
        return [
            header for header, cells in self.sample.items() if holds_dates(column_name(header), cells, plain)
        ]

    @cached_property
    def outcomes(self) -> list[PossibleOutcome]:
        """For applications: the outcome, or the several columns that could be it."""
        if not self.has_outcomes:
            return []
        possible = possible_outcomes(self.sample, self.dates)
        # A default's date is of no use without another date to count the horizon from.
        if not set(self.dates) - {found.header for found in possible}:
            possible = [found for found in possible if found.column == "default"] or possible
        return contenders(possible)

    def columns_as(self, table: str) -> dict[str, str]:
        """The header that each of the table's contract columns seems to have."""
        outcomes = self.outcomes if table == "applications" else []
        found = {outcome.column: outcome.header for outcome in outcomes if len(outcomes) == 1}
        headers = [h for h in self.sample if h not in (outcome.header for outcome in outcomes)]
        for name, patterns in vocabulary.COLUMNS.items():
            kind = CONTRACTS[table].columns.get(name)
            if kind is None or (table, name) == ("applications", "default_date"):
                continue
            if (table, name) == ("links", "application_id"):
                patterns = [vocabulary.DECLARED_BY]
            fitting = (
                header
                for pattern in [bare(name), *patterns]
                for header in headers
                if header not in found.values() and re.fullmatch(pattern, bare(header))
                if bare(header) == bare(name) or self._could_be(kind, header)
            )
            if header := next(fitting, None):
                found[name] = header
        if table == "defaults" and "default_date" not in found and "date" in found and self._named(table):
            found["default_date"] = found.pop("date")
        return {name: found[name] for name in CONTRACTS[table].columns if name in found}

    def fit(self, table: str) -> int:
        """How much this looks like the table: 0 if it cannot be."""
        found, contract = self.columns_as(table), CONTRACTS[table]
        named = self._named(table)
        if table == "applications":
            ids = sum(name in found for name in ("application_id", "firm_id"))
            other = not named and (self._named("firms") or self.fit("payments") > 0)
            return 2 + named + ids - other + 5 * bool(self.outcomes)
        if not set(contract.parties) <= set(found) or not (named or set(contract.required) <= set(found)):
            return 0
        if table in ("firms", "events") and "application_id" in map(column_name, self.sample):
            return 0
        fit = 2 * named + len(found) + len(contract.parties)
        if table not in ("defaults", "aliases"):
            return fit
        # Unlike the loans' own export, a list of defaults has a date in every row.
        telling = found.get("default_date" if table == "defaults" else "alias_id")
        filled = telling is not None and not read_text(self.sample[telling]).null_count
        return (fit + 3) * (filled and len(self.sample) <= LIST_COLUMNS)

    def _named(self, table: str) -> bool:
        return bool(re.search(vocabulary.FILES[table], bare(self.path)))

    def _could_be(self, kind: Type, header: str) -> bool:
        if (kind == "date") != (header in self.dates):
            return False
        return read_text(self.sample[header]).null_count < len(self.sample[header])


def survey(root: Path, encoding: str) -> tuple[dict[str, Export], list[str]]:
    """The likeliest export for each table, and a line about each file that is not used."""
    exports, unused = _exports(root, encoding)
    chosen: dict[str, Export] = {}
    tables = [table for table in list(CONTRACTS)[1:] if table in vocabulary.FILES]
    if exports:
        others = [export for export in exports if not export.fit("defaults")]
        loans = max(others or exports, key=lambda export: (export.fit("applications"), export.size))
        # Beside a list of defaults, a status is more likely the decision, and a `bankruptcy` flag a bureau's.
        outcome = any(
            found.evidence == Evidence.PLAIN and re.fullmatch(vocabulary.DEFAULT_NAME, bare(found.header))
            for found in loans.outcomes
        )
        if outcome or len(others) in (0, len(exports)):
            tables.remove("defaults")
        chosen["applications"] = replace(loans, has_outcomes="defaults" not in tables)
    fits = [(export.fit(table), table, export) for table in tables for export in exports]
    for fit, table, export in sorted(fits, key=lambda entry: -entry[0]):
        if fit and table not in chosen and export.path not in (taken.path for taken in chosen.values()):
            chosen[table] = export
    paths = {export.path for export in chosen.values()}
    unused += [
        f"{export.path}: it is none of the tables, or a second one."
        for export in exports
        if export.path not in paths
    ]
    return {table: chosen[table] for table in CONTRACTS if table in chosen}, unused


def _exports(root: Path, encoding: str) -> tuple[list[Export], list[str]]:
    alike, samples, unreadable = defaultdict(list), {}, []
    for path in _data_files(root, encoding):
        name = shown(path, root)
        try:
            # A stray quote is reported when the draft is tried out, by when the file's table is known.
            settings = TableSettings(path=name, encoding=encoding, quotes=True)
            source = open_source(Request(path, name, "applications", settings, vocabulary.HEADERS))
            layout = (frozenset(map(column_name, source.headers)), path.suffix, name.count(os.sep))
            if layout not in samples:
                named = [i for i, header in enumerate(source.headers) if header.strip()]
                if batch := next(source.batches(named), None):
                    samples[layout] = {source.headers[i].strip(): cells for i, cells in batch.cells.items()}
        except InputError as error:
            # A draft without the file would be wrong, and would stand in the way of the next one.
            if isinstance(error.__context__, UnicodeError) and path.suffix.lower() not in (
                ".txt",
                ".dat",
                ".zip",
            ):
                raise InputError(
                    f"{name} is not {encoding} text, so nothing was drafted. Save it as CSV UTF-8, or name the "
                    "encoding of the files, as in --encoding cp1252 (Excel in Western Europe and the Americas)."
                ) from None
            unreadable.append(str(error))
        else:
            alike[layout].append(name)
    exports = []
    for layout, names in alike.items():
        pattern = _pattern(names)
        # A pattern that catches other files too is no use, and neither is one that joins a file to its backup.
        joins = len(names) > 1 and sorted(shown(path, root) for path in root.glob(pattern)) == sorted(names)
        for where, files in [(pattern, names)] if joins else [(name, [name]) for name in names]:
            exports.append(
                Export(where, samples.get(layout, {}), sum((root / file).stat().st_size for file in files))
            )
    return exports, unreadable


def _data_files(root: Path, encoding: str) -> list[Path]:
    found: list[Path] = []
    for folder, subfolders, files in os.walk(root):
        deep = len(Path(folder).relative_to(root).parts) >= DEPTH
        subfolders[:] = (
            [] if deep else sorted(name for name in subfolders if name[0] != "." and name != "reports")
        )
        paths = (Path(folder, name) for name in sorted(files) if not name.startswith((".", "~$")))
        found += [path for path in paths if _is_data(path, encoding)]
        if len(found) > MOST_FILES:
            raise InputError(
                f"{root} holds over {MOST_FILES:,} data files. Run `init` on the folder of one book."
            )
    return found


def _is_data(path: Path, encoding: str) -> bool:
    if not path.is_file() or OTHER_NAME.search(path.name):
        return False
    if TABLE_NAME.search(path.name):
        return True
    with suppress(InputError):
        settings = TableSettings(path=".", encoding=encoding)
        source = open_source(Request(path, path.name, "applications", settings, vocabulary.HEADERS))
        return len(source.headers) > 1 and next(source.batches([]), None) is not None
    return False


def _pattern(names: list[str]) -> str:
    """For pay/2021-01.csv and pay/2021-02.csv it is pay/*.csv, which next year's files match too."""
    patterns = {re.sub(r"(?!7bdat)\d([-_.\d]*\d)?", "*", glob.escape(name)) for name in names}
    folders = {str(Path(name).parent) for name in names}
    if len(patterns) > 1 and len(folders) == 1 and folders != {"."}:
        ending = Path(names[0].removesuffix(".gz")).suffix + ".gz" * names[0].endswith(".gz")
        return f"{glob.escape(folders.pop())}/*{ending}"
    return min(patterns)
