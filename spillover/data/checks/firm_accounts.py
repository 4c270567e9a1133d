"""Finds a feed about firms whose ids are mapped as `firm_id`, although they look like accounts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.core.contracts import section_of
from spillover.core.settings.tables import FirmFeedSettings
from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable


def several_accounts(feed: DeliveredTable, written: np.ndarray, firms: np.ndarray) -> Iterator[Finding]:
    """`written` and `firms` number each row's id, as it was delivered and through the aliases."""
    settings, at = feed.settings, np.flatnonzero(written != firms)
    assert isinstance(settings, FirmFeedSettings)
    if feed.columns.by_account or settings.account_months is not None or (days := feed.days()) is None:
        return
    months = days[at].astype("datetime64[D]").astype("datetime64[M]").astype(int)
    rows = pd.DataFrame({"firm": firms[at], "month": months, "id": written[at]}, at).drop_duplicates()
    if len(several := rows[rows.duplicated(["firm", "month"], keep=False)]):
        how = (
            "taken for accounts and summed"
            if feed.columns.account_months
            else "not summed: the latest counts"
        )
        yield Finding(
            feed.name,
            "several_accounts",
            f"rows of one month under several aliases of one firm, for {count(several['firm'].nunique(), 'firm')}. "
            f"They are {how}.",
            f"If they are accounts, write `account_id` in place of `firm_id` in `columns` under "
            f"{section_of(feed.name)}. If each row describes the whole firm, set `account_months = 0` there.",
            "firm_id",
            stops=False,
            rows=feed.cite(several.index.to_numpy()),
        )
