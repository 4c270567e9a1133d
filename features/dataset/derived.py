"""Derived features: from the book's dates and `[features.derive]` to a feature spec."""

from collections.abc import Callable, Collection
from dataclasses import replace

from spillover.core.contracts import CONTRACTS, nearest
from spillover.core.errors import InputError
from spillover.core.settings import Settings
from spillover.data.reading.headers import names_of
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Schema
from spillover.features import names
from spillover.features.dataset.ages import age_of
from spillover.features.dataset.expressions import Expression, ExpressionError, connect, spelt
from spillover.features.dataset.feature_selection import columns_of
from spillover.features.dataset.feature_spec import (
    DAY,
    DERIVED,
    FIGURES,
    Column,
    Derived,
    FeatureSpec,
    Input,
    ValueKind,
)


def derived_features(
    book: StoredBook,
    settings: Settings,
    figures: Collection[str] | None = None,
    later: Collection[Input] = (),
) -> list[Derived]:
    """The ages of the book's dates, and then `[features.derive]`, checked against the book's columns.

    Training also gives the book's `figures`, and the dates that it found to be `later` than the applications.
    """
    expressions, known = settings.features.derive, _inputs(book, settings)
    # The lender's own feature of the same name takes an age's place.
    ages = (age_of(of) for of in known.values() if of.kind == "date" and of not in (DAY, *later))
    features = [age for age in ages if age.name not in (*known, *expressions)]
    known |= {age.name: Input(age.name, DERIVED, age.name, age.kind) for age in features}
    if not expressions:
        return features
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
                if unknowable := [of.name for of in inputs if of in later]:
                    raise ExpressionError(
                        f"reads `{unknowable[0]}`, which has dates after the application's."
                    )
                kind = expression.kind({of.name: of.kind for of in inputs})
            except ExpressionError as error:
                raise InputError(f"[features.derive] `{name}` {error}") from None
            features.append(Derived(name, text, kind, inputs))
            known[name] = Input(name, DERIVED, name, kind)
    return features


def with_derived(
    spec: FeatureSpec,
    book: StoredBook,
    settings: Settings,
    figures: Collection[str],
    find_later: Callable[[list[Input]], list[Input]],
) -> FeatureSpec:
    """Derived features join the lender's own columns, and so are explained and watched as those are.

    An expression may read any of the stored `figures`, whether or not the spec has it.
    """
    dates = [
        of for of in _inputs(book, settings).values() if of.kind == "date" and of != DAY and not of.allowed
    ]
    derived = derived_features(
        book, settings, sorted({*spec.columns, *figures}), find_later(dates) if dates else ()
    )
    numbers, categories = (
        [Column(of.name, DERIVED, of.name) for of in derived if of.kind == kind]
        for kind in ("number", "category")
    )
    return replace(
        spec, numbers=spec.numbers + numbers, categories=spec.categories + categories, derived=derived
    )


def _inputs(book: StoredBook, settings: Settings) -> dict[str, Input]:
    tables = book.schema.record_tables[: None if "firm_id" in book.tables["applications"].layout else 1]
    allowed = {name: names_of(table.allow) for name, table in settings.tables.given.items()}
    kinds: dict[str, ValueKind] = {"numbers": "number", "categories": "category"}
    # Without the application's day, a date can be neither aged nor told from a later one.
    kinds |= {"dates": "date"} if book.dated else {}
    found = [
        Input(of.name, of.table, of.column, kind, kind == "date" and of.column in allowed.get(of.table, ()))
        for part, kind in kinds.items()
        for of in columns_of(book.schema, tables, part)
    ]
    return {of.name: of for of in [DAY] * book.dated + found}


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
        # A figure keeps the lender's spelling of a code.
        if stored := name if figures is None else next((of for of in figures if spelt(of) == name), None):
            return Input(stored, FIGURES, stored, "number")
        why, known = "which no firm had in the training rows' months", figures or ()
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
    like = nearest(name, known, 0.5)
    raise ExpressionError(f"reads `{name}`, {why}." + (f" Did you mean `{like}`?" if like else ""))
