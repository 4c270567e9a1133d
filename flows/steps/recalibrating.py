"""A new version from an old one, with another level, rating scale or PD floor and no retraining."""

from dataclasses import asdict, replace
from datetime import date

import numpy as np
from scipy.special import logit

from spillover.core.errors import InputError
from spillover.core.files import digest
from spillover.core.people import signed
from spillover.core.progress import say, step
from spillover.core.project import Project
from spillover.features.dataset import follow_up
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows.steps import registering
from spillover.models.bundle import Bundle
from spillover.models.registry.paths import HELD_OUT, PREDICTIONS
from spillover.models.registry.versions import Registry, Version
from spillover.models.training.dataset import Dataset
from spillover.models.training.sample import Sample
from spillover.monitoring.promotion import holdout
from spillover.monitoring.validation.report import POINTS
from spillover.monitoring.validation.rows import stored_rows


def recalibrate(
    project: Project, which: str | None, default_rate: float | None, by: str, portfolio: bool = False
) -> tuple[Version, bool]:
    """Gives the new version, and whether it became champion. The scale and floor come from `[rating]`."""
    registry, rating, by = Registry.of(project, which, portfolio), project.settings.rating, signed(by)
    with project.lock():
        began, parent = registry.ledger.state(), registry.get(which)
        if default_rate is None:
            default_rate = parent.results.get("recalibrated", {}).get("default_rate")
        if default_rate is not None and not rating.pd_floor < default_rate < 0.99:
            raise InputError(
                f"The default rate must lie between the PD floor, {rating.pd_floor:g}, and 0.99, "
                f"and is {default_rate:g}. Write 4% as 0.04."
            )
        key = digest([parent.key, default_rate, list(rating.grades.items()), rating.pd_floor])
        if version := registering.registered_as(project, key):
            say(f"Version {version.version} is exactly this recalibration, so no version is added.")
            registering.mend(project)
            return version, False
        bundle = registry.load(parent)
        calibration = replace(bundle.calibration, floor=rating.pd_floor, grades=rating.grades)
        if calibration == bundle.calibration and default_rate == parent.results.get("recalibrated", {}).get(
            "default_rate"
        ):
            raise InputError(
                f"Version {parent.version} already has this calibration. Give --default-rate, or change [rating]."
            )
        with step(f"Scoring the rows of version {parent.version}"):
            dataset = _dataset(project, parent, bundle)
            logits = dataset.apply(bundle.logits)
        validation = dataset.rows_of("validation")
        if default_rate is not None:
            calibration = calibration.at_level(
                logits[validation], default_rate, dataset.weights_of(validation)
            )
        rows = stored_rows(project, parent, PREDICTIONS)
        held_out = {
            name: rows[name + HELD_OUT].to_numpy()[validation] for name in parent.results.get("refitted", [])
        }
        if bundle.name in held_out:
            earlier = (logit(held_out[bundle.name]) - bundle.calibration.intercept) / bundle.calibration.slope
            held_out[bundle.name] = calibration.pds(earlier)
        level = np.average(calibration.pds(logits[validation]), weights=dataset.weights_of(validation))
        origin = {"version": parent.version, "default_rate": default_rate}
        has_points = (registry.evidence(parent) / POINTS).exists()
        pending = registering.PendingVersion(
            replace(bundle, calibration=calibration, hazard=bundle.hazard and bundle.hazard.at_level(level)),
            dataset,
            date.fromisoformat(parent.as_of),
            key,
            pds={name: rows[name].to_numpy() for name in parent.results["models"]}
            | {bundle.name: calibration.pds(logits)},
            held_out=held_out,
            fit_seconds={name: of["fit_seconds"] for name, of in parent.results["models"].items()},
            points=stored_rows(project, parent, POINTS) if has_points else None,
            follow_up=stored_rows(project, parent, columns=follow_up.COLUMNS) if bundle.hazard else None,
            results=parent.results | {"recalibrated": origin},
            parameters={"recalibrated": origin, "calibration": asdict(calibration)},
        )
        return registering.register(project, pending, began, by, refresh=False)


def _dataset(project: Project, parent: Version, bundle: Bundle) -> Dataset:
    """The parent's very rows and windows, whatever the book and the settings have become since."""
    names = [
        "split",
        "default",
        "new_firm",
        "purged",
        *["weight"] * bool(bundle.schema.of("applications").weight),
    ]
    marks = stored_rows(project, parent, columns=names).astype({"default": float})
    rows = holdout.used_rows(project, parent).applications.reset_index(drop=True)
    sample = Sample(
        rows,
        marks.rename(columns={"default": "outcome"}),
        parent.results["reconciliation"],
        portfolio=parent.portfolio,
    )
    return Dataset(project, FeatureVersion.open(project, parent.generation), sample, bundle.spec)
