"""The parts of a picture of firms and their ties. `x` runs from -1 to 1, and `y` counts rows from the top."""

from typing import Any

import numpy as np
import pandas as pd

from spillover.core import charts
from spillover.core.charts import Spec

ROW_PIXELS = 32
X: Spec = {"field": "x", "type": "quantitative", "axis": None, "scale": {"domain": [-1, 1]}}


def picture(title: str, rows: float, *layers: Spec, width: int = 340) -> Spec:
    y = {
        "field": "y",
        "type": "quantitative",
        "axis": None,
        "scale": {"domain": [float(rows), -1], "nice": False},
    }
    return charts.chart(
        title,
        *layers,
        width=width,
        height=int((rows + 1) * ROW_PIXELS),
        encoding={"x": X, "y": y},
        resolve={"scale": {"size": "independent"}},
    )


def curves(ties: pd.DataFrame, **encoding: Any) -> Spec:
    """From each row's `from_x` and `from_y` to its `x` and `y`, as wide as its `share`."""
    ties = ties.assign(tie=np.arange(len(ties)))
    between = (ties["from_x"] + ties["x"]) / 2
    points = [
        ties.assign(x=ties["from_x"], y=ties["from_y"]),
        ties.assign(x=between, y=ties["from_y"]),
        ties.assign(x=between),
        ties,
    ]
    return charts.layer(
        {"type": "line", "interpolate": "basis", "color": charts.GREY, "opacity": 0.6, "tooltip": False},
        pd.concat(rows.assign(step=step) for step, rows in enumerate(points)),
        detail={"field": "tie"},
        order={"field": "step"},
        size=by_share(1, 7),
        **encoding,
    )


def labels(rows: charts.Rows, align: str, gap: int = 0, bold: bool = False, **encoding: Any) -> Spec:
    """Each row's `label`, `gap` pixels from its point."""
    mark = {
        "type": "text",
        "align": align,
        "dx": {"left": gap, "right": -gap}.get(align, 0),
        "tooltip": False,
    }
    style = {"color": charts.INK, "fontWeight": "bold" if bold else "normal"}
    return charts.layer(mark | style, rows, text={"field": "label"}, **encoding)


def by_share(least: float, most: float) -> Spec:
    scale = {"domain": [0, 1], "range": [least, most]}
    return {"field": "share", "type": "quantitative", "scale": scale, "legend": None}
