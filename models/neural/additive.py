"""An additive graph network: a curve for each of the applicant's columns, and one risk for each neighbour.

It has few weights, so it learns from a few hundred defaults what a deep network needs thousands for.
It is also the only way from a column with a direction (`FeatureSpec.monotone`) to a logit, in every network.
Here are its weights and their training. What it computes is in `additive_arithmetic`.
"""

import numpy as np
import torch
from torch import Tensor, nn

from spillover.models.neural.additive_arithmetic import AdditiveArithmetic, Channels, CurveArithmetic
from spillover.models.neural.batches import Tensors
from spillover.models.neural.layers import TORCH

PIECES = 6
INTERACTIONS = 16
MOST_KNOT_ROWS = 20_000
# The L1 prices of a column's gate, and of the gate through which it is passed on.
SPARSITY, PASSED_SPARSITY = 0.15, 0.03


class Curves(CurveArithmetic, nn.Module):
    operations = TORCH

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


class AdditiveNetwork(AdditiveArithmetic, nn.Module):
    operations = TORCH
    own: Curves
    profile: Curves
    free_own: Tensor

    def __init__(self, own: np.ndarray, profile: np.ndarray, channels: Channels, whole: bool) -> None:
        """`own` and `profile` are the directions of `Batch.own` and `Batch.profiles`."""
        super().__init__()
        self.whole, self.weighted = whole, channels.weighted
        self.own, self.profile = (Curves(signs, (signs != 0) | whole) for signs in (own, profile))
        self.register_buffer("share", torch.zeros(()))
        self.register_buffer("free_own", torch.tensor(own == 0), persistent=False)
        self.register_buffer("free_profile", torch.tensor(profile == 0), persistent=False)
        self.register_buffer("channel", torch.tensor(channels.marks).float(), persistent=False)
        self.contagion = nn.Parameter(torch.full((len(channels.of_relation),), 0.5))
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

    def penalty(self) -> Tensor:
        gates = torch.cat([self.own.gates, self.profile.gates])
        return SPARSITY * gates.abs().sum() + PASSED_SPARSITY * self.passed.abs().sum()


def _knots(values: np.ndarray) -> np.ndarray:
    """Quantiles in which a value counts by the root of its frequency, so that a common one takes few of them."""
    distinct, counts = np.unique(values, return_counts=True)
    mass = np.sqrt(counts).cumsum()
    return distinct[np.searchsorted(mass, np.linspace(0, mass[-1], PIECES + 1))]
