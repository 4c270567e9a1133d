"""Reads one table as the settings name it, up to typed columns and with no check of the book."""

import pandas as pd

from spillover.core.contracts import CONTRACTS
from spillover.core.settings.tables import Tables
from spillover.core.settings.target import Target
from spillover.data.findings import stop_on
from spillover.data.parsing.conversion import Converter, Part
from spillover.data.reading.headers import expected_headers, name_columns
from spillover.data.sources.base import Request
from spillover.data.sources.files import source_files
from spillover.data.sources.formats import open_source


def settings_of(table="applications", **given):
    return getattr(Tables.model_validate({"applications": {"path": "."}, table: given}), table)


def files_of(root, table="applications", **given):
    (scratch := root / ".scratch").mkdir(exist_ok=True)
    return source_files(root, table, settings_of(table, **given), scratch)


def read(root, table="applications", **given):
    """Each column as a list. The lender's own are numbers, unless `categorical` lists them."""
    settings, parts = settings_of(table, **given), []
    for file in files_of(root, table, **given):
        request = Request(file.fetch(), file.name, table, settings, expected_headers(table, settings))
        source = open_source(request)
        named = name_columns(table, settings, source.headers, source.name)
        if batches := list(source.batches(sorted(named.values()))):
            parts.append(Part.of(source, named, batches))
    if not parts:
        return {name: [] for name in named}
    own = {name: "category" if name in settings.categorical else "number" for name in named}
    types = {name: CONTRACTS[table].columns.get(name, kind) for name, kind in own.items()}
    rows, findings = Converter(table, settings, Target()).convert(parts, types)
    stop_on([finding.settled(settings) for finding in findings])
    return {name: list(map(_plain, column)) for name, column in rows.items()}


def _plain(cell):
    return None if pd.isna(cell) else str(cell.date()) if isinstance(cell, pd.Timestamp) else cell
