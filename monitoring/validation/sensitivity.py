"""How the PDs answer changes whose right direction is known, and noise in the inputs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.data.trends import trend
from spillover.features import names
from spillover.models import explain
from spillover.models.bundle import Bundle
from spillover.models.training.dataset import MOST_DESCRIBED, Dataset
from spillover.monitoring.promotion.comparison import auc_of, mean_of
from spillover.monitoring.validation.performance import Figures
from spillover.monitoring.validation.probes import STRANGER, Probes
from spillover.serving.reasons.wording import PARTIES, Labels, describe, label

MOST_PROBED, MOST_NOISED = 400, 2000
# Of the columns that the model relies on most. Bound ones come first.
MOST_RAISED, MOST_BLANKED = 12, 3
# Shares of the applications, by which a value is moved along their order.
RAISE, NOISES = 0.1, (0.02, 0.05, 0.1)
GROUP_SHOCK = 0.05
# Relative to the PD. Less is rounding.
LEAST_CHANGE = 1e-5


def sensitivity(dataset: Dataset, bundle: Bundle, relied_on: list[str], labels: Labels) -> list[Figures]:
    """One row for each probe that moves any application. `relied_on` are factors, the most important first."""
    probes = Probes(dataset, explain.evenly(dataset.rows_of("test"), MOST_PROBED))
    spec, unchanged = bundle.spec, bundle.pds(probes.unchanged)
    numbers = dict.fromkeys([*(column.name for column in spec.numbers), *probes.given])
    columns = [name for name in relied_on if name in numbers]
    bound = [name for name in (*columns, *numbers) if name in spec.monotone]
    found = []

    def add(kind: str, name: str, direction: int, before: np.ndarray, after: np.ndarray) -> None:
        if len(before):
            found.append(
                {"kind": kind, "name": name[:1].upper() + name[1:]} | _moves(before, after, direction)
            )

    for name in list(dict.fromkeys([*bound, *columns]))[:MOST_RAISED]:
        values = probes.raised(name, RAISE)
        moved = values > probes.values(name)
        after = bundle.pds(probes.with_values({name: values}))
        add(
            "A column is raised",
            describe(name, spec, labels),
            spec.monotone.get(name, 0),
            unchanged[moved],
            after[moved],
        )
    complete = ~bundle.caution.blanks(probes.unchanged).any(axis=1)
    for name in [name for name in columns if name in bundle.stand_ins and name in probes.given][
        :MOST_BLANKED
    ]:
        usual, blank = (
            bundle.pds(probes.with_values({name: np.full(len(unchanged), value)}))
            for value in (bundle.typical[name], np.nan)
        )
        add("A blank replaces the median", describe(name, spec, labels), 1, usual[complete], blank[complete])
    for family in spec.families:
        rows, examples = probes.failing(family)
        add(
            "The largest neighbour defaults",
            f"among {PARTIES[family]}",
            1,
            unchanged[rows],
            bundle.pds(examples)[rows],
        )
    for column in spec.groups:
        if rate := next(
            (name for f in spec.group_figures if names.counts_defaults(name := names.group(column.name, f))),
            None,
        ):
            after = bundle.pds(probes.with_values({rate: probes.values(rate) + GROUP_SHOCK}))
            add("5% more of a group default", label(column, labels), 1, unchanged, after)
    for who, before, after in _declared(probes, bundle):
        add("A link is declared", who, 1, before, after)
    return found


def robustness(dataset: Dataset, bundle: Bundle, rows: pd.DataFrame, cutoff: float) -> list[Figures]:
    """One row for each strength of noise in all of the lender's numeric columns. `rows` are the report's."""
    chosen = explain.evenly(dataset.rows_of("test"), MOST_NOISED)
    probes, random = Probes(dataset, chosen), np.random.default_rng(0)
    some = rows.iloc[chosen].filter(["firm_id", "default", "weight"]).assign(pd=bundle.pds(probes.unchanged))
    ends, found = list(bundle.calibration.grades.values()), []
    for noise in NOISES if probes.given else ():
        changes = {name: probes.shifted(name, random.normal(0, noise, len(some))) for name in probes.given}
        some["noised"] = bundle.pds(probes.with_values(changes))
        grades = pd.Series(abs(np.searchsorted(ends, some["noised"]) - np.searchsorted(ends, some["pd"])))
        found.append(
            {
                "noise": noise,
                "rows": len(some),
                "auc": auc_of(some, "noised", minus="pd"),
                "change": (some["noised"] / some["pd"] - 1).abs().median(),
                "regraded": mean_of(some, grades > 0),
                "far": mean_of(some, grades > 1),
                "flipped": mean_of(some, (some["noised"] >= cutoff) != (some["pd"] >= cutoff)),
            }
        )
    return found


def suggestions(dataset: Dataset) -> dict[str, str]:
    """For `[features] monotone`: the columns without a direction that show one in the training rows."""
    spec, rows = dataset.spec, explain.evenly(dataset.rows_of("train"), MOST_DESCRIBED)
    table = dataset.examples.rowwise("table", rows)
    free = [column.name for column in spec.numbers if column.name not in spec.monotone]
    return {name: way for name in free if (way := trend(table[:, spec.places[name]], dataset.outcomes[rows]))}


def _declared(probes: Probes, bundle: Bundle) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """With the commonest relation."""
    spec, counts = (
        bundle.spec,
        np.bincount(probes.unchanged.edges.cells["relation"], minlength=len(bundle.spec.relations)),
    )
    inward = [name for name in spec.relations if names.family_of(name) == names.LINK_IN]
    if inward:
        relation = max(inward, key=lambda name: counts[spec.relations.index(name)]).partition(":")[2]
        before = bundle.pds(probes.declaring(None, relation))
        for who, party in (("a failed firm", probes.failed_party()), ("an unknown party", STRANGER)):
            if party:
                yield f"{who}, as {relation}", before, bundle.pds(probes.declaring(party, relation))


def _moves(before: np.ndarray, after: np.ndarray, direction: int) -> Figures:
    changes = after / before - 1
    rose, fell = (int((way * changes > LEAST_CHANGE).sum()) for way in (1, -1))
    return {
        "direction": direction,
        "rows": len(changes),
        "rose": rose,
        "fell": fell,
        "median": float(np.median(changes)),
        "lowest": float(changes.min()),
        "highest": float(changes.max()),
        "against": {1: fell, -1: rose}.get(direction, 0),
    }
