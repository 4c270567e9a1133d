"""The stored months side by side: a heat map of the columns, and the trends behind a column or an alert."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from spillover.core.charts import Spec
from spillover.monitoring import months
from spillover.monitoring.alerts import ALERT, INSUFFICIENT, OK, WARNING
from spillover.monitoring.drift.watched import PD, watched
from spillover.monitoring.months import Month
from spillover.monitoring.pages.trends import Point, trend_chart

# How many columns the heat map shows at first, besides the PD and every column that has moved.
MOST_IMPORTANT = 12


@dataclass(frozen=True)
class HeatMap:
    # Each unbroken run of one version's records, oldest first.
    spans: list[list[Month]]
    # By column, its drift in each record, or None where that version does not watch it.
    cells: dict[str, list[dict[str, Any] | None]]
    words: dict[str, str]

    @classmethod
    def of(cls, records: Sequence[Month], chosen: Month) -> "HeatMap":
        """The PD, then the columns that moved in the `chosen` record, then the rest by importance."""
        by_name = {record["name"]: record for record in records}
        points = sorted(months.trend(records, lambda _: None), key=lambda point: point["line"])
        spans = [
            [by_name[point["record"]] for point in line]
            for _, line in groupby(points, lambda point: point["line"])
        ]
        drifts, now = [watched(record) for span in spans for record in span], watched(chosen)
        words = {name: drift["words"] for found in (now, *reversed(drifts)) for name, drift in found.items()}
        urgency = {name: {ALERT: 0, WARNING: 1}.get(drift["status"], 2) for name, drift in now.items()}
        names = sorted(words, key=lambda name: (name != PD, urgency.get(name, 2)))
        return cls(spans, {name: [found.get(name) for found in drifts] for name in names}, words)

    @property
    def records(self) -> list[Month]:
        return [record for span in self.spans for record in span]

    def notable(self) -> list[str]:
        """The columns that moved in any month, and the most important ones."""
        important = list(self.words)[: MOST_IMPORTANT + 1]
        return [
            name
            for name, row in self.cells.items()
            if name in important or any(cell and cell["status"] in (ALERT, WARNING) for cell in row)
        ]

    def matching(self, text: str) -> list[str]:
        return [name for name in self.cells if text.casefold() in f"{name} {self.words[name]}".casefold()]


def shade(drift: dict[str, Any]) -> str:
    """The status or, for a column that passed, `ok-0` to `ok-3` as its PSI nears the level of an alert."""
    if drift["status"] != OK:
        return drift["status"]
    return f"{OK}-{min(int(5 * drift['psi'] / drift['threshold']), 3)}"


def column_trends(
    records: Sequence[Month], month: Month, column: str, href: Callable[[Point], str]
) -> list[Spec]:
    """Its PSI, mean, missing values and effect in each record. The guides are those of `month`."""
    now = watched(month)[column]
    having = [record for record in records if column in watched(record)]

    def trend(
        title: str, figure: str, format: str, guide: float | None, scale: int = 1, **more: Any
    ) -> Spec | None:
        def value(record: Month) -> float | None:
            drift = watched(record)[column]
            unjudged = figure == "psi" and drift["status"] == INSUFFICIENT
            return None if unjudged or drift.get(figure) is None else scale * drift[figure]

        points = months.trend(having, value)
        shown = figure != "missing" or guide or any(point["value"] for point in points)
        return trend_chart(title, points, format, guide, href, **more) if shown else None

    mean = ".2~%" if column == PD else ",.3~r"
    found = [
        trend("PSI, and the level of an alert", "psi", ".2f", now["threshold"]),
        trend("Mean, and the reference's", "mean", mean, now.get("reference_mean"), zero=False),
        trend("Missing values, and the reference's", "missing", ".1~%", now.get("reference_missing")),
        trend("Effect on the mean PD, in percentage points", "effect", "+.2f", 0, scale=100),
    ]
    return [spec for spec in found if spec]
