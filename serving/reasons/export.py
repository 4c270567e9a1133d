"""Lists the reasons that a version can give, checks the lender's catalogues against them, and writes one to reword."""

from typing import Any

from spillover.core.errors import InputError
from spillover.core.files import atomic
from spillover.core.project import CATALOGUES
from spillover.serving.reasons.catalogue import BUILT_IN, ENGLISH, LANGUAGE
from spillover.serving.reasons.findings import GENERAL, Finding
from spillover.serving.reasons.ranking import Cause
from spillover.serving.scorer import Scorer


def codes(scorer: Scorer) -> dict[str, Any]:
    """Each code, and for each language the codes that it lacks and those that this version never gives."""
    findings, wordings = _findings(scorer), built_in(scorer)
    return {
        "model_version": scorer.version,
        "codes": [
            {
                "code": code,
                "text": finding.wording,
                "replaced_by": None if code in wordings else finding.general,
            }
            for code, finding in findings.items()
        ],
        "languages": {
            language: {
                "lacking": _lacking(scorer, language),
                "built_in": [code for code, text in wordings.items() if catalogue.reasons.get(code) == text],
                "unused": [code for code in catalogue.reasons if code not in findings],
            }
            for language, catalogue in scorer.languages.catalogues.items()
        },
    }


def lacking(scorer: Scorer, language: str | None = None) -> str | None:
    """Says so, if a translation would leave some reasons in English."""
    scorer.languages(language := language or scorer.project.settings.reasons.language)
    if not (absent := _lacking(scorer, language.lower())):
        return None
    return (
        f"{CATALOGUES}/{language}.toml lacks {len(absent):,} of version {scorer.version}'s codes, such as "
        f"`{absent[0]}`, so those reasons are in English. `spillover reasons --export {language}` adds them."
    )


def built_in(scorer: Scorer) -> dict[str, str]:
    """The wording of each code that an applicant can get."""
    return {
        code: finding.wording
        for code, finding in _findings(scorer).items()
        if code in GENERAL or scorer.disclosure.is_shown(Cause(finding, 0))
    }


def export(scorer: Scorer, language: str) -> dict[str, Any]:
    """What the language's file has stays, and the codes and values that it lacks are added."""
    if not LANGUAGE.fullmatch(language := language.lower()):
        raise InputError(f"{language[:40]!r} is no language. Use a tag such as en, de or pt-br.")
    project, earlier, wordings = (
        scorer.project,
        scorer.languages.catalogues.get(language, BUILT_IN),
        built_in(scorer),
    )
    values = {
        column: {value: value for value in seen if value.strip()} | earlier.values.get(column, {})
        for column, seen in scorer.bundle.seen.items()
        if f"{column}.value" in wordings
    }
    whole = earlier.model_copy(
        update={"reasons": wordings | earlier.reasons, "values": earlier.values | values}
    )
    name = next((name for name in project.catalogue_files if name.lower() == language), language)
    with atomic(path := project.root / CATALOGUES / f"{name}.toml") as partial:
        partial.write_text(whole.as_toml(wordings), encoding="utf-8")
    return {"out": str(path), "codes": len(whole.reasons), "added": len(whole.reasons) - len(earlier.reasons)}


def _lacking(scorer: Scorer, language: str) -> list[str]:
    worded = scorer.languages(language).reasons
    return (
        []
        if language.partition("-")[0] == ENGLISH
        else [code for code in built_in(scorer) if code not in worded]
    )


def _findings(scorer: Scorer) -> dict[str, Finding]:
    """By code, the general ones first. A code that two findings share goes by one that is shown."""
    possible = sorted(
        scorer.ranking.findings.possible(), key=lambda found: (found.code, found.shown_by_default)
    )
    used = {finding.general for finding in possible}
    general = {
        code: Finding(feature, "high", code, wording, code)
        for code, (feature, wording) in GENERAL.items()
        if code in used
    }
    return general | {finding.code: finding for finding in possible} | general
