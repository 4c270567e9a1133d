"""What the model relies on, and how it treats protected groups."""

import numpy as np
import pandas as pd

from spillover.core.settings import Settings
from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.models import explain
from spillover.models.bundle import Bundle
from spillover.models.metrics import auc
from spillover.monitoring import segments
from spillover.monitoring.promotion.comparison import mean_of
from spillover.monitoring.promotion.holdout import table_of
from spillover.monitoring.validation.performance import Figures, outline
from spillover.monitoring.validation.protected_groups import FEWEST_IN_GROUP
from spillover.monitoring.validation.rows import PROTECTED
from spillover.serving.reasons.wording import describe, parties

MOST_FACTORS = 20
OWN, HISTORY = "The application and the firm's statements", "The firm's own history and events"
SOURCES = {"payments": "Payments: customers and suppliers", "links": "Links: owners and related parties"}


def attributions(bundle: Bundle, examples: Examples, ids: pd.Series) -> pd.DataFrame:
    """The log-odds that each factor adds. Indexed by application."""
    moves = pd.DataFrame(bundle.attributions(examples), pd.Index(ids), bundle.spec.factors, dtype=float)
    return moves.loc[:, moves.columns.isin(bundle.model.inputs)]


def importance(bundle: Bundle, moves: pd.DataFrame, settings: Settings) -> list[Figures]:
    means = moves.abs().mean().sort_values(ascending=False, kind="stable")
    return [
        {"name": name, "words": describe(name, bundle.spec, settings.labels), "mean": mean}
        for name, mean in means[means > 0].head(MOST_FACTORS).items()
    ]


def modalities(bundle: Bundle, moves: pd.DataFrame) -> pd.Series:
    """Each kind of data's share of the absolute attributions."""
    own = set(bundle.spec.columns_in("own"))

    def modality(factor: str) -> str:
        if factor in own:
            return HISTORY if factor.startswith(names.HISTORY) else OWN
        if factor.startswith(names.GROUP):
            return "Groups, such as sector and region"
        return SOURCES.get(str(table_of(factor)), "Connections of any kind")

    totals = moves.abs().sum().groupby(modality).sum()
    return (totals[totals > 0] / totals.sum()).sort_values(ascending=False)


def attention(bundle: Bundle, sample: Examples, settings: Settings) -> Figures:
    """Attention by relation and the network's contribution, for the architectures that have them."""
    by_norms = bundle.model.network_contribution(sample)
    shares = explain.attention_by_relation(bundle, sample)
    return {
        "network_contribution": None if by_norms is None else np.quantile(by_norms, [0.25, 0.5, 0.75]),
        "relations": {parties(relation, settings.labels): share for relation, share in shares.items()},
    }


def fairness(bundle: Bundle, test: pd.DataFrame, moves: pd.DataFrame, cutoff: float) -> list[Figures]:
    """One row for each group of each protected column."""
    is_own = moves.columns.isin(bundle.spec.columns_in("own"))
    pieces = {"own_proxy": moves.loc[:, is_own], "network_proxy": moves.loc[:, ~is_own]}
    groups: list[Figures] = []
    for title, value, inside in segments.parts(test, PROTECTED):
        good, member = inside[inside["default"] == 0], moves.index.isin(inside["application_id"])
        enough = min(member.sum(), (~member).sum()) >= FEWEST_IN_GROUP
        groups.append(
            {"by": title, "name": value, "small": len(inside) < FEWEST_IN_GROUP}
            | outline(inside)
            | {
                "accepted": mean_of(inside, inside["pd"] < cutoff),
                "good_declined": mean_of(good, good["pd"] >= cutoff),
            }
            | {
                name: auc(member, part.sum(axis=1).to_numpy()) if enough and part.shape[1] else None
                for name, part in pieces.items()
            }
        )
    for group in groups:
        peers = [other["accepted"] for other in groups if other["by"] == group["by"] and not other["small"]]
        best = max(peers) if len(peers) > 1 else 0
        group["ratio"] = group["accepted"] / best if best and not group["small"] else None
    return groups
