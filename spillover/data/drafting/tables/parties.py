"""Finds the columns of files about parties: feeds about firms, events, links, defaults and account numbers."""

import numpy as np
import pandas as pd

from spillover.data.drafting import vocabulary
from spillover.data.drafting.tables.table_draft import TableDraft, sql_file, sql_name, words_like
from spillover.data.drafting.values.exports import Column, Export

# A list of defaults or of accounts has few columns.
LIST_COLUMNS = 6
# A date that is often this many days before the first application is a firm's founding, not news of it.
LONG_BEFORE = 3 * 365


def _of_firm(table: str, export: Export, firm: Column | None, name: str = "firm_id") -> TableDraft:
    draft = TableDraft(table, export)
    draft.by_name(name, [])
    draft.by_value(name, [firm] if firm else [])
    draft.by_name(name, draft.codes)
    return draft


def as_defaults(export: Export, firm: Column | None, only_source: bool = False) -> TableDraft | None:
    """With `only_source`, no other file has outcomes, and a bare list of firms and days is taken for them."""
    failed = _of_firm("defaults", export, firm)
    failed.by_name("cure_date", failed.dates)
    failed.by_name("default_date", failed.dates)
    if export.is_named("defaults") or (only_source and not failed.codes):
        failed.by_value("default_date", _earliest(failed.dates))
        failed.by_value("cure_date", [column for column in failed.dates if not column.is_full])
    failed.by_name("date", failed.dates)
    failed.by_value("date", _earliest(failed.dates) if failed.has("default_date") else [])
    # Unlike the loans' own export, a list of defaults has a date in every row.
    is_list = len(export.columns) <= LIST_COLUMNS and failed.has("firm_id", "default_date")
    return failed if is_list and failed.found["default_date"].filled.all() else None


def as_aliases(export: Export, firm: Column | None, alias: Column | None) -> TableDraft | None:
    """`alias` is the export's column of ids that other exports use in place of a firm's."""
    aliases = _of_firm("aliases", export, firm)
    aliases.by_value("alias_id", [alias] if alias else [])
    aliases.by_name("alias_id", aliases.codes)
    if not aliases.has("firm_id", "alias_id") or not (alias or _is_list(aliases)):
        return None
    dates = [column for column in aliases.dates if column.is_full]
    aliases.by_name("date", dates)
    aliases.by_value("date", _earliest(dates))
    if aliases.found["alias_id"].repeats >= 2 or not aliases.found["alias_id"].filled.all():
        ids = ", ".join(f"{sql_name(aliases.found[name])} AS {name}" for name in ("alias_id", "firm_id"))
        first = f", min({sql_name(aliases.found['date'])}) AS date" if aliases.has("date") else ""
        where = f"{sql_name(aliases.found['alias_id'])} IS NOT NULL"
        aliases.settings["query"] = f"SELECT {ids}{first} FROM {sql_file(export)} WHERE {where} GROUP BY ALL"
        aliases.settings["columns"] = {}
    if not aliases.has("date"):
        aliases.settings["static"] = True
    return aliases


def is_only_aliases(aliases: TableDraft) -> bool:
    """Whether the file has no more to give, as one of customers or of balances has."""
    is_customers = aliases.found["firm_id"].is_unique and len(aliases.free()) > 2
    return _is_list(aliases) and not is_customers


def _is_list(aliases: TableDraft) -> bool:
    alias = aliases.found["alias_id"]
    return len(aliases.export.columns) <= LIST_COLUMNS and alias.is_full and alias.repeats < 2


def as_links(export: Export, firm: Column | None, loan: Column | None) -> TableDraft | None:
    links = TableDraft("links", export)
    links.by_name("source_id", links.codes)
    links.by_name("target_id", links.codes)
    named = links.has("source_id") or export.is_named("links")
    links.by_name("application_id", links.codes, [vocabulary.DECLARED_BY])
    links.by_value("application_id", [loan] if loan and not loan.is_full else [])
    links.by_value("target_id", [firm] if firm else [])
    # Of a person's id and the row's own, the person's repeats.
    links.by_value(
        "source_id", sorted((c for c in export.ids if c.is_full), key=lambda c: (c.is_unique, c.kind))
    )
    worded = [column for column in links.codes if 0 < len(column.distinct) <= 100 and column.is_full]
    links.by_name("relation", worded)
    links.by_value("relation", [column for column in worded if words_like(column, vocabulary.ROLES)])
    has_roles = links.has("relation") and bool(words_like(links.found["relation"], vocabulary.ROLES))
    links.by_name("weight", links.numbers)
    links.by_value("weight", [c for c in links.numbers if c.known.min() >= 0 and c.known.max() in (1, 100)])
    links.by_value("relation", [column for column in worded if column.kind == "text" and column.words])
    links.by_name("end_date", links.dates)
    links.by_name("date", links.dates)
    links.by_value("date", _earliest(links.dates))
    links.by_value("end_date", [column for column in links.dates if np.isnan(column.figures).mean() > 0.2])
    if not links.has("source_id", "target_id") or (export.panel and not (named or has_roles)):
        return None
    # A file of customers may name each one's parent or manager among much else.
    if (
        len(links.free()) > 3
        and links.found["target_id"].is_unique
        and not (has_roles or export.is_named("links"))
    ):
        return None
    if not (named or has_roles or (not links.numbers and (links.has("weight") or links.has("end_date")))):
        return None
    if not links.has("relation"):
        links.settings["query"] = f"SELECT *, 'owner' AS relation FROM {sql_file(export)}"
        links.ask("no column says what ties the two parties. Is it ownership? The `query` drafts it so.")
    if not links.has("date"):
        links.settings["static"] = True
    return links


def join_links(first: TableDraft, second: TableDraft) -> bool:
    """Add a second file of ties, such as directors beside owners, unless it needs settings of its own."""
    plain = all(links.has("relation", "date") and links.export.has_header for links in (first, second))
    if plain:
        selects = [
            f"SELECT {', '.join(f'{sql_name(c)}::VARCHAR AS {name}' for name, c in links.found.items())} "
            f"FROM {sql_file(links.export)}"
            for links in (first, second)
        ]
        query = f"{first.settings.get('query', selects[0])} UNION ALL BY NAME {selects[1]}"
        first.settings |= {"query": query, "columns": {}}
        first.ask(f"does {second.export.path} hold links too? The `query` adds its rows.")
    return plain


def as_events(export: Export, firm: Column | None, firms: int) -> TableDraft | None:
    """`firms` is how many the book has. Events befall some of them, and a feed covers most."""
    events = _of_firm("events", export, firm)
    events.by_name("event_id", events.codes)
    named = export.is_named("events") or (
        events.has("event_id") and not events.found["event_id"].is_named("id")
    )
    _learned_on(events, events.dates)
    if not events.has("firm_id") or named:
        return events if events.has("firm_id") else None
    if (
        export.is_named("firms")
        or export.panel
        or not events.has("date")
        or events.found["firm_id"].is_unique
    ):
        return None
    events.by_value("event_id", [column for column in export.ids if column.is_unique])
    twice = export.share_repeated(events.found["firm_id"], events.found["date"].days) > 0.01
    in_words = (
        len(events.codes) > 2 * len(events.numbers) and len(events.found["firm_id"].distinct) < 0.8 * firms
    )
    return events if events.has("event_id") or ((twice or in_words) and not events.dates) else None


def as_feed(
    export: Export, firm: Column | None, account: Column | None, first_day: float
) -> TableDraft | None:
    """`first_day` is the day number of the first application."""
    feed = _of_firm("firms", export, account or firm, "account_id" if account else "firm_id")
    if not (key := feed.found.get("account_id" if account else "firm_id")):
        return None
    if account and firm:
        feed.held.append(firm)
        feed.settings["ignore"] = [firm.header]
    is_monthly = export.days_apart <= 31
    if not (is_monthly and len(feed.dates) == 1):
        feed.by_name("period_end", feed.dates)
    news = vocabulary.COLUMNS["date"][:2]
    _learned_on(feed, [c for c in feed.dates if c.is_named(*news) or not _is_of_old(c, key, first_day)])
    if date := feed.found.get("date"):
        before = [c for c in feed.dates if np.mean(c.figures <= date.figures) > 0.95]
        feed.by_value("period_end", [c for c in before if pd.DatetimeIndex(c.days).is_month_end.mean() > 0.9])
        if is_monthly and not feed.has("period_end"):
            feed.ask(f"did you have each row on its {date.header}? It is drafted so. If not, set `lag_days`.")
    elif not feed.has("period_end"):
        feed.settings["static"] = True
    return feed if feed.free() else None


def _learned_on(draft: TableDraft, dates: list[Column]) -> None:
    """Of several dates the latest is safe, unless it is the day of the export itself."""
    dates = [column for column in dates if column.share_filled > 0.9]
    draft.by_name("date", dates, vocabulary.COLUMNS["date"][:2])
    draft.by_value("date", sorted(dates, key=lambda column: (column.months == 1, -column.quantile(0.5))))


def _is_of_old(date: Column, key: Column, first_day: float) -> bool:
    never_changes = key.is_unique or (date.series.groupby(key.series).nunique() <= 1).mean() > 0.95
    return never_changes and date.quantile(0.25) < first_day - LONG_BEFORE


def _earliest(dates: list[Column]) -> list[Column]:
    full = [column for column in dates if len(column.known) >= 0.98 * len(column.cells)]
    return sorted(full, key=lambda column: column.known.mean())
