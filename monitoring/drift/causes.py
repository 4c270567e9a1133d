"""What each column's move did to the mean PD, and in which segments it happened."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from spillover.monitoring.context import MonthContext
from spillover.monitoring.drift.bins import Bins
from spillover.monitoring.drift.columns import shift
from spillover.monitoring.drift.inputs import tests
from spillover.monitoring.drift.rows import ATTRIBUTION, SEGMENT, Comparison
from spillover.monitoring.drift.sharing import design_effects
from spillover.monitoring.drift.watched import PD
from spillover.monitoring.months import Month
from spillover.monitoring.segments import PREFIX, segments

# A smaller segment's figures would be mostly noise, and could give one firm's away.
FEWEST_ROWS = 20


def add_causes(context: MonthContext, month: Month, compared: Sequence[Comparison]) -> list[dict[str, Any]]:
    """Give the month's columns their means and effects. Returns a row for each column in each segment."""
    drifts = {drift["column"]: drift for drift in month["checks"]["columns"]["columns"]}
    drifts[PD], table = month["checks"]["scores"].get("drift"), list[dict[str, Any]]()
    for part in compared:
        if part.reference is None or len(part.current) < FEWEST_ROWS:
            continue
        if PD in part.columns:
            for name, effect in effects(part.current, part.reference).items():
                drifts.get(name, {})["effect"] = effect
        inside, sharing = list(_segments(part.reference, part.current)), design_effects(context.current)
        chance = context.policy.significance / tests(context) / 2
        for name in part.columns:
            bins = context.reference.scores if name == PD else context.reference.columns[name]
            before, now = part.reference[name].to_numpy(), part.current[name].to_numpy()
            drifts[name] |= {"window": part.window, **_levels(bins, before, now)}
            for about, were, are in inside:
                table.append({"column": name, **about, "rows": len(are), "reference_rows": len(were)})
                if min(len(were), len(are)) >= FEWEST_ROWS:
                    counts = bins.count(before[were]), bins.count(now[are])
                    table[-1] |= shift(*counts, context.policy, chance, sharing.get(name, 1))
                    table[-1] |= _levels(bins, before[were], now[are])
    return table


def effects(current: pd.DataFrame, reference: pd.DataFrame) -> dict[str, float]:
    """By factor: the mean PD, less what it would be had the factor's mean attribution stayed the reference's."""
    names = [name for name in current if name.startswith(ATTRIBUTION)]
    moves, pds = current[names].mean() - reference[names].mean(), current[PD].to_numpy(float)
    logits = special.logit(pds)
    return {
        name.removeprefix(ATTRIBUTION): float((pds - special.expit(logits - move)).mean()) if move else 0.0
        for name, move in moves.items()
    }


def _segments(
    reference: pd.DataFrame, current: pd.DataFrame
) -> Iterator[tuple[dict[str, str], np.ndarray, np.ndarray]]:
    """Each segment's names, and the places of its rows on each side."""
    names = {name: name.removeprefix(SEGMENT) for name in current if name.startswith(SEGMENT)}
    both = pd.concat([side[list(names)] for side in (reference, current)], ignore_index=True)
    for title, values in segments(both.rename(columns=names), np.ones(1, bool)).items():
        for code, value in enumerate(values.categories):
            were, are = map(np.flatnonzero, np.split(values.codes == code, [len(reference)]))
            yield {"by": title.removeprefix(PREFIX), "segment": str(value)}, were, are


def _levels(bins: Bins, before: np.ndarray, now: np.ndarray) -> dict[str, float | None]:
    """Each side's share of missing values and, for a number, its mean."""
    levels = dict[str, float | None]()
    for side, values in (("reference_", before), ("", now)):
        known = values[np.isfinite(values)] if bins.edges is not None else ()
        levels[f"{side}mean"] = float(np.mean(known, dtype=float)) if len(known) else None
        levels[f"{side}missing"] = float(pd.isna(values).mean())
    return levels
