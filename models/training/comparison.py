"""Trains each variant, keeping its PDs so that an interrupted study resumes, and tabulates the test window."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from spillover.core.checksums import is_intact, sealed
from spillover.core.files import digest, read_json, remove, write_json
from spillover.core.project import Project
from spillover.features.days import month_of
from spillover.features.keys import NO_KEY
from spillover.models import explain
from spillover.models.catalogue import make_model
from spillover.models.metrics import auc, auc_terms, clustered_error
from spillover.models.training.candidates import fit_bundle, fit_key, held_out_pds
from spillover.models.training.dataset import Dataset
from spillover.models.training.grid import REFERENCE, ShuffledNetwork, Variant, twin_of
from spillover.models.training.intervals import METRICS, best_cutoff, interval, resampled


@dataclass(frozen=True)
class Trial:
    """One variant with one seed."""

    validation: np.ndarray
    test: np.ndarray
    # `fit_seconds`, and for graph models `network_contribution` and `attention` by relation.
    notes: dict


def studies_folder(project: Project) -> Path:
    return project.state / "studies"


def run_trial(project: Project, dataset: Dataset, variant: Variant, seed: int) -> Trial:
    if variant.table == "network":
        dataset = _without_network(dataset)
    options = project.settings.models.get(variant.model, {}) | variant.options
    folder = studies_folder(project) / digest(
        [fit_key(project, dataset, variant.model, options, seed), variant.shuffled]
    )
    if not is_intact(folder):
        remove(folder)
        rows = _shuffled(dataset, seed) if variant.shuffled else dataset
        model = make_model(variant.model, dataset.spec, options)
        rows.for_fitting()
        started = time.perf_counter()
        bundle = fit_bundle(project, rows, variant.model, model, seed)
        notes: dict = {"fit_seconds": time.perf_counter() - started}
        if not variant.shuffled and explain.network_factors(dataset.spec).any():
            sample = dataset.examples.take(explain.evenly(dataset.rows_of("test"), 300))
            notes["network_contribution"] = float(explain.network_contribution(bundle, sample)[0].mean())
            notes["attention"] = explain.attention_by_relation(bundle, sample).to_dict()
        served = rows.apply(bundle.pds, "validation")
        held_out = held_out_pds(rows, bundle, served)
        with sealed(folder) as partial:
            write_json(partial / "notes.json", notes)
            np.savez(
                partial / "pds.npz",
                validation=served if held_out is None else held_out,
                test=rows.apply(bundle.pds, "test"),
            )
    with np.load(folder / "pds.npz") as pds:
        return Trial(pds["validation"], pds["test"], read_json(folder / "notes.json"))


def tabulate(
    dataset: Dataset, results: Sequence[tuple[Variant, list[Trial]]], cutoff: float | None
) -> pd.DataFrame:
    """One row for each variant: each metric's mean over seeds, its interval, and the same against XGBoost.

    `network_lift` is its gain in AUC over the same learner `without_network`, where that was trained too.
    Differences in AUC have DeLong's interval, so that they get the verdict that a retrain gives.
    """
    validation, test = dataset.rows_of("validation"), dataset.rows_of("test")
    firms = dataset.firms[test]
    firms = np.where(firms == NO_KEY, np.arange(len(test)), firms)
    outcomes, weights = dataset.outcomes[validation], dataset.weights_of(validation)

    def measure(trials: list[Trial]) -> tuple[pd.DataFrame, float]:
        cutoffs = [cutoff or best_cutoff(outcomes, trial.validation, weights) for trial in trials]
        tables = [
            resampled(dataset.outcomes[test], t.test, firms, at, dataset.weights_of(test))
            for t, at in zip(trials, cutoffs, strict=True)
        ]
        return sum(tables[1:], tables[0]) / len(tables), float(np.mean(cutoffs))

    measured = {variant.label: measure(trials) for variant, trials in results}
    clusters, test_outcomes = pd.factorize(firms)[0], dataset.outcomes[test]
    terms = {
        variant.label: np.mean(
            [auc_terms(test_outcomes, t.test, dataset.weights_of(test)) for t in trials], 0
        )
        for variant, trials in results
    }

    def auc_gain(name: str, model: str, over: str) -> dict[str, float]:
        gain = measured[model][0]["auc"][0] - measured[over][0]["auc"][0]
        margin = special.ndtri(0.975) * clustered_error(terms[model] - terms[over], clusters)
        return {name: gain, f"{name}_low": gain - margin, f"{name}_high": gain + margin}

    reference, rows = measured[REFERENCE][0], []
    for variant, trials in results:
        samples, used = measured[variant.label]
        row = {
            "table": variant.table,
            "model": variant.label,
            "seeds": len(trials),
            "fit_seconds": np.mean([trial.notes["fit_seconds"] for trial in trials]),
            "validation_auc": np.mean([auc(outcomes, trial.validation, weights) for trial in trials]),
            "cutoff": used,
            "network_contribution": np.mean(
                [trial.notes.get("network_contribution", np.nan) for trial in trials]
            ),
        }
        for metric in METRICS:
            for name, values in {metric: samples, f"{metric}_difference": samples - reference}.items():
                row |= dict(zip((name, f"{name}_low", f"{name}_high"), interval(values[metric]), strict=True))
        row |= auc_gain("auc_difference", variant.label, REFERENCE)
        if (twin := twin_of(variant)) in measured and (dataset.spec.relations or dataset.spec.groups):
            row |= auc_gain("network_lift", variant.label, twin)
            row["without_network"] = twin
        rows.append(row)
    return pd.DataFrame(rows)


def _without_network(dataset: Dataset) -> Dataset:
    """The same rows, as if the book had no links, payments or groups."""
    spec = replace(dataset.spec, network=[], groups=[], relations=[], record_columns=[], neighbour_figures=[])
    return Dataset(dataset.project, dataset.feature_version, dataset.sample, spec)


def _shuffled(dataset: Dataset, seed: int) -> Dataset:
    return dataset.with_examples(ShuffledNetwork(dataset.examples, month_of(dataset.days), seed))
