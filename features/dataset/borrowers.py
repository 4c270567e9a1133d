"""Who owed the lender money at a month's start, by what was known before that day."""

from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from spillover.core.contracts import column_name, nearest
from spillover.core.errors import InputError
from spillover.core.settings import Settings
from spillover.data.coverage import feed_coverage
from spillover.data.lookup import Timeline
from spillover.data.parties import firm_ids
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import TEXT, Book
from spillover.data.tape.facilities import FACILITY, is_closed
from spillover.features.accounts.tape import tape_ages
from spillover.features.days import (
    NEVER,
    add_months,
    day_name,
    first_day,
    month_name,
    month_number,
    month_of,
    start_of,
    to_dates,
    to_day,
    to_days,
)
from spillover.features.history.aliases import Aliases
from spillover.features.history.default_episodes import DefaultEpisodes
from spillover.features.history.labels import default_days, firm_keys, has_default_dates
from spillover.features.keys import text_keys

USUAL_NAMES = {"amount": ("amount", "loan_amount"), "term": ("term_months", "term_m")}
COLUMNS = ["firm_id", "date", "exposure", "lgd", "days_past_due", "in_default"]


def borrowers(book: StoredBook, month: int, settings: Settings) -> pd.DataFrame:
    """One row of `COLUMNS` for each borrower, in order of `firm_id`. Firms in default are among them.

    `date` is the month's first day. `lgd` is weighted by exposure. It and `days_past_due` are NaN where unknown.
    """
    return Borrowers(book, settings).of(month)


class Borrowers:
    """A borrower is a firm with a balance on the latest tape or, in a book with no tape, with a running loan."""

    def __init__(self, book: StoredBook, settings: Settings) -> None:
        if not book.dated or "firm_id" not in book.tables["applications"].layout:
            raise InputError(
                "A borrower is a firm in a month, so the applications need a `firm_id` and a `date`. "
                "Map them under [tables.applications]."
            )
        self._stored, self._settings, self._book = book, settings, book.outcomes
        self._episodes = DefaultEpisodes.of(self._book, Aliases.of(self._book))

    def of(self, month: int) -> pd.DataFrame:
        return self.on(int(first_day(month)))

    def on(self, day: int) -> pd.DataFrame:
        """Like `borrowers`, on any day and by what was known before it."""
        owed = self._facilities(day) if "exposures" in self._stored.tables else self._running_loans(day)
        start, aliases = pd.Timestamp(day_name(day)), self._book.tables.get("aliases")
        known = None if aliases is None else aliases[aliases["date"] < start]
        owed = owed.assign(
            firm_id=firm_ids(owed["firm_id"], owed["date"], known, hindsight=True).astype(TEXT),
            loss=owed["lgd"] * owed["exposure"],
            with_lgd=owed["exposure"].where(owed["lgd"].notna()),
        )
        totals = dict.fromkeys(("exposure", "loss", "with_lgd"), "sum")
        firms = owed.groupby("firm_id").agg(totals | {"days_past_due": "max", "in_default": "max"})
        firms = firms[firms["exposure"] > 0].reset_index()
        eve = np.full(len(firms), day - 1)
        return firms.assign(
            date=start.as_unit("ns"),
            lgd=firms["loss"] / firms["with_lgd"],
            in_default=firms["in_default"]
            | self._episodes.known_in_default(text_keys(firms["firm_id"]), eve),
        )[COLUMNS]

    def book(self, as_of: date) -> Book:
        """The outcomes before `as_of`, with a row for each borrower and month in the place of the applications.

        Firms in default have no row. Of a large book, each firm keeps every nth month, from a start that its id gives.
        """
        months = self._months(as_of)
        found = [rows["firm_id"][~rows["in_default"]] for rows in map(self.of, months)]
        if not (count := sum(map(len, found))):
            raise InputError(
                f"No firm was a borrower at a month's start before {as_of}. Use a later --as-of."
            )
        every, parts = -(-count // self._settings.borrowers.most_rows), []
        for month, ids in zip(months, found, strict=True):
            ids = ids[(text_keys(ids) % every + month) % every == 0]
            named = {"application_id": ids + f"@{month_name(month)}", "firm_id": ids}
            parts.append(pd.DataFrame(named).assign(date=pd.Timestamp(start_of(month)).as_unit("ns")))
        visible = self._book.before(as_of)
        rows = pd.concat(parts, ignore_index=True)
        if "defaults" not in visible.tables:
            rows = rows.assign(**self._outcomes_of_loans(visible, rows))
        return Book(visible.tables | {"applications": rows}, visible.schema)

    def _months(self, as_of: date) -> range:
        """Those that start before `as_of`, and that have a snapshot and a tape of their own."""
        tape = self._stored.tables.get("exposures")
        stored = sorted((tape or self._stored.tables["applications"]).months)
        ends = [int(month_of(to_day(as_of) - 1))]
        if snapshot := feed_coverage(self._stored, as_of).snapshot_month:
            ends.append(int(month_of(to_day(snapshot))))
        if tape:
            ends.append(month_number(stored[-1]) + 1)
        else:
            ends.append(int(month_of(self._loans["end"].to_numpy().max(initial=0))))
        return range(month_number(stored[0]) + 1, min(ends) + 1)

    def _facilities(self, day: int) -> pd.DataFrame:
        """The open ones of the latest month's tape, as the tape's figures count them."""
        tape, schema = self._stored.tables["exposures"], self._stored.schema
        # A lag may spread one month's tape over two months of the book, and the last may have no row before the day.
        months = [name for name in tape.months if name <= month_name(month_of(day - 1))][-3:]
        rows = tape.read([*FACILITY, "date", "balance", "days_past_due", "status", "lgd"], months)
        rows = rows[to_days(rows["date"]) < day]
        age = tape_ages(to_days(rows["date"]), day, schema.timing_of("exposures").lag_days)
        rows = rows[age == 0].drop_duplicates(FACILITY, keep="last")
        rows = rows[~is_closed(rows, schema.of("exposures").closed)]
        return rows[["firm_id", "date"]].assign(
            exposure=np.fmax(rows["balance"], 0),
            lgd=rows.get("lgd", np.nan),
            days_past_due=np.fmax(rows["days_past_due"], 0) if "days_past_due" in rows else np.nan,
            in_default=False,
        )

    def _running_loans(self, start: int) -> pd.DataFrame:
        """A loan with a term is repaid evenly until it defaults. Any other is owed in full for as long as it counts."""
        loans = self._loans[(self._loans["day"] < start) & (start <= self._loans["end"])]
        in_default = loans["defaulted"] < start
        episodes = self._episodes.rows
        current = episodes[(episodes["learned"] < start) & (start <= episodes["cured"])]
        since = pd.Series(current["start"]).groupby(current["firm"]).min()
        firms = (
            text_keys(ids_known_on(self._book, loans["firm_id"], start))
            if len(since)
            else np.zeros(len(loans))
        )
        stopped = np.minimum(loans["defaulted"], since.reindex(firms, fill_value=NEVER).to_numpy())
        paid = month_of(stopped.clip(loans["day"], start - 1)) - month_of(loans["day"])
        return loans[["firm_id", "date"]].assign(
            exposure=loans["amount"] * (1 - paid / loans["term"]).fillna(1),
            lgd=np.nan,
            days_past_due=np.nan,
            in_default=in_default,
        )

    @cached_property
    def _loans(self) -> pd.DataFrame:
        book, horizon = self._book, self._settings.target.horizon_months
        rows = book.applications
        term, amount = (loan_column(self._stored, self._settings, name) for name in ("term", "amount"))
        days, term = to_days(rows["date"]), np.ceil(term.where(term > 0))
        months = term.fillna(self._settings.borrowers.loan_months).clip(upper=1200).to_numpy(int)
        if not has_default_dates(book):
            # A flag says nothing of what came after its horizon.
            months = np.minimum(months, horizon)
        loans = rows[["firm_id", "date"]].assign(
            day=days,
            end=add_months(days, months),
            term=term,
            amount=amount.where(amount > 0, 1.0),
            defaulted=NEVER if "defaults" in book.tables else default_days(book, horizon),
        )
        return loans[book.booked & rows["firm_id"].notna()]

    def _outcomes_of_loans(self, book: Book, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Where the applications carry the outcomes, a borrower defaults when the first of its loans does."""
        horizon, loans = self._settings.target.horizon_months, firm_keys(book)
        days, defaulted = to_days(rows["date"]), default_days(book, horizon)
        firms = Aliases.of(book).owners(text_keys(rows["firm_id"]), days)[0]

        def first(of: np.ndarray) -> np.ndarray:
            """For each row, its firm's first of these days that is not before its own."""
            return np.append(of, NEVER)[Timeline(loans, -of).latest(firms, -days)]

        if has_default_dates(book):
            return {"default_date": to_dates(first(defaulted)).astype("datetime64[ns]")}
        blank = book.booked & book.applications["default"].isna().to_numpy()
        unknown = np.where(blank, add_months(to_days(book.applications["date"]), horizon), NEVER)
        # A loan's flag is due at the end of its horizon, so only loans that began before the row can label it.
        end = add_months(days, horizon)
        return {"default": np.select([first(defaulted) < end, first(unknown) < end], [1.0, np.nan], 0.0)}


def ids_known_on(book: Book, ids: pd.Series, day: int) -> pd.Series:
    """Each id as the lender could read it before that day, so that an earlier month's firms match this one's."""
    return firm_ids(ids, pd.Series(pd.Timestamp(day_name(day - 1)), ids.index), book.tables.get("aliases"))


def loan_column(book: StoredBook, settings: Settings, setting: str) -> pd.Series:
    """All NaN if there is no `loan_column_name`."""
    table, name = book.tables["applications"], loan_column_name(book, settings, setting)
    return table.read([name])[name].astype(float) if name else pd.Series(np.nan, range(table.size))


def loan_column_name(book: StoredBook, settings: Settings, setting: str) -> str | None:
    """The applications' column that `[borrowers]` names, or one with a usual name."""
    given = getattr(settings.borrowers, setting)
    numbers = book.schema.of("applications").numbers
    if given and column_name(given) not in numbers:
        hint = f" Did you mean `{nearest(column_name(given), numbers)}`?" if numbers else ""
        raise InputError(
            f"[borrowers] {setting}: `{given}` is not a numeric feature of the applications.{hint}"
        )
    return column_name(given) if given else next((of for of in USUAL_NAMES[setting] if of in numbers), None)
