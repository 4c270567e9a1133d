"""Which export holds the applications, and its ids, date and outcome."""

import numpy as np

from spillover.data.drafting import vocabulary
from spillover.data.drafting.tables import money, parties
from spillover.data.drafting.tables.outcomes import Evidence, outcomes_of
from spillover.data.drafting.tables.table_draft import TableDraft, sql_file, sql_name, words_like
from spillover.data.drafting.values.exports import Column, Export
from spillover.data.drafting.values.ids import SharedIds
from spillover.data.reading import statuses

# Beside a tape, an export that scores less is no file of applications.
PLAUSIBLE = 5


def likeness(export: Export, ids: SharedIds, tapes: list[TableDraft]) -> float:
    """How much an export looks like a list of loans or applications, by names, words and the ids that it shares."""
    if parties.as_defaults(export, None):
        return -20
    named = TableDraft("applications", export)
    named.by_name("application_id", named.codes, vocabulary.COLUMNS["application_id"][:-1])
    named.by_name("firm_id", named.codes)
    own = [column for column in export.ids if column.is_unique]
    shared = [column for column in export.ids if ids.others(column) and not column.is_unique]
    evidence = max((found.evidence for found in outcomes_of(export)), default=Evidence.SHAPE)
    others = ("firms", "payments", "links", "events", "aliases")
    signs = (
        {Evidence.PLAIN: 5, Evidence.HINT: 3, Evidence.STATUS: 2}.get(evidence, 0),
        4 * any(map(_is_decision, export.columns)),
        4 * any(tape.found["facility_id"] in ids.others(column) for tape in tapes for column in own),
        2 * named.has("application_id") + named.has("firm_id"),
        2 if export.is_named("applications") else -2 * any(map(export.is_named, others)),
        bool(own and shared and export.of_kind("number")),
        any(column.months > 3 for column in export.of_kind("date")),
        -3 * bool(export.panel) - 8 * any(tape.export is export for tape in tapes),
        -4 * (any(column.repeats > 30 for column in shared) or bool(money.as_payments(export, []))),
    )
    return sum(signs)


def _is_decision(column: Column) -> bool:
    return len(column.words) > 1 and (
        column.is_named(statuses.DECISION.pattern) or bool(words_like(column, statuses.DECLINED))
    )


def as_applications(export: Export, ids: SharedIds, has_outcomes: bool) -> TableDraft:
    """Without `has_outcomes`, they come from a tape or a list of defaults."""
    loans = TableDraft("applications", export)
    outcomes = outcomes_of(export) if has_outcomes else []
    if len(outcomes) == 1:
        loans.found[outcomes[0].column] = outcomes[0].source
    else:
        loans.held += [found.source for found in outcomes]
    loans.by_name("application_id", loans.codes)
    shared = [column for column in loans.free(export.ids) if ids.others(column) and column.is_full]
    loans.by_name("firm_id", shared)
    loans.by_name("firm_id", loans.codes)
    loans.by_value("firm_id", _likeliest_firms(loans.free(shared), ids))
    lone = [c for c in export.ids if c.kind == "text" and c.is_full and not c.is_named(vocabulary.CODES)]
    unique = [column for column in export.ids if column.is_unique]
    loans.by_value("application_id", [c for c in unique if c in lone or c in shared])
    loans.by_value("firm_id", [column for column in lone if column.repeats < 5])
    dates = [column for column in loans.dates if column.share_filled > 0.5]
    loans.by_name("date", dates, vocabulary.COLUMNS["date"][:-1])
    loans.by_value("date", _likeliest_dates(dates))
    return loans


def _likeliest_firms(shared: list[Column], ids: SharedIds) -> list[Column]:
    """Firms are named in most files. They are fewer than loans, and far more than sectors or branches."""
    most = max((len(column.distinct) for column in shared), default=0)
    many = [column for column in shared if 20 * len(column.distinct) >= most]

    def is_facility(column: Column) -> bool:
        return column.is_unique and any(ids.export_of[other].days_apart < 100 for other in ids.others(column))

    many = [
        column for column in many if len(many) > 1 or not is_facility(column) or len(ids.like(column)) > 2
    ]
    return sorted(many, key=lambda column: (column.is_unique, -len(ids.like(column)), -len(column.distinct)))


def _likeliest_dates(dates: list[Column]) -> list[Column]:
    """The application comes before the loan's other dates. A founding is earlier still, and spread far wider."""
    full = [c for c in dates if c.is_full and not c.is_named(vocabulary.NOT_A_ROWS_DATE)]
    spans = {column: column.quantile(0.95) - column.quantile(0.05) for column in full}
    least = min((span for span in spans.values() if span), default=0)
    narrow = [column for column, span in spans.items() if least <= span <= 2 * least]
    return sorted(narrow, key=lambda column: np.mean(column.known))


def from_tape(tape: TableDraft) -> TableDraft:
    """Where no file lists the loans, each facility is one from the month in which it came onto the tape."""
    facility, firm, date, balance = (
        sql_name(tape.found[name]) for name in ("facility_id", "firm_id", "date", "balance")
    )
    file = sql_file(tape.export)
    loans = TableDraft("applications", Export(tape.export.path, [], tape.export.rows, frozenset(), True))
    loans.settings["query"] = (
        f"SELECT {facility} AS application_id, arg_min({firm}, {date}) AS firm_id, min({date}) AS date, "
        f"arg_min({balance}, {date}) AS amount FROM {file} GROUP BY {facility} "
        f"HAVING min({date}) > (SELECT min({date}) FROM {file})"
    )
    loans.ask(
        "no file lists the applications. Is there one? The `query` under [tables.applications] takes each facility "
        "for a loan from its first day on the tape, and leaves out those that were there from the start."
    )
    return loans
