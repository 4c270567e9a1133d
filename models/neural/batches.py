"""Examples as tensors that stay on the device, and the mini-batches cut from them."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from features.examples import Examples
from features.layout import Layout

CLIP = 4.0


@dataclass(frozen=True)
class Batch:
    """A star around each applicant. Every float is centred: zero is the typical value, or a missing one."""

    own: Tensor
    periods: Tensor
    members: Tensor
    # One row for each edge.
    applicant: Tensor
    relation: Tensor
    family: Tensor
    weight: Tensor
    share: Tensor
    profiles: Tensor
    # One row for each record that a neighbour has from the six months before.
    record_edge: Tensor
    record_month: Tensor
    records: Tensor
    # Integers that a model looks up for each applicant beforehand.
    extra: Tensor

    def __len__(self) -> int:
        return len(self.own)

    def scaled(self, factor: Tensor) -> "Batch":
        """Each applicant's inputs, moved towards the typical ones by its factor."""
        by_edge = factor[self.applicant, None]
        return replace(
            self,
            own=self.own * factor[:, None],
            periods=self.periods * factor[:, None, None],
            members=self.members * factor[:, None, None],
            profiles=self.profiles * by_edge,
            records=self.records * by_edge[self.record_edge],
        )


class Scales(nn.Module):
    """Standardises what lies around an applicant, by the training rows' statistics."""

    profile: Tensor
    weight: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.register_buffer("profile", torch.ones(2, len(layout.profile)))
        self.register_buffer("weight", torch.ones(2, len(layout.relations)))

    def fit(self, examples: Examples) -> None:
        edges, width = examples.edges.cells, examples.members.shape[2]
        self.profile[:] = _moments(examples.neighbours.profiles[np.unique(edges["node"])[:200_000]])
        if not len(edges) and examples.members.size:
            self.profile[:, :width] = _moments(examples.members.reshape(-1, width))
        for relation in range(self.weight.shape[1]):
            self.weight[:, relation] = _moments(edges["weight"][edges["relation"] == relation, None])[:, 0]

    def standard(self, values: Tensor) -> Tensor:
        """For profiles, and for anything with their first columns."""
        mean, deviation = self.profile[:, : values.shape[-1]]
        return ((values - mean) / deviation).nan_to_num_().clamp_(-CLIP, CLIP)


class Tensors:
    def __init__(
        self,
        examples: Examples,
        own: np.ndarray,
        scales: Scales,
        extra: np.ndarray | None,
        with_records: bool,
    ) -> None:
        def put(values: np.ndarray, dtype: type = np.float32) -> Tensor:
            return torch.from_numpy(np.array(values, dtype)).to(scales.profile.device)

        edges, neighbours = examples.edges.cells, examples.neighbours
        # Examples cut from a larger set still share all of its neighbours.
        used, node = np.unique(edges["node"], return_inverse=True)
        self.own, self.periods = put(own), put(np.arcsinh(examples.periods))
        self.extra = put(np.empty((len(own), 0)) if extra is None else extra, np.int64)
        self.members = scales.standard(put(examples.members))
        self.edge_starts, self.node = put(examples.edges.starts, np.int64), put(node, np.int64)
        self.relation = put(edges["relation"], np.int64)
        self.family = put(examples.layout.relation_families[edges["relation"]], np.int64)
        mean, deviation = scales.weight[:, self.relation]
        self.weight, self.share = (
            ((put(edges["weight"]) - mean) / deviation).clamp(-CLIP, CLIP),
            put(edges["share"]),
        )
        self.profiles = scales.standard(put(neighbours.profiles[used]))
        self.with_records = with_records
        if with_records:
            recent = neighbours.recent.take(used)
            used, record = np.unique(recent.cells["record"], return_inverse=True)
            self.record_starts, self.record = put(recent.starts, np.int64), put(record, np.int64)
            self.record_month = put(recent.cells["months"], np.int64)
            self.records = scales.standard(put(neighbours.records[used]))

    def __len__(self) -> int:
        return len(self.own)

    def batch(self, rows: Tensor) -> Batch:
        applicant, edge = _expand(self.edge_starts, rows)
        node = self.node[edge]
        if self.with_records:
            record_edge, at = _expand(self.record_starts, node)
            records = record_edge, self.record_month[at], self.records.index_select(0, self.record[at])
        else:
            records = edge[:0], edge[:0], self.profiles[:0, : self.members.shape[2]]
        return Batch(
            applicant=applicant,
            profiles=self.profiles.index_select(0, node),
            **{
                name: getattr(self, name).index_select(0, rows)
                for name in ("own", "periods", "members", "extra")
            },
            **{
                name: getattr(self, name).index_select(0, edge)
                for name in ("relation", "family", "weight", "share")
            },
            **dict(zip(("record_edge", "record_month", "records"), records, strict=True)),
        )


def _expand(starts: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell of these ragged rows: its row's place in `rows`, and its place among all cells."""
    first = starts[rows]
    lengths = starts[rows + 1] - first
    owner = torch.repeat_interleave(lengths)
    return owner, (first - lengths.cumsum(0) + lengths)[owner] + torch.arange(len(owner), device=rows.device)


def _moments(values: np.ndarray) -> Tensor:
    """A column that was constant in training gets an infinite deviation: the network never learned to read it."""
    known = np.ma.masked_invalid(values.astype(float))
    deviation = known.std(axis=0).filled(0)
    spread = np.where(deviation > 1e-6, np.maximum(deviation, 0.05), np.inf)
    return torch.tensor(np.stack([known.mean(axis=0).filled(0), spread]))
