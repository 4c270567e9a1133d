"""Test applications with one thing changed, for the report to score again."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from spillover.features import names
from spillover.features.dataset.assemble import Applications, assemble, snapshot_months
from spillover.features.dataset.derived_values import derive
from spillover.features.dataset.examples import Examples, Neighbours
from spillover.features.dataset.neighbour_means import family_means
from spillover.features.history.declared_links import declared_links
from spillover.features.ragged import Ragged, rank_in_run
from spillover.features.store.offline import OfflineStore
from spillover.models.predict import examples_of
from spillover.models.training.dataset import Dataset

STRANGER = "a party that no book has \N{SECTION SIGN}"


class Probes:
    """Features that are derived from a changed value follow it."""

    def __init__(self, dataset: Dataset, rows: np.ndarray) -> None:
        self.spec, self._store = dataset.spec, OfflineStore(dataset.project, dataset.feature_version)
        self._applications = Applications.of(dataset.applications(rows))
        self._inputs = replace(
            examples_of(self._applications, self._store, self.spec.underived)
            if self.spec.derived_in_use
            else dataset.examples.take(rows),
            # They would keep the figures that a probe changes.
            omissions=None,
        )
        self.unchanged = self._derived(self._inputs, {})
        dates = {of.name for of in self.spec.derived_inputs if of.kind == "date"}
        # The lender's numeric columns as it sends them.
        self.given = [column.name for column in self._inputs.spec.numbers if column.name not in dates]

    def values(self, name: str) -> np.ndarray:
        return (self._inputs if name in self._inputs.spec.roles else self.unchanged).column(name)

    def shifted(self, name: str, by: np.ndarray | float) -> np.ndarray:
        """The column's values, each moved by this share of the applications along their order. Blanks stay."""
        values = self.values(name).copy()
        if (known := ~np.isnan(values)).any():
            ranks = stats.rankdata(values[known]) - 1 + np.broadcast_to(by, len(known))[known] * known.sum()
            values[known] = np.sort(values[known]).take(ranks.round().astype(int), mode="clip")
        return values

    def raised(self, name: str, by: float) -> np.ndarray:
        """As `shifted`, but at least to the next value, so that a count or a flag moves too."""
        values = self.values(name)
        distinct = np.append(np.unique(values[~np.isnan(values)]), np.float32("nan"))
        return np.fmax(
            self.shifted(name, by), distinct.take(np.searchsorted(distinct, values, "right"), mode="clip")
        )

    def with_values(self, changes: dict[str, np.ndarray]) -> Examples:
        inputs = {name: values for name, values in changes.items() if name in self._inputs.spec.roles}
        form = {name: values.astype(float) for name, values in inputs.items()}
        examples = self._derived(_with_columns(self._inputs, inputs), form)
        return _with_columns(examples, {name: changes[name] for name in changes.keys() - inputs.keys()})

    def failing(self, family: str) -> tuple[np.ndarray, Examples]:
        """The rows that have a sound neighbour in the family, and all rows with the largest of those just failed."""
        examples, spec = self._inputs, self._inputs.spec
        around, owners, edges = examples.neighbours, examples.edges.owners, examples.edges.cells.copy()
        marks = np.isin(spec.profile, [names.DEFAULTED, names.DEFAULT_RECENCY])
        sound = (around.profiles[:, marks] > 0).sum(axis=1) == 0
        at = np.flatnonzero(
            (spec.relation_families[edges["relation"]] == spec.families.index(family)) & sound[edges["node"]]
        )
        at = at[np.lexsort((-edges["share"][at], owners[at]))]
        at = at[rank_in_run(owners[at]) == 0]
        nodes = np.append(np.arange(len(around.ids)), edges["node"][at])
        profiles = around.profiles[nodes]
        profiles[len(around.ids) :, marks] = np.arcsinh(1)
        edges["node"][at] = len(around.ids) + np.arange(len(at))
        linked, table = Ragged(examples.edges.starts, edges), examples.table.copy()
        means = family_means(linked, profiles, spec)
        for place, name in enumerate(
            names.neighbours(of, column) for of in spec.families for column in spec.profile
        ):
            if name in spec.roles and names.counts_defaults(name):
                table[:, spec.places[name]] += np.nan_to_num(
                    means[:, place] - table[:, spec.places[name]]
                ).clip(0)
        for name in filter(names.counts_defaults, spec.network):
            mine = at[np.array(spec.relations)[edges["relation"][at]] == names.relation_of(name)]
            table[owners[mine], spec.places[name]] += (
                1 if names.measure_of(name) == "defaults" else edges["share"][mine]
            )
        neighbours = Neighbours(around.ids[nodes], profiles, around.recent.take(nodes), around.records)
        return owners[at], self._derived(
            replace(examples, table=table, edges=linked, neighbours=neighbours), {}
        )

    def declaring(self, party: str | None, relation: str) -> Examples:
        """One month's applications, each with a link from this party on its form, or as they were."""
        applications = self._applications.take(self._one_month)
        if party is not None:
            count = len(applications)
            links = declared_links(
                [party] * count, applications.values["firm_id"], [relation] * count, [None] * count
            )
            applications = replace(applications, links=Ragged.of_lengths(np.ones(count, int), links))
        return assemble(applications, self._store, self._store.feature_version, self.spec)

    def failed_party(self) -> str | None:
        """One that was known to have defaulted in the month of `declaring`."""
        if names.DEFAULTED not in self.spec.profile:
            return None
        around, nodes = self._inputs.neighbours, self._inputs.edges.take(self._one_month).cells["node"]
        failed = nodes[around.profiles[nodes, self.spec.profile.index(names.DEFAULTED)] > 0]
        return min(around.ids[failed], default=None)

    @cached_property
    def _one_month(self) -> np.ndarray:
        """So that one snapshot is read."""
        months = snapshot_months(self._store.feature_version, self._applications.days)
        named = ~pd.isna(self._applications.values["firm_id"])
        return np.flatnonzero(named & (months == pd.Series(months).mode().iloc[-1]))

    def _derived(self, inputs: Examples, form: dict[str, np.ndarray]) -> Examples:
        if not self.spec.derived_in_use:
            return inputs
        return derive(inputs, self.spec, self._applications.values | form, self._applications.days)


def _with_columns(examples: Examples, columns: dict[str, np.ndarray]) -> Examples:
    table = examples.table.copy()
    for name, values in columns.items():
        table[:, examples.spec.places[name]] = values
    return replace(examples, table=table)
