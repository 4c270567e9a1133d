"""The parts of a book that a model is judged on: by size, by sector, linked or not, and new or known."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from spillover.core.contracts import column_name, nearest
from spillover.core.errors import InputError
from spillover.core.settings import Settings
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import Column, FeatureSpec
from spillover.serving.reasons.wording import label

PREFIX = "segment."
MISSING = "(missing)"
MOST_VALUES = 10
# Words in the name of a column that measures size, the likeliest first.
SIZE_WORDS = ("revenue", "turnover", "sales", "assets", "employees", "emp", "capital", "amount")
SECTOR_WORDS = ("sector", "industry", "naics", "nace", "sic", "cnae")


def segment_columns(settings: Settings, spec: FeatureSpec) -> list[tuple[str, Column]]:
    """Each segmenting column of the lender's, with its title."""
    chosen = settings.segments
    found = [
        ("size", _named(chosen.size, spec) if chosen.size else _guessed(SIZE_WORDS, spec.numbers)),
        ("sector", sector_column(settings, spec)),
        *(("", _named(name, spec)) for name in chosen.others),
    ]
    return [
        (f"{role} ({label(column, settings.labels)})" if role else label(column, settings.labels), column)
        for role, column in found
        if column
    ]


def sector_column(settings: Settings, spec: FeatureSpec) -> Column | None:
    chosen = settings.segments.sector
    return _named(chosen, spec) if chosen else _guessed(SECTOR_WORDS, spec.categories)


def segment_values(settings: Settings, examples: Examples) -> pd.DataFrame:
    """By title, the few columns from which `segments` come."""
    spec, found = examples.spec, {}
    for title, column in segment_columns(settings, spec):
        if column in spec.numbers:
            found[title] = examples.column(column.name).astype(float)
        else:
            found[title] = examples.categories[:, spec.categories.index(column)].copy()
    if spec.relations:
        found["network"] = examples.edges.lengths > 0
    return pd.DataFrame(found, pd.RangeIndex(len(examples)))


def segments(values: pd.DataFrame, new_firm: np.ndarray) -> dict[str, pd.Categorical]:
    """By column name, each row's segment. `values` are the `segment_values` of all the rows."""
    found = {}
    for title, column in values.items():
        if column.dtype == bool:
            found[title] = pd.Categorical(np.where(column, "linked", "no links"))
        else:
            found[title] = bands(column if column.dtype.kind == "f" else _sectors(column))
    if not new_firm.all():
        found["firm"] = pd.Categorical(np.where(new_firm, "never seen in training", "seen in training"))
    return {f"{PREFIX}{title}": segment for title, segment in found.items()}


def bands(values: pd.Series) -> pd.Categorical:
    """Quartiles of a number, or the commonest values of anything else, in the order to show them."""
    if values.dtype.kind != "f":
        return commonest(values, MOST_VALUES, "(other)")
    if values.nunique() <= MOST_VALUES:
        order = [_number(value) for value in sorted(values.dropna().unique())]
        return _in_order(values.map(_number).where(values.notna()), order)
    ends = np.unique(values.quantile([0.25, 0.5, 0.75], interpolation="lower"))
    shown = [_number(end) for end in ends]
    order = [
        f"up to {shown[0]}",
        *(f"over {low} to {high}" for low, high in pairwise(shown)),
        f"over {shown[-1]}",
    ]
    texts = pd.Series(np.array(order, object)[np.searchsorted(ends, values)], values.index)
    return _in_order(texts.where(values.notna()), order)


def commonest(values: pd.Series, most: int, rest: str) -> pd.Categorical:
    """The `most` commonest values, and all others as `rest`."""
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    order = [*counts.index[:most], rest]
    return _in_order(values.astype(object).where(values.isin(order) | values.isna(), rest), order)


def parts(rows: pd.DataFrame, prefix: str = PREFIX) -> list[tuple[str, str, pd.DataFrame]]:
    """Title, value and rows of every segment."""
    return [
        (column.removeprefix(prefix), str(value), inside)
        for column in rows
        if column.startswith(prefix)
        for value, inside in rows.groupby(column, observed=True)
    ]


def _in_order(texts: pd.Series, order: list[str]) -> pd.Categorical:
    named = texts.astype(object).where(texts.notna(), MISSING)
    return pd.Categorical(named, list(dict.fromkeys([*order, MISSING]))).remove_unused_categories()


def _named(name: str, spec: FeatureSpec) -> Column:
    known = {column.name: column for column in (*spec.numbers, *spec.categories)}
    if column_name(name) not in known:
        hint = f"Did you mean `{nearest(name, known)}`?" if known else "Remove it."
        raise InputError(f"[segments]: `{name}` is not a feature of applications or firms. {hint}")
    return known[column_name(name)]


def _guessed(words: tuple[str, ...], columns: list[Column]) -> Column | None:
    # The shortest name is the plain figure: `revenue`, not `revenue_growth`.
    ordered = sorted(columns, key=lambda column: len(column.column))
    return next((column for word in words for column in ordered if word in column.column.split("_")), None)


def _sectors(values: pd.Series) -> pd.Series:
    """Long industry codes are too many to judge one by one, and their first two digits name the sector."""
    codes = values.dropna().unique()
    if len(codes) > 3 * MOST_VALUES and all(re.fullmatch(r"\d[\d.]*", code) for code in codes):
        return values.str[:2] + "…"
    return values


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:,.6g}"
