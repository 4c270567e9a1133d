"""Parts that several networks use."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from spillover.models.neural.additive_arithmetic import Operations


class Dropout(nn.Dropout):
    """On a CPU, drawing uniform numbers is several times faster than torch's own Bernoulli draws."""

    def forward(self, input: Tensor) -> Tensor:
        return (
            input * torch.rand_like(input).ge_(self.p).div_(1 - self.p) if self.training and self.p else input
        )


class Columnwise(nn.Linear):
    """A linear layer for values whose rows are features and whose columns are applicants."""

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() == 2:
            return torch.addmm(self.bias[:, None], self.weight, input)
        return torch.baddbmm(self.bias[:, None], self.weight.expand(len(input), -1, -1), input)


def dense(*widths: int, dropout: float, linear: type[nn.Linear] = nn.Linear) -> nn.Sequential:
    """Linear, ReLU and dropout between each pair of widths."""
    return nn.Sequential(
        *(part for a, b in pairwise(widths) for part in (linear(a, b), nn.ReLU(), Dropout(dropout)))
    )


def uniform(*shape: int, fan_in: int) -> nn.Parameter:
    """Initialised as `nn.Linear` would be."""
    bound = 1 / math.sqrt(max(fan_in, 1))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def add_up(values: Tensor, slot: Tensor, slots: int) -> Tensor:
    return values.new_zeros(slots, *values.shape[1:]).index_add(0, slot, values)


def by_type(table: Tensor, kind: Tensor) -> Tensor:
    """`table[kind]` for a table of a few rows, as a product.

    A GPU's deterministic gradient of indexing adds up each row's many copies one after another.
    """
    chosen = (kind[:, None] == torch.arange(len(table), device=kind.device)).to(table.dtype)
    return torch.tensordot(chosen, table, dims=1)


TORCH = Operations(torch, nn.functional.silu, torch.sigmoid, torch.addmm, add_up, by_type, Tensor.nan_to_num_)


def weighted_mean(values: Tensor, weight: Tensor, slot: Tensor, slots: int) -> Tensor:
    """The weighted mean of the values in each slot, or zero for a slot that has none."""
    return (
        add_up(values * weight[:, None], slot, slots) / add_up(weight, slot, slots).clamp(min=1e-9)[:, None]
    )


class Linears(nn.Module):
    """Several linear maps side by side: maps x rows x inputs (or just rows x inputs) to maps x rows x outputs."""

    def __init__(self, maps: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = uniform(maps, inputs, outputs, fan_in=inputs)
        self.bias = uniform(maps, 1, outputs, fan_in=inputs)

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values.expand(len(self.weight), *values.shape[-2:]), self.weight)


class TypedLinear(nn.Module):
    """A linear map for each type of row."""

    def __init__(self, types: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.types, self.outputs = max(types, 1), outputs
        self.all = nn.Linear(inputs, self.types * outputs)

    def forward(self, values: Tensor, kind: Tensor) -> Tensor:
        # One wide product beats a loop over types at these sizes.
        chosen = torch.arange(len(values), device=values.device) * self.types + kind
        return self.all(values).view(-1, self.outputs).index_select(0, chosen)
