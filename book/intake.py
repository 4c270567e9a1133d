"""From the lender's files to a book that can be trusted."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pyarrow as pa

from book.checks.book import check_book
from book.checks.expectations import check_contract
from book.delivery import Delivery
from book.errors import InputError
from book.findings import Finding, count, stop_on
from book.progress import say
from book.project import Project
from book.quality import write_page
from book.reading.tables import read_table
from book.settings.tables import PaymentSettings
from book.tables import Book, Schema


@dataclass
class Review:
    """What was read, and what was found in it."""

    deliveries: dict[str, Delivery] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    expectations: int = 0

    @property
    def passed(self) -> bool:
        return not any(finding.stops for finding in self.findings)

    @property
    def book(self) -> Book:
        schema = Schema(
            {name: delivery.columns for name, delivery in self.deliveries.items()},
            has_application_ids=not self.deliveries["applications"].numbered,
        )
        return Book({name: delivery.rows for name, delivery in self.deliveries.items()}, schema)


def read_book(project: Project, previous: Book | None = None, *, as_of: date | None = None) -> Book:
    """Read, type and validate the book, and write the data-quality page. Rows come sorted by date.

    `previous` is the last accepted book. Rows of `as_of` or later are returned and must meet their
    table's contract, but the checks on months, columns and ids do not see them.
    """
    review = review_book(project, previous, as_of=as_of)
    conclude(project, review)
    return review.book


def review_book(project: Project, previous: Book | None = None, *, as_of: date | None = None) -> Review:
    review = Review()
    tables = project.settings.tables.given
    found = {}
    # Payments take the most memory to read, so they go while the least is held.
    for name in sorted(tables, key=lambda name: name != "payments"):
        found[name] = _take_in(project, name, previous, review)
        pa.default_memory_pool().release_unused()
    review.deliveries = {name: review.deliveries[name] for name in tables if name in review.deliveries}
    review.findings = [finding.settled(tables[name]) for name in tables for finding in found[name]]
    if review.passed:
        horizon = project.settings.target.horizon_months
        across = check_book(review.deliveries, previous, as_of or date.today(), horizon)
        review.findings += [finding.settled(tables[finding.table]) for finding in across]
    return review


def conclude(project: Project, review: Review) -> None:
    """Write the page, then stop on the faults or tell of the warnings."""
    page = write_page(project, review.deliveries, review.findings, review.expectations)
    stop_on(review.findings, f"Nothing was changed. All findings are in {page}")
    for finding in review.findings[:5]:
        say(f"Warning: {finding.headline}")
    if len(review.findings) > 5:
        say(f"... and {count(len(review.findings) - 5, 'more warning')} in {page}")


def _take_in(project: Project, name: str, previous: Book | None, review: Review) -> list[Finding]:
    try:
        delivery, findings = read_table(project, name, previous)
    except InputError as error:
        return [Finding(name, "unreadable", str(error), "")]
    if isinstance(delivery.settings, PaymentSettings):
        delivery = _positive(delivery, delivery.settings, findings)
    ran, failed = check_contract(delivery)
    # A cell that could not be read is blank by now, and has been reported once.
    unread = {finding.column for finding in findings if finding.stops}
    findings += [finding for finding in failed if finding.column not in unread]
    review.expectations += ran
    review.deliveries[name] = delivery
    if not any(finding.settled(delivery.settings).stops for finding in findings):
        delivery.sort()
    return findings


def _positive(payments: Delivery, settings: PaymentSettings, findings: list[Finding]) -> Delivery:
    """Leave out payments of nothing, and treat negative ones as the settings say."""
    rows = payments.rows
    negative = (rows["amount"] < 0).to_numpy()
    if settings.negative_amounts == "reverse" and negative.any():
        payers, payees = rows["payer_id"], rows["payee_id"]
        rows["payer_id"], rows["payee_id"] = payers.mask(negative, payees), payees.mask(negative, payers)
        rows["amount"] = np.abs(rows["amount"])
    elif settings.negative_amounts == "drop":
        payments = payments.without(negative, "negative amount")
    zero = (payments.rows["amount"] == 0).to_numpy()
    if zero.any():
        problem = f"an amount of zero, in {count(zero.sum())}."
        remedy = "They are left out, as they show no trade."
        findings.append(Finding("payments", "zero", problem, remedy, "amount", False, payments.cite(zero)))
    return payments.without(zero, "amount of zero")
