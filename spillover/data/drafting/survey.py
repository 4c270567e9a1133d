"""Which export is which table. The applications come first, since their ids show which ids are firms."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spillover.data.drafting import vocabulary
from spillover.data.drafting.tables import applications, money, parties
from spillover.data.drafting.tables.outcomes import Evidence, outcomes_of
from spillover.data.drafting.tables.table_draft import TableDraft, sql_file, sql_name
from spillover.data.drafting.tables.tape import as_tape
from spillover.data.drafting.values.exports import Column, Export
from spillover.data.drafting.values.files import find_exports
from spillover.data.drafting.values.ids import SharedIds


@dataclass
class Survey:
    # Each table but `firms` is here at most once.
    tables: list[TableDraft] = field(default_factory=list)
    # A line about each file that is not used.
    unused: list[str] = field(default_factory=list)
    # Whether the labels come from the tape.
    tape_defaults: bool = False

    def get(self, table: str) -> TableDraft | None:
        return next((draft for draft in self.tables if draft.table == table), None)


def survey(root: Path, encoding: str) -> Survey:
    exports, unused = find_exports(root, encoding)
    found = Survey(unused=unused)
    if exports:
        _Surveyor(exports, found).assign()
    return found


class _Surveyor:
    def __init__(self, exports: list[Export], found: Survey) -> None:
        self.exports, self.found, self.ids = (
            sorted(exports, key=lambda export: -export.rows),
            found,
            SharedIds(exports),
        )
        tapes = filter(None, (as_tape(export, self.ids) for export in self.exports))
        self.tapes = sorted(tapes, key=lambda tape: -len(tape.found))
        # The columns, of any export, that hold firms' ids, loans' ids and the ids that stand for firms.
        self.firms: list[Column] = []
        self.loans: list[Column] = []
        self.aliases: list[Column] = []

    def assign(self) -> None:
        loans = self._applications()
        self._aliases()
        first_day = loans.found["date"].quantile(0.01) if loans.has("date") else -np.inf
        # A file that its name speaks for goes first, where two could be the same table.
        for export in sorted(
            self.exports, key=lambda export: not any(map(export.is_named, vocabulary.FILES))
        ):
            same = [draft for draft in self.found.tables if draft.export.layout == export.layout]
            if same := [
                draft for draft in same if draft.table != "aliases" or parties.is_only_aliases(draft)
            ]:
                if same[0].export is not export:
                    self._leave(
                        export, f"it has the columns of {same[0].export.path}. One `path` can match both."
                    )
            elif draft := self._table_of(export, loans, first_day):
                self._add(draft)
            elif self._in(export, self.loans):
                self._leave(export, "it is about single loans. A `query` can join it to the applications.")
            else:
                self._leave(export, "it is none of the tables, or no file ties its ids to a firm.")

    def _applications(self) -> TableDraft:
        scores = {export: applications.likeness(export, self.ids, self.tapes) for export in self.exports}
        export = max(scores, key=scores.__getitem__)
        tape = next((tape for tape in self.tapes if tape.export is not export), None)
        if (
            self.tapes
            and scores[export] < applications.PLAUSIBLE
            and not _has_own_outcome(self.tapes[0].export)
        ):
            tape = self.tapes[0]
            tape.by_name("firm_id", tape.codes)
            tape.by_value("firm_id", sorted(tape.export.ids, key=lambda column: -len(self.ids.like(column))))
            if tape.has("firm_id"):
                self.firms, self.found.tape_defaults = self.ids.like(tape.found["firm_id"]), True
                self.found.tables += [applications.from_tape(tape), tape]
                return self.found.tables[0]
            tape = tape if tape.export is not export else None
        loans = applications.as_applications(export, self.ids, has_outcomes=True)
        self.firms, self.loans = (
            self.ids.like(loans.found.get(name)) for name in ("firm_id", "application_id")
        )
        own = _has_own_outcome(export, beside_tape=bool(tape))
        tape = tape and self._with_firms(tape, loans, is_needed=not own)
        can_label = bool(tape and (tape.has("days_past_due") or tape.has("status")))
        self.found.tape_defaults = can_label and not own
        only_source = not (can_label or outcomes_of(export))
        lists = (
            parties.as_defaults(e, self._in(e, self.firms), only_source)
            for e in self.exports
            if e is not export
        )
        # Beside a list of defaults, a status is more likely the decision, and a `bankruptcy` flag a bureau's.
        defaults = None if own else next(filter(None, lists), None)
        if defaults or self.found.tape_defaults:
            loans = applications.as_applications(export, self.ids, has_outcomes=False)
        self.found.tables += filter(None, (loans, tape, defaults))
        return loans

    def _with_firms(self, tape: TableDraft, loans: TableDraft, is_needed: bool) -> TableDraft | None:
        facility, firm = tape.found["facility_id"], self._in(tape.export, self.firms)
        if facility is firm or facility.is_named(*vocabulary.COLUMNS["firm_id"]):
            # With one row for each firm it is a feed like any other, unless the labels depend on it.
            tape.found["firm_id"] = facility
            return tape if is_needed else None
        tape.by_value("firm_id", [firm] if firm else [])
        tape.by_name("firm_id", tape.codes)
        if not tape.has("firm_id") and facility in self.loans and loans.has("firm_id"):
            tape.settings["query"] = (
                f"SELECT tape.*, loans.{sql_name(loans.found['firm_id'])} AS firm_id FROM {sql_file(tape.export)} "
                f"AS tape LEFT JOIN {sql_file(loans.export)} AS loans "
                f"ON tape.{sql_name(facility)} = loans.{sql_name(loans.found['application_id'])}"
            )
        return tape if tape.has("firm_id") or "query" in tape.settings else None

    def _aliases(self) -> None:
        """An alias is beside a firm's id in one file, and stands in for it in another or keys a monthly one."""
        taken, choices = [draft.export for draft in self.found.tables], []
        for export in (export for export in self.exports if export not in taken):
            firm = self._in(export, self.firms)
            used = [
                column
                for column in (export.ids if firm else ())
                if column not in self.firms + self.loans and _has_one_holder(column, firm)
                if any(self._stands_in(other) for other in self.ids.like(column))
            ]
            if aliases := parties.as_aliases(export, firm, next(iter(used), None)):
                choices.append((parties.is_only_aliases(aliases), bool(used), -export.rows, aliases))
        if choices := [choice for choice in choices if choice[0] or choice[1]]:
            aliases = max(choices, key=lambda choice: (choice[1], choice[0], choice[2]))[-1]
            self.aliases = self.ids.like(aliases.found["alias_id"])
            self.found.tables.append(aliases)

    def _stands_in(self, column: Column) -> bool:
        export = self.ids.export_of[column]
        return not self._in(export, self.firms) or bool(export.panel and export.panel[0] is column)

    def _table_of(self, export: Export, loans: TableDraft, first_day: float) -> TableDraft | None:
        firm, alias = self._in(export, self.firms), self._in(export, self.aliases)
        known = [column for column in self.firms + self.aliases if column not in export.columns]
        paid = money.as_payments(export, known)
        lines = money.as_transactions(export, alias or firm, known)
        if paid and lines and "payer_id" in paid.by_values and lines.has("direction"):
            return lines
        if draft := paid or lines or parties.as_links(export, firm, self._in(export, self.loans)):
            return draft
        if self._in(export, self.loans) or parties.as_defaults(export, firm):
            return None
        is_account = alias and self._is_account(alias) and not (firm and firm.is_unique)
        firms = max((len(column.distinct) for column in self.firms), default=0)
        return parties.as_events(export, firm or alias, firms) or parties.as_feed(
            export, firm or (None if is_account else alias), alias if is_account else None, first_day
        )

    def _is_account(self, alias: Column) -> bool:
        """Unlike a register's number, an account may be one of several, and its figures are summed."""
        named = any(column.is_named(*vocabulary.COLUMNS["account_id"]) for column in self.aliases)
        aliases = self.found.get("aliases")
        several = aliases and len(aliases.found["alias_id"].distinct) > len(aliases.found["firm_id"].distinct)
        return bool(named or several or self.ids.export_of[alias].days_apart <= 31)

    def _add(self, draft: TableDraft) -> None:
        first = self.found.get(draft.table) if draft.table != "firms" else None
        if not first:
            self.found.tables.append(draft)
        elif not (draft.table == "links" and parties.join_links(first, draft)):
            why = f"it looks like `{draft.table}`, as {first.export.path} does. A `query` can join them."
            self._leave(draft.export, why)

    def _leave(self, export: Export, why: str) -> None:
        self.found.unused.append(f"{export.path}: {why}")

    @staticmethod
    def _in(export: Export, columns: list[Column]) -> Column | None:
        return next((column for column in export.columns if column in columns), None)


def _has_own_outcome(export: Export, beside_tape: bool = True) -> bool:
    """Whether a column's name says that it is the default. A write-off comes long after what a tape shows."""
    return any(
        found.evidence == Evidence.PLAIN
        and found.source.is_named(vocabulary.DEFAULT_NAME, *[vocabulary.OUTCOME_FLAG] * beside_tape)
        and not (beside_tape and found.source.is_named(vocabulary.WRITE_OFF))
        for found in outcomes_of(export)
    )


def _has_one_holder(column: Column, firm: Column | None) -> bool:
    """An account belongs to one firm, while a person or a sector may have several."""
    return bool(firm and (firm.series.groupby(column.series).nunique() == 1).mean() > 0.95)
