"""Checks the book as a retrain would, and stores nothing."""

from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any

from spillover.core.ledger import Ledger
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.data.coverage import describe
from spillover.data.intake import review_book
from spillover.data.later_failure import noted, page_path
from spillover.data.quality import export_rows
from spillover.features.dataset.derived import derived_features
from spillover.features.dataset.exclusions import check_early
from spillover.features.dataset.monotone import WAYS, bindings
from spillover.models.catalogue import check_settings


def validate(project: Project, as_of: date, export: Path | None = None) -> dict[str, Any]:
    with noted(project, "validate"):
        return _validate(project, as_of, export)


def _validate(project: Project, as_of: date, export: Path | None) -> dict[str, Any]:
    check_settings(project)
    with step("Checking the book"):
        review = review_book(project, Ledger(project).state().book, as_of=as_of)
    with closing(review):
        if export:
            export_rows(project, review.findings, export)
        review.conclude()
        deliveries, derived = review.deliveries, derived_features(review.stored, project.settings)
        check_early(project.settings.features.exclude, review.stored.schema, derived)
        bound = bindings(review.stored, project.settings.features, derived)
    return {
        "passed": True,
        "rows": {name: delivery.delivered for name, delivery in deliveries.items()},
        "features": {name: list(delivery.columns.features) for name, delivery in deliveries.items()},
        "derived": {feature.name: feature.expression for feature in derived},
        "monotone": {name: WAYS[sign] for name, sign in bound.directions.items()},
        "months": {
            name: ["static"]
            if delivery.columns.static
            else sorted({min(delivery.months), max(delivery.months)})
            for name, delivery in deliveries.items()
        },
        "reconciliation": {
            name: {"read": counts.read, "used": counts.used, "dropped": counts.dropped}
            for name, counts in review.counts.items()
        },
        **describe(review.coverage, review.outcomes),
        "defaults": review.defaults,
        "match_rates": review.match_rates,
        "payments_within_one_firm": review.within_one_firm,
        "warnings": [
            {"table": found.table, "rule": found.rule, "column": found.column or None, "message": str(found)}
            for found in review.findings
        ]
        + [
            {"table": "applications", "rule": "not_monotone", "column": None, "message": gap}
            for gap in bound.gaps
        ],
        "report": str(page_path(project)),
    }
