"""Gives ids back the leading zeros that they lost on the way, so that firm 7 is not a stranger beside 007."""

from dataclasses import replace
from typing import Any

import numpy as np

from spillover.core.erased import Erased
from spillover.core.errors import InputError
from spillover.features.dataset.assemble import Applications
from spillover.features.history.padded_ids import FIRM, PARTY
from spillover.features.keys import NO_KEY
from spillover.features.ragged import Ragged
from spillover.features.store.feature_version import FeatureVersion


class AmbiguousId(InputError):
    """An id that several of the book's would become without their leading zeros."""

    WHY = "could be several of the book's ids, which differ only in leading zeros. Give it as text, with its zeros."

    def __init__(self, row: int, application_id: str, field: str) -> None:
        super().__init__(f"Application {application_id}: `{field}` {self.WHY}")
        self.row, self.application_id, self.field = row, application_id, field


def with_book_ids(feature_version: FeatureVersion, applications: Applications, ids: Any) -> Applications:
    """The applications, with the firms and declared parties as the book spells them. `ids` names each row."""
    padded = feature_version.same_day.padded_ids
    if erased := Erased.of(feature_version.folder.parents[2]):
        applications = replace(applications, values=_with_pseudonyms(applications.values, erased))
    if not len(padded.rows):
        return applications

    def refuse_doubt(field: str, rows: np.ndarray, given: np.ndarray, restored: np.ndarray) -> None:
        for row in rows[(restored == NO_KEY) & (given != NO_KEY)].tolist():
            raise AmbiguousId(row, ids[row], field)

    firms, links = padded.restore(FIRM, applications.firms), applications.links
    refuse_doubt("firm_id", np.arange(len(firms)), applications.firms, firms)
    if links is not None:
        rows, ends = links.owners, links.cells.copy()
        for end in ("source", "target"):
            given = links.cells[end]
            ends[end] = np.where(given == applications.firms[rows], firms[rows], padded.restore(PARTY, given))
            refuse_doubt("links", rows, given, ends[end])
        links = Ragged(links.starts, ends)
    return replace(applications, firms=firms, links=links)


def _with_pseudonyms(values: dict[str, np.ndarray], erased: Erased) -> dict[str, np.ndarray]:
    """An erased party has kept its key, but a model knows it as a category only by its pseudonym."""
    words = {name: column for name, column in values.items() if column.dtype == object}
    names = erased.found_in(
        [], {cell for column in words.values() for cell in column if isinstance(cell, str)}
    )
    if not names.names:
        return values
    return values | {
        name: np.array(names.value(column.tolist(), name), object) for name, column in words.items()
    }
