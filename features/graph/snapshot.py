"""One month's snapshot: what was known of every party and group before its first day."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spillover.features import names
from spillover.features.accounts.cash_flows import cash_figures
from spillover.features.accounts.tape import tape_figures
from spillover.features.days import NEVER, first_day, month_of
from spillover.features.figures import Figure, sparse_figures
from spillover.features.graph.decay import Decayed, differences, split_off_learned
from spillover.features.graph.groups import Groups, groups
from spillover.features.graph.network import Network
from spillover.features.history.history import History
from spillover.features.keys import name_key
from spillover.features.ragged import Ragged, cells
from spillover.features.rows import EDGE, FIGURE, POINTER, WINDOW_MONTHS, Nodes, as_float32


@dataclass(frozen=True)
class Snapshot:
    keys: np.ndarray
    nodes: Nodes
    # How many parties have each figure.
    counts: dict[str, int]


def take_snapshot(network: Network, month: int) -> Snapshot:
    history = network.history
    start, size = first_day(month), history.size
    happened, learned = Decayed.both(history, month)
    defaulted = (happened.last_default > -NEVER).astype(float)
    measures = {"defaulted": defaulted, "recently_defaulted": happened.recency}
    if learned:
        measures[names.as_learned("recently_defaulted")] = learned.recency

    pointers = _pointers(history, month)
    is_firm = history.firms(month)
    relations = list(network.relations(month, is_firm, measures))
    last_year = history.records["applications"].between(first_day(month - 12), start)
    dense = {
        names.IS_FIRM: is_firm,
        names.DEFAULTED: defaulted,
        names.DEFAULT_RECENCY: happened.recency,
        names.APPLICATIONS: np.bincount(last_year["party"], minlength=size),
        names.DEGREE: sum(
            (r.figures["degree"] for r in relations if r.name != names.CO_OWNED), np.zeros(size)
        ),
    } | {names.network(measure, r.name): values for r in relations for measure, values in r.figures.items()}
    dense |= {names.hub(measure): values for r in relations for measure, values in r.hubs.items()}
    as_learned = split_off_learned(dense, happened, learned) if learned else []
    figures = [
        *sparse_figures(dense),
        *happened.events,
        *tape_figures(history, month),
        *cash_figures(history, month),
    ]
    relations += [r.first_recipe for r in relations if r.first_recipe]
    edges = [
        cells(
            EDGE,
            neighbour=history.keys[r.neighbour],
            relation=name_key(r.name),
            weight=r.weight,
            share=r.share,
        )
        for r in relations
    ]
    everyone = Nodes(
        history.ids.to_numpy(object),
        _packed(figures + as_learned, size),
        _by_owner([r.party for r in relations], edges, EDGE, size),
        pointers,
    )
    stored = np.flatnonzero(history.named & (everyone.figures.lengths > 0))
    keys, nodes = [history.keys[stored]], [everyone.take(stored)]
    for group_keys, group_nodes in _groups(history, month, happened, learned):
        keys.append(group_keys)
        nodes.append(group_nodes)
    counts = {name: int(history.named[parties].sum()) for name, parties, _ in figures}
    return Snapshot(np.concatenate(keys), Nodes.concat(nodes), {name: n for name, n in counts.items() if n})


def _groups(
    history: History, month: int, happened: Decayed, learned: Decayed | None
) -> Iterator[tuple[np.ndarray, Nodes]]:
    """The keys and rows of each group column's groups."""

    def by(decayed: Decayed) -> list[Groups]:
        lately = (decayed.last_default >= first_day(month - 12)).astype(float)
        return list(groups(history, month, lately, decayed.event_figure(names.EVENTS)))

    found = by(happened)
    for group, other in zip(found, by(learned) if learned else found, strict=True):
        as_learned = differences(
            group.figures, {name: other.figures[name] for name in names.FIRST_GROUP_FIGURES}
        )
        figures, blank = (
            _packed([*sparse_figures(group.figures), *as_learned], len(group.keys)),
            Nodes.blank(len(group.keys)),
        )
        yield group.keys, Nodes(group.ids, figures, blank.edges, blank.pointers)


def recent_records(history: History, table: str, month: int) -> tuple[np.ndarray, np.ndarray]:
    """The records to which the month's snapshot points, as rows in order, and which are their party's latest.

    They are each party's last of each of the six months before, and its latest of any age.
    """
    facts = history.records[table].before(first_day(month))
    party, days = facts["party"], facts["day"]
    latest = np.full(history.size, -1)
    latest[party] = np.arange(len(party))
    chosen = np.zeros(len(party), bool)
    chosen[latest[latest >= 0]] = True
    bounds = np.searchsorted(days, first_day(np.arange(month - WINDOW_MONTHS, month + 1)))
    for low, high in pairwise(bounds):
        chosen[high - 1 - np.unique(party[low:high][::-1], return_index=True)[1]] = True
    rows = np.flatnonzero(chosen & history.named[party])
    return rows, latest[party[rows]] == rows


def _pointers(history: History, month: int) -> Ragged:
    owners, pointers = [], []
    for table, name in enumerate(history.schema.record_tables):
        facts, (rows, latest) = (
            history.records[name].before(first_day(month)),
            recent_records(history, name, month),
        )
        owners.append(facts["party"][rows])
        months = month - month_of(facts["day"][rows])
        pointers.append(cells(POINTER, record=facts["key"][rows], table=table, latest=latest, months=months))
    return _by_owner(owners, pointers, POINTER, history.size)


def _packed(figures: Iterable[Figure], size: int) -> Ragged:
    figures = list(figures)
    packed = [cells(FIGURE, value=as_float32(values), name=name_key(name)) for name, _, values in figures]
    return _by_owner([owners for _, owners, _ in figures], packed, FIGURE, size)


def _by_owner(owners: list[np.ndarray], parts: list[np.ndarray], dtype: np.dtype, size: int) -> Ragged:
    return Ragged.grouped(
        np.concatenate([np.empty(0, np.int32), *owners]), np.concatenate([np.empty(0, dtype), *parts]), size
    )
