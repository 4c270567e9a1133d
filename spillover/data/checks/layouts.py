"""Finds files under one `firms` glob that hold different feeds, such as statements and bureau scores."""

from collections.abc import Iterator

import numpy as np

from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable

# A few late rows in an older layout are normal after a column was added.
FEWEST_ERASED_SHARE = 0.1


def erased_columns(firms: DeliveredTable) -> Iterator[Finding]:
    """An application sees only its firm's latest row, so a row from a file that lacks a column erases it.

    A column that was added or dropped from some month on is no fault.
    """
    layouts = {
        file: layout & set(firms.columns.features)
        for file, layout in firms.receipt.conventions.layouts.items()
    }
    if len(set(layouts.values())) < 2:
        return
    own, whole = [layouts.get(file, frozenset()) for file in firms.files], firms.delivery([])
    rows, files, when = whole.rows, whole.origins[:, 0], whole.rows["date"]
    # Columns that are in the same files are judged as one.
    together: dict[tuple[bool, ...], list[str]] = {}
    for column in firms.columns.features:
        together.setdefault(tuple(column in layout for layout in own), []).append(column)
    for in_file, columns in together.items():
        has = np.array(in_file)[files]
        if has.all() or not has.any():
            continue
        theirs = own[in_file.index(True)]
        unrelated = np.array([not layout & theirs for layout in own])[files]
        first = when.where(has).groupby(rows["firm_id"], dropna=False).transform("min")
        erasing = ~has & (when >= first).to_numpy() & (unrelated | (when <= when[has].max()).to_numpy())
        erased = rows["firm_id"][erasing].nunique()
        if erased and erased >= FEWEST_ERASED_SHARE * rows["firm_id"][has].nunique():
            yield Finding(
                firms.name,
                "columns_erased",
                f"it lacks {', '.join(f'`{name}`' for name in columns[:5])} of {firms.files[in_file.index(True)]}. "
                f"Only a firm's latest row is read, so its rows would erase those values for {count(erased, 'firm')}.",
                "Give each kind of file its own [[tables.firms]], with a `name` and a narrower `path`, "
                "or join them with a `query`.",
                rows=firms.cite(erasing),
                key=f"columns_erased:{columns[0]}",
            )
