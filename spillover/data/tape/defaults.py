"""Adds the tape's episodes to a book's `defaults` table, beside any that the lender delivered."""

from dataclasses import replace

import numpy as np
import pandas as pd

from spillover.core.settings.target import DefaultRule
from spillover.data.coverage.cadence import Cadence, first_real_day, month_end, month_start
from spillover.data.parties import firm_ids
from spillover.data.storage.tables import StoredBook, StoredTable
from spillover.data.tables import TEXT, Book, Columns, TapeDefaults, Timing
from spillover.data.tape.episodes import MOST_DAYS_EARLY, tape_episodes

# The column of the combined table that says where each row is from, and its values.
SOURCE, TAPE, DELIVERED = "source", "tape", "delivered"


def with_tape_defaults(book: StoredBook, rule: DefaultRule) -> StoredBook:
    """A cure is a row of its own, dated when it was learned, so that no later tape changes an earlier month."""
    tape, timing = book.tables["exposures"], book.schema.timing_of("exposures")
    found, lag = tape_episodes(book, rule), pd.Timedelta(days=timing.lag_days)
    cured = found.dropna(subset="cure_date")
    parts = [
        found.assign(date=found["default_date"] + lag, cure_date=found["cure_date"].where(found.index < 0)),
        cured.assign(date=cured["cure_date"] + lag),
    ]
    parts = [part.assign(**{SOURCE: TAPE}) for part in parts]
    if delivered := book.tables.get("defaults"):
        parts.append(delivered.read().assign(**{SOURCE: DELIVERED}))
    rows = pd.concat(parts, ignore_index=True).astype({SOURCE: TEXT})
    schema = replace(
        book.schema,
        tables=book.schema.tables | {"defaults": Columns()},
        tape_defaults=TapeDefaults(rule.model_dump(mode="json"), _span(tape, timing)),
    )
    combined = StoredTable("defaults", tape.folder, {}).with_rows(rows)
    return replace(
        book,
        schema=schema,
        tables=book.tables | {"defaults": combined},
        delivered_defaults=delivered,
        memo={},
    )


def by_source(book: Book) -> pd.DataFrame:
    """The combined table with one row for each episode of each source, and each alias taken for its firm."""
    rows, aliases = book.tables["defaults"], book.tables.get("aliases")
    rows = rows.assign(firm_id=firm_ids(rows["firm_id"], rows["default_date"], aliases, hindsight=True))
    episodes = rows.groupby(["firm_id", "default_date", SOURCE], as_index=False)[["date", "cure_date"]].min()
    return episodes[["firm_id", "default_date", "date", "cure_date", SOURCE]]


def episode_numbers(episodes: pd.DataFrame) -> pd.Series:
    """For the rows of `by_source`, a number that a firm's overlapping episodes share."""
    ends = episodes["cure_date"].fillna(pd.Timestamp.max).groupby(episodes["firm_id"]).cummax()
    return (~episodes["firm_id"].duplicated() | (episodes["default_date"] > ends.shift())).cumsum()


def merged_episodes(book: Book) -> pd.DataFrame:
    """The combined table with one row for each spell in default. Its `source` is `tape`, `delivered` or `both`."""
    episodes = by_source(book)
    spells = episodes.groupby(episode_numbers(episodes))
    merged = spells.agg({"firm_id": "first", "default_date": "min", "date": "min", "cure_date": "max"})
    merged["cure_date"] = merged["cure_date"].where(spells["cure_date"].count() == spells.size())
    merged[SOURCE] = spells[SOURCE].first().where(spells[SOURCE].nunique() == 1, "both")
    return merged.sort_values(["default_date", "firm_id"], ignore_index=True)


def _span(tape: StoredTable, declared: Timing) -> Timing:
    """The days for which the tape shows every default. They never follow the rest of the book."""
    cadence, lag = Cadence(tape.daily), np.timedelta64(declared.lag_days, "D")
    first, last = month_start(first_real_day(cadence.first_days()) - lag), cadence.last - lag
    last = month_end(last) if month_end(last) - last <= MOST_DAYS_EARLY else last
    return Timing(
        declared.lag_days, declared.complete_from or str(first), declared.complete_through or str(last)
    )
