"""Whether a column has moved. The alerts, the pages and Evidently all show this one verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spillover.core.settings.monitoring import Monitoring
from spillover.monitoring.alerts import ALERT, INSUFFICIENT, OK, WARNING, Alert
from spillover.monitoring.drift.bins import MISSING, NEW, Bins
from spillover.monitoring.drift.psi import noise_threshold, psi, psi_terms, share_rose

TRAINING = "training"
MOST_NAMED = 5
SEVERITY = [OK, WARNING, ALERT]
SPARSE, FEWEST_FILLED = 0.8, 30
# Of a column that is mostly one number: how few others a month may have, and the rise in their share that alerts.
FEWEST_UNCROWDED, SURGE, SMALLEST_SURGE = 10, 5, 0.01


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    status: str
    # `shift`, `filled_shift`, `surge`, `missing_values` or `new_category`: the plainest account of an alert.
    cause: str
    psi: float
    # The PSI at which it is an alert, given the sizes of both samples and the number of columns.
    threshold: float
    baseline: str
    bins: list[str]
    expected: list[int]
    actual: list[int]
    new_values: dict[str, int]
    # The values that a shift was found among, if not all.
    among: str = ""

    def shares(self, place: int) -> tuple[float, float]:
        """Of one bin, in the baseline and now."""
        return self.expected[place] / sum(self.expected), self.actual[place] / sum(self.actual)

    def alert(self, kind: str, words: str) -> Alert | None:
        """`kind` is that of a shift, and `words` name the column."""
        if self.status not in (ALERT, WARNING):
            return None
        if self.cause in ("shift", "filled_shift", "surge"):
            among = f" among {self.among}" * bool(self.among)
            message = (
                f"Drift in {words}: PSI {self.psi:.2f}{among} against {self.baseline}. {self._largest_move()}"
            )
            return Alert(kind, self.column, self.psi, message, self.status)
        if self.cause == "missing_values":
            before, now = self.shares(MISSING)
            message = (
                f"No value for {words} in {now:.0%} of applications, against {before:.0%} in {self.baseline}."
            )
        else:
            now = self.shares(NEW)[1]
            named = ", ".join(f"{value[:40]!r} ({count:,})" for value, count in self.new_values.items())
            message = f"Values of {words} that training never saw, in {now:.0%} of applications: {named}."
        return Alert(self.cause, self.column, now, message)

    def _largest_move(self) -> str:
        place = int(np.argmax(psi_terms(self.expected, self.actual)))
        before, now = self.shares(place)
        return f"The bin “{self.bins[place][:40]}” went from {before:.0%} to {now:.0%}."


def judge(
    column: str,
    bins: Bins,
    values: np.ndarray,
    policy: Monitoring,
    columns: int,
    others: Mapping[str, np.ndarray] | None = None,
    design_effect: float = 1,
) -> ColumnDrift:
    """Compare a month's values with training's or, if they are nearer, with one of the `others` baselines.

    Empty `others` mean that training alone cannot tell, and that there is nothing else to compare with.
    Values that are not independent have a `design_effect`, which multiplies the PSI that chance can give.
    """
    actual = bins.count(values)
    new_values = dict(list(bins.unseen(values).items())[:MOST_NAMED])
    # Halved, since a column has several tests and PSI's tail is heavier than chi-square's in small samples.
    chance = policy.significance / columns / 2

    def against(baseline: str, expected: np.ndarray) -> ColumnDrift:
        return ColumnDrift(
            column=column,
            cause="shift",
            baseline=baseline,
            bins=bins.labels,
            expected=expected.tolist(),
            actual=actual.tolist(),
            new_values=new_values,
            **shift(expected, actual, policy, chance, design_effect),
        )

    frozen = against(TRAINING, np.array(bins.counts))
    # The finer tests take rows as independent, and one shared neighbour can move a derived feature of many.
    if others is None:
        frozen = _looked_into(frozen, bins, values, policy, chance)
    moved = frozen.status != OK
    if len(values) < policy.fewest_applications or (moved and others is not None and not others):
        return replace(frozen, status=INSUFFICIENT)
    if not (moved and others):
        return frozen
    verdicts = [frozen, *(against(name, bins.count(earlier)) for name, earlier in others.items())]
    return min(verdicts, key=lambda found: (SEVERITY.index(found.status), found.psi))


def shift(
    expected: ArrayLike, actual: ArrayLike, policy: Monitoring, chance: float, design_effect: float = 1
) -> dict[str, Any]:
    """The `status`, `psi` and `threshold` of two sets of counts."""
    index, noise = psi(expected, actual), design_effect * noise_threshold(expected, actual, chance)
    passed = sum(index >= max(floor, noise) for floor in (policy.psi_warning, policy.psi_alert))
    return {"status": SEVERITY[passed], "psi": index, "threshold": max(policy.psi_alert, noise)}


def _looked_into(
    whole: ColumnDrift, bins: Bins, values: np.ndarray, policy: Monitoring, chance: float
) -> ColumnDrift:
    """The worst of the verdict on the whole column and those on its parts, which a large bin would dilute."""
    expected, actual, filled = whole.expected, whole.actual, 1 - whole.shares(MISSING)[0]
    if share_rose(expected, actual, MISSING, min(policy.share_rise, filled / 4), chance):
        return replace(whole, status=ALERT, cause="missing_values")
    if whole.new_values and share_rose(expected, actual, NEW, policy.share_rise, chance):
        return replace(whole, status=ALERT, cause="new_category")
    verdicts, before, now = [whole], expected[:MISSING], actual[:MISSING]
    if filled < SPARSE and min(sum(before), sum(now)) >= FEWEST_FILLED:
        verdicts.append(
            replace(whole, cause="filled_shift", among="filled values", **shift(before, now, policy, chance))
        )
    if (inner := bins.uncrowded) and sum(now):
        counts = inner.count(bins.without_crowded(values)).tolist()
        were, are = sum(inner.counts), sum(counts)
        rise = max((SURGE - 1) * were / sum(before), SMALLEST_SURGE)
        if share_rose([were, sum(before) - were], [are, sum(now) - are], 0, rise, chance):
            verdicts.append(replace(whole, status=ALERT, cause="surge"))
        if were >= FEWEST_FILLED and are >= FEWEST_UNCROWDED:
            part = replace(
                whole, among=bins.uncrowded_label, bins=inner.labels, expected=inner.counts, actual=counts
            )
            # Each bin may hold only a few rows, and PSI's tail is then much heavier than chi-square's.
            verdicts.append(replace(part, **shift(inner.counts, counts, policy, chance / 20)))
    return max(verdicts, key=lambda found: SEVERITY.index(found.status))


def has_fallen(bins: Bins, values: np.ndarray) -> bool:
    """Whether the values lie in lower bins than training's did, on average."""
    before, now = np.array(bins.counts[:MISSING]), bins.count(values)[:MISSING]
    places = np.arange(len(now))
    return bool(now @ places * before.sum() < before @ places * now.sum())
