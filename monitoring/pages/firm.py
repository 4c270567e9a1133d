"""The charts of one firm: its PD, the reasons for a move, and its ties."""

from collections.abc import Sequence

import pandas as pd

from spillover.core import charts
from spillover.core.charts import Spec, chart_label
from spillover.features import names
from spillover.monitoring.pages import network
from spillover.monitoring.pages.portfolio import grade_colours
from spillover.serving.ratings.movement import Step

MOST_DRAWN = 8
UNRATED = "not rated"
# Money and ownership come to the firm from these, so they stand on its left.
INWARD = (names.PAYER, names.LINK_IN)
PD_TICKS = [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]


def pd_chart(ratings: pd.DataFrame, grades: list[str]) -> Spec:
    """`ratings` are as `ratings_of` gives them, with an `href`. No line joins two versions' PDs."""
    rows = ratings[["month", "pd", "grade", "exposure", "model_version", "href"]]
    changed = rows["model_version"].ne(rows["model_version"].shift()).fillna(False).astype(bool)
    rows = rows.assign(line=changed.cumsum(), label="Version " + rows["model_version"])
    low = max((tick for tick in PD_TICKS if tick < rows["pd"].min()), default=float(rows["pd"].min()))
    high = next(tick for tick in PD_TICKS if tick >= rows["pd"].max())
    x, scale = charts.months(rows["month"].tolist()), {"type": "log", "domain": [low, high], "nice": False}
    y = charts.number("pd", format=".2~%", scale=scale, axis={"values": PD_TICKS})
    tooltip = [x, charts.number("pd", "PD", ".2%"), charts.category("grade")]
    tooltip += [charts.number("exposure", format=",.0f"), charts.category("model_version", "Version")]
    rule = {"type": "rule", "color": charts.ORANGE, "strokeDash": [4, 3], "tooltip": False}
    note = {"type": "text", "align": "right", "dx": -5, "y": 6, "color": charts.ORANGE, "tooltip": False}
    return charts.chart(
        "",
        charts.layer({"type": "line", "color": charts.GREY}, rows, x=x, y=y, detail={"field": "line"}),
        charts.layer(rule, rows[changed], x=x),
        charts.layer(note, rows[changed], x=x, text={"field": "label"}),
        charts.layer(
            {"type": "point", "size": 110},
            rows,
            x=x,
            y=y,
            color=charts.series("grade", grade_colours(grades)) | {"legend": None},
            tooltip=charts.tooltip(*tooltip),
            href={"field": "href"},
        ),
        height=200,
    )


def steps_chart(steps: Sequence[Step]) -> Spec:
    rows = [{"factor": step.text, "points": 100 * step.effect} for step in steps]
    bars = charts.effect_bars(
        rows, charts.category("factor"), charts.number("points", "Points of PD", ".2~f")
    )
    return charts.chart("", bars, charts.guide(x=0), height=36 * len(rows))


def ties_chart(own: pd.DataFrame, ties: pd.DataFrame, grades: list[str]) -> Spec:
    """`own` is the firm's `standing`. `ties` are as `ties_of` gives them, with each one's `role` and `href`."""
    sides, headings, heights = [], [], []
    for side, rows in ties.groupby(
        ties["relation"].map(lambda of: -1 if names.family_of(of) in INWARD else 1)
    ):
        rows = rows.groupby("relation").head(MOST_DRAWN)
        first = rows["relation"].ne(rows["relation"].shift())
        # A relation's heading takes a row and a half.
        y = (1 + 1.5 * first).cumsum() - 1.5
        heights.append(y.max())
        sides.append(rows.assign(x=0.55 * side, y=y - y.max() / 2, from_x=0, from_y=0))
        headings.append(sides[-1][first].assign(x=0.6 * side, y=lambda of: of["y"] - 1))
    middle = max(heights) / 2
    around, titles = (pd.concat(parts).assign(y=lambda of: of["y"] + middle) for parts in (sides, headings))
    around = around.assign(from_y=middle, label=[chart_label(firm, 14) for firm in around["firm_id"]])
    titles = titles.assign(label=[chart_label(role, 24) for role in titles["role"]])
    nodes = pd.concat([around, own.dropna(axis=1).assign(x=0, y=middle, share=1.0, role="This firm")])
    nodes = nodes.assign(
        grade=nodes["grade"].fillna(UNRATED),
        share_text=[*around["share"].map("{:.1%}".format), "–"],
        pd=nodes["pd"].map("{:.2%}".format, na_action="ignore").astype(object).fillna("–"),
    )
    tooltip = {"firm_id": "Party", "role": "Among", "share_text": "Share", "grade": "Grade", "pd": "PD"}
    colours, link = grade_colours(grades) | {UNRATED: charts.GREY}, {"field": "href"}
    shown = {grade: colour for grade, colour in colours.items() if (nodes["grade"] == grade).any()}
    return network.picture(
        "",
        max(heights) + 1,
        network.curves(around[["x", "y", "from_x", "from_y", "share"]]),
        charts.layer(
            {"type": "point", "stroke": "white", "strokeWidth": 1.5},
            nodes[[*tooltip, "x", "y", "share", "href"]],
            size=network.by_share(70, 520),
            color=charts.series("grade", shown, columns=5, symbolStrokeWidth=0),
            tooltip=[{"field": field, "title": title} for field, title in tooltip.items()],
            href=link,
        ),
        network.labels(around[around["x"] < 0], "right", 15, href=link),
        network.labels(around[around["x"] > 0], "left", 15, href=link),
        network.labels(titles, "center", bold=True),
        network.labels([{"x": 0, "y": middle + 0.8, "label": "This firm"}], "center", bold=True),
    )
