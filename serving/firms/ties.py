"""A party's customers, suppliers and links in the latest snapshot, and how each of them stands."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spillover.features import names
from spillover.features.days import NEVER, first_day
from spillover.features.keys import name_key, text_keys
from spillover.models.calibration import DEFAULT_GRADE
from spillover.serving.firms.directory import Directory
from spillover.serving.ratings.counterparties import NewDefaults

RATING = ["firm_id", "grade", "pd", "exposure", "watch"]
# Sister firms follow from the links, so they come last.
ORDER = (names.PAYER, names.PAYEE, names.LINK_IN, names.LINK_OUT, names.CO_OWNED)


def ties_of(directory: Directory, firm: str) -> pd.DataFrame:
    """A row for each edge, with the `standing` of its party. Each `relation`'s largest `share` comes first.

    `count` is how many parties the relation has, of which the snapshot holds only the largest.
    """
    source, degree = directory.source, names.network("degree", "")
    relations = sorted(
        (name.removeprefix(degree) for name in source.figure_names() if name.startswith(degree)),
        key=lambda relation: (ORDER.index(names.family_of(relation)), relation),
    )
    node = source.nodes(text_keys([firm]), np.array([directory.month]))
    figures, edges = dict(node.figures.cells.tolist()), node.edges.cells
    place = pd.Index(map(name_key, relations)).get_indexer(edges["relation"])
    order = np.lexsort((-edges["share"], place))
    order = order[place[order] >= 0]
    found = [relations[at] for at in place[order]]
    parties = source.nodes(edges["neighbour"][order], np.full(len(order), directory.month)).ids
    ties = pd.DataFrame(
        {
            "relation": found,
            "count": [int(figures.get(name_key(degree + relation), 0)) for relation in found],
            "share": edges["share"][order].astype(float),
        }
    )
    # A side of a payment that the book does not name has no id.
    named = pd.notna(parties)
    return pd.concat(
        [ties[named].reset_index(drop=True), standing(directory, parties[named].tolist())], axis=1
    )


def standing(directory: Directory, parties: Sequence[str]) -> pd.DataFrame:
    """Each one's `RATING` in the latest stored month, which is blank for no borrower, and `default_date`.

    The date is of a default that is not cured. A party that has one and no rating gets the grade `default`.
    """
    rows, keys = pd.DataFrame({"firm_id": pd.Series(parties, dtype=object)}), text_keys(parties)
    if months := directory.ratings.months():
        rated = directory.ratings.of_firms(months[max(months)], parties, RATING)
        rows = rows.merge(rated.astype({"firm_id": object}), "left", "firm_id")
    rows = rows.reindex(columns=RATING).astype({"grade": object})
    failed = NewDefaults(directory.source, -NEVER, int(first_day(directory.month)), among=keys)
    rows["default_date"] = failed.dates(keys)
    return rows.assign(
        grade=rows["grade"].mask(rows["grade"].isna() & rows["default_date"].notna(), DEFAULT_GRADE)
    )
