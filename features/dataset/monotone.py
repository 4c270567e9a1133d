"""From `[features] monotone` to the direction of every column that a model reads."""

from dataclasses import replace

from spillover.core.settings.features import Features
from spillover.features import names
from spillover.features.dataset.feature_spec import FeatureSpec

SIGNS = {"up": 1, "down": -1}


def with_directions(spec: FeatureSpec, settings: Features) -> FeatureSpec:
    """The spec with `monotone` filled. A neighbour's column, and the mean of it, go the way of the applicant's."""
    asked = {name: SIGNS[way] for name, way in settings.monotone.items()}
    found = {name: 1 for name in (*spec.columns, *spec.profile) if names.counts_defaults(name)}
    for column in (*spec.numbers, *spec.record_columns):
        if sign := asked.get(column.name) or asked.get(column.column):
            found[column.name] = sign
    for family in spec.families:
        found |= {names.neighbours(family, name): found[name] for name in spec.profile if name in found}
    return replace(spec, monotone=found)
