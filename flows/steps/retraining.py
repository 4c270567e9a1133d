"""The steps of a retrain after the features are built: fit, select and register."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date
from typing import Any

import pandas as pd

from spillover.core.files import digest
from spillover.core.ledger import Entry, Ledger, State
from spillover.core.memory import release
from spillover.core.progress import say, step
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.input_schema import InputSchema
from spillover.features.dataset.follow_up import FollowUp
from spillover.features.keys import NO_KEY
from spillover.flows.steps import registering
from spillover.flows.steps.refreshing import breaks_champion, refresh_entries
from spillover.models.catalogue import DEFAULT_CANDIDATES, check_settings
from spillover.models.curves.fitting import fit_hazard
from spillover.models.curves.hazard import MONTHS, Hazard
from spillover.models.devices import resolve
from spillover.models.estimators.scorecard import Scorecard
from spillover.models.own.importing import trust
from spillover.models.registry.paths import PREDICTIONS
from spillover.models.registry.versions import Registry, Version
from spillover.models.training.candidates import Candidate, fit_candidate, fit_key, reported, work_folder
from spillover.models.training.dataset import Dataset
from spillover.monitoring.promotion.comparison import auc_of
from spillover.monitoring.segments import segment_columns


def candidate_names(project: Project, asked: Sequence[str]) -> list[str]:
    """The models to train. Checks them, their options and the device before any long step."""
    check_settings(project, asked)
    if project.settings.training.device == "cuda" and not project.settings.services.ray:
        resolve("cuda")
    return list(dict.fromkeys(asked or project.settings.training.candidates or DEFAULT_CANDIDATES))


def run_key(project: Project, dataset: Dataset, names: Sequence[str], seed: int, as_of: date) -> str:
    settings = project.settings
    fits = sorted(fit_key(project, dataset, name, settings.models.get(name, {}), seed) for name in names)
    # The same model may get another verdict once these have changed.
    policy = settings.promotion.model_dump(
        exclude_defaults=True, exclude={"automatic", "independent_approval", "cutoff"}
    )
    policy |= {name: table.allow for name, table in settings.tables.given.items() if table.allow}
    policy |= settings.model_dump(include={"benchmark"}, exclude_none=True)
    # The PD curves read when loans close.
    policy |= settings.borrowers.model_dump(include={"term"}, exclude_defaults=True)
    return digest([as_of, fits, policy] if policy else [as_of, fits])


def repeated(project: Project, dataset: Dataset, as_of: date, key: str) -> Version | None:
    """The version that these very inputs already made, if any, with whatever its run left undone now done."""
    # A misspelt segment should stop the run before the training, not after it.
    segment_columns(project.settings, dataset.spec)
    if version := registering.registered_as(project, key):
        say(f"Version {version.version} was trained on exactly these inputs, so no version is added.")

        def plan(state: State) -> list[Entry]:
            entries = refresh_entries(project, state, dataset.feature_version, as_of)
            return [] if entries and breaks_champion(project, dataset.feature_version) else entries

        Ledger(project).commit(plan)
        registering.mend(project)
        shutil.rmtree(work_folder(project), ignore_errors=True)
    return version


def train_candidate(
    project: Project, dataset: Dataset, name: str, seed: int, earlier: list[Candidate]
) -> Candidate:
    with step(f"Training {name}"):
        candidate = fit_candidate(project, dataset, name, seed, earlier)
        release()
    return candidate


def select(dataset: Dataset, candidates: dict[str, Candidate]) -> str:
    """The one that validated best. But a model that went on to learn from the validation window has more to gain
    than a few dozen defaults can show, so it gives way only to one that is significantly ahead.
    """
    validation = dataset.rows_of("validation")
    rows = dataset.sample.marks.iloc[validation].assign(
        default=dataset.outcomes[validation],
        firm_id=pd.Series(dataset.firms, dtype=object).where(dataset.firms != NO_KEY).iloc[validation],
        **{
            name: of.pds[validation] if of.held_out is None else of.held_out
            for name, of in candidates.items()
        },
    )
    ranked = sorted(candidates, key=lambda name: -auc_of(rows, name).value)
    refitted = next((name for name in ranked if candidates[name].held_out is not None), ranked[0])
    if candidates[refitted].held_out is None:
        return refitted
    fair = rows[~rows["purged"]]
    return next((name for name in ranked if auc_of(fair, name, minus=refitted).lower() > 0), refitted)


def fit_curves(
    project: Project, dataset: Dataset, chosen: Candidate, as_of: date
) -> tuple[Hazard | None, pd.DataFrame | None]:
    """The hazard, and the follow-up of the dataset's rows. A book without default dates has neither."""
    book, sample = versions.open_book(project, dataset.feature_version.book), dataset.sample
    horizon, ids = chosen.bundle.horizon_months, sample.rows["application_id"]
    with step("Fitting the PD curves"):
        follow_up = FollowUp.of(book, project.settings, as_of, sample.portfolio, max(MONTHS, horizon))
        if follow_up is None:
            return None, None
        pds = reported(dataset, chosen.pds, chosen.held_out)
        return fit_hazard(follow_up, sample.marks, ids, pds, horizon), follow_up.at(ids)


def register(
    project: Project,
    dataset: Dataset,
    candidates: dict[str, Candidate],
    seed: int,
    as_of: date,
    key: str,
    began: State,
    by: str,
) -> tuple[Version, bool]:
    """Register the selected candidate. Gives its version, and whether it became champion."""
    chosen = candidates[select(dataset, candidates)]
    models = {name: found.bundle.model for name, found in candidates.items()}
    # Not part of a fit, which may have been kept from a run on differently written files.
    inputs = InputSchema.of(chosen.bundle.schema, project.settings.tables, dataset.sample.decimals)
    # The lender's score is of the day of an application, and no rival to a rating of years later.
    benchmark = None if dataset.sample.portfolio else project.settings.benchmark
    hazard, follow_up = fit_curves(project, dataset, chosen, as_of)
    pending = registering.PendingVersion(
        replace(chosen.bundle, inputs=inputs, hazard=hazard),
        dataset,
        as_of,
        key,
        pds={name: found.pds for name, found in candidates.items()},
        held_out={name: found.held_out for name, found in candidates.items() if found.held_out is not None},
        fit_seconds={name: found.fit_seconds for name, found in candidates.items()},
        points=next((model.points() for model in models.values() if isinstance(model, Scorecard)), None),
        follow_up=follow_up,
        results={
            "seed": seed,
            "device": chosen.device,
            "exclude": list(project.settings.features.exclude),
            "benchmark": benchmark and benchmark.model_dump(),
        },
        parameters={f"{name}.options": asdict(model.options) for name, model in models.items()}
        | {f"{name}.device": found.device for name, found in candidates.items()},
    )
    # First, since the endpoint may load the version as soon as it is registered.
    trust(project, chosen.bundle.name)
    registered = registering.register(project, pending, began, by)
    shutil.rmtree(work_folder(project), ignore_errors=True)
    return registered


def summary(project: Project, version: Version, promoted: bool) -> dict[str, Any]:
    """What `retrain --json` prints."""
    registry = Registry(project, version.portfolio)
    return {
        "as_of": version.as_of,
        "version": version.version,
        "selected": version.model,
        "gate_passed": version.results["gate"]["passed"],
        "promoted": promoted,
        "champion": registry.champion(),
        **version.results,
        "predictions": str(registry.evidence(version) / PREDICTIONS),
        "report": str(registry.page(version)),
    }
