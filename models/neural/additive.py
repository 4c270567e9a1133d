"""An additive graph network: a curve for each of the applicant's columns, and one risk for each neighbour.

It has few weights, so it learns from a few hundred defaults what a deep network needs thousands for.
It is also the only way from a column with a direction (`FeatureSpec.monotone`) to a logit, in every network.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from spillover.models.neural.batches import Batch, Tensors
from spillover.models.neural.layers import add_up, by_type

PIECES = 6
INTERACTIONS = 16
MOST_KNOT_ROWS = 20_000
# Adam moves every weight at about one pace, so these say how far a bend and a channel's contagion go in a step.
BEND_UNIT, CONTAGION_UNIT = 1.5, 3.0
# The L1 prices of a column's gate, and of the gate through which it is passed on.
SPARSITY, PASSED_SPARSITY = 0.15, 0.03


class Curves(nn.Module):
    """A piecewise-linear function of each column that it reads, which is 0 at 0 and flat beyond the training rows.

    A column with a direction takes its slopes' sign from it, whatever the weights are.
    """

    columns: Tensor
    directions: Tensor
    # (Pieces + 1) x columns.
    knots: Tensor

    def __init__(self, directions: np.ndarray, read: np.ndarray) -> None:
        super().__init__()
        self.inputs, columns = len(directions), np.flatnonzero(read)
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("directions", torch.tensor(directions[columns]).float(), persistent=False)
        self.register_buffer("knots", torch.zeros(PIECES + 1, len(columns)))
        self.gates = nn.Parameter(torch.ones(len(columns)))
        self.trend = nn.Parameter(0.05 * self.directions)
        self.bends = nn.Parameter(torch.zeros(PIECES, len(columns)))

    def fit(self, values: Tensor) -> None:
        sample = values[:: len(values) // MOST_KNOT_ROWS + 1].index_select(1, self.columns).cpu().numpy()
        for at, column in enumerate(sample.T if len(sample) else ()):
            self.knots[:, at] = torch.from_numpy(_knots(column))

    def slopes(self) -> Tensor:
        """Pieces x columns. A narrow piece bends further, or a step between two close values would take too long."""
        slopes = self.trend + BEND_UNIT * self.bends * self.knots.diff(dim=0).clamp(min=0.1).rsqrt()
        return torch.where(self.directions == 0, slopes, self.directions * slopes.abs()) * self.gates.abs()

    def forward(self, values: Tensor, scale: Tensor | float = 1.0) -> Tensor:
        """Rows x 2: the sum of the curves that have a direction, and of the others, each times its `scale`."""
        bound = self.directions.abs()
        slopes = self.slopes() * scale * torch.stack([bound, 1 - bound])[:, None]
        # Transposed, since a CPU is several times slower over a product with only two columns.
        return (slopes.flatten(1) @ self._covered(values).flatten(1).T).T

    def terms(self, values: Tensor, scale: Tensor | float, free_share: Tensor) -> Tensor:
        """Rows x inputs: each curve's value, of which a column with no direction keeps `free_share`."""
        slopes = self.slopes() * scale * torch.where(self.directions == 0, free_share, 1.0)
        terms = (self._covered(values) * slopes).sum(dim=1)
        return values.new_zeros(len(values), self.inputs).index_copy(1, self.columns, terms)

    def _covered(self, values: Tensor) -> Tensor:
        """Rows x pieces x columns: how much of each piece lies between 0 and the value, negative below 0."""
        if len(self.columns) < self.inputs:
            values = values.index_select(1, self.columns)
        low, high = self.knots[:-1], self.knots[1:]
        return values.detach()[:, None].clamp(low, high).sub_(torch.zeros_like(low).clamp(low, high))


@dataclass(frozen=True)
class Channels:
    """How neighbours' risks are pooled: each relation's channel, or -1 to leave it out, and whether by share."""

    of_relation: Sequence[int]
    weighted: bool = True


class AdditiveNetwork(nn.Module):
    """A neighbour's risk is the same function of its profile as the applicant's is of its own.

    So every loan teaches what a weak firm is, and the edges need only tell how much of that is passed on.
    Unless it is `whole`, the network reads only the columns that have a direction.
    """

    # Its share of the logit, beside the deep network's. Columns with a direction count in full.
    share: Tensor
    free_own: Tensor
    free_profile: Tensor
    channel: Tensor

    def __init__(self, own: np.ndarray, profile: np.ndarray, channels: Channels, whole: bool) -> None:
        """`own` and `profile` are the directions of `Batch.own` and `Batch.profiles`."""
        super().__init__()
        self.whole, self.weighted = whole, channels.weighted
        self.own, self.profile = (Curves(signs, (signs != 0) | whole) for signs in (own, profile))
        self.register_buffer("share", torch.zeros(()))
        self.register_buffer("free_own", torch.tensor(own == 0), persistent=False)
        self.register_buffer("free_profile", torch.tensor(profile == 0), persistent=False)
        # Relations x channels.
        channel = np.array(channels.of_relation, int)[:, None] == np.arange(len(channels.of_relation))
        self.register_buffer("channel", torch.tensor(channel).float(), persistent=False)
        self.contagion = nn.Parameter(torch.full((len(channel),), 0.5))
        # Not all of a firm's risk is passed on, so each column has a gate of its own for that.
        self.passed = nn.Parameter(torch.ones(len(self.profile.columns)))
        self.bias = nn.Parameter(torch.zeros(()))
        if whole:
            self.hidden, self.out = (
                nn.Linear(len(profile), INTERACTIONS),
                nn.Parameter(torch.zeros(INTERACTIONS)),
            )

    def fit(self, rows: Tensors) -> None:
        self.own.fit(rows.own)
        self.profile.fit(rows.profiles if len(rows.profiles) else rows.own_profile)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each applicant's log-odds from the columns with a direction, and from the others."""
        exposure = self._exposure(batch)
        risks = self.profile(batch.profiles, self.passed.abs()) * exposure[:, None]
        sums = self.own(batch.own) + add_up(risks, batch.applicant, len(batch))
        if not self.whole:
            return sums.unbind(1)
        bound, free = (sums + self.profile(batch.own_profile)).unbind(1)
        return bound, free + self.interactions(batch, exposure) + self.bias

    def interactions(self, batch: Batch, exposure: Tensor | None = None) -> Tensor:
        """The part of the risks that comes from several columns together, of those with no direction."""
        weights = (self.hidden.weight * self.profile.gates.abs() * self.free_profile).T

        def risk(profiles: Tensor, weights: Tensor) -> Tensor:
            return (
                silu(torch.addmm(self.hidden.bias, profiles, weights)) - silu(self.hidden.bias)
            ) @ self.out

        around = risk(batch.profiles, weights * self.passed.abs()[:, None])
        around = around * (self._exposure(batch) if exposure is None else exposure)
        return risk(batch.own_profile, weights) + add_up(around, batch.applicant, len(batch))

    def terms(self, batch: Batch) -> dict[str, Tensor]:
        """What the curves add to the logit, by part of the batch and in that part's shape."""
        around = self.profile.terms(batch.profiles, self.passed.abs(), self.share)
        return {
            "own": self.own.terms(batch.own, 1.0, self.share),
            "own_profile": self.profile.terms(batch.own_profile, float(self.whole), self.share),
            "profiles": around * self._exposure(batch)[:, None],
        }

    def penalty(self) -> Tensor:
        gates = torch.cat([self.own.gates, self.profile.gates])
        return SPARSITY * gates.abs().sum() + PASSED_SPARSITY * self.passed.abs().sum()

    def _exposure(self, batch: Batch) -> Tensor:
        """For each edge, how much of its neighbour's risk reaches the applicant. Never negative."""
        share = batch.share
        if not self.weighted:
            slot = batch.applicant * len(self.channel) + batch.relation
            share = 1 / add_up(torch.ones_like(share), slot, len(batch) * len(self.channel))[slot]
        return CONTAGION_UNIT * share * by_type(self.channel @ self.contagion.abs(), batch.relation)


def _knots(values: np.ndarray) -> np.ndarray:
    """Quantiles in which a value counts by the root of its frequency, so that a common one takes few of them."""
    distinct, counts = np.unique(values, return_counts=True)
    mass = np.sqrt(counts).cumsum()
    return distinct[np.searchsorted(mass, np.linspace(0, mass[-1], PIECES + 1))]
