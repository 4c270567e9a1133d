"""Who each party's neighbours were at the start of a month, and what they add up to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from scipy import sparse

from spillover.features import names
from spillover.features.days import first_day
from spillover.features.figures import ratio
from spillover.features.graph.relation_figures import summed
from spillover.features.history.facts import ROLES, Facts, own
from spillover.features.history.history import History
from spillover.features.ragged import rank_in_run
from spillover.features.rows import WINDOW_MONTHS

# The most neighbours kept for one party and relation. Its figures still count them all.
CAP = 16


@dataclass(frozen=True)
class Relation:
    """Edges in order of party, then neighbour."""

    name: str
    party: np.ndarray
    neighbour: np.ndarray
    weight: np.ndarray
    # The neighbour's part of the party's total in this relation.
    share: np.ndarray
    # Figures such as the degree, by name, each with one value for each party.
    figures: dict[str, np.ndarray]
    # Totals over each owner's firms, by name and party. A link declared on a form adds them to the applicant.
    hubs: dict[str, np.ndarray] = field(default_factory=dict)
    # All the edges that recipe 1 has instead, for the parties where they can differ.
    first_recipe: "Relation | None" = None


class Network:
    def __init__(self, history: History) -> None:
        self.history = history
        # Consecutive snapshots share five of their six months.
        self._paid = lru_cache(2 * WINDOW_MONTHS)(history.payments)
        self._matrix = lru_cache(2 * WINDOW_MONTHS)(partial(_month_of_payments, self._paid, history.size))

    def relations(
        self, month: int, is_firm: np.ndarray, defaults: dict[str, np.ndarray]
    ) -> Iterator[Relation]:
        """`defaults` holds the party-level measures that are summed over each party's neighbours."""
        size = self.history.size
        if covered := self.history.months_of_payments(month):
            paid, lately = self.payments(month), self.payments(month, 2).real
            for name, matrix, axis in ((names.PAYEE, paid, 1), (names.PAYER, paid.T.tocsr(), 0)):
                pairs = matrix.tocoo()
                amount, count = pairs.data.real, pairs.data.imag
                relation = _relation(name, pairs.row, pairs.col, np.log1p(amount / count), amount, defaults)
                relation.figures["payments"] = np.bincount(pairs.row, count, size)
                relation.figures["last_two_months"] = ratio(lately.sum(axis=axis), relation.figures["volume"])
                # Months before the feed began are missing, not empty: a short history is scaled up to six months.
                for total in ("volume", "payments"):
                    relation.figures[total] = relation.figures[total] * (WINDOW_MONTHS / covered)
                relation.figures["last_two_months"] *= covered / min(covered, 2) * 2 / WINDOW_MONTHS
                yield relation
        links = self.links(month)
        for label, rows in links.groupby("relation", observed=True):
            source, target, weight = (rows[column].to_numpy() for column in ("party", "other", "weight"))
            for family, party, neighbour in (
                (names.LINK_OUT, source, target),
                (names.LINK_IN, target, source),
            ):
                # Links come in order of source, then target.
                at = np.argsort(party, kind="stable")
                edges = party[at], neighbour[at], np.log1p(weight[at]), weight[at]
                yield _relation(names.link(family, label), *edges, defaults)
        if len(links):
            yield _co_owned(links, is_firm, defaults, self.history.recipe)

    def payments(self, month: int, span: int = WINDOW_MONTHS) -> sparse.csr_array:
        """The sum of the `span` months before this one, as `_month_of_payments` gives each."""
        months = [
            self._matrix(earlier, min(self._paid(earlier).settled(), int(first_day(month))))
            for earlier in range(month - span, month)
        ]
        return sum(months[1:], months[0])

    def links(self, month: int) -> pd.DataFrame:
        """The links that held at the start of the month. A later row for the same link replaces an earlier."""
        start = first_day(month)
        facts = self.history.links.before(start)
        labels, relations = pd.factorize(facts.rows[own("relation")], sort=True)
        link = (facts["party"].astype(np.int64) * self.history.size + facts["other"]) * len(
            relations
        ) + labels
        held, weight = facts["end"] >= start, np.nan_to_num(facts[own("weight")].astype(float), nan=1.0)
        # Of a link's latest rows, one that still holds counts, and of those the heaviest.
        order = np.lexsort((weight, held, facts["day"], link))
        at = order[np.diff(link[order], append=-1) != 0]
        at = at[held[at] & (facts["party"][at] != facts["other"][at])]
        ends = {role: facts[role][at] for role in ROLES}
        return pd.DataFrame(
            ends | {"relation": pd.Categorical.from_codes(labels[at], relations), "weight": weight[at]}
        )


def _month_of_payments(paid: Callable[[int], Facts], size: int, month: int, seen: int) -> sparse.csr_array:
    """Payer by payee. The real part is the amount and the imaginary part the count, so one sum gives both."""
    rows = paid(month).between(first_day(month), first_day(month + 1), seen)
    amount = rows[own("amount")]
    keep = (amount > 0) & (rows["party"] != rows["other"])
    ends = (rows["party"][keep], rows["other"][keep])
    return sparse.csr_array((amount[keep] + 1j, ends), shape=(size, size))


def _relation(
    name: str,
    party: np.ndarray,
    neighbour: np.ndarray,
    weight: np.ndarray,
    amount: np.ndarray,
    defaults: dict[str, np.ndarray],
) -> Relation:
    size = len(defaults["defaulted"])
    share, figures = summed(party, amount, {measure: of[neighbour] for measure, of in defaults.items()}, size)
    keep = _largest(party, share, figures["degree"])
    return Relation(name, party[keep], neighbour[keep], weight[keep], share[keep], figures)


def _co_owned(
    links: pd.DataFrame, is_firm: np.ndarray, defaults: dict[str, np.ndarray], recipe: int
) -> Relation:
    """Parties with a common source, or a common target that is not a firm.

    Figures count paths, from each hub's totals, and edges go to only a few of a hub's members.
    So the cost is linear in the links, however many firms share one nominee.
    """
    size = len(is_firm)
    source, target = links["party"].to_numpy(np.int64), links["other"].to_numpy(np.int64)
    outside = ~is_firm[target]
    pairs = np.unique(np.concatenate([source * size + target, target[outside] * size + source[outside]]))
    hub, member = np.divmod(pairs, size)
    totals = {"members": np.bincount(hub, minlength=size)}
    totals |= {measure: np.bincount(hub, of[member], size) for measure, of in defaults.items()}
    others = totals["members"][hub] - 1
    hub, member, others = hub[others > 0], member[others > 0], others[others > 0]

    def over_others(measure: str) -> np.ndarray:
        return totals[measure][hub] - defaults[measure][member]

    hubs = np.bincount(member, minlength=size)
    figures = {
        "degree": np.bincount(member, others, size),
        "defaults": np.bincount(member, over_others("defaulted"), size),
        **{
            f"{measure}_share": ratio(np.bincount(member, over_others(measure) / others, size), hubs)
            for measure in defaults
        },
    }
    belongs = sparse.csr_array((1 / others / hubs[member], (member, hub)), shape=(size, size))

    def edges(shown: np.ndarray, parties: np.ndarray) -> Relation:
        """From these parties to the `shown` members of their hubs."""
        paths = belongs[parties] @ sparse.csr_array(
            (np.ones(len(shown)), (hub[shown], member[shown])), shape=(size, size)
        )
        paths.sort_indices()
        pairs = paths.tocoo()
        party, neighbour, share = (
            values[parties[pairs.row] != pairs.col] for values in (parties[pairs.row], pairs.col, pairs.data)
        )
        keep = _largest(party, share, np.bincount(party, minlength=size))
        return Relation(names.CO_OWNED, party[keep], neighbour[keep], np.ones(keep.sum()), share[keep], {})

    # Chosen by key: if a default changed which firms a model sees, it could lower a PD.
    by_key = np.flatnonzero(rank_in_run(hub) <= CAP)
    recency = defaults.get(names.as_learned("recently_defaulted"), defaults["recently_defaulted"])
    by_risk = np.lexsort((-recency[member], hub))[by_key]
    found = edges(by_key if recipe > 1 else by_risk, np.arange(size))
    if recipe > 1 and len(differing := hub[np.setdiff1d(by_risk, by_key)]):
        first = edges(by_risk, np.unique(member[np.isin(hub, differing)]))
        found = replace(found, first_recipe=replace(first, name=names.as_learned(names.CO_OWNED)))
    return replace(found, figures=figures, hubs=totals | {"joined": hubs})


def _largest(party: np.ndarray, share: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """Marks each party's `CAP` largest shares. Ties go to the lower key."""
    keep = degree[party] <= CAP
    crowded = np.flatnonzero(~keep)
    crowded = crowded[np.lexsort((-share[crowded].astype(np.float32), party[crowded]))]
    keep[crowded[rank_in_run(party[crowded]) < CAP]] = True
    return keep
