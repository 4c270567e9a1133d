"""From the lender's files to a book that can be trusted."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from spillover.core.errors import InputError
from spillover.core.files import digest
from spillover.core.memory import release
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.threads import side_by_side
from spillover.data.checks.bank import alias_chains, year_ends
from spillover.data.checks.book import check_book
from spillover.data.checks.coverage import stale_feeds, uncovered_outcomes
from spillover.data.coverage import BookCoverage, OutcomeCoverage, describe, feed_coverage, outcome_coverage
from spillover.data.delivery import Delivery
from spillover.data.expectations import Expectations
from spillover.data.findings import Finding, count, stop_on
from spillover.data.parties import Parties
from spillover.data.preparing import add_lag, prepare
from spillover.data.quality import write_page
from spillover.data.reading.tables import read_table
from spillover.data.tables import Book, RowCounts, Schema, Timing
from spillover.data.versions import Stored

WITHIN_ONE_FIRM = "within one firm"
LEAK_RULES = ("gives_outcome_away", "decision_status")
OWN_CHECKS = {"firms": year_ends, "aliases": alias_chains}


@dataclass
class Review:
    """What was read, and what was found in it."""

    expectations: Expectations
    previous: Stored | None = None
    deliveries: dict[str, Delivery] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # By table and id column, the share of rows that name a known firm, through the aliases.
    match_rates: dict[str, dict[str, float]] = field(default_factory=dict)
    within_one_firm: int = 0
    # Known once every table has met its contract.
    coverage: BookCoverage | None = None
    outcomes: OutcomeCoverage | None = None

    @property
    def passed(self) -> bool:
        return not any(finding.stops for finding in self.findings)

    @property
    def book(self) -> Book:
        timings = {name: Timing.of(delivery.settings) for name, delivery in self.deliveries.items()}
        schema = Schema(
            {name: delivery.columns for name, delivery in self.deliveries.items()},
            has_application_ids=not self.deliveries["applications"].numbered,
            timing={name: timing for name, timing in timings.items() if timing != Timing()},
        )
        counts = {name: counts for name, counts in self.counts.items() if counts.dropped}
        book = Book({name: delivery.rows for name, delivery in self.deliveries.items()}, schema, counts)
        book.contents.update({name: delivery.contents for name, delivery in self.deliveries.items()})
        book.decimals.update({name: delivery.decimals for name, delivery in self.deliveries.items()})
        return book

    @property
    def counts(self) -> dict[str, RowCounts]:
        counts = {}
        for name, delivery in self.deliveries.items():
            dropped = dict(delivery.excluded)
            if name == "payments" and self.within_one_firm:
                dropped[WITHIN_ONE_FIRM] = self.within_one_firm
            counts[name] = RowCounts(len(delivery.rows) + sum(delivery.excluded.values()), dropped)
        return counts

    def check_whole(self, project: Project, as_of: date) -> None:
        """Run the checks across rows and tables. Each table has met its contract, and is sorted."""
        parties = Parties.of({name: delivery.rows for name, delivery in self.deliveries.items()})
        self.match_rates = {name: rates for name in self.deliveries if (rates := parties.match_rates(name))}
        self.within_one_firm = parties.within_one_firm() if "payments" in self.deliveries else 0
        book, target = self.book, project.settings.target
        self.coverage, self.outcomes = feed_coverage(book, as_of), outcome_coverage(book, target, as_of)
        # The last book's dates are read only when there is a feed to ask them about.
        earlier = _coverage_of(self.previous, as_of) if self.previous and self.coverage.waits_for else None
        found = [
            *check_book(self.deliveries, parties, self.previous, as_of, target.horizon_months),
            *stale_feeds(self.coverage, earlier),
            *uncovered_outcomes(book, self.outcomes, target, as_of),
            *(finding for delivery in self.deliveries.values() for finding in self._check_own(delivery)),
        ]
        self.findings += [finding.settled(self.deliveries[finding.table].settings) for finding in found]

    def _check_own(self, whole: Delivery) -> list[Finding]:
        return self.expectations.check_own(
            whole.name, digest(whole.contents), list(whole.rows), lambda _: whole
        )

    def write_page(self, project: Project) -> Path:
        return write_page(
            project,
            self.deliveries,
            self.findings,
            self.expectations.conclude(),
            self.counts,
            self.match_rates,
            describe(self.coverage, self.outcomes),
        )


def read_book(
    project: Project,
    previous: str | None = None,
    *,
    as_of: date | None = None,
    warn_only: Collection[str] = (),
) -> Book:
    """Read, type and validate the book, and write the data-quality page. Rows come sorted by date.

    `previous` is the version of the last accepted book. Rows of `as_of` or later are returned and must meet their
    table's contract, but the checks on months, columns and ids do not see them. The rules in `warn_only` stop nothing.
    """
    review = review_book(project, previous, as_of=as_of)
    review.findings = [
        replace(finding, stops=False) if finding.rule in warn_only else finding for finding in review.findings
    ]
    conclude(project, review)
    return review.book


def review_book(project: Project, previous: str | None = None, *, as_of: date | None = None) -> Review:
    review = Review(Expectations(project), Stored.open(project, previous) if previous else None)
    tables = project.settings.tables.given
    # Payments take about as long as all the rest, so they start first.
    names = sorted(tables, key=lambda name: name != "payments")
    found = dict(zip(names, side_by_side(lambda name: _take_in(project, name, review), names), strict=True))
    release()
    review.deliveries = {name: review.deliveries[name] for name in tables if name in review.deliveries}
    review.findings = [finding.settled(tables[name]) for name in tables for finding in found[name]]
    if review.passed:
        review.check_whole(project, as_of or date.today())
    # Only the first few warnings are printed, and these mean that the model itself may be wrong.
    review.findings.sort(key=lambda finding: finding.rule not in LEAK_RULES)
    return review


def conclude(project: Project, review: Review) -> None:
    """Write the page, then stop on the faults or tell of the warnings."""
    page = review.write_page(project)
    stop_on(review.findings, f"Nothing was changed. All findings are in {page}")
    for finding in review.findings[:5]:
        say(f"Warning: {finding.headline}")
    if len(review.findings) > 5:
        say(f"... and {count(len(review.findings) - 5, 'more warning')} in {page}")


def _coverage_of(stored: Stored, as_of: date) -> BookCoverage:
    dates = {name: table.read(["date", "default_date"]) for name, table in stored.tables.items()}
    return feed_coverage(Book(dates, stored.schema), as_of)


def _take_in(project: Project, name: str, review: Review) -> list[Finding]:
    try:
        delivery, findings = read_table(project, name, review.previous)
    except InputError as error:
        return [Finding(name, "unreadable", str(error), "")]
    delivery = prepare(delivery, findings)
    failed = review.expectations.check_contract(delivery)
    # A cell that could not be read is blank by now, and has been reported once.
    unread = {finding.column for finding in findings if finding.settled(delivery.settings).stops}
    findings += [finding for finding in failed if finding.column not in unread]
    if name in OWN_CHECKS:
        findings += OWN_CHECKS[name](delivery)
    add_lag(delivery)
    review.deliveries[name] = delivery
    if not any(finding.settled(delivery.settings).stops for finding in findings):
        delivery.sort()
    return findings
