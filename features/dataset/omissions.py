"""What an application's network would be if it had left out failed parties that it declares.

A model may weigh one more link either way. Scoring these too, and taking the highest PD, means that owning up to a
failed party never pays. Each omission is stored as its `FeatureSpec.network` figures, then a share for each of the
application's edges, which is NaN where the edge goes.
"""

from dataclasses import replace

import numpy as np

from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.dataset.neighbour_means import family_means
from spillover.features.graph.declared import edge_tags
from spillover.features.ragged import Ragged


def packed(
    owners: np.ndarray, figures: np.ndarray, fewer: Ragged, edges: Ragged, spec: FeatureSpec
) -> Ragged:
    """`Examples.omissions`, of the rows that have these `edges`. Omission `i` is of row `owners[i]`, with `fewer`.

    `figures` are those of each row, and then of each omission. An omission comes twice: as it is, and with the
    parties' defaults still counted, so that these raise the PD even where a firm without links is the riskier.
    """
    highest, figures = np.split(figures.copy(), [len(edges)])
    np.maximum.at(highest, owners, figures)
    counted = np.where([names.counts_defaults(name) for name in spec.network], highest[owners], figures)
    owners, figures, kept = np.tile(owners, 2), np.concatenate([figures, counted]), Ragged.concat([fewer] * 2)
    whole = edges.take(owners)
    wanted, found = (edge_tags(e.owners, e.cells["neighbour"], e.cells["relation"]) for e in (whole, kept))
    shares = np.full(len(wanted), np.nan)
    _, at, source = np.intersect1d(wanted, found, return_indices=True)
    shares[at] = kept.cells["share"][source]
    omission = np.append(np.arange(len(owners)).repeat(figures.shape[1]), whole.owners)
    order = np.argsort(omission, kind="stable")
    values = np.append(figures, shares)[order].astype(np.float32)
    return Ragged.grouped(owners[omission[order]], values, len(edges))


def omission_counts(examples: Examples) -> np.ndarray:
    if examples.omissions is None:
        return np.zeros(len(examples), int)
    return examples.omissions.lengths // (len(examples.spec.network) + examples.edges.lengths).clip(1)


def omitting(examples: Examples, numbers: np.ndarray) -> Examples:
    """Each row as its omission of this number, counted from 1. With 0 it stays as it was declared."""
    spec, omissions, edges = examples.spec, examples.omissions, examples.edges
    if omissions is None or not numbers.any():
        return replace(examples, omissions=None)
    rows, width = np.flatnonzero(numbers), len(spec.network)
    starts = omissions.starts[:-1] + (numbers - 1) * (width + edges.lengths)
    cells, changed = edges.cells.copy(), np.flatnonzero(numbers[edges.owners])
    cells["share"][changed] = omissions.cells[
        (starts + width - edges.starts[:-1])[edges.owners[changed]] + changed
    ]
    edges = Ragged(edges.starts, cells).where(~np.isnan(cells["share"]))
    means = family_means(edges.take(rows), examples.neighbours.profiles, spec)
    columns = [*spec.network, *(name for name, role in spec.roles.items() if role == "neighbours")]
    table, at = examples.table.copy(), np.ix_(rows, np.array([spec.places[name] for name in columns], int))
    figures = omissions.cells[starts[rows, None] + np.arange(width)]
    # What is missing before the payments feed began stays missing.
    table[at] = np.where(np.isnan(table[at]), np.nan, np.concatenate([figures, means], axis=1))
    return replace(examples, table=table, edges=edges, omissions=None)
