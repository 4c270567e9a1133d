"""Links declared on an application's form, added to the applicant's row as if the snapshot had held them."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spillover.features import names
from spillover.features.graph.relation_figures import joined, summed
from spillover.features.history.aliases import Aliases
from spillover.features.keys import name_key
from spillover.features.ragged import Ragged, cells
from spillover.features.rows import EDGE, FIGURE, FeatureSource, Nodes

# A declared link as its applicant sees it, with the weight that the form gave.
SEEN = np.dtype([*((name, EDGE[name]) for name in ("neighbour", "relation", "weight")), ("inward", "?")])
# Each measure of default, and the figure of a party that it sums.
MEASURES = {"defaulted": names.DEFAULTED, "recently_defaulted": names.DEFAULT_RECENCY}
# Every subset of this many failed parties is omitted in turn. Any more are only omitted all together.
MOST_OMITTED = 5


def seen_by_applicant(declared: Ragged, firms: np.ndarray, days: np.ndarray, aliases: Aliases) -> Ragged:
    """The links that touch the applicant and held on its day, as cells of `SEEN`."""
    links, firm, day = declared.cells, firms[declared.owners], days[declared.owners]
    source, target = aliases.resolve(links["source"], day), aliases.resolve(links["target"], day)
    inward = target == firm
    edges = cells(
        SEEN,
        neighbour=np.where(inward, source, target),
        relation=np.where(inward, links["inward"], links["outward"]),
        weight=links["weight"],
        inward=inward,
    )
    held = (inward != (source == firm)) & (links["day"] <= day) & (links["end"] >= day)
    return Ragged(declared.starts, edges).where(held)


def with_declared(
    applicants: Nodes,
    declared: Ragged,
    firms: np.ndarray,
    months: np.ndarray,
    source: FeatureSource,
    relations: list[str],
    recipe: int,
) -> tuple[Nodes, np.ndarray]:
    """The applicants' rows, then one for each way to omit failed parties, and the applicant of each of those.

    `declared` comes from `seen_by_applicant`. A link that the snapshot has already is not counted twice.
    """
    order = np.argsort(-declared.cells["weight"], kind="stable")
    tags = edge_tags(declared.owners, declared.cells["neighbour"], declared.cells["relation"])
    fresh = np.zeros(len(tags), bool)
    fresh[order[np.unique(tags[order], return_index=True)[1]]] = True
    stored = applicants.edges
    declared = declared.where(
        fresh & ~np.isin(tags, edge_tags(stored.owners, stored.cells["neighbour"], stored.cells["relation"]))
    )
    omitters = np.empty(0, int)
    if not len(declared.cells):
        return applicants, omitters
    others = source.nodes(declared.cells["neighbour"], months[declared.owners])
    chosen = Ragged(declared.starts, np.arange(len(declared.cells)))
    if recipe > 1:
        # Anyone can name a party of which the book knows nothing, so such a link must not move a PD.
        chosen = chosen.where(~pd.isna(others.ids))
        failed = _figure(others, names.DEFAULTED) + _figure(others, names.hub("defaulted")) > 0
        omitters, fewer = _omissions(chosen, declared.cells["neighbour"], failed)
        chosen = Ragged.concat([chosen, fewer])
    if not len(chosen.cells):
        return applicants, omitters
    rows = np.append(np.arange(len(firms)), omitters)
    row, links, others = chosen.owners, declared.cells[chosen.cells], others.take(chosen.cells)
    rows_so_far = _ApplicantRows(applicants.take(rows))
    rows_so_far.figure(names.DEGREE, rows_so_far.before(names.DEGREE) + rows_so_far.total(row, 1))
    for relation in relations:
        mine = np.flatnonzero(links["relation"] == name_key(relation))
        if len(mine):
            _add_links(rows_so_far, relation, row[mine], links[mine], others.take(mine))
    _add_co_owned(rows_so_far, row, links, others, firms[rows], relations)
    return rows_so_far.nodes(), omitters


def _omissions(chosen: Ragged, parties: np.ndarray, failed: np.ndarray) -> tuple[np.ndarray, Ragged]:
    """For each way to omit failed parties, the applicant and its remaining links. `chosen` holds links' numbers."""
    omitters, remaining = [], []
    for row in np.unique(chosen.owners[failed[chosen.cells]]).tolist():
        links = chosen.cells[chosen.starts[row] : chosen.starts[row + 1]]
        every = np.unique(parties[links[failed[links]]]).tolist()
        sets = {some for size in range(MOST_OMITTED) for some in combinations(every[:MOST_OMITTED], size + 1)}
        for omitted in sorted(sets | {tuple(every)}):
            omitters.append(row)
            remaining.append(links[~np.isin(parties[links], omitted)])
    cells = np.concatenate([chosen.cells[:0], *remaining])
    return np.array(omitters, int), Ragged.of_lengths([len(links) for links in remaining], cells)


class _ApplicantRows:
    """Applicants' rows while figures and edges are added to them."""

    def __init__(self, applicants: Nodes) -> None:
        self.applicants, self.count = applicants, len(applicants.ids)
        self.figures = [(applicants.figures.owners, applicants.figures.cells)]
        self.edges = [(applicants.edges.owners, applicants.edges.cells.copy())]

    def before(self, name: str) -> np.ndarray:
        return _figure(self.applicants, name)

    def total(self, row: np.ndarray, values: Any) -> np.ndarray:
        return np.bincount(row, np.broadcast_to(values, len(row)), self.count)

    def figure(self, name: str, values: np.ndarray) -> None:
        """Set a figure for every applicant. It is appended, since a reader takes the last value under a name."""
        rows = np.flatnonzero(values != self.before(name))
        self.figures.append((rows, cells(FIGURE, value=values[rows], name=name_key(name))))

    def extend(self, relation: str, shrink: np.ndarray, row: np.ndarray, **edges: Any) -> None:
        """Add edges, after shrinking the shares of the relation's stored ones to make room."""
        owners, stored = self.edges[0]
        mine = stored["relation"] == name_key(relation)
        stored["share"][mine] *= shrink[owners[mine]]
        self.edges.append((row, cells(EDGE, **edges, relation=name_key(relation))))

    def nodes(self) -> Nodes:
        owners, figures = map(np.concatenate, zip(*self.figures, strict=True))
        row, edges = map(np.concatenate, zip(*self.edges, strict=True))
        # A firm that two owners lead to is one neighbour.
        _, first, same = np.unique(
            edge_tags(row, edges["neighbour"], edges["relation"]), return_index=True, return_inverse=True
        )
        edges["share"][first] = np.bincount(same, edges["share"])
        first = first[np.lexsort((edges["neighbour"][first], edges["relation"][first]))]
        parts = (
            Ragged.grouped(owners, figures, self.count),
            Ragged.grouped(row[first], edges[first], self.count),
        )
        return Nodes(self.applicants.ids, *parts, self.applicants.pointers)


def _add_links(
    rows_so_far: _ApplicantRows, relation: str, row: np.ndarray, links: np.ndarray, others: Nodes
) -> None:
    defaults = {measure: _figure(others, name) for measure, name in MEASURES.items()}
    share, added = summed(row, links["weight"], defaults, rows_so_far.count)
    stored = {measure: rows_so_far.before(names.network(measure, relation)) for measure in added}
    shrink, part, figures = joined(stored, added)
    for measure, values in figures.items():
        rows_so_far.figure(names.network(measure, relation), values)
    edges = {"neighbour": links["neighbour"], "weight": np.log1p(links["weight"]), "share": share * part[row]}
    rows_so_far.extend(relation, shrink, row, **edges)


def _add_co_owned(
    rows_so_far: _ApplicantRows,
    row: np.ndarray,
    links: np.ndarray,
    hubs: Nodes,
    firms: np.ndarray,
    relations: list[str],
) -> None:
    """Make the applicant co-owned with the other firms of each owner that it declares.

    An owner, or hub, is a link's source, or a link's target that is not a firm.
    """
    outside = _figure(hubs, names.IS_FIRM) == 0
    keys = {
        family: [name_key(r) for r in relations if names.family_of(r) == family] for family in names.FAMILIES
    }
    relation = hubs.edges.cells["relation"]
    members = hubs.edges.where(
        np.isin(relation, keys[names.LINK_OUT])
        | (np.isin(relation, keys[names.LINK_IN]) & outside[hubs.edges.owners])
    )
    size = _figure(hubs, names.hub("members"))
    joins = (links["inward"] | outside) & (size > 0)
    joins[members.owners[members.cells["neighbour"] == firms[row[members.owners]]]] = False
    at = np.flatnonzero(joins)
    at = at[np.unique(edge_tags(row[at], links["neighbour"][at], 0), return_index=True)[1]]
    row, size, hubs, members = row[at], size[at], hubs.take(at), members.take(at)

    def before(measure: str) -> np.ndarray:
        return rows_so_far.before(names.network(measure, names.CO_OWNED))

    owners = (rows_so_far.before(names.hub("joined")) + rows_so_far.total(row, 1)).clip(1)
    shrink = rows_so_far.before(names.hub("joined")) / owners
    figures = {
        "degree": before("degree") + rows_so_far.total(row, size),
        "defaults": before("defaults") + rows_so_far.total(row, _figure(hubs, names.hub("defaulted"))),
    } | {
        f"{measure}_share": before(f"{measure}_share") * shrink
        + rows_so_far.total(row, _figure(hubs, names.hub(measure)) / size) / owners
        for measure in MEASURES
    }
    for measure, values in figures.items():
        rows_so_far.figure(names.network(measure, names.CO_OWNED), values)
    once = np.unique(edge_tags(members.owners, members.cells["neighbour"], 0), return_index=True)[1]
    hub, neighbour = members.owners[once], members.cells["neighbour"][once]
    rows_so_far.extend(
        names.CO_OWNED,
        shrink,
        row[hub],
        neighbour=neighbour,
        weight=1,
        share=1 / size[hub] / owners[row[hub]],
    )


def _figure(nodes: Nodes, name: str) -> np.ndarray:
    found = nodes.figures.where(nodes.figures.cells["name"] == name_key(name))
    return np.bincount(found.owners, found.cells["value"], len(found))


def edge_tags(row: np.ndarray, neighbour: np.ndarray, relation: Any) -> np.ndarray:
    """One integer for each edge. Keys are hashes already, so a plain mix keeps edges apart."""
    return neighbour + (row.astype(np.int64) << 32) + np.asarray(relation, np.int64)
