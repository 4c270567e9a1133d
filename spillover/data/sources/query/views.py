"""Gives each column of a copy its type in the query, or stops where text would give a wrong answer."""

from collections.abc import Sequence

from spillover.core.contracts import column_name, contract_of, squashed
from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings
from spillover.data.findings import Finding
from spillover.data.sources.query.copies import Column, Copy
from spillover.data.sources.query.statement import identifier, parquet_scan
from spillover.data.sources.query.uses import Uses


class Views:
    def __init__(self, table: str, settings: TableSettings, uses: Uses, copies: Sequence[Copy]) -> None:
        self._name, self._uses = settings.source, uses
        self._as_text, self._computed = uses.as_text, uses.computed
        columns = [entry for copy in copies for entry in copy.columns.items()]
        ours = [name for name, kind in contract_of(table).columns.items() if kind in ("id", "category")]
        listed = [*ours, *(settings.columns.get(n, n) for n in ours), *settings.categorical, *settings.groups]
        spellings = {*(name for name, _ in columns), *map(column_name, listed)}
        self._ids = uses.linked(name for name in spellings if squashed(name) in map(squashed, listed))
        # Matched with a number, `007` would be cast to 7, and `X7` would fail.
        self._padded = uses.linked(
            name for name, column in columns if column.has_codes and uses.is_matched(name)
        )
        self._worded = uses.linked(name for name, column in columns if column.kind == "text" or column.fault)

    def select(self, copy: Copy) -> str:
        shown = [
            f"{self._expression(i, name, column)} AS {identifier(column.header)}"
            for i, (name, column) in enumerate(copy.columns.items())
        ]
        if "filename" in self._uses.mentioned - set(copy.columns):
            shown.append("filename")
        return f"SELECT {', '.join(shown)} FROM {parquet_scan(sorted(copy.folder.iterdir()))}"

    def _expression(self, i: int, name: str, column: Column) -> str:
        text, computed = f'"text {i}"', name in self._computed
        if name in self._as_text:
            if computed and column.kind == "date" and not column.plain and name not in self._uses.aliases:
                raise InputError(
                    f"{self._name} both takes `{column.header}` as text and compares it, and as text these dates are "
                    "out of order. Use date functions on it, such as year() or strftime(), in place of text functions."
                )
            return text
        if column.kind is None:
            return "NULL"
        if column.kind == "text" or column.has_codes:
            return text
        if column.fault:
            if computed and name not in self._ids:
                raise self._refusal(column, column.fault)
            return text
        if column.kind == "number":
            # In an id that the query puts together, 47.10 is not 47.1, though 7.0 is 7.
            if name in self._uses.spelt and not (column.whole or computed):
                return text
            harmless = computed and column.plain
            if (
                name in self._padded
                or (name in self._ids and not harmless)
                or (name in self._worded and not computed)
            ):
                return text
        return f'"value {i}"::{column.sql_type}'

    def _refusal(self, column: Column, fault: Finding) -> InputError:
        file, row, value = fault.rows.iloc[0][["file", "row", "value"]]
        unreadable = fault.rule in ("not_a_number", "not_a_date")
        remedy = (
            "Correct it or, if it means no value, add it to the list `missing`."
            if unreadable
            else fault.remedy
        )
        return InputError(
            f"{self._name} calculates with `{column.header}`, which has {fault.problem}\n"
            f"    {file} row {row}: {value[:60]!r}\n"
            f"  {remedy} To handle the cells in the query, {identifier(column.header)}::VARCHAR gives them as written."
        )
