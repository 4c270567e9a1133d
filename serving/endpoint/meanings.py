"""What each field of an answer means, for the OpenAPI schema and the manual."""

from typing import Any

# By field or, where a shape gives a name another meaning, by `Shape.field`.
MEANINGS = {
    "application_id": "The application's id, as the request gave it.",
    "decision_id": "The decision's id in the log, which `spillover replay` takes.",
    "model_version": "The version that gave the answer.",
    "pd": "The probability of default within the horizon. It is 1 for a firm in default.",
    "grade": "The PD's grade on the version's rating scale, or `default`.",
    "snapshot_date": "The day as of which the firm's network was known.",
    "reasons": "The largest causes of risk, the largest first.",
    "warnings": "What may make the answer less reliable.",
    "code": "A name that stays the same in every version and language.",
    "message": "The same in words.",
    "feature": "The factor, or the one that weighs most in a reason.",
    "text": "The wording.",
    "direction": "How the applicant's value differs from the usual one. It is `value` for a category.",
    "impact": "How far it moves the log-odds of the PD.",
    "value": "The applicant's own value, where there is one.",
    "usual": "The median of the training rows, or a category's most common value.",
    "applicant_code": "The code that the applicant gets for this cause.",
    "parties": "The other parties that raise the PD.",
    "attributions": "Every factor's part in the PD.",
    "neighbours": "Every tie that the model read.",
    "similar_borrowers": "The most similar training rows. Only `homophily-gat` gives them.",
    "id": "The party's id.",
    "neighbour": "The party's id, if the book has a record of it.",
    "relation": "The kind of tie.",
    "share": "The party's part of the firm's total in that relation.",
    "effect": "How far the log-odds would fall if the party were a typical one.",
    "attention": "Its part of the network's attention, where the model has any.",
    "defaulted": "Whether it has defaulted.",
    "training_row": "Its place among the training rows.",
    "status": "Whether the grade is held already, can be reached, or is out of reach.",
    "changes": "The smallest change that reaches the grade.",
    "WhatIf.pd": "The PD after the changes. Out of reach, it is the lowest that any allowed change gave.",
    "column": "A column that is marked under `[changeable]`.",
    "new_value": "The value that it would need.",
    "month": "The latest rated month.",
    "firm_id": "The borrower's id.",
    "as_of": "The rating uses only what was known before this day.",
    "exposure": "What the firm owes.",
    "lgd": "The share of the exposure that a default would lose.",
    "expected_loss": "The PD times the LGD times the exposure.",
    "expected_loss_rise": "The rise since the previous rated month, or all of it for a new borrower.",
    "previous_pd": "The PD in the previous rated month.",
    "previous_grade": "The grade in the previous rated month.",
    "origination_pd": "The application model's PD for the firm's latest loan.",
    "watch": "Whether the firm is on the watchlist.",
    "watch_since": "The month in which it entered.",
    "error": "The cause in words.",
    "errors": "The first faults that were found. One faulty application refuses its whole request.",
    "row": "The application's place in the request, counted from 0.",
    "field": "The faulty field, such as `links[0].weight`.",
}
SHAPES_OF_REQUESTS = ("Application", "Link")


def described(schemas: dict[str, Any]) -> dict[str, Any]:
    """Adds descriptions to the answers among these JSON schemas. A lender's own columns may have the same names."""
    for shape, schema in schemas.items():
        if not shape.endswith((*SHAPES_OF_REQUESTS, "Request")):
            for name, field in schema.get("properties", {}).items():
                if meaning := MEANINGS.get(f"{shape}.{name}", MEANINGS.get(name)):
                    field["description"] = meaning
    return schemas
