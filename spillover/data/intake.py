"""From the lender's files to a book that can be trusted."""

import uuid
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from spillover.core.contracts import is_firm_feed
from spillover.core.errors import InputError
from spillover.core.files import digest, write_text
from spillover.core.memory import release
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.scratch import Scratch
from spillover.core.threads import side_by_side
from spillover.data import versions
from spillover.data.checks.accounts import check_default_rule, negative_balances, unsigned_amounts
from spillover.data.checks.bank import alias_chains, year_ends
from spillover.data.checks.book import check_book
from spillover.data.checks.columns import too_many_categories
from spillover.data.checks.coverage import stale_feeds, uncovered_outcomes
from spillover.data.checks.firm_accounts import several_accounts
from spillover.data.checks.layouts import erased_columns
from spillover.data.checks.leaks import check_leaks
from spillover.data.checks.repeats import keys_across_blocks
from spillover.data.checks.weights import unusable_weights
from spillover.data.coverage import (
    BookCoverage,
    OutcomeCoverage,
    describe,
    feed_coverage,
    stored_outcome_coverage,
)
from spillover.data.expectations import Expectations
from spillover.data.findings import Finding, count, stop_on
from spillover.data.incremental import receipt
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.incremental.loading import TableLoader
from spillover.data.incremental.receipt import Receipt
from spillover.data.later_failure import page_path
from spillover.data.parties import Numbering, Parties
from spillover.data.pseudonymising import require_register
from spillover.data.quality import quality_page
from spillover.data.storage import lineage
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import MONEY_TABLES, RowCounts, Schema, Timing
from spillover.data.tape import reconciliation
from spillover.data.tape.defaults import with_tape_defaults

WITHIN_ONE_FIRM = "within one firm"
LEAK_RULES = ("gives_outcome_away", "decision_status")
OWN_CHECKS: dict[str, list[Callable[[DeliveredTable], Iterator[Finding]]]] = {
    "applications": [unusable_weights],
    "firms": [year_ends, erased_columns],
    "aliases": [alias_chains],
    "transactions": [unsigned_amounts],
    "exposures": [negative_balances],
}


class Review:
    """What was read, and what was found in it. Nothing is stored until `keep`."""

    def __init__(self, project: Project, previous: str | None, as_of: date) -> None:
        self.as_of = as_of
        self.project, self.previous = project, versions.open_book(project, previous) if previous else None
        # The last accepted book decides the columns' types, so a receipt holds only while there is one.
        self._last, ids = receipt.load(project) if previous else (Receipt(), None)
        self._scratch, self._numbering = Scratch(project), Numbering(ids)
        self._expectations, self._leaks = Expectations(project), self._last.leaks
        self.deliveries: dict[str, DeliveredTable] = {}
        self.findings: list[Finding] = []
        # By table and id column, the share of rows that name a known firm, through the aliases.
        self.match_rates: dict[str, dict[str, float]] = {}
        self.within_one_firm = 0
        # Known once every table has met its contract.
        self.coverage: BookCoverage | None = None
        self.outcomes: OutcomeCoverage | None = None
        # As `reconciliation.describe` gives it.
        self.defaults: dict[str, Any] | None = None
        # The data-quality page, once it is written.
        self.page = ""

    @property
    def passed(self) -> bool:
        return not any(finding.stops for finding in self.findings)

    @cached_property
    def stored(self) -> StoredBook:
        """Only once `check_whole` has begun. It can be read until the review is closed."""
        tables = self.deliveries
        timings = {name: Timing.of(table.settings) for name, table in tables.items()}
        schema = Schema(
            {name: table.columns for name, table in tables.items()},
            has_application_ids=not tables["applications"].numbered,
            timing={name: timing for name, timing in timings.items() if timing != Timing()},
        )
        book = StoredBook(
            schema,
            {name: table.stored for name, table in tables.items()},
            {name: counts for name, counts in self.counts.items() if counts.dropped},
            decimals={name: table.receipt.conventions.decimals for name, table in tables.items()},
        )
        rule = self.project.settings.target.default
        return with_tape_defaults(book, rule) if rule else book

    @property
    def counts(self) -> dict[str, RowCounts]:
        counts = {}
        for name, table in self.deliveries.items():
            dropped = table.excluded
            if name == "payments" and self.within_one_firm:
                dropped[WITHIN_ONE_FIRM] = self.within_one_firm
            counts[name] = RowCounts(table.delivered + sum(table.excluded.values()), dropped)
        return counts

    def read_tables(self) -> None:
        tables = self.project.settings.tables.given
        # These take about as long as all the rest, so they start first.
        names = sorted(tables, key=lambda name: name not in MONEY_TABLES)
        found = dict(zip(names, side_by_side(lambda name: list(self._take_in(name)), names), strict=True))
        self.deliveries = {name: self.deliveries[name] for name in tables if name in self.deliveries}
        self.findings = [finding.settled(tables[name]) for name in tables for finding in found[name]]
        release()

    def check_whole(self, as_of: date, for_training: bool = True) -> None:
        """Run the checks across rows and tables. Each table has met its contract.

        The search for columns that give the outcome away reads every month, so only `for_training` repeats it.
        """
        tables, target = self.deliveries, self.project.settings.target
        written = dict(zip(tables, side_by_side(DeliveredTable.party_numbers, tables.values()), strict=True))
        parties = Parties.resolving(self._numbering.ids, written, lambda name: tables[name].days())
        accounts = [
            finding
            for name in filter(is_firm_feed, tables)
            for finding in several_accounts(
                tables[name], written[name]["firm_id"], parties.resolved[name]["firm_id"]
            )
        ]
        del written
        self.within_one_firm = parties.within_one_firm() if "payments" in tables else 0
        book, accepted = self.stored, self.previous.as_delivered if self.previous else None
        with ThreadPoolExecutor(1) as beside:
            outcomes = beside.submit(stored_outcome_coverage, book, target, as_of)
            self.match_rates = {name: rates for name in tables if (rates := parties.match_rates(name))}
            found = list(check_book(tables, parties, accepted, as_of, target.horizon_months))
        self.outcomes, self.coverage = outcomes.result(), feed_coverage(book, as_of)
        earlier = feed_coverage(self.previous, as_of) if self.previous and self.coverage.waits_for else None
        self.defaults = reconciliation.describe(book, as_of)
        found += [
            *reconciliation.findings(self.defaults, self.previous),
            *self._check_leaks(parties, as_of, for_training),
            *accounts,
            *stale_feeds(self.coverage, earlier),
            *uncovered_outcomes(book.outcomes, self.outcomes, target, as_of),
            *(finding for table in tables.values() for finding in self._check_own(table)),
        ]
        self.findings += [finding.settled(tables[finding.table].settings) for finding in found]

    def parties(self) -> Parties:
        """Not kept, since a large book's take much memory."""
        written = {name: table.party_numbers() for name, table in self.deliveries.items()}
        return Parties.resolving(self._numbering.ids, written, lambda name: self.deliveries[name].days())

    def write_page(self) -> Path:
        self.page = quality_page(
            self.project,
            self.as_of,
            self.deliveries,
            self.findings,
            self._expectations.conclude(),
            self.counts,
            self.match_rates,
            describe(self.coverage, self.outcomes) | {"defaults": self.defaults},
        )
        # It quotes the lender's rows.
        self.project.reports.mkdir(mode=0o700, exist_ok=True)
        write_text(page_path(self.project), self.page)
        return page_path(self.project)

    def conclude(self, warn_only: Collection[str] = ()) -> None:
        """Write the page, then stop on the faults or tell of the warnings. The rules in `warn_only` stop nothing."""
        self.findings = [
            replace(found, stops=False) if found.rule in warn_only else found for found in self.findings
        ]
        page = self.write_page()
        outcome = "Nothing was changed. More faults may follow once these are mended."
        stop_on(self.findings, f"{outcome} All findings are in {page}")
        for finding in self.findings[:5]:
            say(f"Warning: {finding.headline}")
        if len(self.findings) > 5:
            say(f"... and {count(len(self.findings) - 5, 'more warning')} in {page}")

    def keep(self) -> StoredBook:
        """Store the book, its lineage and the receipt. This does not make it current. Hold the project's lock."""
        book, tables = versions.keep(self.project, self.stored), self.deliveries
        lineage.save(
            self.project,
            book.version,
            {
                name: {file: of.checksum for file, of in table.receipt.files.items()}
                for name, table in tables.items()
            },
        )
        indexes = {name: rows for table in tables.values() for name, rows in table.indexes.items()}
        now = Receipt({name: table.receipt for name, table in tables.items()}, self._last.ids, self._leaks)
        if pending := {name: rows for name, rows in indexes.items() if name not in self._known_indexes}:
            now = replace(now, ids=uuid.uuid4().hex)
            pending[now.ids] = pa.table({"id": self._numbering.ids})
        receipt.save(self.project, now, pending)
        return book

    def close(self) -> None:
        """Remove the rows that wait on disk. They also go when nothing refers to the review any more."""
        self._scratch.close()

    @property
    def _known_indexes(self) -> set[str]:
        return {block.index for table in self._last.tables.values() for block in table.blocks} | {""}

    def _take_in(self, name: str) -> Iterator[Finding]:
        last = self._last.tables.get(name)
        try:
            loader = TableLoader(
                self.project,
                name,
                self.previous,
                last,
                self._scratch.path,
                self._numbering,
                self._expectations,
            )
            table, findings = loader.load()
        except InputError as error:
            yield Finding(name, "unreadable", str(error), "")
            return
        self.deliveries[name] = table
        yield from findings
        yield from too_many_categories(table)
        if table.is_sorted:
            yield from keys_across_blocks(table, loader.checked, self._scratch.path)
            for own_check in OWN_CHECKS.get("firms" if is_firm_feed(name) else name, ()):
                yield from own_check(table)
            if name == "exposures" and (rule := self.project.settings.target.default):
                yield from check_default_rule(table, rule)

    def _check_leaks(self, parties: Parties, as_of: date, for_training: bool) -> list[Finding]:
        target = self.project.settings.target
        key = digest(
            [
                target.model_dump(include={"horizon_months", "default"}),
                [[asdict(of.columns), of.receipt.settings] for of in self.deliveries.values()],
            ]
        )
        if (
            for_training
            or not self._leaks
            or self._leaks[0] != key
            or any(found.stops for found in self._leaks[1])
        ):
            visible = {name: table.before(as_of) for name, table in self.deliveries.items()}
            outcomes = self.stored.outcomes.before(as_of)
            self._leaks = key, list(check_leaks(visible, outcomes, parties, target.horizon_months))
        return self._leaks[1]

    def _check_own(self, table: DeliveredTable) -> list[Finding]:
        content, columns = digest(table.stored.months), list(table.statistics)
        return self._expectations.check_own(table.name, content, columns, table.delivery)


def review_book(
    project: Project, previous: str | None = None, *, as_of: date | None = None, for_training: bool = True
) -> Review:
    """Read, type and validate the book. Of the files that the last run read, only the changed ones are read again.

    `previous` is the version of the last accepted book. Rows of `as_of` or later are part of the book and must meet
    their table's contract, but the checks on months, columns and ids do not see them.
    """
    if previous:
        require_register(project)
    review = Review(project, previous, as_of or date.today())
    review.read_tables()
    if review.passed:
        review.check_whole(review.as_of, for_training)
    # Only the first few warnings are printed, and these mean that the model itself may be wrong.
    review.findings.sort(key=lambda finding: finding.rule not in LEAK_RULES)
    return review
