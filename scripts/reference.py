"""Writes docs/reference/ from the code: `make reference`. A test fails while the pages are out of date."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import BaseModel, TypeAdapter

import spillover
from spillover.cli.main import app
from spillover.cli.topics import TOPICS
from spillover.core.settings import Settings
from spillover.core.settings.table import TableSettings
from spillover.models.catalogue import MODELS, model_class
from spillover.serving.endpoint import openapi, shapes
from spillover.serving.endpoint.meanings import described

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
GENERATED = "<!-- scripts/reference.py writes this page. Edit the code, and run `make reference`. -->"
# Nearly every command takes these, so they are described once.
COMMON_OPTIONS = ("--project", "--json")
PLACEHOLDERS = {"%Y-%m-%d": "YYYY-MM-DD", "%Y-%m": "YYYY-MM", "str": "TEXT", "int": "N", "float": "NUMBER"}
KINDS = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "true or false",
    "object": "table",
    "null": "",
}


def pages() -> dict[str, str]:
    parts = {"commands": commands(), "settings": settings(), "endpoint": endpoint(), "python": python()}
    return {f"{name}.md": "\n\n".join([GENERATED, *filter(None, of)]) + "\n" for name, of in parts.items()}


def commands() -> Iterator[str]:
    every = typer.main.get_command(app).commands  # type: ignore[attr-defined]
    yield "# Commands"
    yield (
        "A project is a folder with `spillover.toml` and the lender's files. Commands run in it, or take "
        "`--project DIR`. With `--json`, standard output is one JSON object. Progress goes to standard error, "
        "and the libraries' logs to `.spillover/spillover.log`."
    )
    yield (
        "The exit status is 0 when the command is done, also when a challenger loses or drift is found. "
        "It is 2 when the input or the settings are at fault, and 1 otherwise."
    )
    listed = [name for names in TOPICS.values() for name in names]
    assert sorted(listed) == sorted(every), "Each command needs one place in spillover/cli/topics.py."
    for topic, names in TOPICS.items():
        yield table(
            [topic, "Does"], ([f"[`{name}`](#{name})", _paragraphs(every[name].help)[0]] for name in names)
        )
    for name in listed:
        command = every[name]
        yield from (f"## {name}", *_paragraphs(command.help))
        context = typer.Context(command)
        shown = [
            option.get_help_record(context)
            for option in command.params
            if option.opts[0] not in COMMON_OPTIONS
        ]
        yield table(
            ["Argument or option", "Meaning"],
            ([f"`{_usage(name)}`", " ".join(about.split())] for name, about in shown),
        )


def _usage(name: str) -> str:
    """Typer's `--as-of <%Y-%m-%d>` and `file <path>`, as a user would write them."""
    name, _, kind = name.removesuffix(">").partition(" <")
    if "|" in kind:
        return f"{name} {kind}" if name.startswith("-") else kind
    if not name.startswith("-"):
        return name.upper()
    kind = re.sub(r"list\[|\]| range", "", kind)
    return f"{name} {PLACEHOLDERS.get(kind, kind.upper())}".strip()


def settings() -> Iterator[str]:
    yield "# Settings"
    yield (
        "These are the keys of `spillover.toml`, which `spillover init` drafts. An unknown key is an error that "
        "names the nearest known one. A running server reads them only at its start."
    )
    yield from ("## At the top of the file", _keys(Settings))
    yield from ("## `[tables.NAME]`", "Every table takes these keys.", _keys(TableSettings))
    yield from _sections(Settings, "")
    yield from (
        "## `[models.NAME]`",
        "These are the defaults. [Models](../models/catalogue.md) explains them.",
    )
    yield table(
        ["Model", "Options"],
        ([f"`{name}`", _options(asdict(model_class(name).Options()))] for name in MODELS),
    )


def _sections(parent: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in parent.model_fields.items():
        if section := _section_in(field.annotation):
            keys = _keys(
                section, but=TableSettings.model_fields if issubclass(section, TableSettings) else ()
            )
            if keys or field.description:
                yield from (f"## `[{prefix}{name}]`", field.description or "", keys)
            yield from _sections(section, f"{prefix}{name}.")


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if inspect.isclass(annotation) and not get_args(annotation) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _keys(section: type[BaseModel], but: Iterable[str] = ()) -> str:
    schemas, rows = section.model_json_schema()["properties"], []
    for name, field in section.model_fields.items():
        if name not in but and not _section_in(field.annotation):
            assert field.description, f"{section.__name__}.{name} has no description"
            default = (
                "required" if field.is_required() else _toml(field.get_default(call_default_factory=True))
            )
            rows.append([f"`{name}`", _kind(schemas[name]), default, field.description])
    return table(["Key", "Takes", "Default", "Meaning"], rows)


def _options(options: dict[str, Any], prefix: str = "") -> str:
    return ", ".join(
        _options(value, f"{name}.")
        if isinstance(value, dict)
        else f"`{prefix}{name}` {_toml(value) or 'unset'}"
        for name, value in options.items()
    )


def _toml(value: Any) -> str:
    if isinstance(value, dict) and value:
        return "`{ " + ", ".join(f"{key} = {json.dumps(of)}" for key, of in value.items()) + " }`"
    return "" if value in (None, "", (), [], {}) else f"`{json.dumps(value)}`"


def endpoint() -> Iterator[str]:
    yield "# The endpoint"
    yield (
        "[Scoring](../serving/endpoint.md) shows how to call it. An application's fields are your book's own, "
        "so a running server lists them at `GET /openapi.json`."
    )
    routes = [
        [
            f"`POST {route}`",
            summary,
            f"{most:,} applications",
            f"A list of {_link(entry.__name__)}, as `scores`",
        ]
        for route, (summary, entry, most, _) in openapi.POSTS.items()
    ]
    routes.append(["`GET /rating?firm_id=ID`", openapi.RATING, "One firm", _link("Rating")])
    yield table(["Route", "Does", "Takes at most", "Gives"], routes)
    yield from ("## Refusals", f"Each has the body {_link('Refusal')}.")
    statuses = sorted(openapi.REFUSALS | openapi.RATING_REFUSALS)
    yield table(
        ["Status", "Of a POST", "Of `/rating`"],
        ([at, openapi.REFUSALS.get(at, ""), openapi.RATING_REFUSALS.get(at, "")] for at in statuses),
    )
    answers = [*(entry for _, entry, _, _ in openapi.POSTS.values()), shapes.Rating, shapes.Refusal]
    _, schemas = TypeAdapter.json_schemas(
        [(at, "validation", TypeAdapter(of)) for at, of in enumerate(answers)]
    )
    for name, schema in described(schemas["$defs"]).items():
        fields = schema["properties"].items()
        yield f"## {name}"
        yield table(
            ["Field", "Holds", "Meaning"],
            ([f"`{key}`", _kind(of), of["description"]] for key, of in fields),
        )


def _kind(schema: dict[str, Any]) -> str:
    """A JSON schema in a few words."""
    if "$ref" in schema:
        return _link(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " or ".join(filter(None, map(_kind, schema["anyOf"])))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if schema.get("type") == "array":
        return f"list of {_kind(schema['items'])}"
    return "date" if schema.get("format") == "date" else KINDS[schema.get("type", "object")]


def python() -> Iterator[str]:
    yield "# Python"
    yield "These are the names that `import spillover` gives. [From Python](../python.md) shows them in use."
    for name in ("Lender", *sorted({*spillover.__all__} - {"Lender"})):
        yield from _documented(f"## {name}", found := getattr(spillover, name))
        members = vars(found).items() if name in ("Lender", "Model") else ()
        for method, function in members:
            if not method.startswith("_") and inspect.isfunction(function):
                yield from _documented(f"### {name}.{method}", function)


def _documented(heading: str, thing: Any) -> Iterator[str]:
    assert thing.__doc__, f"{thing.__qualname__} has no docstring"
    yield heading
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        plain = [str(of.replace(annotation=of.empty)) for of in parameters if of.name != "self"]
        yield f"`{thing.__name__}({', '.join(plain)})`"
    yield from _paragraphs(thing.__doc__)


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]]) if lines[1:] else ""


def _paragraphs(text: str) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


if __name__ == "__main__":
    for name, page in pages().items():
        (FOLDER / name).write_text(page, encoding="utf-8")
