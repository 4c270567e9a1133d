"""The OpenAPI schema of the version in service, with the book's own fields."""

from typing import Annotated, Any, NotRequired
from weakref import WeakKeyDictionary

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from spillover.serving import limits
from spillover.serving.endpoint import shapes
from spillover.serving.endpoint.live import Champion, LiveChampion
from spillover.serving.endpoint.meanings import described
from spillover.serving.endpoint.requests import RequestReader

Schema = dict[str, Any]
TEXT = {"type": "string"}
REFUSALS = {
    "400": "The body is not JSON, or is nested too deeply.",
    "401": "The token is missing or wrong.",
    "403": "The `Host` header is not one of this server's names.",
    "404": "The project has no champion for applications.",
    "409": "The `Idempotency-Key` belongs to another request.",
    "413": "The body is too large, or has too many applications or links.",
    "415": "The content type is not JSON.",
    "422": "A field is unknown, missing or of the wrong type.",
    "429": "The server is overloaded. Try again.",
    "503": "The decision could not be logged, or a stored file that it needs is damaged.",
}
RATING = "A borrower's rating in the latest stored month, by its id or an alias. Not logged."
RATING_REFUSALS = {status: REFUSALS[status] for status in ("401", "403", "429")} | {
    "404": "No month is rated, or the firm was no borrower in the latest.",
    "422": "The query is not one `firm_id`, or its `horizons` are faulty.",
    "503": "The month's file is damaged.",
}
KEY = {"name": "Idempotency-Key", "in": "header", "schema": TEXT | {"maxLength": limits.KEY_CHARACTERS}}
RATING_QUERY: list[Schema] = [
    {"name": "firm_id", "in": "query", "required": True, "schema": TEXT},
    {"name": "horizons", "in": "query", "schema": TEXT, "description": "Months, such as 6,12,24."},
]
# Each route's summary, the shape of its entries, the most applications that it takes, and its parameters.
POSTS: dict[str, tuple[str, Any, int, list[Schema]]] = {
    "/score": ("Score applications, and log each decision.", shapes.Score, limits.APPLICATIONS, [KEY]),
    "/explain": ("Every attribution and neighbour. Not logged.", shapes.Explanation, limits.EXPLAINED, []),
    "/what-if": (
        "The smallest change that reaches a grade. Not logged.",
        shapes.WhatIf,
        limits.EXPLAINED,
        [],
    ),
}


# Writing one holds the worker's other requests up, so each champion's is kept for as long as it serves.
_WRITTEN: WeakKeyDictionary[RequestReader, Schema] = WeakKeyDictionary()


def openapi(live: LiveChampion) -> Schema:
    if not live.scores:
        return _write(None)
    if (champion := live.champion).form not in _WRITTEN:
        _WRITTEN[champion.form] = _write(champion)
    return _WRITTEN[champion.form]


def _write(champion: Champion | None) -> Schema:
    types = {"Rating": shapes.Rating, "Refusal": shapes.Refusal} | (_bodies(champion) if champion else {})
    found, components = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(annotation)) for name, annotation in types.items()],
        ref_template="#/components/schemas/{model}",
    )

    def content(name: str) -> Schema:
        return {"content": {"application/json": {"schema": found[name, "validation"]}}}

    def operation(summary: str, parameters: list[Schema], answer: str, refusals: dict[str, str]) -> Schema:
        responses = {status: {"description": why} | content("Refusal") for status, why in refusals.items()}
        responses = {"200": {"description": "The answer."} | content(answer)} | responses
        return {"summary": summary, "parameters": parameters, "responses": responses}

    paths: Schema = {
        route: {
            "post": operation(summary, parameters, f"{route} answer", REFUSALS)
            | {"requestBody": {"required": True} | content(f"{route} request")}
        }
        for route, (summary, _, _, parameters) in POSTS.items()
        if champion
    }
    paths["/rating"] = {"get": operation(RATING, RATING_QUERY, "Rating", RATING_REFUSALS)}
    paths["/readyz"] = {"get": {"security": [], "responses": {"200": {"description": "A champion is warm."}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Spillover", "version": champion.scorer.version if champion else "ratings"},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": described(components["$defs"]),
        },
    }


def _bodies(champion: Champion) -> dict[str, Any]:
    month = Annotated[int, Field(ge=1, le=champion.scorer.bundle.curve_months)]
    about = Field(description="Months. Each adds a cumulative PD to every entry, such as `pd_6m`.")
    scorer, bodies = champion.scorer, {}
    language = Annotated[str, Field(json_schema_extra={"enum": [*scorer.languages.catalogues]})]
    grade = Annotated[str, Field(json_schema_extra={"enum": [*scorer.bundle.calibration.grades]})]
    scoring = {"horizons": NotRequired[Annotated[list[month], about]], "language": NotRequired[language]}
    for route, (_, entry, most, _) in POSTS.items():
        rows = Annotated[list[champion.form.application.annotation], Field(min_length=1, max_length=most)]  # type: ignore[name-defined]
        request = {"applications": rows, **({"grade": grade} if entry is shapes.WhatIf else scoring)}
        answer = {"model_version": str, "scores": list[entry]}  # type: ignore[valid-type]
        closed = with_config(ConfigDict(extra="forbid"))
        bodies[f"{route} request"] = closed(TypedDict(f"{entry.__name__}Request", request))  # type: ignore[operator]
        bodies[f"{route} answer"] = TypedDict(f"{entry.__name__}Answer", answer)  # type: ignore[operator]
    return bodies
