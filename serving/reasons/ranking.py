"""Why a PD is as high as it is: the topics that raise it most, in words for a letter."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from spillover.features import names
from spillover.features.dataset.examples import Examples, Neighbours
from spillover.features.ragged import Ragged
from spillover.models.bundle import Bundle
from spillover.serving.reasons.phrases import DIRECTIONS, Direction, Way, phrase
from spillover.serving.reasons.topics import STANDING, Topic, Topics, family_in
from spillover.serving.reasons.wording import PARTIES, Labels, describe, label, record_of

MOST_REASONS = 4
# How many topics are tried by undoing them. Some turn out to change nothing.
CANDIDATES = 6
# In log-odds. Less moves a PD by under a hundredth of itself.
LEAST_IMPACT = 0.01
LEAST_FALL = 1e-3

ABOUT_OTHERS = {
    Topic.CUSTOMERS: "weak finances among the firm's main customers",
    Topic.SUPPLIERS: "weak finances among the firm's main suppliers",
    Topic.RELATED: "weak finances among companies related to the firm",
    Topic.LINKED: "weak finances among the parties linked to the firm",
}
ABSENT = {
    Topic.NO_LINKS: "no business connections on record",
    Topic.NO_STATEMENT: "no statement of the firm's figures on file",
}
IN_DEFAULT = "in_default", "The firm is in default"
DECLARED: dict[int, tuple[str, Direction]] = {
    Topic.DECLARED: (
        "higher risk associated with the owners or other parties declared on the application",
        "high",
    ),
    Topic.STRANGERS: ("no record of the owners or other parties declared on the application", "missing"),
}


class Reason(NamedTuple):
    feature: str
    text: str
    direction: Direction
    # The topic's attribution, in log-odds of the PD.
    impact: float


class Reasons:
    def __init__(self, bundle: Bundle, labels: Labels) -> None:
        self.bundle, self.labels, self.spec = bundle, labels, bundle.spec
        spec = self.spec
        self.topics = Topics(spec)
        self._read = np.isin(spec.factors, list(bundle.model.inputs))
        self._numbers = np.array([bundle.typical[name] for name in spec.columns], np.float32)
        self._categories = np.array([bundle.typical[column.name] for column in spec.categories], object)
        # Where categories, families and groups begin among the factors.
        self._starts = np.cumsum([len(spec.columns), len(spec.categories), len(spec.families)])
        self._yes_no = {
            column.name for column in spec.numbers if column.column in bundle.schema.of(column.table).yes_no
        }
        self._words = lru_cache(10_000)(self._words)  # type: ignore[method-assign]

    def __call__(
        self, examples: Examples, declared: Ragged | None = None
    ) -> tuple[np.ndarray, list[list[Reason]]]:
        """Each application's logit, and its reasons. One call of the model gives the first and checks the second."""
        count, scored = len(examples), self.bundle.as_scored(examples)
        moves = self.bundle.plain_attributions(scored) * self._read
        if scored is not examples:
            # A reason says that a value is missing, and not that its stand-in is high.
            table = np.where(np.isnan(examples.table), np.nan, scored.table)
            examples = replace(scored, table=table, categories=examples.categories)
        missing, unusual = self.compare(examples)
        topics = self.topics.of(examples, missing, declared)
        slots = topics + self.topics.count * np.arange(count)[:, None]
        totals = np.bincount(slots.ravel(), moves.ravel(), count * self.topics.count).reshape(count, -1)
        raising = unusual & (moves > 0)
        totals[np.bincount(slots[raising], minlength=totals.size).reshape(count, -1) == 0] = 0
        ranked = np.argsort(-totals, axis=1, kind="stable")[:, :CANDIDATES]
        rows, rank = np.nonzero(np.take_along_axis(totals, ranked, axis=1) >= LEAST_IMPACT)
        tried = ranked[rows, rank]
        within = topics[rows] == tried[:, None]
        leads = np.where(within & raising[rows], moves[rows], 0).argmax(axis=1)

        undone = np.concatenate([np.zeros_like(missing), within])
        logits = self.bundle.plain_logits(self.undo(scored.take(np.append(np.arange(count), rows)), undone))
        real = logits[rows] - logits[count:] >= LEAST_FALL
        found: list[list[Reason]] = [[] for _ in range(count)]
        for row, topic, lead in np.stack([rows, tried, leads], axis=1)[real].tolist():
            if len(found[row]) < MOST_REASONS:
                words = self._words(topic, lead, *self._way(examples, row, lead))
                found[row].append(Reason(*words, round(float(totals[row, topic]), 4)))
        for row in np.flatnonzero(examples.in_default).tolist():
            # A PD of 1 has no log-odds, so this is the way from the model's own PD to the highest it can give.
            own, highest = logit(self.bundle.calibration.pds(np.array([logits[row], np.inf])))
            found[row] = [Reason(*IN_DEFAULT, "high", round(max(float(highest - own), LEAST_IMPACT), 4))]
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

    def _way(self, examples: Examples, row: int, factor: int) -> tuple[Way, str | None]:
        """How the factor differs from the typical application's, and its value if it is a category."""
        if factor >= self._starts[1]:
            return "high", None
        if factor >= self._starts[0]:
            category = examples.categories[row, factor - self._starts[0]]
            return "missing" if category is None else "high", category
        value, usual = examples.table.item(row, factor), self._numbers.item(factor)
        if value != value:
            return "missing", None
        if value < usual:
            return "low" if value else "none", None
        return "high" if usual else "some", None

    def _words(self, topic: int, lead: int, way: Way, value: str | None) -> tuple[str, str, Direction]:
        feature, text, direction = self._phrase(topic, self.spec.factors[lead], way, value)
        return feature, text[:1].upper() + text[1:], direction

    def _phrase(self, topic: int, factor: str, way: Way, value: str | None) -> tuple[str, str, Direction]:
        direction = DIRECTIONS[way]
        # Not even the feature's name may say what is wrong with another firm.
        if topic == Topic.NETWORK:
            return (
                names.NEIGHBOURS.rstrip("."),
                "higher risk in the firm's business network as a whole",
                "high",
            )
        if topic in DECLARED:
            return "links", *DECLARED[topic]
        if topic in ABOUT_OTHERS:
            return names.neighbours(family_in(factor)), ABOUT_OTHERS[Topic(topic)], "high"
        if topic == Topic.NO_STATEMENT and "firms" not in (
            feeds := self.topics.feeds_of(self.spec.places[factor])
        ):
            return (
                factor,
                f"no {' or '.join(record_of(feed, self.labels) for feed in feeds)} on file",
                "missing",
            )
        if topic in ABSENT:
            return factor, ABSENT[Topic(topic)], "missing"
        if self.topics.usual[self.spec.places[factor]] in STANDING.values():
            return (
                names.neighbours(family_in(factor)),
                f"no {PARTIES[family_in(factor)]} on record",
                "missing",
            )
        for column in self.spec.groups:
            # A group may be small, so its defaults are not named either.
            if direction == "high" and factor in (
                names.group(column.name, f) for f in ("default_rate", "excess_defaults", None)
            ):
                words = f"higher risk among firms with the same {label(column, self.labels)}"
                return names.group(column.name), words, "high"
        if value is not None:
            return factor, f"{describe(factor, self.spec, self.labels)}: {value}", "value"
        return factor, phrase(factor, way, self.spec, self.labels, yes_no=factor in self._yes_no), direction
