"""What an applicant is told. A cause that may not be shown keeps its place, under a general reason."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from spillover.core.errors import InputError
from spillover.core.project import CATALOGUES, Project
from spillover.core.settings.reasons import ReasonSettings
from spillover.models.bundle import Bundle
from spillover.serving.reasons.catalogue import BUILT_IN, Catalogue, read_catalogues
from spillover.serving.reasons.findings import GENERAL, Finding
from spillover.serving.reasons.phrases import Direction
from spillover.serving.reasons.ranking import Cause, Value


class Reason(NamedTuple):
    feature: str
    text: str
    direction: Direction
    # In log-odds of the PD.
    impact: float
    code: str
    value: float | str | None = None
    usual: float | str | None = None


class Disclosure:
    """Which causes the lender shows, and the reasons that follow."""

    def __init__(self, bundle: Bundle, settings: ReasonSettings) -> None:
        self.bundle, self.settings = bundle, settings
        self._ruling, self.usual = cache(self._ruling), cache(self._usual)  # type: ignore[method-assign]

    def is_shown(self, cause: Cause) -> bool:
        finding = cause.finding
        if (ruling := self._ruling(finding)) is not None:
            return ruling
        # A category's value is good news unless it went with more defaults.
        adverse = self.bundle.adverse.get(str(finding.valued)) if isinstance(cause.value, str) else None
        return finding.shown_by_default and (adverse is None or cause.value in adverse)

    def reasons(
        self,
        causes: Sequence[Cause],
        catalogue: Catalogue = BUILT_IN,
        is_shown: Callable[[Cause], bool] | None = None,
    ) -> list[Reason]:
        """Causes that get the same code are one reason, and no lesser cause takes the place that this frees."""
        found: dict[str, Reason] = {}
        for cause in causes:
            if (is_shown or self.is_shown)(cause):
                reason = self.specific(cause, catalogue)
            else:
                feature, wording = GENERAL[code := cause.finding.general]
                text = catalogue.filled(catalogue.reasons.get(code, wording), None, None, None)
                reason = Reason(feature, text, "high", cause.impact, code)
            if earlier := found.get(reason.code):
                reason = earlier._replace(impact=round(earlier.impact + reason.impact, 4))
            found[reason.code] = reason
        return sorted(found.values(), key=lambda reason: -reason.impact)

    def specific(self, cause: Cause, catalogue: Catalogue = BUILT_IN) -> Reason:
        finding = cause.finding
        template, usual = catalogue.reasons.get(finding.code, finding.wording), self.usual(finding.valued)
        text = catalogue.filled(template, finding.valued, cause.value, usual)
        return Reason(
            finding.feature, text, finding.direction, cause.impact, finding.code, cause.value, usual
        )

    def _ruling(self, finding: Finding) -> bool | None:
        """The lender's, if it has made one. A finding that is only ever general has no other form to show."""
        if finding.code == finding.general or any(
            fnmatchcase(finding.code, g) for g in self.settings.withhold
        ):
            return False
        return any(fnmatchcase(finding.code, glob) for glob in self.settings.disclose) or None

    def _usual(self, factor: str | None) -> Value:
        usual = self.bundle.typical[factor] if factor else None
        return float(str(np.float32(usual))) if isinstance(usual, float) else usual


class Languages:
    def __init__(self, project: Project) -> None:
        self.project = project

    @cached_property
    def catalogues(self) -> dict[str, Catalogue]:
        return read_catalogues(self.project)

    def __call__(self, language: str | None = None) -> Catalogue:
        """Without a language, the project's own."""
        asked = self.project.settings.reasons.language if language is None else language
        if (found := self.catalogues.get(asked.lower())) is None:
            raise InputError(
                f"There are no reasons in the language {asked[:40]!r}, only in {', '.join(self.catalogues)}. "
                f"`spillover reasons --export LANGUAGE` writes a file to translate into {CATALOGUES}/."
            )
        return found
