"""A date among the lender's columns becomes an age at the application, as a derived feature."""

from collections.abc import Collection

import numpy as np

from spillover.core.progress import say
from spillover.data.parsing.own_dates import come_later
from spillover.data.sources.query.statement import identifier
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.dataset.feature_spec import DAY, Column, Derived, FeatureSpec, Input
from spillover.features.store.offline import OfflineStore


def age_name(date: str) -> str:
    return f"{date}_age"


def age_of(date: Input) -> Derived:
    """In years."""
    return Derived(age_name(date.name), f"(date - {identifier(date.name)}) / 365.25", "number", (DAY, date))


def written_later(
    dates: Collection[Input], offline: OfflineStore, applications: Applications, outcomes: np.ndarray
) -> list[Input]:
    """The dates that these applications could not have known, such as those of an extract that is kept up to date.

    Blanking only the later ones would not do, since the blanks would then tell the future.
    """
    columns = [Column(of.name, of.table, of.column) for of in dates]
    spec = FeatureSpec(columns, [], [], [], [], [], [], [], [], False)
    table = assemble(applications, offline, offline.feature_version, spec).table
    later = [
        of
        for of, days in zip(dates, table.T, strict=True)
        if come_later(days, applications.days, outcomes == 1)
    ]
    for of in later:
        say(f"Warning: `{of.column}` of {of.table} has dates after the application's, so it is left out.")
    return later
