"""Changing the champion: approving a version, rejecting one, and going back."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spillover.core import migrations
from spillover.core.errors import InputError
from spillover.core.ledger import Entry, State
from spillover.core.people import comparable, signed
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.data import versions
from spillover.features.dataset.borrowers import borrowers
from spillover.features.dataset.scored_rows import ScoredRows
from spillover.features.dataset.stored_applications import CONTRACT_COLUMNS
from spillover.features.history.labels import shares_a_default
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows.steps.refreshing import REFRESH, refresh_entries
from spillover.flows.steps.registering import mend
from spillover.models.bundle import Bundle
from spillover.models.registry.versions import PROMOTE, REJECT, ROLLBACK, Registry, Roles, Version, explained
from spillover.monitoring import segments
from spillover.monitoring.promotion import gate, holdout, verdicts
from spillover.monitoring.promotion.shadow_scores import shadow_figures
from spillover.monitoring.validation.copies import copy_reports
from spillover.monitoring.validation.report import write_gate_page
from spillover.monitoring.validation.rows import basic_rows

TRIAL_ROWS = 200
OVERRIDING = 'To promote it all the same, add --reason "..."; the audit trail keeps the reason.'


def promote(
    project: Project,
    which: str,
    by: str,
    reason: str = "",
    portfolio: bool = False,
    *,
    aliases: Sequence[str] = (),
    seen: Roles | None = None,
    override: bool = True,
) -> dict[str, Any]:
    """Make a version the champion, or approve the one that became champion by itself.

    `aliases` are the same person's other names. `seen` is what they saw when they decided, and must still hold.
    A reason overrides a failed gate or a rejection, unless `override` is false.
    """
    registry, by, reason = Registry.of(project, which, portfolio), signed(by), reason.strip()
    with project.lock():
        before, version = registry.ledger.state(), registry.get(which)
        _check_seen(registry, before, seen)
        if refusal := own_work(project, version, by, *aliases):
            raise InputError(refusal)
        overrides, way_on = bool(reason) and override, OVERRIDING if override else "Nothing was changed."
        if (rejection := registry.rejections().get(version.version)) and not overrides:
            raise InputError(
                f"{rejection.actor} rejected version {version.version}: {rejection.details['reason']}\n{way_on}"
            )
        number, entries = version.version, _waiting_features(project, version, before)
        state = entries[-1].state if entries else before
        bundle, sitting = _verified(project, version, state), registry.champion(state)
        details: dict[str, Any] = {
            "version": number,
            "previous": sitting,
            "approved": True,
            "reason": reason or None,
        }
        if number != sitting:
            verdict, page = _verdict(project, version, bundle, state)
            if not verdict["passed"] and not overrides:
                raise InputError(
                    f"Version {number} did not pass the gate. {explained(verdict)}\nSee {page}. {way_on}"
                )
            details |= {"gate": verdict, "override": not verdict["passed"]}
        if changed := number != sitting or registry.approvals().get(number) != by:
            after = registry.with_champion(state, number)
            registry.ledger.append(*entries, Entry(PROMOTE, by, after, details), after=before)
        lag = mend(project)
    result = {"champion": number, "by": by, "changed": changed, "override": False, "gate": None}
    return result | details | {"warning": lag}


def own_work(project: Project, version: Version, *names: str) -> str | None:
    """Why the person with these names may not approve the version, if the settings forbid it."""
    if not project.settings.promotion.independent_approval:
        return None
    authors = Registry(project, version.portfolio).authors()[version.version]
    if own := [author for author in authors if comparable(author) in map(comparable, names)]:
        return (
            f"Version {version.version} was made by {own[0]}, which is your name or account. Someone else must "
            "approve it, since `independent_approval` is set under [promotion]."
        )
    return None


def reject(
    project: Project, which: str, by: str, reason: str, portfolio: bool = False, *, seen: Roles | None = None
) -> dict[str, Any]:
    """Leave the champion without a challenger, which also ends the shadow scores. It waits for no run."""
    registry, by = Registry.of(project, which, portfolio), signed(by)
    details = {"version": registry.get(which).version, "reason": reason.strip()}
    if not details["reason"]:
        raise InputError("A rejection needs a reason, for the audit trail.")

    def plan(state: State) -> list[Entry]:
        _check_seen(registry, state, seen)
        if registry.challenger(state) != details["version"]:
            raise InputError(
                f"Version {details['version']} is not the challenger, so it cannot be rejected."
                + " To take it out of service, use `spillover rollback`."
                * (registry.champion(state) == details["version"])
            )
        return [Entry(REJECT, by, registry.with_challenger(state, None), details)]

    registry.ledger.commit(plan)
    return {"champion": registry.champion(), "by": by} | details | {"warning": mend(project, locked=False)}


def rollback(
    project: Project, by: str, reason: str = "", portfolio: bool = False, *, seen: Roles | None = None
) -> dict[str, Any]:
    """Return to the champion before this one. Each rollback goes one further back. It waits for no run."""
    registry, by = Registry(project, portfolio), signed(by)
    sitting, line = registry.get().version, registry.champions()
    _check_seen(registry, registry.ledger.state(), seen)
    if len(line) < 2:
        mend(project, locked=False)
        raise InputError(
            f"No champion came before version {sitting}. To choose another, use `spillover promote`."
        )
    earlier = line[-2]
    details = {"version": earlier, "previous": sitting, "reason": reason.strip() or None}

    def plan(state: State) -> list[Entry]:
        if registry.champion(state) != sitting or registry.champions() != line:
            raise InputError(
                f"The champion changed meanwhile, and is now version {registry.champion(state)}. "
                "Nothing was rolled back."
            )
        _verified(project, registry.get(earlier), state)
        return [Entry(ROLLBACK, by, registry.with_champion(state, earlier), details)]

    # State of an older format may belong to an older release's run, whose commit would undo the rollback.
    with project.lock() if migrations.pending(project.state) else nullcontext():
        registry.ledger.commit(plan)
    return {"champion": earlier, "by": by} | details | {"warning": mend(project, locked=False)}


def preview(project: Project, which: str, portfolio: bool = False) -> dict[str, Any]:
    """The verdict that `promote` would act on, and the version's scores in the endpoint's shadow."""
    registry = Registry.of(project, which, portfolio)
    version, state = registry.get(which), registry.ledger.state()
    if version.version == registry.champion(state):
        raise InputError(
            f"Version {version.version} is the champion. Its report is {registry.page(version)}."
        )
    entries = _waiting_features(project, version, state)
    state = entries[-1].state if entries else state
    bundle = _verified(project, version, state)
    verdict, page = _verdict(project, version, bundle, state)
    shadow = shadow_figures(project, version.version, str(registry.champion(state)), bundle.calibration)
    return {"version": version.version, "gate": verdict, "shadow": shadow, "report": str(page)}


def _check_seen(registry: Registry, state: State, seen: Roles | None) -> None:
    if seen not in (None, now := registry.roles(state)):
        raise InputError(
            f"The versions have changed since you saw them: the champion is now {now.champion or 'none'}, and "
            f"the challenger {now.challenger or 'none'}. Nothing was changed. Load the page again."
        )


def _waiting_features(project: Project, version: Version, state: State) -> list[Entry]:
    """The refresh that its retrain held back for the champion's sake, unless another has come since."""
    if version.results.get("features_wait_on") != state.generation:
        return []
    feature_version = FeatureVersion.open(project, version.generation)
    return refresh_entries(project, state, feature_version, date.fromisoformat(version.as_of))


def _verified(project: Project, version: Version, state: State) -> Bundle:
    """The bundle, once it matches its checksum and has scored the book's latest rows."""
    bundle, feature_version = (
        Registry(project).load(version),
        FeatureVersion.open(project, str(state.generation)),
    )
    if missing := holdout.missing_input(bundle, feature_version.schema):
        raise InputError(
            f"Version {version.version} reads {missing}, which the current book does not have. "
            "Restore it and run `spillover refresh`, or choose another version."
        )
    book = versions.open_book(project, feature_version.book)
    if version.portfolio:
        rows = borrowers(book, feature_version.month, project.settings)[["firm_id", "date"]]
    else:
        rows = book.tables["applications"].read(CONTRACT_COLUMNS, [max(book.tables["applications"].months)])
    examples = holdout.examples_for(project, bundle, rows.tail(TRIAL_ROWS), feature_version)
    if not all(np.isfinite(bundle.pds(part)).all() for part in examples):
        raise InputError(
            f"Version {version.version} gives no PD on the current features. Choose another version."
        )
    return bundle


def _verdict(project: Project, version: Version, bundle: Bundle, state: State) -> tuple[gate.Verdict, Path]:
    """The verdict of its registration or, if that was against another champion, a new one. Also its page."""
    registry = Registry(project, version.portfolio)
    if version.results["gate"]["champion"] == registry.champion(state):
        return version.results["gate"], registry.page(version)
    with step(f"Running the gate again, against version {registry.champion(state)}"):
        feature_version = FeatureVersion.open(project, str(state.generation))
        # The latest as-of date of any run, not today: the stored book knows nothing past it.
        dates = [entry.details["as_of"] for entry in registry.ledger.entries(REFRESH)]
        as_of = date.fromisoformat(max(dates + [found.as_of for found in registry.all_versions()]))
        stored = versions.open_book(project, feature_version.book)
        judged = ScoredRows.of(stored, project.settings, as_of, bundle.horizon_months, version.portfolio)
        book, outcomes = judged.book, judged.outcomes
        unseen = holdout.unseen_by(project, version, feature_version, book.applications)
        fair = ~np.isnan(outcomes) & unseen
        applications = book.applications[fair].reset_index(drop=True)
        rows = basic_rows(project, feature_version, applications, outcomes[fair], version.portfolio)
        if not version.portfolio:
            rows["purged"] = shares_a_default(book, bundle.horizon_months, outcomes, ~unseen)[fair]
        if judged.weights is not None:
            rows["weight"] = judged.weights[np.flatnonzero(fair)]
        if len(rows):
            new_firm = holdout.new_firms(
                project, feature_version, holdout.used_rows(project, version), applications
            )
            scored, values = [], []
            for part in holdout.examples_for(project, bundle, applications, feature_version):
                scored.append(bundle.pds(part))
                values.append(segments.segment_values(project.settings, part))
            rows = rows.assign(
                pd=np.concatenate(scored), **segments.segments(pd.concat(values, ignore_index=True), new_firm)
            )
        verdict, pds = gate.meet(project, registry.get(), bundle, applications, rows, feature_version)
        verdict = gate.with_leaks(verdict, version.results.get("leaks", []))
    rows = rows.assign(**{gate.CHAMPION_PD: pds})
    page = write_gate_page(project, version, verdict, rows)
    verdicts.keep(project, version, verdict, rows)
    copy_reports(project, [version])
    return verdict, page
