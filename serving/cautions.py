"""The warnings that come with a score. Their codes never change."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from features import names
from features.assemble import Applications
from features.days import month_name, month_of
from features.examples import Examples
from features.generation import Generation
from features.layout import Layout
from features.ragged import Ragged
from models.bundle import Bundle
from serving.topics import without_statement

MESSAGES = {
    "in_default": "The firm was known to be in default on the application's day, so its PD is 1.",
    "unknown_firm": "Nothing is stored about this firm, so the score rests on what the application says.",
    "no_links": "The firm has no known payments or links, so the score says nothing about its network.",
    "before_payments": "The book has no payments from before this month, so the firm's trade is unknown.",
    "no_statement": "No `firms` row of this firm is dated on or before the application.",
    "stale_features": "The application is later than the book's data, so it was scored on the snapshot of {month}.",
    "stale_statement": "The firm's latest statement is over {days} days old.",
    "missing_value": "Scored without a value for: {fields}.",
    "unseen_category": "Training never saw this application's value of: {fields}.",
    "unseen_relation": "Training never saw the `relation` of a declared link, so the score does not fully reflect it.",
}
# The other warnings are about what the model was given, and a PD of 1 does not come from the model.
DESPITE_DEFAULT = ("in_default", "stale_features")


def reads_firms(layout: Layout) -> bool:
    """Whether the model looks anything up by the firm's id."""
    stated = any(column.table == "firms" for column in (*layout.numbers, *layout.categories))
    return bool(layout.history or layout.network or layout.relations or layout.has_statements or stated)


@dataclass(frozen=True)
class Raised:
    # By code: rows x the fields that it can be about, or rows x 1.
    marks: dict[str, np.ndarray]
    fields: dict[str, list[str]]
    facts: dict[str, object]

    def of(self, row: int) -> list[dict[str, str]]:
        found = []
        for code, marks in self.marks.items():
            if any(marked := marks[row].tolist()):
                fields = [name for name, mark in zip(self.fields.get(code, ()), marked, strict=False) if mark]
                message = MESSAGES[code].format(fields=", ".join(fields), **self.facts)
                found.append({"code": code, "message": message})
        return found

    def codes(self) -> np.ndarray:
        """Each row's codes, joined by semicolons."""
        bits = np.stack([marks.any(axis=1) for marks in self.marks.values()], axis=1) @ (
            1 << np.arange(len(self.marks))
        )
        sets, which = np.unique(bits, return_inverse=True)
        joined = [";".join(code for at, code in enumerate(self.marks) if one >> at & 1) for one in sets]
        return np.array(joined, object)[which]


class Cautions:
    def __init__(self, bundle: Bundle, generation: Generation, statement_days: int) -> None:
        self.layout, self.generation, self.statement_days = bundle.layout, generation, statement_days
        self.seen = {column.name: {None, *bundle.seen[column.name]} for column in self.layout.categories}
        self.asked = [
            c.name for c in (*self.layout.numbers, *self.layout.categories) if c.table == "applications"
        ]
        self.filled = [name for name in self.asked if name not in bundle.usually_blank]

    def __call__(self, applications: Applications, examples: Examples, declared: Ragged) -> Raised:
        layout, count = self.layout, len(examples)
        marks = {"in_default": examples.in_default[:, None]}
        if reads_firms(layout):
            marks["unknown_firm"] = ~examples.known[:, None]
        if layout.relations:
            marks["no_links"] = (examples.edges.lengths == 0)[:, None]
        if names.DEGREE in layout.places:
            marks["before_payments"] = np.isnan(examples.column(names.DEGREE))[:, None]
        marks["no_statement"] = (without_statement(examples) & examples.known)[:, None]
        if layout.has_statements:
            marks["stale_statement"] = (examples.column(names.STATEMENT_AGE) > self.statement_days)[:, None]
        if self.generation.dated:
            # Feast's online store ignores its TTL, so age is checked here.
            marks["stale_features"] = (month_of(applications.days) > self.generation.month)[:, None]
        blank = [pd.isna(applications.values[name]) for name in self.filled]
        unseen = [
            [value not in seen for value in values]
            for seen, values in zip(self.seen.values(), examples.categories.T.tolist(), strict=True)
        ]
        for code, columns in (("missing_value", blank), ("unseen_category", unseen)):
            marks[code] = np.array(columns, bool).reshape(len(columns), count).T
        unread = declared.where(layout.finders["relations"](declared.cells["relation"]) < 0)
        marks["unseen_relation"] = (unread.lengths > 0)[:, None]
        modelled = ~marks["in_default"]
        return Raised(
            {code: found if code in DESPITE_DEFAULT else found & modelled for code, found in marks.items()},
            {"missing_value": self.filled, "unseen_category": list(self.seen)},
            {"month": month_name(self.generation.month), "days": self.statement_days},
        )
