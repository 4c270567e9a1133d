"""What a model relies on: factors, modalities, directions of trade, relations and single neighbours."""

from dataclasses import replace

import numpy as np
import pandas as pd

from spillover.features import names
from spillover.features.dataset.examples import Examples, Neighbours
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.dataset.neighbour_means import family_means
from spillover.features.ragged import Ragged
from spillover.models.bundle import Bundle
from spillover.models.metrics import weights_at

SAMPLE = 1000


def evenly(rows: np.ndarray, most: int = SAMPLE) -> np.ndarray:
    """At most `most` of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def spread(examples: Examples, most: int = SAMPLE) -> Examples:
    return examples.take(evenly(np.arange(len(examples)), most))


def importance(bundle: Bundle, examples: Examples) -> pd.Series:
    """The mean absolute attribution of each factor that the model reads, largest first, over a sample."""
    means = pd.Series(abs(bundle.attributions(spread(examples))).mean(axis=0), bundle.spec.factors)
    return means[means.index.isin(bundle.model.inputs)].sort_values(ascending=False, kind="stable")


def network_factors(spec: FeatureSpec) -> np.ndarray:
    """Marks the factors that come from other firms."""
    return ~np.isin(spec.factors, spec.columns_in("own"))


def network_contribution(bundle: Bundle, examples: Examples) -> tuple[np.ndarray, str]:
    """Each application's C_N, of which C_T is the rest, and how it was measured."""
    by_norms = bundle.model.network_contribution(examples)
    if by_norms is not None:
        return by_norms, "the relative norms of the two cross-attention outputs, as in the fusion paper"
    moves = abs(bundle.attributions(examples))
    share = moves[:, network_factors(bundle.spec)].sum(axis=1) / moves.sum(axis=1).clip(1e-12)
    return share, "the network factors' share of the absolute attributions"


def defaulted_neighbours(examples: Examples) -> pd.DataFrame:
    """The columns that count each relation's known defaults."""
    counts = [name for name in examples.spec.network if names.measure_of(name) == "defaults"]
    return pd.DataFrame({name: examples.column(name) for name in counts}, pd.RangeIndex(len(examples)))


def contagion(
    spec: FeatureSpec,
    counts: pd.DataFrame,
    pds: np.ndarray,
    defaults: np.ndarray,
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """Applications, mean PD and default rate by their `defaulted_neighbours`. Empty without payments."""

    def exposed(relation: str) -> np.ndarray:
        name = names.network("defaults", relation)
        return counts[name].to_numpy() > 0 if name in counts else np.zeros(len(counts), bool)

    payer, payee = exposed(names.PAYER), exposed(names.PAYEE)
    groups = {
        "a defaulted payer": payer & ~payee,
        "a defaulted payee": payee & ~payer,
        "both": payer & payee,
        "neither": ~payer & ~payee,
    }

    def figures(inside: np.ndarray) -> tuple[float, ...]:
        some, of = pds[inside], weights_at(weights, inside)
        median = np.median(some) if of is None else np.quantile(some, 0.5, method="inverted_cdf", weights=of)
        return np.average(some, weights=of), median, np.average(defaults[inside], weights=of)

    rows = [
        (name, int(inside.sum()), *figures(inside))
        for name, inside in groups.items()
        if inside.any() and names.PAYER in spec.families
    ]
    return pd.DataFrame(rows, columns=["exposed_to", "applications", "mean_pd", "median_pd", "default_rate"])


def attention_by_relation(bundle: Bundle, examples: Examples) -> pd.Series:
    """Each relation's share of the attention paid to neighbours. Empty for a model without attention."""
    attention = bundle.model.attention(examples)
    if attention is None or not len(attention):
        return pd.Series(dtype=float)
    relations = np.array(bundle.spec.relations)[examples.edges.cells["relation"]]
    return (pd.Series(attention).groupby(relations).sum() / attention.sum()).sort_values(ascending=False)


def neighbour_effects(bundle: Bundle, examples: Examples) -> pd.DataFrame:
    """One row for each edge of each application, the most influential first.

    `effect` is how far the log-odds would fall if that neighbour were a typical one with no default.
    `attention` is NaN for a model without attention.
    """
    examples = bundle.as_scored(examples)
    edges, rows = examples.edges.cells, examples.edges.owners
    effect, attention = edge_effects(bundle, examples), np.full(len(edges), np.nan)
    if len(edges) and (found := bundle.model.attention(examples)) is not None:
        attention = found
    columns = {
        "row": rows,
        "neighbour": examples.neighbours.ids[edges["node"]],
        "relation": np.array(bundle.spec.relations, object)[edges["relation"]],
        "share": edges["share"].astype(float),
        "effect": effect,
        "attention": attention.astype(float),
    }
    return pd.DataFrame(columns).iloc[np.lexsort((-abs(effect), rows))].reset_index(drop=True)


def edge_effects(bundle: Bundle, scored: Examples) -> np.ndarray:
    """The `effect` of each edge of examples that are `Bundle.as_scored`."""
    if not len(scored.edges.cells):
        return np.zeros(0)
    ordinary = bundle.plain_logits(_each_made_typical(bundle, scored))
    return bundle.calibration.slope * (bundle.plain_logits(scored)[scored.edges.owners] - ordinary)


def similar_borrowers(bundle: Bundle, examples: Examples) -> pd.DataFrame:
    """For `homophily-gat`, the training borrowers that each application attends to, most attended first.

    `training_row` counts the `train` rows of the version's predictions file. Empty for other models.
    """
    found = bundle.model.similar_borrowers(examples)
    places, outcomes, attention = found or (np.empty((len(examples), 0), int),) * 3
    rows, at = np.nonzero(places >= 0)
    columns = {
        "training_row": places,
        "defaulted": outcomes.astype(bool),
        "attention": attention.astype(float),
    }
    table = pd.DataFrame({"row": rows} | {name: values[rows, at] for name, values in columns.items()})
    return table.sort_values(["row", "attention"], ascending=[True, False], ignore_index=True)


def _each_made_typical(bundle: Bundle, examples: Examples) -> Examples:
    """A copy of an application for each of its edges, in which that edge leads to a typical neighbour."""
    spec, around, edges = examples.spec, examples.neighbours, examples.edges
    typical = [[bundle.typical[names.neighbours(f, name)] for name in spec.profile] for f in spec.families]
    stand_ins = np.array(typical, np.float32)
    neighbours = Neighbours(
        np.append(around.ids, [None] * len(stand_ins)),
        np.concatenate([around.profiles, stand_ins]),
        Ragged.of_lengths(np.append(around.recent.lengths, [0] * len(stand_ins)), around.recent.cells),
        around.records,
    )
    copies = replace(examples.take(edges.owners), neighbours=neighbours)
    changed = copies.edges.starts[:-1] + np.arange(len(edges.cells)) - edges.starts[edges.owners]
    copies.edges.cells["node"][changed] = len(around.ids) + spec.relation_families[edges.cells["relation"]]
    means = family_means(copies.edges, neighbours.profiles, spec)
    copies.table[:, -means.shape[1] :] = means
    for measure, figure, by_share in (
        ("defaults", names.DEFAULTED, False),
        ("defaulted_share", names.DEFAULTED, True),
        ("recently_defaulted_share", names.DEFAULT_RECENCY, True),
    ):
        if figure not in spec.profile:
            continue
        part = np.sinh(around.profiles[edges.cells["node"], spec.profile.index(figure)])
        part = part * edges.cells["share"] if by_share else part
        places = np.array([spec.places.get(names.network(measure, r), -1) for r in spec.relations])
        rows = np.flatnonzero(places[edges.cells["relation"]] >= 0)
        at = rows, places[edges.cells["relation"][rows]]
        # Rounding must not leave a trace of the default for a tree to split on.
        copies.table[at] = np.where((left := copies.table[at] - part[rows]) < 1e-6, 0, left)
    return copies
