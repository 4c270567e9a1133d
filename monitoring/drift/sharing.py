"""Applicants that have neighbours in common are not independent samples of their neighbours' means."""

import numpy as np
from scipy import sparse

from spillover.features import names
from spillover.features.dataset.examples import Examples


def design_effects(examples: Examples) -> dict[str, float]:
    """For each neighbours' mean, how many times shared neighbours multiply its variance over these rows.

    It is 1 when no two rows share a neighbour, and k when each neighbour is the only one of k rows.
    """
    spec, cells, owners = examples.spec, examples.edges.cells, examples.edges.owners
    known = (~np.isnan(examples.neighbours.profiles)).astype(float)
    effects: dict[str, float] = {}
    for place, family in enumerate(spec.families):
        mine = spec.relation_families[cells["relation"]] == place
        ends = owners[mine], cells["node"][mine]
        shares = sparse.csr_array((cells["share"][mine].astype(float), ends), (len(examples), len(known)))
        # A neighbour's weight in a row's mean is its share, divided by the shares of those that have a value.
        totals = shares @ known
        scale = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
        together = (known * (shares.T @ scale) ** 2).sum(axis=0)
        apart = (known * (shares.power(2).T @ scale**2)).sum(axis=0)
        ratios = np.divide(together, apart, out=np.ones_like(apart), where=apart > 0)
        effects |= {
            names.neighbours(family, column): float(ratio)
            for column, ratio in zip(spec.profile, ratios, strict=True)
        }
    return effects
