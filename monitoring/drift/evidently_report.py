"""Evidently's report on a month's rows and the reference's, with the monitor's own test as its verdict.

Evidently's tests rebin each month, drop missing values and ignore the sample's size, so they raise false alarms.
"""

import html
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report, Run
from evidently.metrics import QuantileValue
from evidently.presets import DataDriftPreset, ValueStats
from evidently.widgets import header_text

from spillover.core.pages import static_note
from spillover.monitoring.alerts import ALERT, INSUFFICIENT
from spillover.monitoring.drift.rows import Comparison
from spillover.monitoring.drift.watched import watched
from spillover.monitoring.months import Month

# How many columns the report shows, besides the PD and every column with an alert.
MOST_IMPORTANT = 12
# Rarer values are merged, so that a column of names or codes puts none of them into the workspace.
MOST_VALUES, FEWEST_ROWS = 30, 2
# Evidently puts names into scripts, HTML and Markdown as they are. These characters' wide forms only look like them.
_WIDE = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>&\"'`\\[]{}!*#|~$"}


class DriftTable(DataDriftPreset):
    """The preset's headline and table. Its metrics are left out, since they take no function as their test."""

    def generate_metrics(self, context: Any) -> list[Any]:
        return []


class ColumnSummary(ValueStats):
    """Leaves out the quartiles, which the summary does not show and which each cost a plot."""

    def generate_metrics(self, context: Any) -> list[Any]:
        return [
            metric for metric in super().generate_metrics(context) if not isinstance(metric, QuantileValue)
        ]


def plain(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text).translate(_WIDE)


def shown(month: Month) -> dict[str, dict[str, Any]]:
    """A column that could not be judged is left out of a month that was, since it would show as "not detected"."""
    return {
        name: drift
        for place, (name, drift) in enumerate(watched(month).items())
        if (place <= MOST_IMPORTANT or drift["status"] == ALERT)
        and (month["lacking"] or drift["status"] != INSUFFICIENT)
    }


def tags_of(month: Month) -> list[str]:
    return [f"version {month['version']}", *["simulated"] * month["simulated"]]


def drift_run(month: Month, compared: Sequence[Comparison]) -> Run | None:
    """A report has one reference, so each comparison is run by itself, and their widgets are then joined."""
    drifts, parts = shown(month), []
    for part in compared:
        if columns := {name: drift for name, drift in drifts.items() if name in part.columns}:
            parts.append(_dump(part, columns, judged=not month["lacking"]))
    if not parts:
        return None
    about = {
        "name": f"{month['month']} drift, version {month['version']}",
        "timestamp": datetime.fromisoformat(f"{month['month']}-01"),
        "tags": ["drift", *tags_of(month)],
        "widgets": [widget for kind in ("table", "summaries") for part in parts for widget in part[kind]],
        "metric_results": {key: result for part in parts for key, result in part["metric_results"].items()},
        "top_level_metrics": list(dict.fromkeys(key for part in parts for key in part["top_level_metrics"])),
    }
    return Run.load_dict(about | {name: parts[0][name] for name in ("report", "metadata", "tests_widgets")})


def page_of(run: Run, month: Month) -> str:
    note = (
        f"Drift of {month['month']}, version {month['version']}. {'Simulated data. ' * month['simulated']}"
        f"{static_note(month['static_tables'])} {month['lacking']} "
        "The PD, the most important columns and all with an alert. The drift score is the PSI in the bins frozen "
        "at training, and drift is detected exactly where the monitor raises an alert. "
        "A figure that grows with history may have been judged against recent months instead."
    )
    head = f'<head><title>Drift of {month["month"]}</title><link rel="icon" href="data:,">'
    body = f'<body><p style="font: 15px system-ui; margin: 1rem">{html.escape(note)}</p>'
    return run.get_html_str(as_iframe=False).replace("<head>", head, 1).replace("<body>", body, 1)


def _dump(part: Comparison, drifts: dict[str, dict[str, Any]], judged: bool) -> dict[str, Any]:
    sides = [part.current] + ([] if part.reference is None else [part.reference])
    columns, verdicts = {}, {}
    for name, drift in drifts.items():
        label, columns_of_sides = _column(name, [side[name] for side in sides])
        columns[label], verdicts[label] = columns_of_sides, (drift["psi"], drift["status"] == ALERT)

    def calibrated_psi(_reference: pd.Series, current: pd.Series, *_: object) -> tuple[float, bool]:
        return verdicts[str(current.name)]

    numbers = [label for label, values in columns.items() if values[0].dtype.kind == "f"]
    types = DataDefinition(
        numerical_columns=numbers, categorical_columns=[label for label in columns if label not in numbers]
    )
    datasets = [
        Dataset.from_pandas(pd.DataFrame({label: values[at] for label, values in columns.items()}), types)
        for at in range(len(sides))
    ]
    # One drifted column is enough for an alert, so it is for Evidently's headline too.
    table = [DriftTable(method=calibrated_psi, drift_share=0.001)] * (judged and len(sides) > 1)
    dump = Report([*table, *map(ColumnSummary, columns)], include_tests=False).run(*datasets).dump_dict()
    against = f" against {len(sides[1]):,} of {part.window}" if len(sides) > 1 else ""
    heading = header_text(label=f"{part.title}: the month's {len(part.current):,} rows{against}")
    # Each column's summary is one widget.
    kinds = {"table": dump["widgets"][: -len(columns)], "summaries": dump["widgets"][-len(columns) :]}
    return dump | {kind: widgets and [heading.dict(), *widgets] for kind, widgets in kinds.items()}


def _column(name: str, sides: list[pd.Series]) -> tuple[str, list[pd.Series]]:
    """The name and each side's values, as Evidently can take them."""
    sides = [side.mask(side.isin([np.inf, -np.inf])).reset_index(drop=True) for side in sides]
    if any(side.isna().all() for side in sides):
        # Evidently refuses a column with no values.
        return f"{plain(name)} is filled", [side.notna().map({True: "yes", False: "no"}) for side in sides]
    # NumPy can put no bins around one huge number, such as a feed's mark for "unknown". So that is shown as a category.
    if sides[0].dtype.kind == "f" and not any(
        side.nunique() == 1 and side.abs().max() > 1e14 for side in sides
    ):
        return plain(name), [side.astype(float) for side in sides]
    counts = [side.value_counts().head(MOST_VALUES) for side in sides]
    labels = {
        value: plain(str(value)[:80]) for found in counts for value in found.index[found >= FEWEST_ROWS]
    }
    return plain(name), [
        side.map(lambda value: labels.get(value, "(rarer values)"), na_action="ignore") for side in sides
    ]
