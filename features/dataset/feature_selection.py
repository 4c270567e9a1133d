"""Chooses a feature spec from the rows before the test window and their months, and from nothing later."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spillover.data.tables import Schema
from spillover.features import names
from spillover.features.dataset.assemble import Applications, assemble, days_of, declared_by, snapshot_months
from spillover.features.dataset.exclusions import is_excluded
from spillover.features.dataset.feature_spec import Column, FeatureSpec
from spillover.features.keys import name_key
from spillover.features.store import parquet
from spillover.features.store.offline import OfflineStore

# A figure that fewer parties ever had teaches a model nothing.
FEWEST_PARTIES = 10
MOST_EVENT_KINDS = 48
MOST_RECORD_COLUMNS = 32
MOST_NEIGHBOUR_EVENT_KINDS = 8
# Figures by transaction code and by the tape's own columns: how many are tried, commonest first, and how many kept.
MOST_TRIED, MOST_BY_CODE = 512, 64
SAMPLE = 50_000
# Of the figures of a neighbour's tape and cash flows.
NEIGHBOURS_CONDUCT = (
    *map(names.tape, ("balance", "limit_use", "arrears_share", "days_past_due")),
    names.tape("worst_days_past_due", 12),
    names.tape("days_past_due_change", 3),
    names.cash("trend_in", 3),
)


def select_features(
    offline: OfflineStore,
    applications: Applications,
    outcomes: np.ndarray,
    take: Callable[[np.ndarray], Applications] | None = None,
    exclude: Sequence[str] = (),
) -> FeatureSpec:
    """For `applications` that lack the lender's own columns, `take` gives some of them with those.

    Columns that match `exclude` stay, for derived features to read, but take none of a neighbour's few places.
    """
    feature_version = offline.feature_version
    schema = feature_version.schema
    counts = stored_figures(offline, applications)
    counts.update(_declared_figures(offline, applications))
    common = sorted(
        (name for name, n in counts.items() if n >= FEWEST_PARTIES), key=lambda name: (-counts[name], name)
    )
    kinds = [name for name in common if name.startswith(names.event_kind(""))][:MOST_EVENT_KINDS]
    take = take or applications.take
    nothing = FeatureSpec(
        [], [], [], [], [], [], [], [], [], has_statements=False, recipe=feature_version.recipe
    )

    def strongest(spec: FeatureSpec, most: int) -> list[int]:
        return _strongest(spec, most, offline, take, outcomes)

    coded = [name for name in common if names.account_parts(name)[3]]
    history = sorted(
        {
            name
            for name in common
            if name.startswith(names.HISTORY) and not name.startswith(names.event_kind(""))
        }
        - set(coded)
        | {coded[at] for at in strongest(replace(nothing, history=coded[:MOST_TRIED]), MOST_BY_CODE)}
    )
    degree = names.network("degree", "")
    relations = sorted(name.removeprefix(degree) for name in counts if name.startswith(degree))
    of_neighbours = neighbour_figures([*history, *kinds[:MOST_NEIGHBOUR_EVENT_KINDS]])
    tables = schema.record_tables if applications.has_firms else ("applications",)
    numbers = columns_of(schema, tables, "numbers")
    groups = columns_of(schema, tables, "groups")
    # Reading every column of every neighbour costs more than it tells, so a wide book gives its best ones.
    allowed = [column for column in numbers if not is_excluded(exclude, column)]
    of_records = (
        strongest(replace(nothing, numbers=allowed), MOST_RECORD_COLUMNS) if relations or groups else []
    )
    dated = dated_feeds(schema) if applications.has_firms else []
    return FeatureSpec(
        numbers=numbers,
        categories=columns_of(schema, tables, "categories"),
        history=history + sorted(kinds),
        network=sorted(name for name in common if name.startswith(names.NETWORK)),
        groups=groups,
        relations=relations,
        record_columns=[allowed[at] for at in of_records],
        neighbour_figures=[name for name in of_neighbours if name in common],
        event_kinds=[names.ANY_EVENT] * (names.EVENTS in common)
        + sorted(kind.removeprefix(names.event_kind("")) for kind in kinds),
        has_statements="firms" in dated,
        dated_feeds=[feed for feed in dated if feed != "firms"],
        recipe=feature_version.recipe,
    )


def stored_figures(offline: OfflineStore, applications: Applications) -> Counter[str]:
    """For each figure, the most parties that had it in any of these applications' months."""
    counts: Counter[str] = Counter()
    for month in np.unique(snapshot_months(offline.feature_version, applications.days)):
        if applications.has_firms and (path := offline.feature_version.snapshot_path(month)):
            counts |= Counter(parquet.figure_counts(path))
    return counts


def neighbour_figures(history: list[str]) -> list[str]:
    """What may be read of a neighbour: these figures of its own history, and a few of its network."""
    measures = ("degree", "volume", "recently_defaulted_share")
    trade_and_owners = (names.PAYER, names.PAYEE, names.CO_OWNED)
    history = [name for name in history if name in NEIGHBOURS_CONDUCT or not names.account_parts(name)[0]]
    return [*history, names.DEGREE, *(names.network(m, r) for r in trade_and_owners for m in measures)]


def _declared_figures(offline: OfflineStore, applications: Applications) -> dict[str, int]:
    """No snapshot counts the figures that come from the training rows' own forms."""
    same_day = offline.feature_version.same_day
    keys, uses = np.unique(
        declared_by(
            applications, days_of(applications, offline.feature_version), offline.feature_version
        ).cells["relation"],
        return_counts=True,
    )
    shared = ("degree", *names.DEFAULT_MEASURES)
    counts: Counter[str] = Counter()
    for relation in (
        names.link(family, name) for name in same_day.relations for family in (names.LINK_IN, names.LINK_OUT)
    ):
        if count := int(uses[keys == name_key(relation)].sum()):
            direct = [names.network(measure, relation) for measure in (*shared, "volume", "concentration")]
            co_owned = [names.network(measure, names.CO_OWNED) for measure in shared]
            counts.update(dict.fromkeys([names.DEGREE, *direct, *co_owned], count))
    return counts


def dated_feeds(schema: Schema) -> list[str]:
    """The feeds about firms whose rows have an age."""
    return [feed for feed in schema.firm_feeds if feed in schema.tables and not schema.of(feed).static]


def columns_of(schema: Schema, tables: tuple[str, ...], part: str) -> list[Column]:
    return [
        Column(schema.name_of(table, column), table, column)
        for table in tables
        for column in getattr(schema.of(table), part)
        # A date is held as a number, and is read only through a derived feature.
        if part != "numbers" or column not in schema.of(table).dates
    ]


def _strongest(
    own: FeatureSpec,
    most: int,
    offline: OfflineStore,
    take: Callable[[np.ndarray], Applications],
    outcomes: np.ndarray,
) -> list[int]:
    """The places, in order, of the `most` columns that rank defaults best."""
    if len(own.columns) <= most:
        return list(range(len(own.columns)))
    rows = np.arange(0, len(outcomes), len(outcomes) // SAMPLE + 1)
    ranks = pd.DataFrame(assemble(take(rows), offline, offline.feature_version, own).table).rank()
    with np.errstate(invalid="ignore", divide="ignore"):
        strength = ranks.corrwith(pd.Series(outcomes[rows])).abs() * ranks.notna().mean() ** 0.5
    return sorted(strength.fillna(0).nlargest(most).index)
