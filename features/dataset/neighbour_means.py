"""The columns of the table that average an application's neighbours."""

import numpy as np
from scipy import sparse

from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.ragged import Ragged


def family_means(edges: Ragged, profiles: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """The neighbours' mean profile in each family, weighted by share, over those that have each value."""
    families = len(spec.families)
    slots = edges.owners * families + spec.relation_families[edges.cells["relation"]]
    shares = sparse.csr_array(
        (edges.cells["share"], (slots, edges.cells["node"])), shape=(len(edges) * families, len(profiles))
    )
    missing = np.isnan(profiles)
    with np.errstate(invalid="ignore"):
        means = (shares @ np.where(missing, 0, profiles)) / (shares @ (~missing).astype(np.float32))
    return means.reshape(len(edges), families * profiles.shape[1])
