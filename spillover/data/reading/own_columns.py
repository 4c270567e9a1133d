"""Decides what each of the lender's own columns is, and holds the settings that name them to the table."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from spillover.core.contracts import CONTRACTS, Type, contract_of, is_firm_feed, nearest, section_of
from spillover.core.settings.table import EVERY_COLUMN, TableSettings
from spillover.data.findings import Finding, setting
from spillover.data.parsing import own_dates
from spillover.data.parsing.column_kinds import is_yes_no, look_of
from spillover.data.parsing.conversion import Part
from spillover.data.parsing.text import read_text
from spillover.data.reading.headers import names_of
from spillover.data.storage.tables import StoredBook

# Why a column is left out, beside what it holds.
RESERVED = "reserved"
HOLDS = {"date": "dates", "identifier": "names or ids"}


def settings_faults(
    name: str, settings: TableSettings, headers: set[str], previous: StoredBook | None
) -> Iterator[Finding]:
    """A misspelt name would let in the very column that it was meant to keep out."""
    ours = set(contract_of(name).columns) | names_of(settings.columns.values())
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
                f"{f'Did you mean `{guess}`? ' if guess else ''}Correct or remove it under {section_of(name)}.",
                column,
                stops=key != "ignore" or (bool(guess) and column not in dropped),
            )


def own_types(
    name: str, settings: TableSettings, parts: list[Part], columns: list[str], previous: StoredBook | None
) -> tuple[dict[str, Type], dict[str, str]]:
    """Each feature's type, and why each other column is left out.

    The settings decide first, then the last accepted book, then the cells.
    """
    earlier: dict[str, Type] = {}
    if previous and name in previous.tables:
        known = previous.schema.of(name).features | previous.schema.of(name).protected
        earlier = {column: known[column] for column in previous.tables[name].with_values(known)}
        earlier |= dict.fromkeys(earlier.keys() & previous.schema.of(name).dates, "day")
    earlier |= dict.fromkeys(names_of(settings.numeric), "number")
    earlier |= dict.fromkeys(names_of((*settings.categorical, *settings.groups)), "category")
    firms = sum(len(part.rows) for part in parts)
    if set(columns) - set(earlier) and "firm_id" in parts[0].cells:
        firms = len(pa.chunked_array([read_text(part.column("firm_id")).unique() for part in parts]).unique())
    types: dict[str, Type] = {}
    left_out = {}
    for column in columns:
        pieces = [part.column(column) for part in parts]
        if column in CONTRACTS["applications"].columns:
            left_out[column] = RESERVED
        elif column in earlier:
            yes_no = earlier[column] == "number" and is_yes_no(column, pieces, settings)
            types[column] = "yes_no" if yes_no else earlier[column]
        else:
            allowed, protected = (column in names_of(of) for of in (settings.allow, settings.protected))
            look = look_of(column, pieces, settings, firms, screen=not protected)
            why = _why_no_age(name, settings, parts, column, previous) if look == "date" else look
            if allowed and why in HOLDS:
                # What can be no age is then read as any other number or code.
                look = look_of(column, pieces, settings, firms, screen=False)
            if look != "date" and look != "identifier":
                types[column] = look
            elif why is None or allowed:
                types[column] = "day"
            else:
                left_out[column] = why
    return types, left_out


def _why_no_age(
    name: str, settings: TableSettings, parts: list[Part], column: str, previous: StoredBook | None
) -> str | None:
    """What the column holds, if it is left out. Just `date` where `allow` would not make it an age, as with years."""
    pieces = [part.column(column) for part in parts]
    has_dates = any("date" in part.cells for part in parts) and not settings.is_static
    if not (is_firm_feed(name) or (name == "applications" and has_dates)):
        return "date"
    days = own_dates.read_days(pieces, column, settings)
    if np.isnan(days).all():
        return "date"
    known_on = (
        own_dates.read_days([part.column("date") for part in parts], "date", settings) if has_dates else None
    )
    # Callers that do not send the column must not be refused by the next model.
    was_left_out = previous and column in previous.schema.of(name).ignored
    return own_dates.why_no_age(column, days, known_on) or (
        "dates that the last book did not use" if was_left_out else None
    )


def not_features(name: str, settings: TableSettings, left_out: Mapping[str, str]) -> Iterator[Finding]:
    for column, why in left_out.items():
        problem, remedy = "its name is one of the applications' own", "Rename it to use it."
        if why != RESERVED:
            problem = f"it holds {HOLDS.get(why, why)}"
            allow = setting("allow", [*settings.allow, column], name)
            remedy = f"List it in `ignore` to confirm or, if an application can know it, use it with {allow}."
        yield Finding(name, "not_a_feature", f"{problem}, so it is left out.", remedy, column, stops=False)
