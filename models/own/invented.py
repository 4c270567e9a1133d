"""Examples that belong to no borrower, on which a model can be tried without a book."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from spillover.features import names
from spillover.features.dataset.examples import LINK, RECENT, Examples, Neighbours
from spillover.features.dataset.feature_spec import Column, FeatureSpec
from spillover.features.dataset.neighbour_means import family_means
from spillover.features.ragged import Ragged, cells
from spillover.models.base import Labelled


def unlinked(spec: FeatureSpec, table: np.ndarray, categories: np.ndarray) -> Examples:
    """Firms of which only these values are known, with columns as in `Examples`."""
    count, width = len(table), len(spec.record_columns)
    return Examples(
        spec,
        np.array(table, np.float32),
        np.array(categories, object),
        np.zeros((count, names.PERIODS, len(spec.event_kinds)), np.float32),
        np.full((count, len(spec.groups), width), np.nan, np.float32),
        np.zeros(count, bool),
        np.zeros(count, bool),
        Ragged.of_bytes([b""] * count, LINK),
        Neighbours(
            np.empty(0, object),
            np.zeros((0, len(spec.profile)), np.float32),
            Ragged.of_bytes([], RECENT),
            np.zeros((0, width), np.float32),
        ),
    )


def tabular(frame: pd.DataFrame) -> Examples:
    """The examples of a book that has only these columns."""
    parts = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
    numbers, categories = ([Column(name, "applications", name) for name in part] for part in parts)
    spec = FeatureSpec(numbers, categories, [], [], [], [], [], [], [], has_statements=False)
    return unlinked(spec, parts[0].to_numpy(np.float32), parts[1].to_numpy(object, na_value=None))


def small_book(count: int, seed: int) -> Labelled:
    """Loans whose risk rises with leverage, their sector and their customers' leverage. Some margins are blank."""
    random = np.random.default_rng(seed)
    columns = {
        "leverage": random.normal(size=count),
        "margin": np.where(random.random(count) < 0.2, np.nan, random.normal(size=count)),
        "sector": random.choice(["building", "farming", "retail"], count),
    }
    own, degrees = tabular(pd.DataFrame(columns)), random.integers(0, 4, count)
    spec = replace(
        own.spec, network=[names.DEGREE], relations=[names.PAYER], record_columns=own.spec.numbers[:1]
    )
    nodes, theirs = np.arange(degrees.sum()), random.normal(size=(degrees.sum(), 1)).astype(np.float32)
    ones, shares = np.ones(len(nodes), int), 1 / degrees.repeat(degrees)
    edges = Ragged.of_lengths(degrees, cells(LINK, node=nodes, relation=0 * ones, weight=ones, share=shares))
    profiles = np.hstack([theirs, np.ones_like(theirs)])
    recent = Ragged.of_lengths(ones, cells(RECENT, record=nodes, months=ones))
    means = family_means(edges, profiles, spec)
    examples = replace(
        unlinked(spec, np.column_stack([own.table, degrees, means]), own.categories),
        known=np.ones(count, bool),
        edges=edges,
        neighbours=Neighbours(nodes.astype(str).astype(object), profiles, recent, theirs),
    )
    risk = 1.5 * columns["leverage"] + (columns["sector"] == "building") + np.nan_to_num(means[:, 0]) - 2
    return Labelled(examples, (random.random(count) < expit(risk)).astype(float))
