"""The steps of `rate`. Its entry in the ledger leaves the champions and the online features as they are."""

import logging
from dataclasses import replace
from datetime import date
from typing import Any

from spillover.core.errors import InputError
from spillover.core.memory import release
from spillover.core.people import signed
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.flows.monthly import Runner, delivery, directly
from spillover.flows.steps import rating, refreshing
from spillover.models.registry.versions import Registry
from spillover.monitoring import watchlist_alerts, webhook
from spillover.monitoring.pages.portfolio import keep_current
from spillover.monitoring.portfolio.figures import portfolio
from spillover.serving.ratings.firm_columns import find_column
from spillover.serving.ratings.stored import RatedMonth, Ratings
from spillover.serving.ratings.watchlist import watchlist


def rate(
    project: Project,
    as_of: date | None = None,
    by: str | None = None,
    reason: str | None = None,
    run: Runner = directly,
) -> dict[str, Any]:
    """Rate borrowers as known before `as_of`. Without it, that is today or the last month's start that is covered.

    A month that is stored already stands, unless `by` and `reason` say who replaces it and why.
    """
    if (by, reason) != (None, None) and not (by and by.strip() and reason and reason.strip()):
        raise InputError("To replace a stored month, say who does with --by, and why with --reason.")
    by = by and signed(by)
    with project.lock():
        champion, address = Registry(project, portfolio=True).get(), webhook.address(project)
        book = run(
            f"validate {delivery(project)}", refreshing.accept_for_refresh, project, as_of or date.today()
        )
        if project.settings.watchlist.by:
            find_column(book, project.settings.watchlist.by)
        day = rating.day_to_rate(book, as_of)
        stored = Ratings(project).months().get(f"{day:%Y-%m}")
        if stored and stored.day > day and not by:
            raise InputError(
                f"{stored.month} is stored as of {stored.as_of}, so it has seen rows from after {day}. "
                f"Use --as-of {stored.as_of}, or replace it with --replace --by NAME --reason TEXT."
            )
        feature_version = run(
            f"materialise the snapshots up to {day}", refreshing.build_features, project, book, day
        )
        del book
        release()
        plan = rating.plan(project, champion, feature_version, day)
        if stored and not by:
            rated, found = (
                stored,
                run(f"compare with the stored {stored.month}", rating.compare, project, stored, plan),
            )
            status = "kept" if found else "unchanged"
        else:
            if stored:
                plan = replace(plan, replaces={"id": stored.id, "reason": str(reason)})
            rated = run(
                f"rate the borrowers with version {champion.version}", rating.store, project, plan, by
            )
            status, found = "replaced" if stored else "stored", {}
        result = run(f"report on {rated.month}", _report, project, rated)
        sent = run(f"notify of {rated.month}", watchlist_alerts.notify, project, address, rated)
    warnings = rating.warnings(project, rated, found)
    for warning in warnings:
        say(f"Warning: {warning}")
    return result | {"status": status, "differences": found, "warnings": warnings, "webhook": sent}


def _report(project: Project, rated: RatedMonth) -> dict[str, Any]:
    """Gives what `rate --json` prints."""
    about = {"month": rated.month, "as_of": rated.as_of, "version": rated.version}
    return about | rated.totals | {"simulated": project.settings.simulated, "report": _page(project, rated)}


def _page(project: Project, rated: RatedMonth) -> str | None:
    """The month is stored by now, so the run must not fail for want of its page."""
    release()
    try:
        # These keep the month's tables, so that no screen has to wait for them.
        portfolio(project, rated.month)
        watchlist(project, rated, project.settings.watchlist.by, reasons=False)
        return str(keep_current(project))
    except Exception as error:
        logging.getLogger("spillover").exception("the portfolio's page could not be written")
        say(f"Warning: the portfolio's page lags until you run `spillover portfolio`: {error}")
        return None
