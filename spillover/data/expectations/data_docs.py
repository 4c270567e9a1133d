"""Data Docs. Great Expectations says what each page holds, and our template draws it.

The library's own templates load scripts and styles from other hosts, and put cells into pages unescaped.
"""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from string import Template
from typing import Any

from markupsafe import Markup, escape

from spillover.core.files import digest
from spillover.core.pages import fill
from spillover.core.project import Project
from spillover.data.expectations.context import RUN_TIME, Context, Suite, keep_private, replace_text
from spillover.data.expectations.validation import LIBRARY, Json

INDEX = "index.html"
STATUSES = {"✅": ("ok", "Passed"), "❌": ("alert", "Failed"), "❗": ("warning", "Error")}


def index_path(project: Project) -> Path:
    return project.reports / "data-docs" / INDEX


def write_site(context: Context) -> None:
    """Under the context's lock. A result never changes, so its page is written once."""
    project, suites = context.project, context.suites()
    site = index_path(project).parent
    results = {
        Path("validations", path.relative_to(context.results).with_suffix(".html")): path
        for path in context.results.glob("*/*/*/**/*.json")
    }
    state = digest([sorted(results), {name: suite.text.hex() for name, suite in suites.items()}])
    stamp = site / ".state"
    project.reports.mkdir(mode=0o700, exist_ok=True)
    keep_private(site)
    if (site / INDEX).exists() and stamp.exists() and stamp.read_bytes() == state.encode():
        return

    def write(page: Path, document: Json) -> None:
        home = "../" * (len(page.parts) - 1) + INDEX
        text = fill(project, "data/data_docs_page.html", document=document, home=home, sentence=_sentence)
        replace_text(site / page, text)

    shown, runs = {}, []
    for suite in suites.values():
        with _left_out_if_faulty(suite.path):
            page = Path("expectations", suite.name.replace(".", "/") + ".html")
            write(page, _suite_document(suite))
            shown[suite.name] = {"page": page.as_posix(), "size": suite.size}
    for page, path in results.items():
        with _left_out_if_faulty(path):
            stored = json.loads(path.read_bytes())
            run = _summary(page, stored)
            if not (site / page).exists():
                write(page, _result_document(stored))
            runs.append(run)
    runs.sort(key=lambda run: run["suite"])
    runs.sort(key=lambda run: run["time"], reverse=True)
    replace_text(site / INDEX, fill(project, "data/data_docs_index.html", suites=shown, runs=runs))
    _remove_others(site, {entry["page"] for entry in [*shown.values(), *runs]})
    replace_text(stamp, state)


@contextmanager
def _left_out_if_faulty(path: Path) -> Iterator[None]:
    """A broken suite is a finding of its table. Neither it nor a damaged result costs the others their pages."""
    try:
        yield
    except OSError:
        raise
    except Exception:
        logging.getLogger(__name__).info("%s has no page in Data Docs", path, exc_info=True)


def _summary(page: Path, stored: Json) -> Json:
    failed = {
        result["expectation_config"].get("severity") or "critical"
        for result in stored["results"]
        if not result["success"]
    }
    return {
        "page": page.as_posix(),
        "suite": ".".join(page.parts[1:-3]),
        "name": page.parts[-3].replace("__none__", ""),
        "time": datetime.strptime(page.parts[-2], RUN_TIME),
        "asset": (stored["meta"].get("active_batch_definition") or {}).get("data_asset_name", ""),
        "passed": stored["statistics"]["successful_expectations"],
        "size": stored["statistics"]["evaluated_expectations"],
        "severity": next((level for level in ("critical", "warning", "info") if level in failed), None),
    }


def _suite_document(suite: Suite) -> Json:
    with LIBRARY:
        from great_expectations import ExpectationSuite
        from great_expectations.expectations.expectation_configuration import expectationConfigurationSchema
        from great_expectations.render.renderer import ExpectationSuitePageRenderer

        expectations = [
            expectationConfigurationSchema.load(entry | {"id": None}).to_domain_obj()
            for entry in suite.stored["expectations"]
        ]
        loaded = ExpectationSuite(
            suite.name, expectations, meta=suite.stored.get("meta"), notes=suite.stored.get("notes")
        )
        return dict(ExpectationSuitePageRenderer().render(loaded).to_json_dict())


def _result_document(stored: Json) -> Json:
    with LIBRARY:
        from great_expectations.core.expectation_validation_result import (
            expectationSuiteValidationResultSchema,
        )
        from great_expectations.render.renderer import ValidationResultsPageRenderer

        loaded = expectationSuiteValidationResultSchema.load(stored)
        for found in (result.result for result in loaded.results):
            # Expectations of distinct values count values, and the renderer fails on a count that is not of rows.
            if "unexpected_count" in found and "unexpected_percent" not in found:
                found["observed_value"] = found.get("observed_value") or found.get("partial_unexpected_list")
                found["unexpected_count"] = 0
        return dict(ValidationResultsPageRenderer().render(loaded).to_json_dict())


def _sentence(content: Any) -> Markup:
    """One of the library's string templates, with its parameters filled in and all of it escaped."""
    parameters = content.get("params") or {}
    if status := STATUSES.get(parameters.get("markdown_status_icon", "")):
        return Markup('<span class="status {}">{}</span>').format(*status)
    styling = content.get("styling") or {}
    filled = {}
    for name, value in parameters.items():
        style = styling.get("params", {}).get(name, styling.get("default", {}))
        form = '<span class="badge">{}</span>' if "badge" in style.get("classes", []) else "{}"
        filled[name] = "" if name == "html_success_icon" else Markup(form).format(value)
    text = re.sub(r"\n+", "<br>", str(escape(content.get("template") or "")))
    return Markup(Template(text).safe_substitute(filled))


def _remove_others(site: Path, pages: set[str]) -> None:
    for path in sorted(site.glob("*/**/*"), reverse=True):
        if path.is_dir():
            if not any(path.iterdir()):
                path.rmdir()
        elif path.relative_to(site).as_posix() not in pages:
            path.unlink()
