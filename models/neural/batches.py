"""Examples as tensors that stay on the device, and the mini-batches cut from them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.ragged import Ragged
from spillover.features.rows import WINDOW_MONTHS
from spillover.models.neural.additive_arithmetic import CLIP
from spillover.models.neural.layers import TORCH


@dataclass(frozen=True)
class Batch:
    """Applicants with their direct neighbours. Every float is centred: zero is the typical or a missing value."""

    own: Tensor
    # The applicant as its neighbours would see it, with the columns of `profiles`.
    own_profile: Tensor
    periods: Tensor
    members: Tensor
    # One row for each edge.
    applicant: Tensor
    relation: Tensor
    family: Tensor
    weight: Tensor
    share: Tensor
    profiles: Tensor
    # One row for each record that a neighbour has from the six months before, the latest month first.
    record_edge: Tensor
    month_sizes: Tensor
    records: Tensor
    # Applicants x integers from `NeuralModel.look_up`, such as the places of similar borrowers.
    extra: Tensor

    def __len__(self) -> int:
        return len(self.own)

    def by_edge(self, values: Tensor) -> Tensor:
        """From a value for each row of `profiles` to one for each edge."""
        return values

    def scaled(self, factor: Tensor) -> "Batch":
        """Each applicant's inputs, moved towards the typical ones by its factor."""
        by_edge = factor[self.applicant, None]
        return replace(
            self,
            own=self.own * factor[:, None],
            own_profile=self.own_profile * factor[:, None],
            periods=self.periods * factor[:, None, None],
            members=self.members * factor[:, None, None],
            profiles=self.profiles * by_edge,
            records=self.records * by_edge[self.record_edge],
        )


class Scales(nn.Module):
    """Standardises neighbours' profiles and edges' weights, by the training rows' statistics."""

    profile: Tensor
    weight: Tensor

    def __init__(self, spec: FeatureSpec) -> None:
        super().__init__()
        self.register_buffer("profile", torch.ones(2, len(spec.profile)))
        self.register_buffer("weight", torch.ones(2, len(spec.relations)))

    def fit(self, examples: Examples) -> None:
        edges, width = examples.edges.cells, examples.members.shape[2]
        self.profile[:] = _moments(examples.neighbours.profiles[np.unique(edges["node"])[:200_000]])
        if not len(edges) and examples.members.size:
            self.profile[:, :width] = _moments(examples.members.reshape(-1, width))
        for relation in range(self.weight.shape[1]):
            self.weight[:, relation] = _moments(edges["weight"][edges["relation"] == relation, None])[:, 0]

    def standard(self, values: Tensor) -> Tensor:
        return TORCH.standard(values, self.profile)


class Tensors:
    def __init__(
        self,
        examples: Examples,
        own: np.ndarray,
        scales: Scales,
        extra: np.ndarray | None,
        with_records: bool,
        own_profile: np.ndarray | None = None,
    ) -> None:
        def put(values: np.ndarray, dtype: type = np.float32) -> Tensor:
            return torch.from_numpy(np.array(values, dtype)).to(scales.profile.device)

        def standard(values: np.ndarray, rows: np.ndarray) -> Tensor:
            """With one copy, as these are the largest arrays."""
            return scales.standard(torch.from_numpy(values[rows]).float().to(scales.profile.device))

        edges, neighbours = examples.edges.cells, examples.neighbours
        # Examples cut from a larger set still share all of its neighbours.
        used, node = np.unique(edges["node"], return_inverse=True)
        self.own, self.periods = put(own), put(np.arcsinh(examples.periods))
        if own_profile is None:
            own_profile = np.full((len(own), len(examples.spec.profile)), np.nan)
        self.own_profile = scales.standard(put(own_profile))
        self.extra = put(np.empty((len(own), 0)) if extra is None else extra, np.int64)
        self.members = scales.standard(put(examples.members))
        self.edge_starts, self.node = put(examples.edges.starts, np.int64), put(node, np.int64)
        self.relation = put(edges["relation"], np.int64)
        self.family = put(examples.spec.relation_families[edges["relation"]], np.int64)
        mean, deviation = scales.weight[:, self.relation]
        self.weight, self.share = (
            ((put(edges["weight"]) - mean) / deviation).clamp(-CLIP, CLIP),
            put(edges["share"]),
        )
        self.profiles = standard(neighbours.profiles, used)
        self.with_records = with_records
        if with_records:
            # Records are sorted by month and applicant once, so that each batch reads contiguous stretches.
            recent = neighbours.recent.take(edges["node"])
            order = np.argsort(recent.cells["months"], kind="stable")
            edge, months = recent.owners[order], recent.cells["months"][order].astype(np.int64)
            applicant = examples.edges.owners[edge]
            lengths = np.bincount((months - 1) * len(own) + applicant, minlength=WINDOW_MONTHS * len(own))
            record, used = pd.factorize(recent.cells["record"][order])
            self.record_starts = put(Ragged.of_lengths(lengths, record).starts, np.int64)
            self.record, self.nth_edge = (
                put(record, np.int32),
                put(edge - examples.edges.starts[applicant], np.int32),
            )
            self.records = standard(neighbours.records, used)

    def __len__(self) -> int:
        return len(self.own)

    def batch(self, rows: Tensor) -> Batch:
        degrees, applicant, edge = _expand(self.edge_starts, rows)
        node = self.node.index_select(0, edge)
        if self.with_records:
            months = torch.arange(WINDOW_MONTHS, device=rows.device)[:, None]
            counts, owner, at = _expand(self.record_starts, (months * len(self) + rows).flatten())
            first_edge = (degrees.cumsum(0) - degrees).repeat(WINDOW_MONTHS).index_select(0, owner)
            records = (
                first_edge + self.nth_edge.index_select(0, at),
                counts.view(WINDOW_MONTHS, -1).sum(dim=1),
                self.records.index_select(0, self.record.index_select(0, at)),
            )
        else:
            records = edge[:0], edge[:0], self.profiles[:0, : self.members.shape[2]]
        return Batch(
            applicant=applicant,
            profiles=self.profiles.index_select(0, node),
            **{
                name: getattr(self, name).index_select(0, rows)
                for name in ("own", "own_profile", "periods", "members", "extra")
            },
            **{
                name: getattr(self, name).index_select(0, edge)
                for name in ("relation", "family", "weight", "share")
            },
            **dict(zip(("record_edge", "month_sizes", "records"), records, strict=True)),
        )


def _expand(starts: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """These ragged rows' lengths and, for each cell, its row's place in `rows` and its place among all cells."""
    first = starts.index_select(0, rows)
    lengths = starts.index_select(0, rows + 1) - first
    owner = torch.repeat_interleave(lengths)
    shift = (first - lengths.cumsum(0) + lengths).index_select(0, owner)
    return lengths, owner, shift + torch.arange(len(owner), device=rows.device)


def _moments(values: np.ndarray) -> Tensor:
    """A column that was constant in training gets an infinite deviation: the network never learned to read it."""
    known = np.ma.masked_invalid(values.astype(float))
    deviation = known.std(axis=0).filled(0)
    spread = np.where(deviation > 1e-6, np.maximum(deviation, 0.05), np.inf)
    return torch.tensor(np.stack([known.mean(axis=0).filled(0), spread]))
