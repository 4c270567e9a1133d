"""Borrowers that could fail together: those with common owners, and those that trade with the same party."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from spillover.core.settings.concentration import Concentration
from spillover.data.lookup import Finder
from spillover.features import names
from spillover.features.keys import name_key, text_keys
from spillover.features.rows import Nodes

OWNERS, CUSTOMER, SUPPLIER = "owners", "customer", "supplier"
SUMMED = ["exposure", "expected_loss"]
# Snapshots hold shares in single precision.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Connections:
    """A snapshot's edges around one month's borrowers. Parties are numbered by their row of the snapshot."""

    find: Finder
    nodes: Nodes
    # `firm_id`, `grade`, `exposure` and `expected_loss`.
    ratings: pd.DataFrame
    settings: Concentration

    def tables(self, relations: Iterable[str]) -> dict[str, pd.DataFrame]:
        """`groups`, `members`, `nominees` and `counterparties`. `relations` are the links that mean ownership."""
        borrowers = self.ratings[["firm_id", "grade", *SUMMED]]
        borrowers = borrowers.assign(firm=self.find(text_keys(borrowers["firm_id"]))).query("firm >= 0")
        links = self._holdings(relations)
        links["firms"] = links.groupby("party")["firm"].transform("size")
        nominal = links["firms"] > self.settings.most_firms
        owned = links[~nominal & (links["share"] >= self.settings.owner_share - ROUNDING)]
        size = len(self.nodes.ids)
        graph = sparse.coo_array((np.ones(len(owned)), (owned["firm"], owned["party"])), shape=(size, size))
        family = connected_components(graph, directed=False)[1]
        # Edges are many, so they carry no text.
        amounts = borrowers[["firm", *SUMMED]]
        receipts, payments = (
            self._edges([name]).merge(amounts, on="firm") for name in (names.PAYER, names.PAYEE)
        )
        borrowers = borrowers.assign(family=family[borrowers["firm"]])
        members = pd.concat(
            [self._by_owners(borrowers, owned, family), self._by_customer(borrowers, receipts, family)]
        )
        members = members[members.groupby(["kind", "party"])["firm"].transform("size") > 1]
        members = self._named(members.sort_values("exposure", ascending=False, kind="stable"))
        groups = members.groupby(["kind", "party"]).agg(
            borrowers=("firm_id", "size"), **{name: (name, "sum") for name in SUMMED}
        )
        nominees = links[nominal].merge(borrowers, on="firm").groupby(["party", "firms"])
        nominees = nominees.agg(borrowers=("firm", "size"), exposure=("exposure", "sum")).reset_index()
        outside = [
            self._outside(edges[~edges["party"].isin(borrowers["firm"])]).assign(role=role)
            for role, edges in ((CUSTOMER, receipts), (SUPPLIER, payments))
        ]
        return {
            "groups": self._ranked(groups.reset_index(), "exposure"),
            "members": members[["kind", "party", "firm_id", "grade", *SUMMED, "receipts_share"]],
            "nominees": self._ranked(self._named(nominees), "exposure"),
            "counterparties": self._ranked(self._named(pd.concat(outside)), "weighted_exposure"),
        }

    def _edges(self, relations: Iterable[str]) -> pd.DataFrame:
        """`share` is the `party`'s part of the `firm`'s total in the relation."""
        edges = self.nodes.edges
        edges = edges.where(np.isin(edges.cells["relation"], [name_key(name) for name in relations]))
        ends = {"firm": edges.owners, "party": self.find(edges.cells["neighbour"])}
        return pd.DataFrame(ends | {"share": edges.cells["share"].astype(float)}).query("party >= 0")

    def _holdings(self, relations: Iterable[str]) -> pd.DataFrame:
        """A link's source holds its target, unless it runs from a firm to a party that is none."""
        figures, is_firm = self.nodes.figures, np.zeros(len(self.nodes.ids), bool)
        is_firm[figures.where(figures.cells["name"] == name_key(names.IS_FIRM)).owners] = True
        inward, outward = (
            self._edges([names.link(family, label) for label in relations])
            for family in (names.LINK_IN, names.LINK_OUT)
        )
        links = pd.concat(
            [
                inward[is_firm[inward["firm"]] | ~is_firm[inward["party"]]],
                outward[is_firm[outward["firm"]] & ~is_firm[outward["party"]]],
            ]
        )
        return links.groupby(["firm", "party"], as_index=False)["share"].max()

    def _by_owners(self, borrowers: pd.DataFrame, owned: pd.DataFrame, family: np.ndarray) -> pd.DataFrame:
        """A group is named after the owner that directly holds the most exposure."""
        held = owned.merge(borrowers, on="firm").groupby("party")["exposure"].sum()
        return borrowers.merge(_largest_of_each(held, family), on="family").assign(kind=OWNERS)

    def _by_customer(
        self, borrowers: pd.DataFrame, receipts: pd.DataFrame, family: np.ndarray
    ) -> pd.DataFrame:
        """A customer counts with the firms of its owners, and its group stops at its own suppliers.

        Most small firms have a main customer, so following that from firm to firm would join much of the book.
        """
        receipts = receipts.assign(family=family[receipts["party"]])
        receipts = receipts[receipts["family"] != family[receipts["firm"]]]
        receipts["receipts_share"] = receipts.groupby(["firm", "family"])["share"].transform("sum")
        receipts = receipts[receipts["receipts_share"] >= self.settings.customer_share - ROUNDING]
        heads = _largest_of_each(
            (receipts["share"] * receipts["exposure"]).groupby(receipts["party"]).sum(), family
        )
        dependent = receipts[["firm", "family", "receipts_share"]].drop_duplicates()
        dependent = dependent.merge(borrowers.drop(columns="family"), on="firm")
        return pd.concat([borrowers, dependent]).merge(heads, on="family").assign(kind=CUSTOMER)

    def _outside(self, edges: pd.DataFrame) -> pd.DataFrame:
        dependent = edges["share"] >= self.settings.customer_share - ROUNDING
        parts = {
            "borrowers": 1,
            "dependent": dependent.astype(int),
            "dependent_exposure": edges["exposure"] * dependent,
            **{f"weighted_{name}": edges[name] * edges["share"] for name in SUMMED},
        }
        return pd.DataFrame(parts).groupby(edges["party"].to_numpy()).sum().reset_index(names="party")

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(party=self.nodes.ids[table["party"].to_numpy(int)]).reset_index(drop=True)

    def _ranked(self, table: pd.DataFrame, by: str) -> pd.DataFrame:
        table = table.sort_values([by, "party"], ascending=[False, True], ignore_index=True)
        return table.assign(share=table[by] / self.ratings["exposure"].sum())


def _largest_of_each(amounts: pd.Series, family: np.ndarray) -> pd.DataFrame:
    """Of `amounts` by party, each `family`'s `party` with the most."""
    parties = amounts.sort_values(ascending=False, kind="stable").index.to_numpy(int)
    return pd.DataFrame({"party": parties, "family": family[parties]}).drop_duplicates("family")
