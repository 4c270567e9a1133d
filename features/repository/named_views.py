"""Which features each named view has, and their values. They come from `assemble`, as a model's do."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spillover.data.parsing.text import read_text
from spillover.data.tables import Schema
from spillover.features import names
from spillover.features.dataset.assemble import Applications, assemble, snapshot_months
from spillover.features.dataset.feature_selection import columns_of, dated_feeds, neighbour_figures
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.history.padded_ids import FIRM
from spillover.features.keys import text_keys
from spillover.features.rows import FeatureSource
from spillover.features.store import parquet
from spillover.features.store.feature_version import FeatureVersion

CHUNK = 10_000


@dataclass(frozen=True)
class NamedView:
    feature_version: FeatureVersion
    # Reads what these features need, and no more.
    spec: FeatureSpec
    numbers: list[str]
    categories: Sequence[str] = ()

    def values(self, source: FeatureSource, ids: pa.Array, days: np.ndarray, wanted: list[str]) -> pa.Table:
        """The features of each firm as they were known on its day. What is missing is null."""
        keys = text_keys(read_text(ids).to_numpy(zero_copy_only=False))
        firms = self.feature_version.same_day.padded_ids.restore(FIRM, keys)
        schema = pa.schema(
            (name, pa.string() if name in self.categories else pa.float32()) for name in wanted
        )
        # A month at a time, so that each snapshot is read once.
        order = np.argsort(days, kind="stable")
        changes = np.flatnonzero(np.diff(snapshot_months(self.feature_version, days[order]))) + 1
        parts = [schema.empty_table()]
        for rows in (
            np.split(order, np.union1d(changes, np.arange(CHUNK, len(days), CHUNK))) if len(days) else []
        ):
            found = assemble(
                Applications(firms[rows], days[rows], {}), source, self.feature_version, self.spec
            )
            texts = dict(zip(self.categories, found.categories.T, strict=False))
            columns = [texts[name] if name in texts else found.column(name) for name in wanted]
            arrays = [
                pa.array(column, of.type, from_pandas=True)
                for column, of in zip(columns, schema, strict=True)
            ]
            parts.append(pa.table(arrays, schema=schema))
        return pa.concat_tables(parts).take(np.argsort(order))


def named_views(feature_version: FeatureVersion) -> dict[str, NamedView]:
    """A view that would have no features in this book is left out."""
    schema, figures = feature_version.schema, _figures(feature_version)
    feeds, dated, degree = schema.firm_feeds, dated_feeds(schema), names.network("degree", "")
    history = [name for name in figures if name.startswith(names.HISTORY)]
    network = [name for name in figures if name.startswith(names.NETWORK)]
    relations = [name.removeprefix(degree) for name in network if name.startswith(degree)]
    nothing = FeatureSpec([], [], [], [], [], [], [], [], [], False, feature_version.recipe)

    # The view `firm` has no column of an application, so only another feed's can share a name.
    apart = Schema({feed: schema.of(feed) for feed in feeds})
    numbers, categories = (columns_of(apart, feeds, part) for part in ("numbers", "categories"))
    groups = columns_of(schema, feeds, "groups")
    specs = {
        "history": replace(
            nothing,
            history=history,
            has_statements="firms" in dated,
            dated_feeds=[feed for feed in dated if feed != "firms"],
        ),
        # Trade is missing before the feed began if the spec has its family. No stored edge has this relation.
        "network": replace(
            nothing, network=network, relations=[f"{names.PAYER}:"] * (names.PAYER in relations)
        ),
        "group": replace(nothing, categories=groups, groups=groups),
        "neighbours": replace(
            nothing,
            relations=relations,
            record_columns=columns_of(schema, schema.record_tables, "numbers"),
            neighbour_figures=[name for name in neighbour_figures(history) if name in figures],
        ),
    }
    statements = replace(nothing, numbers=numbers, categories=categories)
    own = ([column.name for column in columns] for columns in (numbers, categories))
    views = {"firm": NamedView(feature_version, statements, *own)} | {
        view: NamedView(feature_version, spec, [name for name in spec.columns if name.startswith(f"{view}.")])
        for view, spec in specs.items()
    }
    return {name: view for name, view in views.items() if view.numbers or view.categories}


def _figures(feature_version: FeatureVersion) -> list[str]:
    """The figures that any party had in any stored month, and those that are zero only for want of a default."""
    found = {name for path in feature_version.paths("snapshots") for name in _counts(path)}
    # A model also reads the relations that only applications' forms have declared so far.
    declared = [
        names.link(family, label)
        for label in feature_version.same_day.relations
        for family in (names.LINK_IN, names.LINK_OUT)
    ]
    found |= {
        names.network(of, relation) for relation in declared for of in ("degree", "volume", "concentration")
    }
    found |= {names.DEGREE, names.network("degree", names.CO_OWNED)} if declared else set()
    relations = {names.relation_of(name) for name in found if name.startswith(names.NETWORK)} - {""}
    found |= {
        names.network(measure, relation) for relation in relations for measure in names.DEFAULT_MEASURES
    }
    return sorted(found and found | {names.DEFAULTED, names.DEFAULT_RECENCY})


def _counts(path: Path) -> dict[str, int]:
    """From the footer alone: checking every snapshot of a large book would take a minute."""
    try:
        return json.loads(pq.read_schema(path).metadata[b"counts"])
    except (OSError, ValueError, KeyError, TypeError):
        return parquet.figure_counts(path)
