"""An export taken as one of the tables: which of its columns is which of ours, by name first and then by values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from spillover.core.contracts import bare
from spillover.data.drafting import vocabulary
from spillover.data.drafting.values.exports import DATE_IN_NAME, Column, Export


@dataclass(eq=False)
class TableDraft:
    # The table's contract, which for every feed about firms is `firms`.
    table: str
    export: Export
    found: dict[str, Column] = field(default_factory=dict)
    # Our columns that no header named.
    by_values: list[str] = field(default_factory=list)
    # Columns that are spoken for in another way, such as possible outcomes.
    held: list[Column] = field(default_factory=list)
    # Settings beside `path` and `columns`. A `query` replaces the path.
    settings: dict[str, Any] = field(default_factory=dict)
    questions: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return all(name in self.found for name in names)

    def free(self, columns: Iterable[Column] | None = None) -> list[Column]:
        taken = [*self.found.values(), *self.held]
        return [c for c in (self.export.columns if columns is None else columns) if c not in taken]

    @property
    def dates(self) -> list[Column]:
        return self.free(self.export.of_kind("date"))

    @property
    def numbers(self) -> list[Column]:
        return self.free(self.export.of_kind("number"))

    @property
    def codes(self) -> list[Column]:
        """Columns that could be an id or a word."""
        return [column for column in self.free() if column.kind in ("text", "number")]

    def by_name(self, name: str, among: Iterable[Column], patterns: list[str] | None = None) -> None:
        """A column under our own name is taken whatever it holds, as reading the table would take it."""
        among = self.free(among)
        named = (
            column
            for pattern in (vocabulary.COLUMNS[name] if patterns is None else patterns)
            for column in among
            if column.is_named(pattern)
        )
        ours = [column for column in self.free() if bare(column.header) == bare(name)]
        if name not in self.found and (column := next(iter(ours), None) or next(named, None)):
            self.found[name] = column

    def by_value(self, name: str, likeliest: Iterable[Column]) -> None:
        """Take the first of these that is free, unless a name has settled it."""
        if name not in self.found and (columns := self.free(likeliest)):
            self.found[name] = columns[0]
            if not columns[0].is_named(bare(name), *vocabulary.COLUMNS.get(name, ())):
                self.by_values.append(name)

    def ask(self, question: str) -> None:
        self.questions.append(f"{self.export.path}: {question}")


def sql_name(column: Column) -> str:
    return '"' + column.header.replace('"', '""') + '"'


def sql_file(export: Export) -> str:
    file = "'" + export.path.replace("'", "''") + "'"
    dated = f"(SELECT *, regexp_extract(filename, '{DATE_IN_NAME}') AS date FROM {file})"
    return dated if export.dated_by_name else file


def words_like(column: Column, pattern: str | re.Pattern[str]) -> list[str]:
    return [word for word in column.words if re.fullmatch(pattern, bare(word))]


def listed(words: Iterable[str], most: int = 8) -> str:
    shown = [word[:40] for word in words]
    return ", ".join(shown[:most]) + ", ..." * (len(shown) > most)
