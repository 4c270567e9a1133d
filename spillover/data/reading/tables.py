"""Reads one table of the book from its files, and decides what each of its columns is."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.contracts import CONTRACTS, Type, column_name, nearest
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.settings.tables import EVERY_COLUMN, TableSettings
from spillover.data import limits
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, setting
from spillover.data.parsing.column_kinds import is_yes_no, look_of
from spillover.data.parsing.conversion import Converter, Part
from spillover.data.parsing.text import read_text
from spillover.data.reading.applications import numbered
from spillover.data.reading.booking import could_be_status, misnamed_values, unasked_decisions
from spillover.data.reading.headers import expected_headers, name_columns, names_of
from spillover.data.reading.layouts import erased_columns
from spillover.data.reading.outcomes import closing_dates, repaid_loans
from spillover.data.reading.required_columns import check_columns, check_outcome
from spillover.data.sources.base import Request
from spillover.data.sources.files import source_files
from spillover.data.sources.formats import open_source
from spillover.data.tables import Columns, Kind
from spillover.data.versions import Stored


def read_table(project: Project, name: str, previous: Stored | None) -> tuple[Delivery, list[Finding]]:
    """The table in file order, with blanks for the cells that the findings report."""
    settings, contract = project.settings.tables.given[name], CONTRACTS[name]
    target = project.settings.target
    if booked := target.booked if name == "applications" else None:
        settings = settings.model_copy(update={"columns": settings.columns | {"booked": booked.column}})
    with TemporaryDirectory() as scratch:
        parts, headers = _read_parts(project, name, settings, Path(scratch))
    findings = list(_settings_faults(name, settings, headers, previous))
    present = set().union(*(part.cells for part in parts))
    types = {column: kind for column, kind in contract.columns.items() if column in present}
    theirs = sorted(present - set(types) - names_of(settings.ignore))
    own, left_out = _own_types(name, settings, parts, theirs, previous)
    if booked:
        findings += misnamed_values(parts, booked)
        # A request may carry the status, like any other column that is not read.
        headers |= {column_name(booked.column)}
    elif name == "applications":
        wordy = {c for c in present if could_be_status(c) or own.get(c) == "category" or c == "default"}
        findings += unasked_decisions(parts, wordy, target)
    # Conversion empties the parts, so what the later checks need of them is taken first.
    layouts, repaid = {part.file: set(part.cells) for part in parts}, {}
    if name == "applications" and "default_date" in types and "default" not in types:
        repaid = repaid_loans(parts, {c for c in present if could_be_status(c) or c == "booked"}, target)
    converter = Converter(name, settings, target)
    rows, faults = converter.convert(parts, types | own)
    if unnumbered := name == "applications" and "application_id" not in rows:
        rows.insert(0, "application_id", numbered(0, len(rows)))

    # What one table protects is protected in all.
    protected = names_of(
        column for table in project.settings.tables.given.values() for column in table.protected
    )
    kinds: dict[str, Kind] = {
        column: "category" if kind == "category" else "number" for column, kind in own.items()
    }
    features = {column: kind for column, kind in kinds.items() if column not in protected}
    columns = Columns(
        features=features,
        groups=sorted(names_of(settings.groups) & set(features)),
        protected={column: kind for column, kind in kinds.items() if column in protected},
        ignored=sorted(headers - set(types) - set(own)),
        yes_no=[column for column in features if own[column] == "yes_no"],
        static=settings.is_static,
    )
    origins = np.concatenate(
        [np.column_stack([np.full_like(part.rows, i), part.rows]) for i, part in enumerate(parts)]
    )
    delivery = Delivery(
        name,
        settings,
        rows,
        columns,
        [part.file for part in parts],
        origins,
        unnumbered,
        decimals=converter.decimals,
    )
    findings += erased_columns(delivery, layouts) if name == "firms" else closing_dates(delivery, repaid)
    return delivery, [*findings, *left_out, *faults, *_too_many_categories(name, rows, kinds)]


def _read_parts(
    project: Project, name: str, settings: TableSettings, scratch: Path
) -> tuple[list[Part], set[str]]:
    """Each file's cells, and the names of all columns, read or not."""
    contract, ignored = CONTRACTS[name], names_of(settings.ignore)
    parts, layouts, size = [], {}, 0
    for file in source_files(project.root, name, settings, scratch):
        request = Request(file.fetch(), file.name, name, settings, expected_headers(name, settings), scratch)
        source = open_source(request)
        named = layouts[source.name] = name_columns(name, settings, source.headers, source.name)
        check_columns(request, named, source.headers)
        if (size := size + source.size) > limits.TABLE_CELLS:
            raise request.refusal(
                f"the table is over the limit of {limits.TABLE_CELLS:,} cells. Leave out the oldest months."
            )
        wanted = {
            column: position
            for column, position in named.items()
            if column in contract.columns
            or (contract.has_features and column not in ignored)
            or (name == "applications" and could_be_status(column))
        }
        if batches := list(source.batches(sorted(set(wanted.values())))):
            parts.append(Part.of(source, wanted, batches))
    headers = set().union(*layouts.values())
    for where, named in layouts.items():
        # A blank flag means unknown, but a blank default date would mean a good loan.
        if lacking := sorted(headers & set(contract.columns) - set(named) - {"default"}):
            raise InputError(
                f"{where} has no column `{lacking[0]}`, which the table's other files have. Add it, even if blank."
            )
    if name == "applications":
        check_outcome(project.settings.tables, settings, headers)
    nothing = Part(source.name, np.zeros(0, np.int32), dict.fromkeys(wanted, pa.array([], pa.large_string())))
    return parts or [nothing], headers


def _settings_faults(
    name: str, settings: TableSettings, headers: set[str], previous: Stored | None
) -> Iterator[Finding]:
    """A misspelt name would let in the very column that it was meant to keep out."""
    ours = set(CONTRACTS[name].columns) | names_of(settings.columns.values())
    dropped = set(previous.schema.of(name).ignored) if previous else set()
    keys = ("ignore", "protected", "categorical", "numeric", "groups", "allow")
    listed = {key: names_of(getattr(settings, key)) for key in keys}
    listed["missing"] = names_of(settings.missing_by_column) - {EVERY_COLUMN}
    for key, names in listed.items():
        for column in sorted(names - headers - ours):
            guess = nearest(column, headers - names, 0.75)
            yield Finding(
                name,
                "unknown_column",
                f"`{key}` lists a column that the table does not have.",
                f"{f'Did you mean `{guess}`? ' if guess else ''}Correct or remove it under [tables.{name}].",
                column,
                stops=key != "ignore" or (bool(guess) and column not in dropped),
            )


def _own_types(
    name: str, settings: TableSettings, parts: list[Part], columns: list[str], previous: Stored | None
) -> tuple[dict[str, Type], list[Finding]]:
    """The settings decide first, then the last accepted book, then the cells."""
    earlier: dict[str, Kind] = {}
    if previous and name in previous.tables:
        known = previous.schema.of(name).features | previous.schema.of(name).protected
        earlier = {column: kind for column, kind in known.items() if previous.tables[name].has_values(column)}
    earlier |= dict.fromkeys(names_of(settings.numeric), "number")
    earlier |= dict.fromkeys(names_of((*settings.categorical, *settings.groups)), "category")
    firms = sum(len(part.rows) for part in parts)
    if columns and "firm_id" in parts[0].cells:
        firms = len(pa.chunked_array([read_text(part.column("firm_id")) for part in parts]).unique())
    types: dict[str, Type] = {}
    left_out = []
    for column in columns:
        pieces = [part.column(column) for part in parts]
        if column in CONTRACTS["applications"].columns:
            problem = "its name is one of the applications' own, so it is left out."
            left_out.append(
                Finding(name, "not_a_feature", problem, "Rename it to use it.", column, stops=False)
            )
        elif column in earlier:
            yes_no = earlier[column] == "number" and is_yes_no(column, pieces, settings)
            types[column] = "yes_no" if yes_no else earlier[column]
        else:
            screen = column not in names_of((*settings.allow, *settings.protected))
            look = look_of(column, pieces, settings, firms, screen)
            if look == "date" or look == "identifier":
                left_out.append(_not_a_feature(name, settings, column, look))
            else:
                types[column] = look
    return types, left_out


def _not_a_feature(name: str, settings: TableSettings, column: str, look: str) -> Finding:
    what = "dates" if look == "date" else "names or ids"
    remedy = (
        f"List it in `ignore` to confirm, or use it with {setting('allow', [*settings.allow, column], name)}."
    )
    return Finding(name, "not_a_feature", f"it holds {what}, so it is left out.", remedy, column, stops=False)


def _too_many_categories(name: str, rows: pd.DataFrame, kinds: dict[str, Kind]) -> Iterator[Finding]:
    for column in rows:
        most = limits.RELATIONS if (name, column) == ("links", "relation") else limits.CATEGORIES
        if (column == "relation" or kinds.get(column) == "category") and (
            found := rows[column].nunique()
        ) > most:
            problem = f"{found:,} different values is over the limit of {most:,}."
            yield Finding(
                name,
                "too_many_categories",
                problem,
                "Use coarser codes, or list a feature in `ignore`.",
                column,
            )
