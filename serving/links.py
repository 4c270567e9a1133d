"""Owners and counterparties that a request declares, as the application's form did."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from spillover.core.contracts import column_name
from spillover.features.history.declared_links import declared_links
from spillover.features.keys import text_keys
from spillover.features.ragged import Ragged
from spillover.features.store.feature_version import FeatureVersion
from spillover.serving import limits
from spillover.serving.scorer import Scorer
from spillover.serving.values import Fields, FieldType, Pairs, Wrong, kind_of, read_object

LINKS = "links"
REQUIRED = ("source_id", "target_id", "relation")
FIELDS = (*REQUIRED, "weight")


class Links:
    """Reads a request's links as the rows of the `links` table are read."""

    def __init__(self, scorer: Scorer) -> None:
        tables = scorer.project.settings.tables
        settings = tables.links or tables.applications
        seen = sorted({name.partition(":")[2] for name in scorer.bundle.spec.relations} - {""})
        number = kind_of("weight", "number", settings)
        self._kinds = {
            "source_id": kind_of("source_id", "id", settings),
            "target_id": kind_of("target_id", "id", settings),
            "relation": kind_of("relation", "category", settings, seen),
            "weight": FieldType(partial(_weight, number), number.schema | {"minimum": 0}),
        }
        properties = {name: dict(kind.schema) for name, kind in self._kinds.items()}
        for name in REQUIRED:
            properties[name]["type"] = [kind for kind in properties[name]["type"] if kind != "null"]
        properties["relation"]["examples"] = seen
        link = {"type": "object", "properties": properties, "required": list(REQUIRED)}
        schema = {
            "type": ["array", "null"],
            "maxItems": limits.LINKS,
            "items": link | {"additionalProperties": False},
            "description": "Owners and counterparties declared on the form. One end of each is `firm_id`.",
        }
        self.kind = FieldType(_listed, schema)

    def read(self, sent: list[Any]) -> tuple[list[Fields], Wrong]:
        links: list[Fields] = []
        wrong: Wrong = []
        for at, one in enumerate(sent):
            link, faulty = read_object(one, self._kinds, column_name, "a field of a link")
            if not faulty:
                faulty = [(name, "is missing or blank.") for name in REQUIRED if link.get(name) is None]
            links.append(link)
            wrong += [(f"{LINKS}[{at}]" + f".{name}" * (name is not None), why) for name, why in faulty]
            if len(wrong) >= limits.FAULTS:
                break
        return links, wrong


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


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list) or isinstance(value, Pairs) or len(value) > limits.LINKS:
        raise ValueError(f"a list of at most {limits.LINKS} links")
    return value


def _weight(number: FieldType, value: Any) -> float | None:
    if (weight := number.read(value)) is not None and weight < 0:
        raise ValueError("0 or more")
    return weight
