"""The one path from applications to examples, whatever the source of the stored rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from book.errors import InputError
from book.lookup import Finder
from book.tables import Columns
from features import names
from features.days import NEVER, first_day, month_of, to_days
from features.declared import seen_by_applicant, with_declared
from features.examples import LINK, RECENT, Examples, Neighbours
from features.generation import Generation
from features.keys import NO_KEY, group_keys, text_keys
from features.layout import Column, Layout
from features.ragged import Ragged, cells
from features.rows import RECORD_TABLES, WINDOW_MONTHS, Nodes, Source, Statements, as_float32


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


def snapshot_months(generation: Generation, days: np.ndarray) -> np.ndarray:
    """The snapshot that each day sees. Past the book's data, or in a book without dates, that is the latest."""
    return (
        np.minimum(month_of(days), generation.month)
        if generation.dated
        else np.full(len(days), generation.month)
    )


def days_of(applications: Applications, generation: Generation) -> np.ndarray:
    """In a book without dates, every application is taken to come after all that the book holds."""
    return applications.days if generation.dated else np.full(len(applications), first_day(generation.month))


def assemble(applications: Applications, source: Source, generation: Generation, layout: Layout) -> Examples:
    count = len(applications)
    days = days_of(applications, generation)
    months = snapshot_months(generation, days)
    stored = generation.schema.of("firms")
    firms = generation.register.aliases.resolve(applications.firms, days)
    statements = source.statements(firms, days)

    def own(columns: list[Column], dtype: type) -> np.ndarray:
        values: np.ndarray = np.empty((count, len(columns)), dtype)
        for at, column in enumerate(columns):
            values[:, at] = _value(column, applications, statements, stored)
        return values

    categories = own(layout.categories, object)
    in_groups = [group_keys(c.column, categories[:, layout.categories.index(c)]) for c in layout.groups]
    if layout.history or layout.network or layout.relations or layout.groups:
        found = source.nodes(np.concatenate([firms, *in_groups]), np.tile(months, 1 + len(in_groups)))
    else:
        found = Nodes.blank(count)
    applicants = found.take(np.arange(count))
    if layout.relations and len((declared := declared_by(applications, days, generation)).cells):
        applicants = with_declared(applicants, declared, firms, months, source, layout)
    groups = _dense(found.figures.take(np.arange(count, len(found.ids))), layout.finders["group"])
    groups = groups.reshape(len(in_groups), count, groups.shape[1]).swapaxes(0, 1)
    statistics, members = np.split(groups, [len(names.GROUP_FIGURES)], axis=2)
    edges, neighbours = _neighbours(applicants.edges, months, source, generation, layout)
    table = [
        as_float32(own(layout.numbers, float)),
        *[(days - statements.periods)[:, None]] * layout.has_statements,
        _dense(applicants.figures, layout.finders["applicant"]),
        statistics.reshape(count, len(in_groups) * len(names.GROUP_FIGURES)),
        family_means(edges, neighbours.profiles, layout),
    ]
    return Examples(
        layout,
        _before_payments_missing(
            np.concatenate(table, axis=1, dtype=np.float32), layout.columns, months, generation, layout
        ),
        categories,
        _dense(applicants.figures, layout.finders["periods"]).reshape(
            count, names.PERIODS, len(layout.event_kinds)
        ),
        np.where(statistics[:, :, :1] > 0, members, np.nan),
        ~pd.isna(applicants.ids) | ~np.isnan(statements.periods),
        generation.register.spells.known_in_default(firms, days),
        edges,
        neighbours,
    )


def declared_by(applications: Applications, days: np.ndarray, generation: Generation) -> Ragged:
    """The edges that each application declares, on its form or in the book."""
    register, parts = generation.register, [applications.links]
    if len(register.links) and "application_id" in applications.values:
        parts.append(register.declared_by(applications.values["application_id"]))
    given = [part for part in parts if part is not None]
    if not given:
        return Nodes.blank(len(applications)).edges
    owners, links = (np.concatenate([getattr(part, name) for part in given]) for name in ("owners", "cells"))
    firms = register.aliases.resolve(applications.firms, days)
    return seen_by_applicant(Ragged.grouped(owners, links, len(applications)), firms, days, register.aliases)


def family_means(edges: Ragged, profiles: np.ndarray, layout: Layout) -> np.ndarray:
    """The neighbours' mean profile in each family, weighted by share, over those that have each value."""
    families = len(layout.families)
    slots = edges.owners * families + layout.relation_families[edges.cells["relation"]]
    shares = sparse.csr_array(
        (edges.cells["share"], (slots, edges.cells["node"])), shape=(len(edges) * families, len(profiles))
    )
    missing = np.isnan(profiles)
    with np.errstate(invalid="ignore"):
        means = (shares @ np.where(missing, 0, profiles)) / (shares @ (~missing).astype(np.float32))
    return means.reshape(len(edges), families * profiles.shape[1])


def _value(column: Column, applications: Applications, statements: Statements, stored: Columns) -> np.ndarray:
    given = applications.values.get(column.name)
    if column.table == "applications":
        if given is None:
            raise InputError(f"The applications have no column `{column.name}`, which the model reads.")
        return given
    if column.column in stored.numbers:
        values = statements.numbers[:, stored.numbers.index(column.column)]
    elif column.column in stored.categories:
        values = statements.categories[:, stored.categories.index(column.column)]
    else:
        raise _gone(column)
    # The form's figure overrides the stored one. A blank on the form is no figure.
    return values if given is None else np.where(pd.isna(given), values, given)


def _neighbours(
    stored: Ragged, months: np.ndarray, source: Source, generation: Generation, layout: Layout
) -> tuple[Ragged, Neighbours]:
    relations = layout.finders["relations"](stored.cells["relation"])
    # A relation that training never saw means nothing to the model.
    stored, relations = stored.where(relations >= 0), relations[relations >= 0]
    keys, party = np.unique(stored.cells["neighbour"], return_inverse=True)
    wanted, node = np.unique(months[stored.owners] * len(keys) + party, return_inverse=True)
    month, party = np.divmod(wanted, max(len(keys), 1))
    nodes, records = source.neighbours(keys[party], month)
    links = cells(
        LINK, node=node, relation=relations, weight=stored.cells["weight"], share=stored.cells["share"]
    )

    places = [(table, column) for table in RECORD_TABLES for column in generation.schema.of(table).numbers]
    for column in layout.record_columns:
        if (column.table, column.column) not in places:
            raise _gone(column)
    values = np.arcsinh(
        records.numbers[:, [places.index((c.table, c.column)) for c in layout.record_columns]]
    )
    pointers, owners = nodes.pointers.cells, nodes.pointers.owners
    width = len(layout.record_columns)
    profiles = np.full((len(wanted), len(layout.profile)), np.nan, np.float32)
    for table in range(len(RECORD_TABLES)):
        latest = pointers["latest"] & (pointers["table"] == table)
        mine = owners[latest]
        # A record is NaN in the other table's columns, so `fmax` joins the two.
        profiles[mine, :width] = np.fmax(profiles[mine, :width], values[records.at[latest]])
        if not generation.schema.of(RECORD_TABLES[table]).static:
            profiles[mine, width] = np.fmin(profiles[mine, width], np.arcsinh(pointers["months"][latest]))
    profiles[:, width + 1 :] = np.arcsinh(_dense(nodes.figures, layout.finders["neighbour"]))
    _before_payments_missing(profiles, layout.profile, month, generation, layout)
    recent = Ragged(nodes.pointers.starts, cells(RECENT, record=records.at, months=pointers["months"]))
    neighbours = Neighbours(nodes.ids, profiles, recent.where(pointers["months"] <= WINDOW_MONTHS), values)
    return Ragged(stored.starts, links), neighbours


def _before_payments_missing(
    values: np.ndarray, columns: list[str], months: np.ndarray, generation: Generation, layout: Layout
) -> np.ndarray:
    """A month that the feed does not reach says nothing of trade, which is not the same as no trade."""
    early = months <= (NEVER if generation.payments_from is None else generation.payments_from)
    if names.PAYER in layout.families and early.any():
        values[np.ix_(early, np.array([names.from_payments(name) for name in columns]))] = np.nan
    return values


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
