"""Charts as Vega-Lite specifications. The workbench draws them in the browser, and `picture` for a report.

The lender's text belongs in the rows. In a field's name or an expression, Vega would read it as code.
"""

import base64
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

Spec: TypeAlias = dict[str, Any]
Rows: TypeAlias = "pd.DataFrame | Sequence[Mapping[str, Any]]"

BLUE, ORANGE, GREEN, RED, GREY, INK = "#2563b8", "#d9730d", "#23865a", "#c0344d", "#a9b2bf", "#1c2430"
COLOURS = [BLUE, ORANGE, GREEN, RED, "#6a5acd", "#8b6f47", "#008b8b", "#707070"]
_TEXT = {"labelColor": "#566170", "labelFontSize": 11, "titleColor": "#566170", "titleFontWeight": "normal"}
THEME: Spec = {
    # vl-convert measures text in the first, and the others have the same widths.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "background": "transparent",
    "view": {"stroke": None},
    "range": {"category": COLOURS},
    "mark": {"color": BLUE},
    "line": {"strokeWidth": 2},
    "point": {"filled": True, "size": 36, "opacity": 1},
    "title": {
        "anchor": "start",
        "frame": "bounds",
        "fontSize": 13,
        "fontWeight": 600,
        "color": INK,
        "offset": 8,
    },
    "axis": _TEXT | {"gridColor": "#edf0f4", "domainColor": "#c9d0da", "ticks": False, "labelPadding": 6},
    "axisX": {"grid": False, "labelAngle": 0, "labelOverlap": "parity", "labelSeparation": 8},
    "axisY": {"domain": False, "labelLimit": 170},
    "axisQuantitative": {"tickCount": 5},
    "legend": _TEXT | {"orient": "bottom", "labelLimit": 220, "offset": 8},
}
# XML cannot hold these characters.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def chart(title: str, *layers: Spec, width: int = 340, height: int | Spec = 180, **more: Any) -> Spec:
    """`width` is the report's, in pixels. In the workbench a chart fills its card."""
    return {"title": title, "width": width, "height": height, "layer": list(layers), "config": THEME, **more}


def layer(mark: str | Spec, rows: Rows, **encoding: Any) -> Spec:
    """One kind of mark, whose tooltip shows the fields that it encodes."""
    import pandas as pd

    # pandas writes NaN as null, and NumPy's numbers as JSON's.
    values = json.loads(pd.DataFrame(rows).to_json(orient="records", date_format="iso"))
    marked = {"type": mark} if isinstance(mark, str) else mark
    return {"mark": {"tooltip": True} | marked, "data": {"values": values}, "encoding": encoding}


def number(field: str, title: str | None = None, format: str = ",~f", **more: Any) -> Spec:
    """`format` is d3's, such as `.1%`, `,.0f` or `~s`. A channel without a `title` shows none on its axis."""
    return _channel(field, "quantitative", title, more) | {"format": format} | _on_axis(title, format, more)


def category(field: str, title: str | None = None, **more: Any) -> Spec:
    """In the order of the rows."""
    return {"sort": None} | _channel(field, "nominal", title, more) | _on_axis(title, None, more)


def months(names: Sequence[str], field: str = "month") -> Spec:
    """An axis of every month from the first of `names`, such as `2025-01`, to the last, so that gaps show."""
    import pandas as pd

    every = pd.period_range(min(names), max(names), freq="M").astype(str).tolist()
    return category(field, type="ordinal", scale={"domain": every})


def series(field: str, colours: Mapping[str, str] | None = None, **legend: Any) -> Spec:
    """For the `color` channel: a colour for each value of `field`, with a legend."""
    scale = {"domain": list(colours), "range": list(colours.values())} if colours else {}
    channel = _channel(field, "nominal", None, {})
    return channel | {"sort": None, "scale": scale, "legend": {"title": None, **legend}}


def tooltip(*channels: Spec) -> list[Spec]:
    """For the `tooltip` channel, which has no axis or scale."""
    return [{key: of[key] for key in ("field", "type", "title", "format") if key in of} for of in channels]


def effect_bars(rows: Rows, names: Spec, effects: Spec, **encoding: Any) -> Spec:
    """A bar for each effect on a PD: red where it is a rise, and green where it is a fall."""
    rises = {"test": {"field": effects["field"], "gt": 0}, "value": RED}
    colour = {"condition": rises, "value": GREEN}
    return layer({"type": "bar", "cornerRadius": 2}, rows, x=effects, y=names, color=colour, **encoding)


def guide(**at: float) -> Spec:
    """A dashed line across the chart, as in `guide(y=0.25)`."""
    mark = {"type": "rule", "color": "#7b8694", "strokeDash": [4, 3], "tooltip": False}
    return layer(mark, [{"at": 0}], **{axis: {"datum": value} for axis, value in at.items()})


def chart_label(text: str, width: int) -> str:
    """The lender's text, cut in the middle to about `width` Latin letters, so that it leaves room for the chart."""
    # SVG cannot hold control characters.
    letters = "".join(letter if letter.isprintable() else " " for letter in text)
    widths = [2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in letters]
    if sum(widths) <= width:
        return letters
    head, tail = (sum(used < width / 2 for used in accumulate(side)) for side in (widths, widths[::-1]))
    return f"{letters[:head]}…{letters[-tail:]}"


def picture(spec: Spec) -> str:
    """The source of an <img> that needs no script."""
    import vl_convert

    svg = _CONTROL.sub(" ", vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _channel(field: str, kind: str, title: str | None, more: Spec) -> Spec:
    return {"field": field, "type": kind, "title": title or field.replace("_", " ").capitalize(), **more}


def _on_axis(title: str | None, format: str | None, more: Spec) -> Spec:
    """The tooltip always names a field, whether or not the axis does."""
    if more.get("axis", {}) is None:
        return {}
    return {"axis": {"title": title} | ({"format": format} if format else {}) | more.get("axis", {})}
