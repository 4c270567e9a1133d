"""The variants that `compare` trains: the baselines, the papers' grids and ablations, and a control."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from spillover.features import names
from spillover.features.dataset.example_file import ExampleFile
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.catalogue import WITHOUT_NETWORK
from spillover.models.own.importing import is_own

REFERENCE = "xgboost"
STRATEGIES = ("unimodal", "simple-concat", "simple-attention", "hybrid-concat", "hybrid-attention")
TABLES = {
    "baselines": "Baselines on the firm's own features",
    "graph": "Models that read the network",
    "own": "Your own models",
    "fusion": "Fusion: GNN, strategy and layers",
    "edges": "Fusion: directed and weighted edges",
    "homophily": "Homophily-GAT: the edge filter",
    "mixr": "MIXR: ablations",
    "hg-dra": "HG-DRA: ablations",
    "network": "The same learners without the network",
    "control": "Control: networks shuffled between applications",
}


@dataclass(frozen=True)
class Variant:
    table: str
    model: str
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def shuffled(self) -> bool:
        return self.table == "control"

    @property
    def label(self) -> str:
        parts = (
            [f"{key}={str(value).lower()}" for key, value in self.options.items()]
            + ["shuffled"] * self.shuffled
            + ["no network"] * (self.table == "network")
        )
        return self.model + (f" ({', '.join(parts)})" if parts else "")


def variants(spec: FeatureSpec, asked: Sequence[str] = ()) -> list[Variant]:
    """Those that mean something on a book with this layout, and any of the user's own models that was `asked` for."""
    own = ("logistic", "scorecard", "random-forest", REFERENCE, "dnn")
    found = [Variant("baselines", model) for model in own]
    found += [
        Variant("graph", model)
        for model in ("xgboost-graph", "rgcn", "fusion", "mixr", "hg-dra", "blend", "ensemble")
    ]
    theirs = [model for model in dict.fromkeys(asked) if is_own(model)]
    found += [Variant("own", model) for model in theirs]
    trade = names.PAYER in spec.families
    owners = bool({names.LINK_IN, names.LINK_OUT} & set(spec.families))
    layers = ["payments"] * trade + ["ownership"] * owners + ["both"] * (trade and owners)
    for chosen, strategy, gnn in product(layers, STRATEGIES, ("gat", "gin")):
        found.append(Variant("fusion", "fusion", {"layers": chosen, "strategy": strategy, "gnn": gnn}))
    for directed, weighted in product((False, True), repeat=2) if layers else ():
        found.append(Variant("edges", "fusion", {"directed": directed, "weighted": weighted}))
    found += [
        Variant("homophily", "homophily-gat", {"filter": kind}) for kind in ("neighbours", "paper", "none")
    ]
    if spec.families or spec.groups:
        found += [
            Variant("mixr", "mixr", {"without": part}) for part in ("intra-risk", "hypergraph", "relations")
        ]
        found += [
            Variant("hg-dra", "hg-dra", {"without": part}) for part in ("hgnn", "attention", "own-features")
        ]
    if spec.families or spec.groups:
        found += [Variant("network", model) for model in ("fusion", "blend", "ensemble", *theirs)]
    return found + [Variant("control", model) for model in ("xgboost-graph", "fusion", "blend") if layers]


def twin_of(variant: Variant) -> str | None:
    """The label of a variant's learner without the network, for those that read it with their usual options."""
    if variant.table not in ("graph", "own"):
        return None
    return WITHOUT_NETWORK.get(variant.model) or Variant("network", variant.model).label


class ShuffledNetwork:
    """Gives each application the edges of another one of its month, and all the features made from them.

    The network's shape and timing stay as they were, and only its tie to the applicant is cut.
    """

    def __init__(self, examples: ExampleFile, months: np.ndarray, seed: int) -> None:
        self.examples, self.split = examples, examples.split
        self.donors = np.empty(len(examples), int)
        self.donors[np.argsort(months, kind="stable")] = np.lexsort(
            (np.random.default_rng(seed).random(len(months)), months)
        )

    def take(self, rows: np.ndarray) -> Examples:
        """`rows` are in order."""
        donors = self.examples.take(self.donors[rows])
        own: dict[str, Any] = {name: self.examples.rowwise(name, rows) for name in Examples.ROWWISE}
        moved = [name.startswith((names.NETWORK, names.NEIGHBOURS)) for name in donors.spec.columns]
        np.copyto(own["table"], donors.table, where=np.array(moved, bool))
        return replace(donors, **own)
