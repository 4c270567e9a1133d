"""Self-contained HTML pages that work offline and keep the lender's text as text."""

import base64
import io
import math
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from spillover.core.charts import Spec, picture
from spillover.core.files import write_text
from spillover.core.project import Project

COLOURS = ["#1f5fa8", "#d9730d", "#2e8b57", "#b03060", "#6a5acd", "#8b6f47", "#008b8b", "#707070"]


def render(project: Project, template: str, path: Path, **context: Any) -> Path:
    """Fill `template`, such as "data/quality.html" for `data/templates/quality.html`, and write it to `path`."""
    page = fill(project, template, **context)
    # Pages quote the lender's rows.
    project.reports.mkdir(mode=0o700, exist_ok=True)
    write_text(path, page)
    return path


def fill(project: Project, template: str, **context: Any) -> str:
    package, name = template.split("/")
    standing = {"simulated": project.settings.simulated, "static_tables": static_tables(project)}
    return environment(package).get_template(name).render(standing | context)


@cache
def environment(package: str) -> Environment:
    """Kept, since compiling a template takes far longer than filling it."""
    made = Environment(
        loader=ChoiceLoader([PackageLoader(f"spillover.{package}"), PackageLoader("spillover.core")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"amount": amount, "figure": figure, "static_note": static_note}
    made.globals["chart"] = _image
    return made


def _image(spec: Spec) -> Markup:
    return Markup('<img src="{}" alt="{}">').format(picture(spec), spec["title"])


def static_tables(project: Project) -> list[str]:
    """The undated extracts of today's settings. A page about an older book passes its own `static_tables`."""
    return sorted(name for name, table in project.settings.tables.given.items() if table.is_static)


def static_note(tables: Sequence[str]) -> str:
    if not tables:
        return ""
    subject = f"The {' and '.join(tables)} " + ("table is" if len(tables) == 1 else "tables are")
    return f"{subject} static: undated, and taken to have always held. That is hindsight, and may flatter the model."


def figure(value: float | None, spec: str = ".3f") -> str:
    """A number for a table, or a dash where there is none."""
    return "–" if value is None or math.isnan(value) else format(value, spec)


def amount(value: float) -> str:
    """Money for a headline: 12.3 million, or 45,600."""
    for size, word in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if abs(value) >= size:
            return f"{value / size:,.1f} {word}"
    return figure(value, ",.0f")


def chart_label(text: str, width: int) -> str:
    """The lender's text, cut in the middle to about `width` Latin letters, so that it leaves room for the chart."""
    # SVG cannot hold control characters.
    letters = "".join(letter if letter.isprintable() else " " for letter in text)
    widths = [2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in letters]
    if sum(widths) <= width:
        return letters
    head, tail = (sum(used < width / 2 for used in accumulate(side)) for side in (widths, widths[::-1]))
    return f"{letters[:head]}…{letters[-tail:]}"


@dataclass
class Chart:
    axes: Any
    # A data URI for an <img>, set when the `chart` block ends.
    source: str = ""


@contextmanager
def chart(width: float = 5.2, height: float = 3.4) -> Iterator[Chart]:
    """Draw on `.axes` inside the block; then `.source` holds the picture."""
    import matplotlib.rcsetup
    from matplotlib.figure import Figure

    style = {
        "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "font.size": 9,
        "legend.frameon": False,
        # The browser's fonts cover more scripts than Matplotlib's, and `$` is money here.
        "svg.fonttype": "none",
        "text.parse_math": False,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        canvas = Figure(figsize=(width, height), layout="constrained")
        drawn = Chart(canvas.subplots())
        yield drawn
        svg = io.BytesIO()
        canvas.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    drawn.source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
