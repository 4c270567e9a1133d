"""What the additive network computes, on either kind of array: torch's to train, and NumPy's to score.

NumPy takes a fraction of torch's time over a few rows, and of its time to import.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

# A `torch.Tensor` or a `numpy.ndarray`.
Array: TypeAlias = Any
# Adam moves every weight at about one pace, so these say how far a bend and a channel's contagion go in a step.
BEND_UNIT, CONTAGION_UNIT = 1.5, 3.0
# In standard deviations.
CLIP = 4.0
# Gauss-Legendre points along the path from the typical application to this one.
POINTS, POINT_WEIGHTS = (
    values / 2 + shift for values, shift in zip(np.polynomial.legendre.leggauss(4), (0.5, 0), strict=True)
)


@dataclass(frozen=True)
class Operations:
    """Those that the two libraries spell differently. `xp` is the library itself, for the rest."""

    xp: Any
    silu: Callable[[Array], Array]
    sigmoid: Callable[[Array], Array]
    # bias + left @ right
    addmm: Callable[[Array, Array, Array], Array]
    # As in `layers`.
    add_up: Callable[[Array, Array, int], Array]
    by_type: Callable[[Array, Array], Array]
    # Turns NaN into 0, in place.
    fill_blanks: Callable[[Array], object]

    def standard(self, values: Array, moments: Array) -> Array:
        """Standardise, in place, profiles or records and group means, whose columns are a profile's first ones."""
        mean, deviation = moments[:, : values.shape[-1]]
        values -= mean
        values /= deviation
        self.fill_blanks(values)
        return self.xp.clip(values, -CLIP, CLIP, out=values)


@dataclass(frozen=True)
class Channels:
    """How neighbours' risks are pooled: each relation's channel, or -1 to leave it out, and whether by share."""

    of_relation: Sequence[int]
    weighted: bool = True

    @property
    def marks(self) -> np.ndarray:
        """Relations x channels."""
        return np.array(self.of_relation, int)[:, None] == np.arange(len(self.of_relation))


class CurveArithmetic:
    """A piecewise-linear function of each column that it reads, which is 0 at 0 and flat beyond the training rows.

    A column with a direction takes its slopes' sign from it, whatever the weights are.
    """

    operations: ClassVar[Operations]
    # How many columns it is given, and which of them it reads.
    inputs: int
    columns: Array
    directions: Array
    # (Pieces + 1) x columns.
    knots: Array
    gates: Array
    trend: Array
    bends: Array

    def slopes(self) -> Array:
        """Pieces x columns. A narrow piece bends further, or a step between two close values would take too long."""
        xp, widths = self.operations.xp, self.knots[1:] - self.knots[:-1]
        slopes = self.trend + BEND_UNIT * self.bends * widths.clip(min=0.1) ** -0.5
        return xp.where(self.directions == 0, slopes, self.directions * abs(slopes)) * abs(self.gates)

    def sums(self, values: Array, scale: Array | float = 1.0) -> Array:
        """Rows x 2: the sum of the curves that have a direction, and of the others, each times its `scale`."""
        bound = abs(self.directions)
        slopes = self.slopes() * scale * self.operations.xp.stack([bound, 1 - bound])[:, None]
        width = slopes.shape[1] * slopes.shape[2]
        # Transposed, since a CPU is several times slower over a product with only two columns.
        return (slopes.reshape(2, width) @ self._covered(values).reshape(len(values), width).T).T

    def terms(self, values: Array, scale: Array | float, free_share: Array) -> Array:
        """Rows x inputs: each curve's value, of which a column with no direction keeps `free_share`."""
        xp = self.operations.xp
        slopes = self.slopes() * scale * xp.where(self.directions == 0, free_share, 1.0)
        terms = xp.zeros_like(values)
        terms[:, self.columns] = (self._covered(values) * slopes).sum(1)
        return terms

    def _covered(self, values: Array) -> Array:
        """Rows x pieces x columns: how much of each piece lies between 0 and the value, negative below 0."""
        if len(self.columns) < self.inputs:
            values = values[:, self.columns]
        low, high = self.knots[:-1], self.knots[1:]
        covered = values[:, None].clip(low, high)
        covered -= self.operations.xp.zeros_like(low).clip(low, high)
        return covered


class AdditiveArithmetic:
    """A neighbour's risk is the same function of its profile as the applicant's is of its own.

    So every loan teaches what a weak firm is, and the edges need only tell how much of that is passed on.
    Unless it is `whole`, the network reads only the columns that have a direction.

    A `batch` has the `own`, `own_profile`, `profiles`, `applicant`, `relation`, `share` and `by_edge` of a `Batch`.
    """

    operations: ClassVar[Operations]
    whole: bool
    weighted: bool
    own: CurveArithmetic
    profile: CurveArithmetic
    # Its share of the logit, beside the deep network's. Columns with a direction count in full.
    share: Array
    free_profile: Array
    # `Channels.marks`, as floats.
    channel: Array
    contagion: Array
    # Not all of a firm's risk is passed on, so each column has a gate of its own for that.
    passed: Array
    bias: Array
    # The interactions' layer, with a `weight` and a `bias`, and what each of its outputs adds.
    hidden: Any
    out: Array

    def sums(self, batch: Any) -> tuple[Array, Array]:
        """Each applicant's log-odds from the columns with a direction, and from the others."""
        exposure, add_up, count = self._exposure(batch), self.operations.add_up, len(batch.own)
        risks = batch.by_edge(self.profile.sums(batch.profiles, abs(self.passed))) * exposure[:, None]
        sums = self.own.sums(batch.own) + add_up(risks, batch.applicant, count)
        if not self.whole:
            return sums[:, 0], sums[:, 1]
        sums = sums + self.profile.sums(batch.own_profile)
        own_weights, passed_weights = self._interacting()
        around = batch.by_edge(self._interactions(batch.profiles, passed_weights)) * exposure
        together = self._interactions(batch.own_profile, own_weights) + add_up(around, batch.applicant, count)
        return sums[:, 0], sums[:, 1] + together + self.bias

    def terms(self, batch: Any) -> dict[str, Array]:
        """What each input adds to the logit, by part of the batch and in that part's shape, with a row an edge."""
        own_profile = self.profile.terms(batch.own_profile, float(self.whole), self.share)
        around = self.profile.terms(batch.profiles, abs(self.passed), self.share)
        if self.whole:
            own_weights, passed_weights = self._interacting()
            own_profile = own_profile + self.share * self._integrated(batch.own_profile, own_weights)
            around = around + self.share * self._integrated(batch.profiles, passed_weights)
        return {
            "own": self.own.terms(batch.own, 1.0, self.share),
            "own_profile": own_profile,
            "profiles": batch.by_edge(around) * self._exposure(batch)[:, None],
        }

    def _interacting(self) -> tuple[Array, Array]:
        """Profile columns x interactions: the weights for the applicant, and for a neighbour."""
        weights = (self.hidden.weight * abs(self.profile.gates) * self.free_profile).T
        return weights, weights * abs(self.passed)[:, None]

    def _interactions(self, profiles: Array, weights: Array) -> Array:
        """The part of each risk that comes from several columns together, of those with no direction."""
        silu, bias = self.operations.silu, self.hidden.bias
        return (silu(self.operations.addmm(bias, profiles, weights)) - silu(bias)) @ self.out

    def _integrated(self, profiles: Array, weights: Array) -> Array:
        """The integrated gradients of `_interactions`, in the shape of `profiles`."""
        reached, slopes = profiles @ weights, 0.0
        for point, weight in zip(POINTS.tolist(), POINT_WEIGHTS.tolist(), strict=True):
            gate = self.operations.sigmoid(before := self.hidden.bias + point * reached)
            slopes = slopes + weight * gate * (1 + before * (1 - gate))
        return profiles * ((slopes * self.out) @ weights.T)

    def _exposure(self, batch: Any) -> Array:
        """For each edge, how much of its neighbour's risk reaches the applicant. Never negative."""
        share, operations = batch.share, self.operations
        if not self.weighted:
            slot, slots = (
                batch.applicant * len(self.channel) + batch.relation,
                len(batch.own) * len(self.channel),
            )
            share = 1 / operations.add_up(operations.xp.ones_like(share), slot, slots)[slot]
        return CONTAGION_UNIT * share * operations.by_type(self.channel @ abs(self.contagion), batch.relation)
