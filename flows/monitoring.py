"""The steps of `monitor`. It writes nothing to the ledger, so the champion and the online features stay."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from spillover.core.files import write_text
from spillover.core.ledger import Ledger
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.data.findings import Finding
from spillover.data.storage.tables import StoredBook
from spillover.flows.monthly import Runner, delivery, directly
from spillover.flows.steps.refreshing import build_features
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring import months, webhook
from spillover.monitoring.context import MonthContext
from spillover.monitoring.drift.causes import add_causes
from spillover.monitoring.drift.delivery import read_as_it_is, with_columns_of
from spillover.monitoring.drift.rows import Comparison, comparisons
from spillover.monitoring.pages.home import write_home_page
from spillover.monitoring.pages.month import evidently_path, quality_path, write_month_page
from spillover.monitoring.reference import Reference

TOLD = (
    *("month", "status", "lacking", "version", "applications", "not_booked", "in_default"),
    *("simulated", "static_tables", "alerts", "warnings"),
)


@dataclass(frozen=True)
class Measured:
    month: months.Month
    compared: list[Comparison] = field(default_factory=list)
    segments: list[dict[str, Any]] = field(default_factory=list)


def monitor(
    project: Project, as_of: date | None = None, run: Runner = directly, portfolio: bool = False
) -> dict[str, Any]:
    """Judge the month before `as_of` or, without one, the latest whole month that has applications."""
    with project.lock():
        champion = Registry(project, portfolio).get()
        address = webhook.address(project)
        book, findings, quality = run(f"read {delivery(project)}", _read, project, as_of or date.today())
        found = run(f"measure version {champion.version}", measure, project, champion, book, findings, as_of)
        judged = found.month["month"] or "the undated book"
        result = run(f"report on {judged}", _report, project, found, quality)
        return result | {"webhook": run(f"notify of {judged}", webhook.notify, project, address, result)}


def measure(
    project: Project, version: Version, book: StoredBook, findings: list[Finding], as_of: date | None
) -> Measured:
    day, registry = as_of or date.today(), Registry(project)
    if not book.dated:
        return Measured(months.undated(project, version.version, day, book.outcomes, findings))
    month = months.choose_month(book, day, given=as_of is not None)
    bundle, reference = registry.load(version), Reference.load(registry.evidence(version))
    book = with_columns_of(project, bundle.schema, book)
    feature_version = build_features(project, book, day, version.portfolio)
    with step("Comparing the month with training, and back-testing"):
        context = MonthContext(project, book, feature_version, version.version, bundle, reference, month, day)
        record, compared = months.measure(context, findings), comparisons(context, version)
        return Measured(record, compared, add_causes(context, record, compared))


def _read(project: Project, as_of: date) -> tuple[StoredBook, list[Finding], str]:
    with step("Reading the book"):
        return read_as_it_is(project, Ledger(project).state().book, as_of)


def _report(project: Project, found: Measured, quality: str) -> dict[str, Any]:
    """Gives what `monitor --json` prints."""
    month = found.month
    with step("Writing the reports"):
        from spillover.monitoring.drift import workspace

        evidently = evidently_path(project, month)
        workspace.publish(project, month, found.compared, evidently)
        write_text(quality_path(project, month), quality)
        page = write_month_page(project, month)
        if not month["past_the_book"]:
            months.save(project, month, found.segments)
        home = write_home_page(project)
    return {name: month[name] for name in TOLD} | {
        "checks": {name: check["status"] for name, check in month["checks"].items()},
        "report": str(page),
        "evidently_report": str(evidently) if evidently.exists() else None,
        "data_quality": str(quality_path(project, month)),
        "home": str(home),
    }
