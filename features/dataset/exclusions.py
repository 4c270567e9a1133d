"""From `[features] exclude` to a feature spec without those features, by whichever way they would reach a model."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from glob import escape

from spillover.core.contracts import column_name, nearest
from spillover.core.errors import InputError
from spillover.data.tables import Schema
from spillover.features import names
from spillover.features.dataset.ages import age_name, age_of
from spillover.features.dataset.feature_spec import DERIVED, Column, Derived, FeatureSpec

OURS = (names.HISTORY, names.NETWORK, names.NEIGHBOURS, names.GROUP)
RECORD_AGE = f"{names.HISTORY}record_age"


def matches(patterns: Iterable[str], *spellings: str) -> bool:
    """Whether a pattern matches any of a feature's names. A column may be written as its header is."""
    return any(
        fnmatchcase(name, pattern) or fnmatchcase(name, column_name(pattern))
        for pattern in patterns
        for name in spellings
    )


def is_excluded(patterns: Iterable[str], column: Column) -> bool:
    """A bare name goes for that column of every table."""
    return matches(patterns, *_spellings(column))


def check_patterns(patterns: Iterable[str], known: Collection[str]) -> None:
    """A misspelt pattern would let in the very feature that it was meant to keep out."""
    for pattern in patterns:
        if not matches([pattern], *known):
            hint = f" Did you mean `{nearest(pattern, known)}`?" if known else ""
            raise InputError(f"[features] exclude: `{pattern}` matches no feature.{hint}")


def check_early(patterns: Iterable[str], schema: Schema, derived: Iterable[Derived]) -> None:
    """Check the plain names of the lender's columns. Our own features' are known only once those are built."""
    columns = [Column(of.name, DERIVED, of.name) for of in derived] + [
        Column(schema.name_of(table, column), table, column)
        for table in schema.record_tables
        for column in schema.of(table).features
    ]
    theirs = [one for one in patterns if not column_name(one).startswith(OURS) and not set("*?[") & set(one)]
    check_patterns(theirs, {name for column in columns for name in _spellings(column)})


def without_excluded(spec: FeatureSpec, patterns: Sequence[str]) -> FeatureSpec:
    if not patterns:
        return spec
    dates = [of for feature in spec.derived for of in feature.inputs if feature == age_of(of)]
    own = [*spec.numbers, *spec.categories, *dates]
    # Which columns of a wide book are read of neighbours changes from month to month.
    means = (names.neighbours(family, column.name) for family in spec.families for column in spec.numbers)
    check_patterns(
        patterns, {*spec.factors, *means, *(name for column in own for name in _spellings(column))}
    )
    patterns = [*patterns, *(escape(age_name(date.name)) for date in dates if is_excluded(patterns, date))]

    def gone(name: str) -> bool:
        return matches(patterns, name)

    def all_gone(whole: str, parts: Iterable[str]) -> bool:
        return gone(whole) or all(gone(f"{whole}.{part}") for part in parts)

    def kept(columns: list[Column]) -> list[Column]:
        return [column for column in columns if not is_excluded(patterns, column)]

    families = [family for family in spec.families if not all_gone(names.neighbours(family), spec.profile)]
    groups = [c for c in kept(spec.groups) if not all_gone(names.group(c.name), spec.group_figures)]

    def of_neighbours(name: str) -> bool:
        """A party has one profile, whatever its relation, so a column that goes for one family goes for all."""
        return not any(gone(names.neighbours(family, name)) for family in families)

    withheld = [
        names.group(column.name, figure)
        for column in groups
        for figure in spec.group_figures
        if gone(names.group(column.name, figure)) or (figure == "events" and gone(names.EVENTS))
    ]
    if not of_neighbours(RECORD_AGE):
        withheld += [RECORD_AGE, *(names.neighbours(family, RECORD_AGE) for family in families)]
    return replace(
        spec,
        numbers=kept(spec.numbers),
        categories=kept(spec.categories),
        history=[name for name in spec.history if not gone(name)],
        network=[name for name in spec.network if not gone(name)],
        groups=groups,
        relations=[relation for relation in spec.relations if names.family_of(relation) in families],
        record_columns=[
            c for c in kept(spec.record_columns) if (families or groups) and of_neighbours(c.name)
        ],
        neighbour_figures=[name for name in spec.neighbour_figures if not gone(name) and of_neighbours(name)],
        event_kinds=[
            kind
            for kind in spec.event_kinds
            if not gone(names.EVENTS if kind == names.ANY_EVENT else names.event_kind(kind))
        ],
        has_statements=spec.has_statements and not gone(names.STATEMENT_AGE),
        dated_feeds=[feed for feed in spec.dated_feeds if not gone(names.age(feed))],
        withheld=withheld,
    )


def _spellings(column: Column) -> tuple[str, str, str]:
    return column.name, column.column, f"{column.table}.{column.column}"
