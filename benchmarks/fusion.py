"""Training throughput of `fusion` beside stock PyG `GATConv` on the paper's supra-graphs, with equal outputs.

    python benchmarks/fusion.py

It uses a GPU when there is one, and imports only torch, PyG and the scientific stack. The data is random,
in the shape of one month of the paper's book.
"""

import argparse
import copy
import time
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, elu
from torch_geometric.nn import GATConv

from spillover.features.dataset.examples import LINK, RECENT, Examples, Neighbours
from spillover.features.dataset.feature_spec import Column, FeatureSpec
from spillover.features.ragged import Ragged, cells
from spillover.models.neural.architectures.fusion import FusionNetwork, FusionOptions
from spillover.models.neural.batches import Scales, Tensors
from spillover.models.neural.ego_layers import STRENGTHS
from spillover.models.neural.training import LARGEST_BATCH

FEATURES, RECORD_COLUMNS, EDGES = 65, 32, 8
RELATIONS = ["co_owned", "payee", "payer"]


def one_month(loans, firms):
    rng = np.random.default_rng(0)
    columns = [Column(f"x{n}", "applications", f"x{n}") for n in range(FEATURES)]
    spec = FeatureSpec(
        columns, [], [], [], [], RELATIONS, columns[:RECORD_COLUMNS], [], [], has_statements=False
    )
    degrees, records = rng.poisson(EDGES, loans), rng.poisson(2.6, firms).clip(0, 6)
    edges, total = degrees.sum(), records.sum()
    links = cells(
        LINK,
        node=rng.integers(firms, size=edges),
        relation=rng.integers(len(RELATIONS), size=edges),
        weight=rng.normal(size=edges),
        share=rng.random(edges),
    )
    recent = cells(RECENT, record=np.arange(total), months=rng.integers(1, 7, total))
    profiles = rng.normal(size=(firms, len(spec.profile)))
    around = Neighbours(
        None, profiles, Ragged.of_lengths(records, recent), rng.normal(size=(total, RECORD_COLUMNS))
    )
    blank = np.zeros((loans, 0, RECORD_COLUMNS))
    examples = Examples(spec, None, None, blank, blank, None, None, Ragged.of_lengths(degrees, links), around)
    return examples, rng.normal(size=(loans, FEATURES)), rng.random(loans) < 0.036


class Stock(torch.nn.Module):
    """The same model, with each snapshot's supra-graph built beforehand, untimed, and given to a `GATConv`.

    In the paper every layer has all the nodes, and an edge runs both ways. A `pruned` graph leaves out the
    copies and the edges that cannot reach an applicant, which is the best that the stock layer can be given.
    """

    def __init__(self, ours, batch, pruned):
        super().__init__()
        self.rest, self.batch, gnn = copy.deepcopy(ours), batch, ours.gnn
        egos, _ = ours.egos(batch)
        self.centres, self.graphs, self.layers = len(batch) * egos.layers, [], torch.nn.ModuleList()
        for snapshot, records in enumerate(egos.records):
            mine = egos.slot // self.centres == snapshot
            about, strengths = egos.about[mine].tensor_split([-STRENGTHS], dim=1)
            # A neighbour's record is one node, however many applicants it is linked to.
            messages, source = torch.cat([records, about], dim=1).unique(dim=0, return_inverse=True)
            # A node's copies in the layers lie side by side, which suits the cache.
            in_layer, strengths = egos.slot[mine] // len(batch) % egos.layers, strengths.contiguous()
            target = egos.slot[mine] % len(batch) * egos.layers + in_layer
            if not pruned:
                messages, source = messages.repeat_interleave(egos.layers, 0), source * egos.layers + in_layer
            nodes = torch.block_diag(egos.own.repeat_interleave(egos.layers, 0), messages)
            edges = torch.stack([self.centres + source, target])
            if not pruned:
                edges, strengths = torch.cat([edges, edges.flip(0)], dim=1), strengths.repeat(2, 1)
            self.graphs.append((nodes, edges, strengths))
            layer = GATConv(nodes.shape[1], gnn.width, gnn.heads, edge_dim=2, fill_value=0.0).to(nodes.device)
            with torch.no_grad():
                layer.lin.weight[:] = torch.cat([gnn.own[snapshot], gnn.neighbour[snapshot]]).T
                layer.att_src[:], layer.att_dst[:] = gnn.source[snapshot], gnn.target[snapshot]
                gnn.edge[snapshot] = (layer.lin_edge.weight.T.view(2, gnn.heads, -1) * layer.att_edge).sum(-1)
            self.layers.append(layer)
        # The layer that follows is reordered once, so that the stock layers' outputs need no transposing.
        first = self.rest.network_a[0].weight.data
        first[:] = first.unflatten(1, (gnn.heads * gnn.width, -1)).mT.flatten(1).clone()

    def forward(self):
        outputs = [
            layer(*graph)[: self.centres] for layer, graph in zip(self.layers, self.graphs, strict=True)
        ]
        embeddings = elu(torch.cat([output.view(len(self.batch), -1) for output in outputs], dim=1))
        # The rest of the model runs in batches of the same size as ours, which is its fastest.
        size, logits = LARGEST_BATCH, []
        for own, part in zip(self.batch.own.split(size), embeddings.split(size), strict=True):
            self.rest.embed = lambda _, part=part: part.T[None, None]
            logits.append(self.rest(replace(self.batch, own=own)))
        return torch.cat(logits)


def loans_a_second(network, steps, loans, device):
    """The best of three passes over the month, after one to warm up."""
    optimiser, seconds = torch.optim.AdamW(network.parameters(), fused=True), []
    network.train()
    for _ in range(4):
        started = time.perf_counter()
        for logits, defaults in steps():
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(logits[:, 0], defaults).backward()
            optimiser.step()
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return loans / min(seconds[1:])


def measure(month, options, device):
    examples, own, defaults = month
    rows = Tensors(examples, own, Scales(examples.spec).to(device), None, with_records=True)
    defaults = torch.tensor(defaults, dtype=torch.float32, device=device)
    everyone = torch.arange(len(rows), device=device)
    ours = FusionNetwork(examples.spec, [True] * FEATURES, options).to(device).eval()

    def stock_rate(pruned):
        stock = Stock(ours.eval(), rows.batch(everyone), pruned)
        with torch.no_grad():
            torch.testing.assert_close(ours(stock.batch), stock.eval()(), atol=1e-4, rtol=0)
        return loans_a_second(stock, lambda: [(stock(), defaults)], len(rows), device)

    def batches():
        for chosen in torch.randperm(len(rows), device=device).split(LARGEST_BATCH):
            yield ours(rows.batch(chosen)), defaults[chosen]

    stock = [stock_rate(pruned) for pruned in (False, True)]
    rate = loans_a_second(ours, batches, len(rows), device)
    others = " | ".join(f"{other:,.0f} ({rate / other:.1f} times)" for other in stock)
    print(f"| {device} | {options.heads} x {options.width} | {rate:,.0f} | {others} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--loans", type=int, default=25_000)
    given = parser.parse_args()
    torch.set_num_threads(1)
    data = one_month(given.loans, given.loans * 9)
    print(
        "| Device | Heads x width | Ours, loans/s | Stock, supra-graphs | Stock, pruned graphs |\n|---|---|---|---|---|"
    )
    for where in ["cpu"] + ["cuda"] * torch.cuda.is_available():
        for sizes in (FusionOptions(), FusionOptions(heads=2, width=32)):
            measure(data, sizes, where)
