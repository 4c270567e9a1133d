"""Whether a column has moved. The alerts, the pages and Evidently all show this one verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from spillover.core.settings.monitoring import Monitoring
from spillover.monitoring.alerts import ALERT, INSUFFICIENT, OK, WARNING, Alert
from spillover.monitoring.drift.bins import MISSING, NEW, Bins
from spillover.monitoring.drift.psi import noise_threshold, psi, psi_terms, share_rose

TRAINING = "training"
MOST_NAMED = 5
SEVERITY = [OK, WARNING, ALERT]
SPARSE, FEWEST_FILLED = 0.8, 30


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    status: str
    # `shift`, `filled_shift`, `missing_values` or `new_category`: the plainest account of an alert.
    cause: str
    psi: float
    # The PSI at which it is an alert, given the sizes of both samples and the number of columns.
    threshold: float
    baseline: str
    bins: list[str]
    expected: list[int]
    actual: list[int]
    new_values: dict[str, int]

    def shares(self, place: int) -> tuple[float, float]:
        """Of one bin, in the baseline and now."""
        return self.expected[place] / sum(self.expected), self.actual[place] / sum(self.actual)

    def alert(self, kind: str, words: str) -> Alert | None:
        """`kind` is that of a shift, and `words` name the column."""
        if self.status not in (ALERT, WARNING):
            return None
        if self.cause in ("shift", "filled_shift"):
            among = " among filled values" * (self.cause == "filled_shift")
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
        found = _compare(
            expected,
            actual,
            policy,
            chance,
            design_effect,
            has_new=bool(new_values),
            derived=others is not None,
        )
        return ColumnDrift(
            column, *found, baseline, bins.labels, expected.tolist(), actual.tolist(), new_values
        )

    frozen = against(TRAINING, np.array(bins.counts))
    moved = frozen.status != OK
    if len(values) < policy.fewest_applications or (moved and others is not None and not others):
        return replace(frozen, status=INSUFFICIENT)
    if not (moved and others):
        return frozen
    verdicts = [frozen, *(against(name, bins.count(earlier)) for name, earlier in others.items())]
    return min(verdicts, key=lambda found: (SEVERITY.index(found.status), found.psi))


def _compare(
    expected: np.ndarray,
    actual: np.ndarray,
    policy: Monitoring,
    chance: float,
    design_effect: float,
    *,
    has_new: bool,
    derived: bool,
) -> tuple[str, str, float, float]:
    """The status, cause, PSI and threshold."""

    def shift(cause: str, before: np.ndarray, now: np.ndarray) -> tuple[str, str, float, float]:
        index, noise = psi(before, now), design_effect * noise_threshold(before, now, chance)
        passed = sum(index >= max(floor, noise) for floor in (policy.psi_warning, policy.psi_alert))
        return SEVERITY[passed], cause, index, max(policy.psi_alert, noise)

    found, filled = shift("shift", expected, actual), 1 - expected[MISSING] / expected.sum()
    if derived:
        # The finer tests below take rows as independent, and one shared neighbour can fill or blank many at once.
        return found
    if share_rose(expected, actual, MISSING, min(policy.share_rise, filled / 4), chance):
        return ALERT, "missing_values", *found[2:]
    if has_new and share_rose(expected, actual, NEW, policy.share_rise, chance):
        return ALERT, "new_category", *found[2:]
    # A large bin of missing values would dilute any move among the rest.
    enough = min(expected[:MISSING].sum(), actual[:MISSING].sum()) >= FEWEST_FILLED
    if filled < SPARSE and enough:
        among_filled = shift("filled_shift", expected[:MISSING], actual[:MISSING])
        return max(found, among_filled, key=lambda verdict: SEVERITY.index(verdict[0]))
    return found


def has_fallen(bins: Bins, values: np.ndarray) -> bool:
    """Whether the values lie in lower bins than training's did, on average."""
    before, now = np.array(bins.counts[:MISSING]), bins.count(values)[:MISSING]
    places = np.arange(len(now))
    return bool(now @ places * before.sum() < before @ places * now.sum())
