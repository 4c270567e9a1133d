"""The one path from applications to examples, whatever the source of the stored rows."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.data.lookup import Finder
from spillover.data.tables import Columns, Schema
from spillover.features import names
from spillover.features.dataset.derived_values import derive
from spillover.features.dataset.examples import LINK, RECENT, Examples, Neighbours
from spillover.features.dataset.feature_spec import Column, FeatureSpec
from spillover.features.dataset.first_recipe import FirstRecipe
from spillover.features.dataset.neighbour_means import family_means
from spillover.features.dataset.omissions import packed
from spillover.features.days import NEVER, first_day, month_of, to_days
from spillover.features.graph.declared import seen_by_applicant, with_declared
from spillover.features.keys import NO_KEY, group_keys, text_keys
from spillover.features.ragged import Ragged, cells
from spillover.features.rows import WINDOW_MONTHS, FeatureSource, Nodes, Statements, as_float32
from spillover.features.store.feature_version import FeatureVersion


@dataclass(frozen=True)
class Applications:
    """Applications as plain arrays, since pandas would cost a single request more than its model does."""

    firms: np.ndarray
    days: np.ndarray
    # By the lender's column name: floats with NaN, or objects with None.
    values: dict[str, np.ndarray]
    # Each one's `declared_links`, beside any that the book holds under its `application_id`.
    links: Ragged | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, default_day: int = 0) -> "Applications":
        """From typed rows, as `Book.applications` holds them."""
        values = {
            name: column.to_numpy() if column.dtype.kind in "fM" else _objects(column)
            for name, column in frame.items()
        }
        firms = text_keys(values.get("firm_id", np.full(len(frame), None)))
        dates = values.get("date", np.full(len(frame), "NaT", "datetime64[D]"))
        return cls(firms, np.where(np.isnat(dates), default_day, to_days(dates)), values)

    def __len__(self) -> int:
        return len(self.days)

    @property
    def has_firms(self) -> bool:
        return bool((self.firms != NO_KEY).any())

    def take(self, rows: np.ndarray) -> "Applications":
        values = {name: column[rows] for name, column in self.values.items()}
        links = None if self.links is None else self.links.take(np.arange(len(self))[rows])
        return Applications(self.firms[rows], self.days[rows], values, links)


def _objects(column: pd.Series) -> np.ndarray:
    """One object for each different text, where pandas would make one for each cell."""
    codes, distinct = pd.factorize(column)
    return np.concatenate([distinct.to_numpy(object), np.full(1, None)])[codes]


def snapshot_months(feature_version: FeatureVersion, days: np.ndarray) -> np.ndarray:
    """The snapshot that each day sees. Past the feeds' coverage, or in a book without dates, the latest."""
    return (
        np.minimum(month_of(days), feature_version.month)
        if feature_version.dated
        else np.full(len(days), feature_version.month)
    )


def days_of(applications: Applications, feature_version: FeatureVersion) -> np.ndarray:
    """In a book without dates, every application is taken to come after all that the book holds."""
    if feature_version.dated:
        return applications.days
    day = first_day(feature_version.month)
    # Statements do not wait with the snapshot.
    for feed in feature_version.schema.firm_feeds:
        if feature_version.coverage and (stated := feature_version.complete_through(feed)):
            day = max(day, stated + 1)
    return np.full(len(applications), day)


def assemble(
    applications: Applications, source: FeatureSource, feature_version: FeatureVersion, spec: FeatureSpec
) -> Examples:
    if spec.derived_in_use:
        inputs = assemble(applications, source, feature_version, spec.underived)
        return derive(inputs, spec, applications.values, applications.days)
    if spec.recipe < feature_version.recipe:
        source = FirstRecipe(source, spec)
    count = len(applications)
    days = days_of(applications, feature_version)
    months = snapshot_months(feature_version, days)
    schema, seen = feature_version.schema, days - int(spec.portfolio)
    firms = feature_version.same_day.aliases.resolve(applications.firms, seen)
    statements = {
        feed: _still_open(source.statements(feed, firms, seen), schema.of(feed), months)
        for feed in schema.firm_feeds
    }
    ages = {feed: days - found.periods for feed, found in statements.items()}

    def own(columns: list[Column], dtype: type) -> np.ndarray:
        values: np.ndarray = np.empty((count, len(columns)), dtype)
        for at, column in enumerate(columns):
            values[:, at] = _value(column, applications, statements, schema)
        return values

    categories = own(spec.categories, object)
    in_groups = [
        group_keys(names.group_column(c.table, c.column), categories[:, spec.categories.index(c)])
        for c in spec.groups
    ]
    if spec.history or spec.network or spec.relations or spec.groups:
        found = source.nodes(np.concatenate([firms, *in_groups]), np.tile(months, 1 + len(in_groups)))
    else:
        found = Nodes.blank(count)
    applicants, omissions = found.take(np.arange(count)), None
    if spec.relations and len((declared := declared_by(applications, days, feature_version)).cells):
        applicants, omitters = with_declared(
            applicants, declared, firms, months, source, spec.relations, spec.recipe
        )
        if len(omitters):
            figures = _dense(applicants.figures, spec.finders["applicant"])[:, len(spec.history) :]
            applicants, fewer = map(applicants.take, np.split(np.arange(count + len(omitters)), [count]))
            read = applicants.edges.where(spec.finders["relations"](applicants.edges.cells["relation"]) >= 0)
            omissions = packed(omitters, figures, fewer.edges, read, spec)
    groups = _dense(found.figures.take(np.arange(count, len(found.ids))), spec.finders["group"])
    groups = groups.reshape(len(in_groups), count, groups.shape[1]).swapaxes(0, 1)
    statistics, members = np.split(groups, [len(spec.group_figures)], axis=2)
    if spec.recipe > 1:
        # A rate of 0 would make a group of which nothing is known the safest.
        statistics[statistics[:, :, 0] == 0, spec.group_figures.index("default_rate")] = np.nan
    edges, neighbours = _neighbours(applicants.edges, months, source, feature_version, spec)
    table = [
        as_float32(own(spec.numbers, float)),
        *(ages.get(feed, np.full(count, np.nan))[:, None] for feed in spec.ages),
        _dense(applicants.figures, spec.finders["applicant"]),
        statistics.reshape(count, len(in_groups) * len(spec.group_figures)),
        family_means(edges, neighbours.profiles, spec),
    ]
    examples = Examples(
        spec,
        _uncovered_missing(
            np.concatenate(table, axis=1, dtype=np.float32), spec.columns, months, feature_version, spec
        ),
        categories,
        _dense(applicants.figures, spec.finders["periods"]).reshape(
            count, names.PERIODS, len(spec.event_kinds)
        ),
        np.where(statistics[:, :, :1] > 0, members, np.nan),
        ~pd.isna(applicants.ids) | ~np.isnan(list(ages.values())).all(axis=0),
        feature_version.same_day.episodes.known_in_default(firms, seen),
        edges,
        neighbours,
        omissions,
    )
    if spec.withheld:
        examples.table[:, np.isin(spec.columns, spec.withheld)] = np.nan
        neighbours.profiles[:, np.isin(spec.profile, spec.withheld)] = np.nan
    return examples


def declared_by(applications: Applications, days: np.ndarray, feature_version: FeatureVersion) -> Ragged:
    """The edges that each application declares, on its form or in the book."""
    same_day, parts = feature_version.same_day, [applications.links]
    if len(same_day.links) and "application_id" in applications.values:
        parts.append(same_day.declared_by(applications.values["application_id"]))
    given = [part for part in parts if part is not None]
    if not given:
        return Nodes.blank(len(applications)).edges
    owners, links = (np.concatenate([getattr(part, name) for part in given]) for name in ("owners", "cells"))
    firms = same_day.aliases.resolve(applications.firms, days)
    return seen_by_applicant(Ragged.grouped(owners, links, len(applications)), firms, days, same_day.aliases)


def _still_open(statements: Statements, feed: Columns, months: np.ndarray) -> Statements:
    """A firm whose accounts have all closed has no sum. It goes by the snapshot, which waits for a late feed."""
    if not feed.closed_after:
        return statements
    return statements.without(statements.days < first_day(months - feed.closed_after))


def _value(
    column: Column, applications: Applications, statements: dict[str, Statements], schema: Schema
) -> np.ndarray:
    given = applications.values.get(column.name)
    if column.table == "applications":
        if given is None:
            raise InputError(f"The applications have no column `{column.name}`, which the model reads.")
        return given
    stored = schema.of(column.table)
    if column.column in stored.numbers:
        values = statements[column.table].numbers[:, stored.numbers.index(column.column)]
    elif column.column in stored.categories:
        values = statements[column.table].categories[:, stored.categories.index(column.column)]
    else:
        raise _gone(column)
    # The form's figure overrides the stored one. A blank on the form is no figure.
    return values if given is None else np.where(pd.isna(given), values, given)


def _neighbours(
    stored: Ragged,
    months: np.ndarray,
    source: FeatureSource,
    feature_version: FeatureVersion,
    spec: FeatureSpec,
) -> tuple[Ragged, Neighbours]:
    relations = spec.finders["relations"](stored.cells["relation"])
    # A relation that training never saw means nothing to the model.
    stored, relations = stored.where(relations >= 0), relations[relations >= 0]
    keys, party = np.unique(stored.cells["neighbour"], return_inverse=True)
    wanted, node = np.unique(months[stored.owners] * len(keys) + party, return_inverse=True)
    month, party = np.divmod(wanted, max(len(keys), 1))
    nodes, records = source.neighbours(keys[party], month)
    links = cells(
        LINK, node=node, relation=relations, weight=stored.cells["weight"], share=stored.cells["share"]
    )

    tables = {name: feature_version.schema.of(name) for name in feature_version.schema.record_tables}
    places = [(name, column) for name, table in tables.items() for column in table.numbers]
    for column in spec.record_columns:
        if (column.table, column.column) not in places:
            raise _gone(column)
    values = np.arcsinh(records.numbers[:, [places.index((c.table, c.column)) for c in spec.record_columns]])
    pointers, owners = nodes.pointers.cells, nodes.pointers.owners
    width = len(spec.record_columns)
    profiles = np.full((len(wanted), len(spec.profile)), np.nan, np.float32)
    for number, table in enumerate(tables.values()):
        latest = pointers["latest"] & (pointers["table"] == number)
        if table.closed_after:
            latest &= pointers["months"] <= table.closed_after
        mine = owners[latest]
        # A record is NaN in the other tables' columns, so `fmax` joins them.
        profiles[mine, :width] = np.fmax(profiles[mine, :width], values[records.at[latest]])
        if not table.static:
            profiles[mine, width] = np.fmin(profiles[mine, width], np.arcsinh(pointers["months"][latest]))
    profiles[:, width + 1 :] = np.arcsinh(_dense(nodes.figures, spec.finders["neighbour"]))
    _uncovered_missing(profiles, spec.profile, month, feature_version, spec)
    recent = Ragged(nodes.pointers.starts, cells(RECENT, record=records.at, months=pointers["months"]))
    neighbours = Neighbours(nodes.ids, profiles, recent.where(pointers["months"] <= WINDOW_MONTHS), values)
    return Ragged(stored.starts, links), neighbours


def _uncovered_missing(
    values: np.ndarray,
    columns: list[str],
    months: np.ndarray,
    feature_version: FeatureVersion,
    spec: FeatureSpec,
) -> np.ndarray:
    """A month that a feed does not reach says nothing of trade or arrears, which is not the same as none."""
    for feed, first in vars(feature_version.first_months).items():
        places, early = _fed_by(feed, tuple(columns)), months <= (NEVER if first is None else first)
        if len(places) and (feed != "network" or names.PAYER in spec.families) and early.any():
            values[np.ix_(early, places)] = np.nan
    if names.DAYS_SINCE_RECEIPT in columns:
        # It is stored for every party that had an entry, and is never 0.
        days = values[:, columns.index(names.DAYS_SINCE_RECEIPT)]
        days[days == 0] = np.nan
    return values


@lru_cache
def _fed_by(feed: str, columns: tuple[str, ...]) -> np.ndarray:
    return np.flatnonzero([feed in names.feeds_of(name) for name in columns])


def _dense(figures: Ragged, find: Finder) -> np.ndarray:
    # Figures that the layout does not read land in a spare last column.
    values = np.zeros((len(figures), len(find.keys) + 1), np.float32)
    values[figures.owners, find(figures.cells["name"])] = figures.cells["value"]
    return values[:, :-1]


def _gone(column: Column) -> InputError:
    return InputError(
        f"The model reads `{column.column}` of {column.table}, which the book no longer has in that form. "
        "Restore the column, or retrain."
    )
