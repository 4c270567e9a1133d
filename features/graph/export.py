"""A month's network as the two CSV files that Neo4j's importer reads. Unlike a snapshot, it has every edge."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.files import atomic
from spillover.features.days import NEVER, first_day, month_name, to_dates
from spillover.features.graph.network import Network
from spillover.features.history.default_episodes import DefaultEpisodes
from spillover.features.history.history import History

PAID = "PAID"


def export_graph(network: Network, episodes: DefaultEpisodes, month: int, folder: Path) -> dict[str, Any]:
    """The network as known before the month's first day: six months of payments, and the links that held."""
    history, edges = network.history, _relationships(network, month)
    if not len(edges):
        raise InputError(
            f"There is no network to export for {month_name(month)}: "
            "no link held, and no payment is known from the six months before."
        )
    is_firm = history.firms(month) & history.named
    shown = np.union1d(np.flatnonzero(is_firm), edges[[":START_ID", ":END_ID"]])
    last_default = (
        _last_defaults(history, episodes, first_day(month)).reindex(shown, fill_value=NEVER).to_numpy()
    )
    ids = history.ids.to_numpy(object)
    nodes = pd.DataFrame(
        {
            "id:ID": ids[shown],
            ":LABEL": np.where(is_firm[shown], "Firm", "Party"),
            "defaulted:boolean": np.where(last_default < NEVER, "true", "false"),
            "default_date:date": to_dates(last_default),
        }
    ).sort_values("id:ID")
    edges = edges.assign(**{end: ids[edges[end]] for end in (":START_ID", ":END_ID")})
    tables = {"nodes": nodes, "relationships": edges.sort_values([":TYPE", ":START_ID", ":END_ID"])}
    paths = {name: folder.resolve() / f"graph-{month_name(month)}-{name}.csv" for name in tables}
    for name, table in tables.items():
        # Ids stay exactly as they are: these files are for a database, and an apostrophe would rename a firm.
        with atomic(paths[name]) as partial:
            table.to_csv(partial, index=False, lineterminator="\n")
    command = [
        "neo4j-admin",
        "database",
        "import",
        "full",
        "neo4j",
        *(f"--{n}={p}" for n, p in paths.items()),
    ]
    if any(texts.str.contains("[\r\n]").any() for texts in (nodes["id:ID"], edges[":TYPE"])):
        command.append("--multiline-fields=true")
    return {
        "month": month_name(month),
        **{name: len(table) for name, table in tables.items()},
        "files": {name: str(path) for name, path in paths.items()},
        "command": shlex.join(command),
    }


def _last_defaults(history: History, episodes: DefaultEpisodes, before: int) -> pd.Series:
    """By party, the day of its latest default known before that day. A `defaults` table tells it from the news."""
    if not len(episodes.rows):
        return history.defaults.before(before).rows.groupby("party")["day"].max()
    known = episodes.rows[episodes.rows["learned"] < before]
    return pd.Series(known["start"]).groupby(np.searchsorted(history.keys, known["firm"])).max()


def _relationships(network: Network, month: int) -> pd.DataFrame:
    parts = []
    if network.history.payments_from is not None:
        paid = network.payments(month).tocoo()
        ends = {":START_ID": paid.row, ":END_ID": paid.col, ":TYPE": PAID}
        figures = {"amount:double": paid.data.real, "payments:int": pd.array(paid.data.imag, "Int64")}
        parts.append(pd.DataFrame(ends | figures))
    headers = {"party": ":START_ID", "other": ":END_ID", "relation": ":TYPE", "weight": "weight:double"}
    if len(links := network.links(month)):
        parts.append(links[list(headers)].rename(columns=headers))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
