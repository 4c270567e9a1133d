"""The OpenAPI schema of the version in service, with the book's own fields."""

from typing import Any, get_args

from spillover.models.calibration import DEFAULT_GRADE
from spillover.serving import limits
from spillover.serving.curves import COLUMN
from spillover.serving.endpoint import ratings
from spillover.serving.endpoint.live import Champion
from spillover.serving.reasons.ranking import MOST_REASONS, Direction
from spillover.serving.score_warnings import MESSAGES

Schema = dict[str, Any]
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
MAYBE_TEXT = {"type": ["string", "null"]}
CURVE = {"patternProperties": {f"^{COLUMN.pattern}$": NUMBER}}
REFUSALS = {
    "400": "The body is not JSON, or is nested too deeply.",
    "401": "The token is missing or wrong.",
    "403": "The `Host` header is not one of this server's names.",
    "409": "The `Idempotency-Key` belongs to another request.",
    "413": "The body is too large, or has too many applications or links.",
    "415": "The content type is not JSON.",
    "422": "A field is unknown, missing or of the wrong type.",
    "429": "The server is overloaded. Try again.",
    "503": "The decision could not be logged, or a stored file that it needs is damaged.",
}


def openapi(champion: Champion) -> Schema:
    scorer, form = champion.scorer, champion.form
    labels = scorer.project.settings.labels
    application = {
        "type": "object",
        "properties": {
            name: kind.schema | ({"title": labels[name]} if name in labels else {})
            for name, kind in form.kinds.items()
        },
        "required": form.required,
        "additionalProperties": False,
    }
    reason = _object(feature=TEXT, text=TEXT, direction={"enum": list(get_args(Direction))}, impact=NUMBER)
    scored = {
        "application_id": TEXT,
        "pd": NUMBER | {"minimum": 0, "maximum": 1},
        "grade": TEXT | {"examples": [*scorer.bundle.calibration.grades, DEFAULT_GRADE]},
        "snapshot_date": MAYBE_TEXT,
        "reasons": _array(reason, maxItems=MOST_REASONS),
        "warnings": _array(_object(code={"enum": list(MESSAGES)}, message=TEXT)),
    }
    attribution = _object(
        feature=TEXT, text=TEXT, value={"type": ["number", "string", "null"]}, impact=NUMBER
    )
    neighbour = _object(
        neighbour=MAYBE_TEXT,
        relation=TEXT,
        share=NUMBER,
        effect=NUMBER,
        attention={"type": ["number", "null"]},
    )
    borrower = _object(training_row={"type": "integer"}, defaulted={"type": "boolean"}, attention=NUMBER)
    fault = _object(
        row={"type": ["integer", "null"]}, application_id=MAYBE_TEXT, field=MAYBE_TEXT, message=TEXT
    )
    horizons = _array({"type": "integer", "minimum": 1, "maximum": scorer.bundle.curve_months}) | {
        "description": "Months. Each adds a cumulative PD to every entry, such as `pd_6m`."
    }
    key = {"name": "Idempotency-Key", "in": "header", "schema": TEXT | {"maxLength": limits.KEY_CHARACTERS}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Spillover", "version": scorer.version},
        "paths": {
            "/score": _post(
                "Score", "Score applications, and log each decision.", limits.APPLICATIONS, [key]
            ),
            "/explain": _post(
                "Explanation", "Every attribution and neighbour. Not logged.", limits.EXPLAINED, []
            ),
            "/rating": _get_rating(),
            "/readyz": {
                "get": {"security": [], "responses": {"200": {"description": "A champion is warm."}}}
            },
        },
        "security": [{"token": []}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {
                "Application": application,
                "Horizons": horizons,
                "Score": _object(decision_id=TEXT, **scored) | CURVE,
                "Explanation": _object(
                    **scored,
                    attributions=_array(attribution),
                    neighbours=_array(neighbour),
                    similar_borrowers=_array(borrower),
                )
                | CURVE,
                "Refusal": _object(code=TEXT, error=TEXT, errors=_array(fault)),
            },
        },
    }


def _post(entry: str, summary: str, most: int, parameters: list[Schema]) -> Schema:
    body = _object(applications=_array(_named("Application"), minItems=1, maxItems=most))
    body["properties"]["horizons"] = _named("Horizons")
    answer = _object(model_version=TEXT, scores=_array(_named(entry)))
    refusals = {status: {"description": why} | _json(_named("Refusal")) for status, why in REFUSALS.items()}
    return {
        "post": {
            "summary": summary,
            "parameters": parameters,
            "requestBody": {"required": True} | _json(body | {"additionalProperties": False}),
            "responses": {"200": {"description": "One entry for each application."} | _json(answer)}
            | refusals,
        }
    }


def _get_rating() -> Schema:
    answer = _object(
        **dict.fromkeys(("month", "firm_id", "as_of", "grade", "model_version"), TEXT),
        **dict.fromkeys(("exposure", "lgd", "pd", "expected_loss", "expected_loss_rise"), NUMBER),
        previous_pd={"type": ["number", "null"]},
        origination_pd={"type": ["number", "null"]},
        **dict.fromkeys(("previous_grade", "watch_since"), MAYBE_TEXT),
        watch={"type": "boolean"},
        reasons=_array(TEXT, maxItems=MOST_REASONS),
        warnings=_array(_object(code={"enum": list(ratings.WARNINGS)}, message=TEXT)),
    )
    refusals = {status: REFUSALS[status] for status in ("401", "403", "429")} | {
        "404": "No month is rated, or the firm was no borrower in the latest.",
        "422": "The query is not one `firm_id`, or its `horizons` are faulty.",
        "503": "The month's file is damaged.",
    }
    return {
        "get": {
            "summary": "A borrower's rating in the latest stored month, by its id or an alias. Not logged.",
            "parameters": [
                {"name": "firm_id", "in": "query", "required": True, "schema": TEXT},
                {
                    "name": "horizons",
                    "in": "query",
                    "schema": TEXT,
                    "description": "Months, such as 6,12,24.",
                },
            ],
            "responses": {"200": {"description": "The rating."} | _json(answer | CURVE)}
            | {status: {"description": why} | _json(_named("Refusal")) for status, why in refusals.items()},
        }
    }


def _object(**properties: Any) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Schema, **bounds: int) -> Schema:
    return {"type": "array", "items": items, **bounds}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}
