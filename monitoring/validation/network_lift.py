"""What the network adds. It is measured only against the same learner without the network.

Against any other model, a gain may be the learner's and not the network's.
"""

from collections.abc import Collection
from typing import Any

import pandas as pd

from spillover.models.catalogue import WITHOUT_NETWORK
from spillover.monitoring.promotion.comparison import auc_of
from spillover.monitoring.validation.rows import MODEL


def twins(trained: Collection[str], selected: str) -> list[tuple[str, str]]:
    """The pairs of a model and itself without the network that were both trained, the selected one's first."""
    pairs = [pair for pair in WITHOUT_NETWORK.items() if set(pair) <= set(trained)]
    return sorted(pairs, key=lambda pair: selected not in pair)


def network_lift(test: pd.DataFrame, trained: Collection[str], selected: str) -> dict[str, Any] | None:
    """As plain JSON, the first of the `twins`' paired difference in AUC. None if there is no such pair."""
    for model, twin in twins(trained, selected):
        lift = auc_of(test, MODEL + model, minus=MODEL + twin)
        if pd.notna(lift.error):
            return judged(model, twin, lift.value, lift.lower(), lift.upper())
    return None


def judged(model: str, twin: str, lift: float, low: float, high: float) -> dict[str, Any]:
    """`low` and `high` are the ends of the lift's 95% interval."""
    verdict = "helps" if low > 0 else "hurts" if high < 0 else "makes no significant difference"
    summary = (
        f"The network {verdict}: {lift:+.3f} ({low:+.3f} to {high:+.3f}) in test AUC for {model} "
        f"over {twin}, the same learner without it."
    )
    figures = {"lift": lift, "lift_low": low, "lift_high": high}
    return {"model": model, "without_network": twin, **figures, "helps": low > 0, "summary": summary}
