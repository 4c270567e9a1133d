"""What an analyst is told: every cause as it is, with the parties behind it by name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.ragged import Ragged
from spillover.models.explain import edge_effects
from spillover.serving.reasons.applicant import Disclosure
from spillover.serving.reasons.catalogue import BUILT_IN
from spillover.serving.reasons.phrases import Direction, sentence
from spillover.serving.reasons.ranking import LEAST_FALL, Cause, Ranking
from spillover.serving.reasons.topics import Topic
from spillover.serving.reasons.wording import describe

MOST_IN_TEXT = 3
ABOUT_PARTIES = frozenset((*range(Topic.SALES), Topic.DECLARED))
ROLES = {names.PAYER: "customer", names.PAYEE: "supplier", names.CO_OWNED: "related company"}


class Party(TypedDict):
    id: str
    relation: str
    share: float
    defaulted: bool
    # How far the log-odds would fall if it were a typical party.
    effect: float


class AnalystReason(NamedTuple):
    feature: str
    text: str
    direction: Direction
    impact: float
    code: str
    value: float | str | None
    usual: float | str | None
    # What the applicant gets for this cause.
    applicant_code: str
    parties: list[Party]


def for_analyst(
    ranking: Ranking,
    disclosure: Disclosure,
    examples: Examples,
    causes: Sequence[Sequence[Cause]],
    declared: Ragged | None = None,
) -> list[list[AnalystReason]]:
    rows = np.flatnonzero([any(cause.topic in ABOUT_PARTIES for cause in of_row) for of_row in causes])
    parties = _parties(ranking, examples, rows, declared) if len(rows) else {}

    def worded(row: int, cause: Cause) -> AnalystReason:
        reason, named = disclosure.specific(cause), parties.get((row, cause.topic), [])
        text = reason.text
        if named:
            more = f", and {len(named) - MOST_IN_TEXT} more" * (len(named) > MOST_IN_TEXT)
            text = f"Risk from {', '.join(map(_in_words, named[:MOST_IN_TEXT]))}{more}"
        elif detail := _detail(ranking, examples, row, cause):
            text += f"; {detail}"
        told = reason.code if disclosure.is_shown(cause) else cause.finding.general
        return AnalystReason(*reason._replace(text=text), told, named)

    return [[worded(row, cause) for cause in of_row] for row, of_row in enumerate(causes)]


def _parties(
    ranking: Ranking, examples: Examples, rows: np.ndarray, declared: Ragged | None
) -> dict[tuple[int, int], list[Party]]:
    """By row and topic, the parties that raise the PD, the most first."""
    spec, scored = ranking.spec, ranking.bundle.as_scored(examples.take(rows))
    topics = ranking.topics.of(scored, ranking.compare(scored)[0], declared and declared.take(rows))
    edges, owners, effects = scored.edges.cells, scored.edges.owners, edge_effects(ranking.bundle, scored)
    families = np.array([spec.places[names.neighbours(family)] for family in spec.families], int)
    of_edge = topics[owners, families[spec.relation_families[edges["relation"]]]]
    failed = np.zeros(len(edges), bool)
    if names.DEFAULTED in spec.profile:
        failed = scored.neighbours.profiles[edges["node"], spec.profile.index(names.DEFAULTED)] > 0
    found: dict[tuple[int, int], list[Party]] = {}
    for at in np.argsort(-effects.round(4), kind="stable")[: (effects >= LEAST_FALL).sum()].tolist():
        if (party := scored.neighbours.ids[edges["node"][at]]) is not None:
            found.setdefault((int(rows[owners[at]]), int(of_edge[at])), []).append(
                Party(
                    id=party,
                    relation=spec.relations[edges["relation"][at]],
                    share=round(float(edges["share"][at]), 4),
                    defaulted=bool(failed[at]),
                    effect=round(float(effects[at]), 4),
                )
            )
    return found


def _in_words(party: Party) -> str:
    family, _, link = party["relation"].partition(":")
    role = ROLES.get(family) or f"{link} link {'to' if family == names.LINK_IN else 'from'} the firm"
    share = f", {party['share']:.0%} of payments" * (family in (names.PAYER, names.PAYEE))
    return f"{party['id']} ({role}{share}{', has defaulted' * party['defaulted']})"


def _detail(ranking: Ranking, examples: Examples, row: int, cause: Cause) -> str:
    """The largest factor of a group, or of parties of which none stands out."""
    spec = ranking.spec
    factor = spec.factors[cause.lead]
    if cause.lead < 0 or not (cause.topic in ABOUT_PARTIES or factor.startswith(names.GROUP)):
        return ""
    words = f"mostly {describe(factor, spec, ranking.labels)}"
    # Neighbours' means are on the asinh scale.
    if spec.roles.get(factor) != "network" or np.isnan(value := examples.table.item(row, cause.lead)):
        return words
    template = sentence(f" {words}") + " ({value}, usually {usual})"
    return BUILT_IN.filled(template, None, value, ranking.bundle.typical[factor]).strip()
