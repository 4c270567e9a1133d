"""Which features a model reads, by name and in which order. It is saved with the model."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from spillover.data.lookup import Finder
from spillover.features import names
from spillover.features.keys import name_key


@dataclass(frozen=True)
class Column:
    """One of the lender's columns. Its name is the column's, unless two tables use the same."""

    name: str
    table: str
    column: str


ValueKind = Literal["number", "category", "date"]
# In place of a table: where a derived feature, and a `history.` figure, come from.
DERIVED, FIGURES = "derived", "figures"


@dataclass(frozen=True)
class Input(Column):
    """What a derived feature reads."""

    kind: ValueKind
    # Of a date: whether the lender vouches that it is known before it comes, as a lease's end is.
    allowed: bool = False


# The application's own day.
DAY = Input("date", "applications", "date", "date")


@dataclass(frozen=True)
class Derived:
    name: str
    # DuckDB's SQL, as the lender wrote it.
    expression: str
    kind: ValueKind
    inputs: tuple[Input, ...]

    @classmethod
    def from_json(cls, stored: dict) -> "Derived":
        parsed: dict = {"inputs": tuple(Input(**of) for of in stored["inputs"])}
        return cls(**stored | parsed)


@dataclass(frozen=True)
class FeatureSpec:
    numbers: list[Column]
    categories: list[Column]
    # The applicant's figures in the snapshot: its own history, then its place in the network.
    history: list[str]
    network: list[str]
    groups: list[Column]
    relations: list[str]
    # What is read of each neighbour: columns of its records, and its own figures.
    record_columns: list[Column]
    neighbour_figures: list[str]
    event_kinds: list[str]
    has_statements: bool
    # The `RECIPE` of the snapshots that it was trained on. Release 0.1.0 did not store it.
    recipe: int = 1
    # The named feeds whose age it reads. `has_statements` says so of `firms`.
    dated_feeds: list[str] = field(default_factory=list)
    # For columns of the table and of a profile: 1 if the PD may only rise with it, and -1 if it may only fall.
    # A model of release 0.1.0 has none.
    monotone: dict[str, int] = field(default_factory=dict)
    # Each may read those before it. Those that the model reads are in `numbers` or `categories` too.
    derived: list[Derived] = field(default_factory=list)
    # Excluded columns that keep their place in the table or in a profile, and are always blank there.
    withheld: list[str] = field(default_factory=list)
    # Whether its rows are borrowers, which see only what was known before their day, and not applications.
    portfolio: bool = False

    @classmethod
    def from_json(cls, stored: dict) -> "FeatureSpec":
        """The inverse of `dataclasses.asdict`."""
        columns = ("numbers", "categories", "groups", "record_columns")
        parsed: dict = {part: [Column(**column) for column in stored[part]] for part in columns}
        parsed["derived"] = list(map(Derived.from_json, stored.get("derived", ())))
        return cls(**stored | parsed)

    @property
    def group_figures(self) -> tuple[str, ...]:
        return names.GROUP_FIGURES if self.recipe > 1 else names.FIRST_GROUP_FIGURES

    @cached_property
    def derived_in_use(self) -> tuple[Derived, ...]:
        """The derived features that the model reads, and those that they read."""
        wanted = {column.name for column in (*self.numbers, *self.categories)}
        for feature in reversed(self.derived):
            wanted |= {of.name for of in feature.inputs if feature.name in wanted}
        return tuple(feature for feature in self.derived if feature.name in wanted)

    @cached_property
    def derived_inputs(self) -> list[Input]:
        """The columns and figures from which those are computed."""
        read = (of for feature in self.derived_in_use for of in feature.inputs if of.table != DERIVED)
        return list(dict.fromkeys(read))

    @cached_property
    def underived(self) -> "FeatureSpec":
        """With the inputs of the derived features in their place: all that is read of an application and the store."""
        numbers, categories = (
            [c for c in of if c.table != DERIVED] for of in (self.numbers, self.categories)
        )
        history, aged, dated = list(self.history), self.has_statements, list(self.dated_feeds)
        for of in self.derived_inputs:
            if of == DAY or of.name in self.places:
                continue
            if of.name == names.STATEMENT_AGE:
                aged = True
            elif of.name.startswith(names.AGE):
                dated.append(of.name.removeprefix(names.AGE))
            elif of.table == FIGURES:
                history.append(of.name)
            else:
                (categories if of.kind == "category" else numbers).append(
                    Column(of.name, of.table, of.column)
                )
        return replace(
            self,
            numbers=numbers,
            categories=categories,
            history=history,
            has_statements=aged,
            dated_feeds=dated,
            derived=[],
        )

    def sources_of(self, column: Column) -> list[Column]:
        """The column itself or, for a derived feature, the columns and figures that it rests on."""
        for feature in self.derived:
            if (column.table, column.name) == (DERIVED, feature.name):
                return [source for of in feature.inputs for source in self.sources_of(of)]
        return [column]

    @cached_property
    def ages(self) -> dict[str, str]:
        """By feed, the name of its age."""
        return {feed: names.age(feed) for feed in ["firms"] * self.has_statements + self.dated_feeds}

    @cached_property
    def feeds(self) -> list[str]:
        """The feeds about firms of which it reads a column or the age, directly or in a derived feature."""
        read = self.underived
        tables = {column.table for column in (*read.numbers, *read.categories)}
        return sorted(tables - {"applications"} | set(read.ages))

    @cached_property
    def families(self) -> list[str]:
        present = {names.family_of(relation) for relation in self.relations}
        return [family for family in names.FAMILIES if family in present]

    @cached_property
    def relation_families(self) -> np.ndarray:
        """For each relation, its family's place in `families`."""
        return np.array([self.families.index(names.family_of(name)) for name in self.relations], np.int64)

    @cached_property
    def profile(self) -> list[str]:
        """The columns of a neighbour's profile."""
        return [
            *(column.name for column in self.record_columns),
            f"{names.HISTORY}record_age",
            *self.neighbour_figures,
        ]

    @cached_property
    def roles(self) -> dict[str, str]:
        """The columns of `Examples.table`, in order, each with its role: `own`, `network` or `neighbours`."""
        own = [column.name for column in self.numbers] + list(self.ages.values()) + self.history
        groups = [names.group(column.name, figure) for column in self.groups for figure in self.group_figures]
        means = [names.neighbours(family, column) for family in self.families for column in self.profile]
        roles: dict[str, str] = dict.fromkeys(own, "own")
        return roles | dict.fromkeys(self.network + groups, "network") | dict.fromkeys(means, "neighbours")

    @cached_property
    def columns(self) -> list[str]:
        return list(self.roles)

    def columns_in(self, *roles: str) -> list[str]:
        """The numeric and categorical columns of these roles. Categories are the firm's own."""
        numeric = [name for name, role in self.roles.items() if role in roles and name not in self.withheld]
        return numeric + [column.name for column in self.categories if "own" in roles]

    def directions(self, columns: Iterable[str]) -> np.ndarray:
        """The `monotone` direction of each of these columns, and 0 where the PD may move either way."""
        return np.array([self.monotone.get(name, 0) for name in columns], np.int64)

    @cached_property
    def table_directions(self) -> np.ndarray:
        """For the columns of `Examples.table`."""
        return self.directions(self.columns)

    @cached_property
    def profile_directions(self) -> np.ndarray:
        """For the columns of `Neighbours.profiles`."""
        return self.directions(self.profile)

    @cached_property
    def record_directions(self) -> np.ndarray:
        """For the columns of `Neighbours.records`, and the last axis of `Examples.members`."""
        return self.directions(column.name for column in self.record_columns)

    @cached_property
    def factors(self) -> list[str]:
        """What a PD is attributed to: each column, and what a network reads directly of neighbours and groups."""
        return [
            *self.columns,
            *(column.name for column in self.categories),
            *(names.neighbours(family) for family in self.families),
            *(names.group(column.name) for column in self.groups),
        ]

    @cached_property
    def places(self) -> dict[str, int]:
        """Each factor's place in `factors`. For a numeric column, that is also its place in the table."""
        return {name: at for at, name in enumerate(self.factors)}

    @cached_property
    def finders(self) -> dict[str, Finder]:
        """For each part of `Examples`, finds the column of a stored figure or relation by its key."""
        lists = {
            "applicant": self.history + self.network,
            "periods": [
                names.period(number, kind) for number in range(names.PERIODS) for kind in self.event_kinds
            ],
            "group": [
                *self.group_figures,
                *(names.members_mean(c.table, c.column) for c in self.record_columns),
            ],
            "neighbour": self.neighbour_figures,
            "relations": self.relations,
        }
        return {
            part: Finder(np.array([name_key(name) for name in of], np.uint32)) for part, of in lists.items()
        }
