"""Self-contained HTML pages that work offline and keep the lender's text as text."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from spillover.core.charts import Spec, picture
from spillover.core.files import write_text
from spillover.core.project import Project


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
