"""The shapes of the endpoint's answers, from which pydantic writes their schemas."""

from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from spillover.serving import what_if
from spillover.serving.curves import COLUMN
from spillover.serving.endpoint import ratings
from spillover.serving.reasons import analyst, applicant, ranking
from spillover.serving.score_warnings import MESSAGES

Pd = Annotated[float, Field(ge=0, le=1)]
# An entry has a field such as `pd_6m` for each horizon that was asked for.
with_curve = with_config(
    ConfigDict(json_schema_extra={"patternProperties": {f"^{COLUMN.pattern}$": {"type": "number"}}})
)
if TYPE_CHECKING:
    Reason = dict[str, Any]
    AnalystReason = dict[str, Any]
else:
    # pydantic would describe the named tuple as an array.
    Reason = TypedDict("Reason", get_type_hints(applicant.Reason))
    AnalystReason = TypedDict("AnalystReason", get_type_hints(analyst.AnalystReason))


class ScoreWarning(TypedDict):
    code: Annotated[str, Field(json_schema_extra={"enum": [*MESSAGES]})]
    message: str


class Scored(TypedDict):
    application_id: str
    pd: Pd
    grade: str
    snapshot_date: str | None
    warnings: list[ScoreWarning]


@with_curve
class Score(Scored):
    decision_id: str
    reasons: Annotated[list[Reason], Field(max_length=ranking.MOST_REASONS)]


class Attribution(TypedDict):
    feature: str
    text: str
    value: float | str | None
    impact: float


class Neighbour(TypedDict):
    neighbour: str | None
    relation: str
    share: float
    effect: float
    attention: float | None


class SimilarBorrower(TypedDict):
    training_row: int
    defaulted: bool
    attention: float


@with_curve
class Explanation(Scored):
    reasons: Annotated[list[AnalystReason], Field(max_length=ranking.MOST_REASONS)]
    attributions: list[Attribution]
    neighbours: list[Neighbour]
    similar_borrowers: list[SimilarBorrower]


class WhatIf(what_if.Answer):
    application_id: str


class RatingWarning(TypedDict):
    code: Annotated[str, Field(json_schema_extra={"enum": [*ratings.WARNINGS]})]
    message: str


@with_curve
class Rating(TypedDict):
    month: str
    firm_id: str
    as_of: str
    model_version: str
    pd: Pd
    grade: str
    exposure: float
    lgd: float
    expected_loss: float
    expected_loss_rise: float
    previous_pd: Pd | None
    previous_grade: str | None
    origination_pd: Pd | None
    watch: bool
    watch_since: str | None
    reasons: Annotated[list[str], Field(max_length=ranking.MOST_REASONS)]
    warnings: list[RatingWarning]


class Fault(TypedDict):
    row: int | None
    application_id: str | None
    field: str | None
    message: str


class Refusal(TypedDict):
    code: str
    error: str
    errors: list[Fault]
