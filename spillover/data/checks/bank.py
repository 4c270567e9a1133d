"""What only a bank's own exports get wrong: year-ends for dates, chains of aliases, and stray declared links."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import section_of
from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.parties import Parties
from spillover.data.preparing import declared


def year_ends(firms: DeliveredTable) -> Iterator[Finding]:
    """Accounts are filed months after their period, so its end as their date gives months of hindsight."""
    daily = firms.stored.daily
    if firms.settings.lag is not None or firms.settings.is_static:
        return
    if "period_end" not in firms and daily[daily.index.is_month_end].sum() <= daily.sum() / 2:
        return
    rows = firms.read(["date", "period_end" if "period_end" in firms else "firm_id"])
    ends = (rows["date"] == rows["period_end"]).to_numpy() if "period_end" in rows else _year_ends(rows)
    if ends.mean() > 0.5:
        period = "period" if "period_end" in rows else "fiscal year"
        yield Finding(
            firms.name,
            "year_ends",
            f"{ends.mean():.0%} of its rows are dated by the end of their {period}, "
            "so an application would see accounts that had not been filed yet.",
            "Date each row by its arrival, or say how long accounts take to reach you, as in `lag_days = 180` "
            f"under {section_of(firms.name)}. If you truly had them on these days, set `lag_days = 0`.",
            "date",
            rows=firms.cite(ends),
        )


def _year_ends(rows: pd.DataFrame) -> np.ndarray:
    """Month-ends that come once a year for their firm, over several years, and crowd as fiscal years do."""
    ends = rows["date"].dt.is_month_end
    dates = rows["date"][ends]
    yearly = dates[dates.dt.month.groupby(rows["firm_id"][ends]).transform("nunique") == 1]
    months = yearly.dt.month.value_counts(normalize=True)
    crowded = max(months.max(), months[months.index % 3 == 0].sum()) > 0.5
    return rows.index.isin(yearly.index) & bool(crowded and yearly.dt.year.nunique() > 1)


def alias_chains(aliases: DeliveredTable) -> Iterator[Finding]:
    rows = aliases.read()
    others = rows["alias_id"][(rows["alias_id"] != rows["firm_id"]).fillna(False)]
    if (chained := np.asarray(pc.is_in(pa.array(rows["firm_id"]), pa.array(others.unique())))).any():
        problem = f"a firm that is itself an alias of another, in {count(chained.sum())}."
        remedy = "Point each alias straight at the id that `applications` and `firms` use."
        yield Finding("aliases", "alias_chain", problem, remedy, "firm_id", rows=aliases.cite(chained))


def declared_links(
    links: DeliveredTable, applications: DeliveredTable, parties: Parties
) -> Iterator[Finding]:
    """Training must show an application the very links that its request would have carried."""
    if "application_id" not in links or not links.statistics["application_id"].filled:
        return
    rows, forms = (table.read(["application_id", "date"]) for table in (links, applications))
    at = np.flatnonzero(declared(rows))
    form = pd.Index(forms["application_id"]).get_indexer(rows["application_id"].iloc[at])
    known = (form >= 0) & (not applications.numbered)
    faults = {"unknown_application": (~known, "a link whose application is not in `applications`")}
    if "firm_id" in applications:
        firm = parties.resolved["applications"]["firm_id"][form]
        apart = np.logical_and.reduce([end[at] != firm for end in parties.resolved["links"].values()])
        faults["link_apart"] = (known & apart, "a link that does not touch its application's firm")
    if "date" in forms:
        late = rows["date"].to_numpy()[at] > forms["date"].to_numpy()[form]
        faults["link_after_application"] = (
            known & late,
            "a link dated after the application that declares it",
        )
    for rule, (faulty, problem) in faults.items():
        if faulty.any():
            yield Finding(
                "links",
                rule,
                f"{problem}, in {count(faulty.sum())}.",
                "Correct it, or leave `application_id` blank if the link did not come on the form.",
                "application_id",
                rows=links.cite(at[faulty]),
                key=rule,
            )
