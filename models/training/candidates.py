"""Fits a candidate model, or takes it from an earlier run that was interrupted."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from spillover.core.checksums import is_intact, sealed
from spillover.core.files import digest, read_json, remove, write_json
from spillover.core.project import Project
from spillover.models.base import Model
from spillover.models.bundle import Bundle
from spillover.models.calibration import Calibration
from spillover.models.catalogue import make_model, model_class, parse_options
from spillover.models.devices import resolve
from spillover.models.libraries import library_versions
from spillover.models.own.importing import code_checksum, is_own
from spillover.models.training.dataset import Dataset
from spillover.models.unknown_values import averaged

HELD_OUT = "held_out.npy"


@dataclass(frozen=True)
class Candidate:
    bundle: Bundle
    fit_seconds: float
    # One for each row of the dataset.
    pds: np.ndarray
    # As `held_out_pds`.
    held_out: np.ndarray | None
    # `cpu` or `cuda`: where it was fitted, which may be another machine.
    device: str


def work_folder(project: Project) -> Path:
    return project.state / "work"


def fit_bundle(project: Project, dataset: Dataset, name: str, model: Model, seed: int) -> Bundle:
    model.fit(*dataset.for_fitting(), seed)
    rating, feature_version = project.settings.rating, dataset.feature_version
    if model.before_refit:
        description = dataset.describe("train", "validation")
        calibration = Calibration(1.0, dataset.sampling_offset, rating.pd_floor, rating.grades)
    else:
        description, validation = dataset.description, dataset.rows_of("validation")
        calibration = Calibration.fit(
            dataset.apply(lambda rows: averaged(model.logits, rows, description["shares"]), "validation"),
            dataset.outcomes[validation],
            rating.pd_floor,
            rating.grades,
            dataset.sample.marks["purged"].to_numpy()[validation],
            dataset.weights_of(validation),
        )
    return Bundle(
        name, model, calibration, feature_version.schema, feature_version.horizon_months, **description
    )


def held_out_pds(dataset: Dataset, bundle: Bundle, served: np.ndarray) -> np.ndarray | None:
    """For a model just refitted on the validation window: that window's PDs from before it learned their outcomes.

    They are brought to the mean of `served`, its present PDs of those rows, which is the level of later months.
    """
    if not (earlier := bundle.model.before_refit):
        return None
    logits = dataset.apply(replace(bundle, model=earlier, **dataset.description).logits, "validation")
    weights = dataset.weights_of(dataset.rows_of("validation"))
    unfloored = replace(bundle.calibration, floor=0).at_level(
        logits, np.average(served, weights=weights), weights
    )
    return replace(unfloored, floor=bundle.calibration.floor).pds(logits)


def reported(dataset: Dataset, pds: np.ndarray, held_out: np.ndarray | None) -> np.ndarray:
    """The PDs that figures are computed from, of which only the training window's were fitted on."""
    if held_out is not None:
        pds = pds.copy()
        pds[dataset.rows_of("validation")] = held_out
    return pds


def device_of(project: Project, name: str) -> str:
    """Where this machine would fit that model."""
    return resolve(project.settings.training.device) if model_class(name).uses_gpu else "cpu"


def fit_key(project: Project, dataset: Dataset, name: str, options: dict[str, Any], seed: int) -> str:
    """Names all that a fit depends on."""
    settings = [
        asdict(parse_options(name, options)),
        list(project.settings.rating.grades.items()),
        project.settings.rating.pd_floor,
    ]
    if is_own(name):
        settings.append(code_checksum(model_class(name)))
    # A cluster chooses the device job by job, and this machine must arrive at the same key as its workers.
    device = project.settings.training.device if project.settings.services.ray else device_of(project, name)
    return digest([dataset.key, name, settings, seed, device, library_versions()])


def fit_candidate(
    project: Project, dataset: Dataset, name: str, seed: int, earlier: Sequence[Candidate] = ()
) -> Candidate:
    """`earlier` were fitted on the same rows with the same seed."""
    options = project.settings.models.get(name, {})
    folder = work_folder(project) / fit_key(project, dataset, name, options, seed)
    if not is_intact(folder):
        remove(folder)
        model = make_model(name, dataset.spec, options)
        borrowed = sum(found.fit_seconds for found in earlier if model.adopt(found.bundle.model))
        # Before the clock starts, or the first candidate would be charged for rows that all of them read.
        dataset.for_fitting()
        started = time.perf_counter() - borrowed
        bundle = fit_bundle(project, dataset, name, model, seed)
        with sealed(folder) as partial:
            bundle.save(partial / "bundle")
            write_json(partial / "seconds.json", round(time.perf_counter() - started, 2))
            write_json(partial / "device.json", device_of(project, name))
            # From the saved files, so that these PDs are the ones that it will give in service.
            np.save(partial / "pds.npy", pds := dataset.apply(Bundle.load(partial / "bundle", [name]).pds))
            if (held_out := held_out_pds(dataset, bundle, pds[dataset.rows_of("validation")])) is not None:
                np.save(partial / HELD_OUT, held_out)
    return Candidate(
        Bundle.load(folder / "bundle", [name]),
        read_json(folder / "seconds.json"),
        np.load(folder / "pds.npy"),
        np.load(folder / HELD_OUT) if (folder / HELD_OUT).exists() else None,
        read_json(folder / "device.json"),
    )
