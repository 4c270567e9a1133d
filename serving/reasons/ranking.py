"""Why a PD is as high as it is: the topics that raise it most. Both audiences are told of the same ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from spillover.features.dataset.examples import Examples, Neighbours
from spillover.features.ragged import Ragged
from spillover.models.bundle import Bundle
from spillover.serving.reasons.findings import IN_DEFAULT, Finding, Findings
from spillover.serving.reasons.phrases import Way
from spillover.serving.reasons.topics import Topic, Topics
from spillover.serving.reasons.wording import Labels

MOST_REASONS = 4
# How many topics are tried by undoing them. Some turn out to change nothing.
CANDIDATES = 6
# In log-odds. Less moves a PD by under a hundredth of itself.
LEAST_IMPACT = 0.01
LEAST_FALL = 1e-3
# Below this many rows, a second call of the model costs more than the copies that it would save.
STAGED_ROWS = 64

Value = float | str | None


class Cause(NamedTuple):
    finding: Finding
    # The topic's attribution, in log-odds of the PD.
    impact: float
    value: Value = None
    topic: int = -1
    # The place of the topic's largest factor.
    lead: int = -1


class Ranking:
    def __init__(self, bundle: Bundle, labels: Labels) -> None:
        self.bundle, self.labels, self.spec = bundle, labels, bundle.spec
        spec = self.spec
        self.topics = Topics(spec)
        self._read = np.isin(spec.factors, list(bundle.model.inputs))
        self._numbers = np.array([bundle.typical[name] for name in spec.columns], np.float32)
        self._categories = np.array([bundle.typical[column.name] for column in spec.categories], object)
        # Where categories, families and groups begin among the factors.
        self._starts = np.cumsum([len(spec.columns), len(spec.categories), len(spec.families)])
        self.findings = Findings(bundle, labels, self.topics)
        own = [*spec.numbers, *spec.categories]
        self._group_of = {len(Topic) + own.index(c): spec.categories.index(c) for c in spec.groups}

    def __call__(
        self, examples: Examples, declared: Ragged | None = None
    ) -> tuple[np.ndarray, list[list[Cause]]]:
        """Each application's logit, and its causes. One call of the model gives the first and checks the second."""
        count, scored = len(examples), self.bundle.as_scored(examples)
        moves = np.multiply(self.bundle.plain_attributions(scored), self._read, order="C")
        # A copy that leaves out a declared party has links that are not the applicant's.
        trimmed = scored.edges.lengths < examples.edges.lengths
        if scored is not examples:
            # A reason says that a value is missing, and not that its stand-in is high.
            table = np.where(np.isnan(examples.table), np.nan, scored.table)
            examples = replace(scored, table=table, categories=examples.categories)
        missing, unusual = self.compare(examples)
        topics = self.topics.of(examples, missing, declared)
        slots = topics + self.topics.count * np.arange(count)[:, None]
        totals = np.bincount(slots.ravel(), moves.ravel(), count * self.topics.count).reshape(count, -1)
        leads = _largest(slots, moves, unusual & (moves > 0), totals.size).reshape(totals.shape)
        totals[leads < 0] = 0
        ranked = np.argsort(-totals, axis=1, kind="stable")[:, :CANDIDATES]
        rows, rank = np.nonzero(np.take_along_axis(totals, ranked, axis=1) >= LEAST_IMPACT)
        tried = ranked[rows, rank]
        within, leads = topics.astype(np.int32)[rows] == tried.astype(np.int32)[:, None], leads[rows, tried]

        # The later candidates matter only where an earlier one fails.
        first = np.flatnonzero((rank < MOST_REASONS) | (count < STAGED_ROWS))
        undone = np.concatenate([np.zeros_like(missing), within[first]])
        logits = self._logits(scored, np.append(np.arange(count), rows[first]), undone)
        real, waiting = np.zeros(len(rows), bool), np.ones(len(rows), bool)
        real[first], waiting[first] = logits[rows[first]] - logits[count:] >= LEAST_FALL, False
        if len(later := np.flatnonzero(waiting & (np.bincount(rows, real, count) < MOST_REASONS)[rows])):
            real[later] = logits[rows[later]] - self._logits(scored, rows[later], within[later]) >= LEAST_FALL
        impacts = totals[rows, tried].round(4)
        tried = np.where(
            trimmed[rows] & np.isin(tried, (Topic.CONNECTIONS, Topic.NO_LINKS)), Topic.DECLARED, tried
        )
        found: list[list[Cause]] = [[] for _ in range(count)]
        for row, *cause in zip(*(of[real].tolist() for of in (rows, tried, leads, impacts)), strict=True):
            if len(found[row]) < MOST_REASONS:
                found[row].append(self._cause(examples, row, *cause))
        for row in np.flatnonzero(examples.in_default).tolist():
            # A PD of 1 has no log-odds, so this is the way from the model's own PD to the highest it can give.
            own, highest = logit(self.bundle.calibration.pds(np.array([logits[row], np.inf])))
            found[row] = [Cause(IN_DEFAULT, round(max(float(highest - own), LEAST_IMPACT), 4))]
        return logits[:count], found

    def compare(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """Rows x factors: which values are missing, and which differ from the typical application's."""
        blank = np.isnan(examples.table)
        direct = np.zeros((len(examples), len(self.spec.factors) - self._starts[1]), bool)
        missing = [blank, np.equal(examples.categories, np.array(None)), direct]
        differs = (examples.table != self._numbers) & ~(blank & np.isnan(self._numbers))
        unusual = [differs, examples.categories != self._categories, ~direct]
        return np.concatenate(missing, axis=1), np.concatenate(unusual, axis=1)

    def undo(self, examples: Examples, factors: np.ndarray) -> Examples:
        """The examples with the marked factors (rows x factors) made typical."""
        numbers, categories, families, groups = np.split(factors, self._starts, axis=1)
        around, edges = examples.neighbours, examples.edges.cells.copy()
        # Networks read a neighbour or a group of which nothing is known as the average one.
        gone = families[examples.edges.owners, self.spec.relation_families[edges["relation"]]]
        used, node = np.unique(np.where(gone, -1, edges["node"]), return_inverse=True)
        edges["node"] = node
        known = used >= 0
        profiles = np.full((len(used), around.profiles.shape[1]), np.nan, np.float32)
        profiles[known] = around.profiles[used[known]]
        events = (factors & (self.topics.usual == Topic.EVENTS)).any(axis=1, keepdims=True)
        return replace(
            examples,
            table=np.where(numbers, self._numbers, examples.table),
            categories=np.where(categories, self._categories, examples.categories),
            periods=examples.periods * ~events[:, :, None],
            members=np.where(groups[:, :, None], np.nan, examples.members),
            edges=Ragged(examples.edges.starts, edges),
            neighbours=Neighbours(
                np.full(len(used), None), profiles, around.recent.take(used), around.records
            ),
        )

    def _logits(self, scored: Examples, rows: np.ndarray, undone: np.ndarray) -> np.ndarray:
        return self.bundle.plain_logits(self.undo(scored.take(rows), undone))

    def _cause(self, examples: Examples, row: int, topic: int, lead: int, impact: float) -> Cause:
        way: Way = "high"
        value: Value = None
        if lead < (width := len(self._numbers)):
            number = examples.table[row, lead]
            if number != number:
                way = "missing"
            else:
                # A stored 0.1 is given as 0.1, and not as the double nearest to its single precision.
                value = float(str(number))
                way = "high" if not number < self._numbers[lead] else "low" if value else "none"
        elif lead - width < len(self._categories):
            value = examples.categories[row, lead - width]
            way = "missing" if value is None else "high"
        if topic in self._group_of:
            value = examples.categories[row, self._group_of[topic]]
        finding = self.findings.of(topic, lead, way, value is not None)
        return Cause(finding, impact, value if finding.valued else None, topic, lead)


def _largest(slots: np.ndarray, moves: np.ndarray, marked: np.ndarray, size: int) -> np.ndarray:
    """Of each slot's marked factors, the first with the largest move, or -1. The arguments are rows x factors."""
    at, largest, factors = np.flatnonzero(marked), np.zeros(size), np.full(size, marked.shape[1])
    slot, move = slots.take(at), moves.take(at)
    np.maximum.at(largest, slot, move)
    is_largest = move == largest[slot]
    np.minimum.at(factors, slot[is_largest], at[is_largest] % marked.shape[1])
    return np.where(largest > 0, factors, -1)
