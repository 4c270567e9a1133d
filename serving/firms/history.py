"""A firm's stored ratings, its applications in the book and its logged decisions, under any of its ids."""

import pandas as pd

from spillover.features.dataset.borrowers import loan_column_name
from spillover.serving.decision_log.decisions import decisions_of
from spillover.serving.firms.directory import Directory, Party

RATING = ["firm_id", "as_of", "pd", "grade", "exposure", "model_version", "origination_id", "origination_pd"]
APPLICATION = ["application_id", "firm_id", "date", "booked", "default", "default_date"]
DECISION = ["decision_id", "application_id", "date", "model_version", "pd", "grade"]


def ratings_of(directory: Directory, party: Party) -> pd.DataFrame:
    """Its `RATING` of each `month` in which it was a borrower, oldest first. The last has every column.

    Of several ids in one month, the riskiest stands.
    """
    months: list[pd.DataFrame] = []
    for name, rated in reversed(directory.ratings.months().items()):
        if len(rows := directory.ratings.of_firms(rated, party.ids, RATING if months else None)):
            months.append(rows.assign(month=name))
    if not months:
        return pd.DataFrame()
    rows = pd.concat(months, ignore_index=True)
    rows = directory.own_rows(party, rows.assign(date=rows["as_of"]))
    return rows.sort_values(["month", "pd"]).drop_duplicates("month", keep="last", ignore_index=True)


def applications_of(directory: Directory, party: Party, ratings: pd.DataFrame) -> pd.DataFrame:
    """The newest first, with an `amount`, and the `origination_pd` that `ratings` have for it. Either may be blank."""
    table = directory.book.tables["applications"]
    if "firm_id" not in table.layout:
        return pd.DataFrame()
    amount = loan_column_name(directory.book, directory.project.settings, "amount")
    rows = table.rows_with("firm_id", party.ids, [*APPLICATION, *filter(None, [amount])])
    rows = directory.own_rows(party, rows).rename(columns={amount: "amount"})
    pds = ratings.groupby("origination_id")["origination_pd"].last() if len(ratings) else {}
    rows = rows.assign(booked=rows.get("booked", 1) == 1).reindex(columns=[*APPLICATION, "amount"])
    return rows.assign(origination_pd=rows["application_id"].map(pds)).iloc[::-1]


def logged_decisions(directory: Directory, party: Party) -> pd.DataFrame:
    """The newest first."""
    return directory.own_rows(party, decisions_of(directory.project, party.ids))[DECISION]
