"""Derived features: from `[features.derive]` to a feature spec."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from spillover.core.contracts import CONTRACTS, nearest
from spillover.core.errors import InputError
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Schema
from spillover.features import names
from spillover.features.dataset.expressions import Expression, ExpressionError, connect
from spillover.features.dataset.feature_selection import columns_of
from spillover.features.dataset.feature_spec import DAY, DERIVED, FIGURES, Column, Derived, FeatureSpec, Input


def derived_features(
    book: StoredBook, expressions: Mapping[str, str], figures: Collection[str] | None = None
) -> list[Derived]:
    """Checks each expression against the book's columns and, once they are known, against its `figures`."""
    if not expressions:
        return []
    known, features = _inputs(book), []
    with connect() as database:
        for name, text in expressions.items():
            try:
                if name in known or name in CONTRACTS["applications"].columns:
                    raise ExpressionError("is the name of a column of the book. Give it another.")
                expression = Expression(database, text)
                expression.check_row_wise()
                inputs = tuple(
                    known.get(column) or _figure(column, figures, known, expressions, book.schema)
                    for column in expression.columns
                )
                if not inputs:
                    raise ExpressionError(
                        "reads no column. Single quotes make text, and double quotes a name."
                    )
                kind = expression.kind({of.name: of.kind for of in inputs})
            except ExpressionError as error:
                raise InputError(f"[features.derive] `{name}` {error}") from None
            features.append(Derived(name, text, kind, inputs))
            known[name] = Input(name, DERIVED, name, kind)
    return features


def with_derived(spec: FeatureSpec, book: StoredBook, expressions: Mapping[str, str]) -> FeatureSpec:
    """Derived features join the lender's own columns, and so are explained and watched as those are."""
    derived = derived_features(book, expressions, spec.columns)
    numbers, categories = (
        [Column(of.name, DERIVED, of.name) for of in derived if of.kind == kind]
        for kind in ("number", "category")
    )
    return replace(
        spec, numbers=spec.numbers + numbers, categories=spec.categories + categories, derived=derived
    )


def _inputs(book: StoredBook) -> dict[str, Input]:
    tables = book.schema.record_tables[: None if "firm_id" in book.tables["applications"].layout else 1]
    found = [
        *[DAY] * book.dated,
        *(Input(c.name, c.table, c.column, "number") for c in columns_of(book.schema, tables, "numbers")),
        *(
            Input(c.name, c.table, c.column, "category")
            for c in columns_of(book.schema, tables, "categories")
        ),
    ]
    return {of.name: of for of in found}


def _figure(
    name: str,
    figures: Collection[str] | None,
    known: Collection[str],
    derived: Collection[str],
    schema: Schema,
) -> Input:
    """For a name that is no column: one of Spillover's own figures, or else why it cannot be read."""
    tables = schema.tables.values()
    if name.startswith(names.HISTORY):
        if figures is None or name in figures:
            return Input(name, FIGURES, name, "number")
        why, known = "which too few firms had in the training rows' months, if any did", figures
    elif name in derived:
        why, known = "which must be derived above it", ()
    elif any(name in columns.protected for columns in tables):
        why, known = "which is protected", ()
    elif any(name in columns.ignored for columns in tables):
        why, known = "which is ignored, or was left out of the book", ()
    elif name in ("default", "default_date", "cure_date", "booked"):
        why, known = "which is not known on the day of the application", ()
    elif name in ("current_date", "current_timestamp"):
        why, known = "which is the clock. The application's day is `date`", ()
    else:
        why = "which is not a feature of the applications or the firms"
    like = nearest(name, known, 0.6)
    raise ExpressionError(f"reads `{name}`, {why}." + (f" Did you mean `{like}`?" if like else ""))
