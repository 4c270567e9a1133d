"""Owners and counterparties that a request declares, as the application's form did."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from spillover.core.contracts import column_name
from spillover.features.history.declared_links import declared_links
from spillover.features.keys import text_keys
from spillover.features.ragged import Ragged
from spillover.features.store.feature_version import FeatureVersion
from spillover.serving import limits
from spillover.serving.forms import Fields, FieldType, Form
from spillover.serving.scorer import Scorer
from spillover.serving.values import kind_of

LINKS = "links"
REQUIRED = ("source_id", "target_id", "relation")
FIELDS = (*REQUIRED, "weight")


def links_field(scorer: Scorer) -> FieldType:
    """Reads a request's links as the rows of the `links` table are read."""
    tables = scorer.project.settings.tables
    settings = tables.links or tables.applications
    seen = sorted({name.partition(":")[2] for name in scorer.bundle.spec.relations} - {""})
    kinds = {}
    for name in REQUIRED:
        kind = kind_of(name, "category" if name == "relation" else "id", settings, seen)
        examples = Field(examples=seen if name == "relation" else None)
        filled: Any = Annotated[kind.annotation, AfterValidator(_filled), examples]
        kinds[name] = replace(kind, annotation=filled, nullable=False)
    # The sign is checked last, since `missing` may list a negative number.
    weight: Any = Annotated[
        kind_of("weight", "number", settings).annotation,
        AfterValidator(_not_negative),
        Field(json_schema_extra={"minimum": 0}),
    ]
    kinds["weight"] = FieldType(weight, "0 or more, as a number without quotes")
    link = Form("Link", kinds, REQUIRED, column_name, "a field of a link")
    return FieldType(
        Annotated[list[link.annotation], Field(max_length=limits.LINKS)],  # type: ignore[name-defined]
        f"a list of at most {limits.LINKS} links",
        "Owners and counterparties declared on the form. One end of each is `firm_id`.",
        items=link,
    )


def links_of(application: Fields) -> list[Any]:
    found = application.get(LINKS)
    return found if isinstance(found, list) else []


def as_declared(applications: Sequence[Fields]) -> Ragged | None:
    each = [links_of(application) for application in applications]
    if not any(each):
        return None
    columns = ([link.get(name) for links in each for link in links] for name in FIELDS)
    return Ragged.of_lengths([len(links) for links in each], declared_links(*columns))


def strays(
    feature_version: FeatureVersion, applications: Sequence[Fields], days: np.ndarray
) -> Iterator[tuple[int, tuple[str, str]]]:
    """The links that do not join the applicant to another party. Dropping one would hide an owner's failure."""
    if (declared := as_declared(applications)) is None:
        return
    rows = declared.owners
    resolve = partial(feature_version.same_day.aliases.resolve, days=days[rows])
    firms = resolve(text_keys([application.get("firm_id") for application in applications])[rows])
    apart = (resolve(declared.cells["source"]) == firms) == (resolve(declared.cells["target"]) == firms)
    for at in np.flatnonzero(apart)[: limits.FAULTS].tolist():
        field = f"{LINKS}[{at - declared.starts[rows[at]]}]"
        yield (
            int(rows[at]),
            (field, "must have the application's `firm_id` at one end, and another party at the other."),
        )


def _filled(value: str | None) -> str:
    if value is None:
        raise ValueError
    return value


def _not_negative(weight: float | None) -> float | None:
    if weight is not None and weight < 0:
        raise ValueError
    return weight
