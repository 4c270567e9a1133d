"""Persons whose numbers are also firms' numbers, so that a firm would be taken for another's owner."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import bare
from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.parsing.text import matches
from spillover.data.parties import Parties

# Relations that nearly always start at a person, and those that may start at a firm.
_OFFICE = re.compile(
    "director|officer|manager|executive|supervisor|board|secretary|ceo|cfo|ubo|beneficial|signator|person|founder"
    "|proprietor|geschaftsfuhr|vorstand|bestuurder|gerant|dirigeant|administrador|amministrator"
)
_OWNERSHIP = re.compile(
    "own|holder|partner|member|gesellschafter|inhaber|eigentum|eigenaar|houder|actionnaire|associe|propriet"
    "|accionista|socio|azionista"
)
# For each, the share of firms that could truly hold it. Even in a tree of subsidiaries, half own nothing.
MOST_IN_OFFICE, MOST_OWNING = 0.2, 0.6
FEWEST_CLASHES = 10


def clashing_numbers(links: DeliveredTable, parties: Parties) -> Iterator[Finding]:
    """Where persons and firms are numbered apart, most firms within the persons' range of numbers match one."""
    known, ends = parties.known_to("links"), parties.resolved["links"]
    firms = np.flatnonzero(known)
    text = parties.ids.take(firms)
    digits = matches(text, r"^\d{1,18}$")
    firms, numbers = firms[digits], pc.cast(text.filter(digits), pa.int64()).to_numpy()
    if len(firms) < FEWEST_CLASHES:
        return
    for relation, at in sorted(links.read(["relation"]).groupby("relation").indices.items()):
        name = bare(str(relation))
        most = MOST_IN_OFFICE if _OFFICE.search(name) else MOST_OWNING if _OWNERSHIP.search(name) else None
        # The person is at the end that names fewer firms.
        person, firm = sorted(ends, key=lambda end: known[ends[end][at]].mean() >= 0.8)
        holds, is_held = (np.isin(firms, ends[end][at]) for end in (person, firm))
        if most is None or holds.sum() < FEWEST_CLASHES:
            continue
        in_range = (numbers >= numbers[holds].min()) & (numbers <= numbers[holds].max())
        # Holding companies may be numbered in one block, but then few of them are held in turn.
        if holds[in_range].mean() > most and is_held[holds].mean() > is_held.mean() / 2:
            clashes = at[known[ends[person][at]]]
            yield Finding(
                links.name,
                "ids_clash",
                f"{count(holds.sum(), 'firm')} would be `{relation}` of a firm, "
                "as happens when persons and firms are numbered separately.",
                "Give each person's id a prefix, such as P17, so that it is no firm's id. In place of `path`, "
                "a `query` can do it: SELECT 'P' || person AS source_id, ... FROM 'owners.csv'.",
                person,
                rows=links.cite(clashes),
                key=f"ids_clash:{relation}",
            )
