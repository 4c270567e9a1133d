"""What surrounds every architecture: gates on its inputs, and the additive network beside it."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.neural.additive import AdditiveNetwork
from spillover.models.neural.batches import Batch, Scales


class Architecture(nn.Module):
    """Maps a `Batch` to logits, applicants x members. Most networks have one member."""

    def attention(self, batch: Batch) -> Tensor | None:
        """Each edge's part of its applicant's attention, for networks that attend to neighbours."""
        return None


class GatedNetwork(nn.Module):
    """An architecture with its gates, scales, offset and additive network: all that is saved as one state dict.

    The offset starts the logits at the book's default rate. Each input passes through a gate, which training
    pushes towards zero: a book has few defaults and many columns, and most columns say nothing.
    The gate of a column with a direction is shut, so that only the additive network's monotone curves read it.
    """

    offset: Tensor

    def __init__(
        self,
        network: Architecture | None,
        spec: FeatureSpec,
        inputs: int,
        additive: AdditiveNetwork | None = None,
    ) -> None:
        super().__init__()
        self.network, self.additive, self.scales = network, additive, Scales(spec)
        self.own_gates, self.profile_gates = (
            nn.Parameter(torch.ones(n)) for n in (inputs, len(spec.profile))
        )
        self.register_buffer("offset", torch.zeros(1))

    def forward(self, batch: Batch) -> Tensor:
        """Applicants x members. Each member learns on its own, and a whole additive network is the last."""
        members = [] if self.network is None else [self.network(self.gated(batch))]
        if self.additive is None:
            return members[0] + self.offset
        bound, free = self.additive.sums(batch)
        members += [free[:, None]] * self.additive.whole
        return torch.cat(members, dim=1) + bound[:, None] + self.offset

    def answer(self, members: Tensor) -> Tensor:
        """Each applicant's logit, from its members'."""
        if self.network is None or self.additive is None or not self.additive.whole:
            return members.mean(dim=1)
        return (1 - self.additive.share) * members[:, :-1].mean(dim=1) + self.additive.share * members[:, -1]

    def summed(self, losses: Tensor) -> Tensor:
        """The members' losses as one, in which the deep network counts as much as the additive one."""
        if self.network is None or self.additive is None or not self.additive.whole:
            return losses.mean()
        return losses[:-1].mean() + losses[-1]

    def penalty(self, sparsity: float) -> Tensor:
        """The L1 price of all the gates."""
        deep = sparsity * torch.cat([self.own_gates, self.profile_gates]).abs().sum()
        return deep if self.additive is None else deep + self.additive.penalty()

    def deep_part(self, batch: Batch) -> Tensor:
        """The answer less a constant and the `AdditiveNetwork.terms`."""
        assert self.network is not None
        deep = self.network(self.gated(batch)).mean(dim=1)
        return deep if self.additive is None or not self.additive.whole else (1 - self.additive.share) * deep

    def gated(self, batch: Batch) -> Batch:
        own_gates, profile_gates = self.own_gates.abs(), self.profile_gates.abs()
        if self.additive is not None:
            own_gates = own_gates * self.additive.free_own
            profile_gates = profile_gates * self.additive.free_profile
        of_records = profile_gates[: batch.records.shape[1]]
        return replace(
            batch,
            own=batch.own * own_gates,
            profiles=batch.profiles * profile_gates,
            records=batch.records * of_records,
            members=batch.members * of_records,
        )
