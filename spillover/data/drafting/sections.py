"""A drafted table as its settings, and as a line that tells a person what was found."""

import re
from collections.abc import Collection
from typing import Any
from unicodedata import normalize

import numpy as np

from spillover.core.contracts import CONTRACTS, column_name, squashed
from spillover.core.settings.tables import RESERVED_NAMES
from spillover.data.drafting import vocabulary
from spillover.data.drafting.tables.table_draft import TableDraft, sql_file, words_like
from spillover.data.drafting.values.exports import PLAIN, Column, Export
from spillover.data.parsing import dates, numbers
from spillover.data.parsing.text import matches


def feed_name(export: Export, taken: Collection[str]) -> str:
    """From its file, as `bureau` is from `exports/Bureau_*.csv`."""
    *folders, file = normalize("NFKD", export.path).encode("ascii", "ignore").decode().lower().split("/")
    parts = [re.findall("[a-z0-9]+", part) for part in (file.partition(".")[0], *reversed(folders), "feed")]
    name = "_".join(next(filter(None, parts)))[:30]
    if name in RESERVED_NAMES or not re.match("(?!recent_)[a-z]", name):
        name = f"firm_{name}"
    return next(new for new in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if new not in taken)


def table_settings(draft: TableDraft, encoding: str) -> dict[str, Any]:
    export, given = draft.export, dict(draft.settings)
    if export.dated_by_name:
        given.setdefault("query", sql_file(export)[1:-1])
    own = draft.free() if CONTRACTS[draft.table].has_features else []

    def named(pattern: str) -> list[Column]:
        return [column for column in own if re.fullmatch(pattern, column_name(column.header))]

    def is_code(column: Column) -> bool:
        return column.kind != "blank" and bool(matches(column.text.drop_null(), r"^\d[\d.]*$").all())

    of_firms = draft.table in ("applications", "firms")
    lists = {
        "categorical": filter(is_code, named(vocabulary.CODES)),
        "protected": protected(draft) if of_firms else [],
        "groups": named(vocabulary.GROUPS) if of_firms else [],
    }
    # A feed is summed over accounts only where `columns` says that it has them.
    columns = {
        name: column.header
        for name, column in _in_order(draft).items()
        if squashed(column.header) != squashed(name) or (draft.table, name) == ("firms", "account_id")
    }
    return {
        **({"query": given.pop("query")} if "query" in given else {"path": export.path}),
        **({} if encoding == "utf-8" else {"encoding": encoding}),
        **({} if export.has_header else {"column_names": [column.header for column in export.columns]}),
        **(_forms(export) if draft.table == "applications" else {}),
        "columns": columns,
        **{key: [column.header for column in found] for key, found in lists.items()},
        "ignore": [],
    } | given


def protected(draft: TableDraft) -> list[Column]:
    return [
        column
        for column in draft.free()
        if re.fullmatch(vocabulary.PROTECTED, column_name(column.header))
        or len(words_like(column, vocabulary.SEXES)) > 1
    ]


def described(draft: TableDraft) -> str:
    """What was found, and what a wrong guess would silently leave out."""
    found = {name: column.header for name, column in _in_order(draft).items()}
    wanted = ("application_id", "firm_id", "date") if draft.table == "applications" else ()
    parts = {
        "": [ours if ours == theirs else f"{ours} = {theirs}" for ours, theirs in found.items()],
        "not found: ": [ours for ours in wanted if ours not in found and draft.export.columns],
        "not read: ": [] if CONTRACTS[draft.table].has_features else [c.header for c in draft.free()],
    }
    return "; ".join(title + ", ".join(words) for title, words in parts.items() if words) or "by a query"


def ratios(features: list[Column]) -> dict[str, str]:
    """Expressions for `[features.derive]`, over the columns whose name occurs once."""
    names = [column_name(column.header) for column in features]
    usable = {
        name: column
        for name, column in zip(names, features, strict=True)
        if column.kind == "number" and names.count(name) == 1 and re.fullmatch(r"[a-z_][a-z\d_]*", name)
    }
    found = {}
    for ratio, patterns in vocabulary.RATIOS.items():
        parts = [next((name for name, c in usable.items() if c.is_named(p)), None) for p in patterns]
        if all(parts) and ratio not in names:
            found[ratio] = f"{parts[0]} / {parts[1]}"
    return found


def _in_order(draft: TableDraft) -> dict[str, Column]:
    names = ("account_id", *CONTRACTS[draft.table].columns)
    return {name: draft.found[name] for name in names if name in draft.found}


def _forms(export: Export) -> dict[str, str]:
    """The order of dates and a decimal comma, where the cells prove them."""
    days = [column.cells for column in export.of_kind("date") if not dates.year_may_lead(column.cells, PLAIN)]
    orders = {dates.day_order(cells, PLAIN) for cells in days} - {None}
    marks = {
        numbers.decimal_mark(column.cells)
        for column in export.columns
        if not np.isinf(numbers.read_numbers(column.cells[:100], ",")).any()
    }
    forms = {"date_format": str(orders.pop())} if len(orders) == 1 else {}
    return forms | ({"decimal": ","} if marks - {None} == {","} else {})
