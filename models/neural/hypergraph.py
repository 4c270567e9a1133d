"""Hypergraph convolution from the snapshot's group means, so that a PD never depends on the batch."""

import torch
from torch import Tensor, nn

from spillover.features import names
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.neural.batches import Batch
from spillover.models.neural.layers import weighted_mean


class Hyperedges(nn.Module):
    """The mean member of each of an applicant's hyperedges: its groups, and the firms that share its owners.

    For one grouping, HGNN's D_v^-1/2 H D_e^-1 H' D_v^-1/2 X W is the members' mean of X, times W.
    """

    def __init__(self, spec: FeatureSpec, width: int) -> None:
        super().__init__()
        self.co_owned = spec.families.index(names.CO_OWNED) if names.CO_OWNED in spec.families else None
        self.types = len(spec.groups) + (self.co_owned is not None)
        self.project = nn.Linear(max(len(spec.record_columns), 1), width)

    def forward(self, batch: Batch) -> Tensor:
        """Applicants x types x width."""
        means = batch.members
        if self.co_owned is not None:
            share = batch.share * (batch.family == self.co_owned)
            owned = weighted_mean(batch.profiles[:, : means.shape[2]], share, batch.applicant, len(batch))
            means = torch.cat([means, owned[:, None]], dim=1)
        return self.project(means if means.shape[2] else means.new_zeros(len(batch), self.types, 1))
