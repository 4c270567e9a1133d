"""Which column of an export is the outcome, judged by its name and its values. In doubt, none is chosen."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from spillover.core.contracts import bare, column_name
from spillover.data.drafting import vocabulary
from spillover.data.drafting.values.exports import Column, Export
from spillover.data.parsing.text import YES_NO
from spillover.data.reading import statuses
from spillover.data.reading.booking import could_be_status, is_unbooked

MOST_WORDS = 16
# The share of the defaults that two columns must have in common to be one outcome written twice.
AGREEMENT = 0.95
FLAG_WORDS = {word: bool(value) for word, value in YES_NO.items()} | {"1": True, "0": False}


class Evidence(IntEnum):
    # A flag or a seldom filled date under any name. It is never chosen, but casts doubt on a hint.
    SHAPE = 0
    # The loan's own status, in codes or words that name no default.
    STATUS = 1
    # A name that fits a credit bureau's field as well as an outcome, such as `bankruptcy`.
    HINT = 2
    # A name such as `default`, `bad` or `charge_off_date`, or values such as "Charged Off".
    PLAIN = 3


@dataclass(frozen=True, eq=False)
class PossibleOutcome:
    source: Column
    # The contract's column that it would be: `default` or `default_date`.
    column: str
    evidence: Evidence
    # Its values, commonest first. None are kept of a date.
    words: list[str]
    # The sampled rows that it would label as defaults.
    bad: np.ndarray

    def repeats(self, other: "PossibleOutcome") -> bool:
        """Whether `other` tells all that this does. A date may add the defaults that a flag's horizon leaves out."""
        adds_later_ones = (self.column, other.column) == ("default", "default_date")
        either = self.bad if adds_later_ones else self.bad | other.bad
        return bool((self.bad & other.bad).sum() >= AGREEMENT * either.sum())


def possible_outcomes(export: Export) -> list[PossibleOutcome]:
    """The columns that could be the outcome, the likeliest first."""
    return sorted(_each_possible(export), key=lambda found: -found.evidence)


def outcomes_of(export: Export) -> list[PossibleOutcome]:
    """The outcome, or the several columns that could be it."""
    possible = possible_outcomes(export)
    # A default's date is of no use without another date to count the horizon from.
    if not set(export.of_kind("date")) - {found.source for found in possible}:
        possible = [found for found in possible if found.column == "default"] or possible
    return contenders(possible)


def contenders(possible: list[PossibleOutcome]) -> list[PossibleOutcome]:
    """The columns between which only a person can choose. A single one is the outcome."""
    best = possible[0].evidence if possible else Evidence.SHAPE
    if best == Evidence.SHAPE:
        return []
    least = {Evidence.PLAIN: Evidence.HINT, Evidence.HINT: Evidence.SHAPE}.get(best, best)
    rivals = [found for found in possible if found.evidence >= least]
    # A date goes first, since it says when the default came, and a status may be from any later day.
    named = (found for found in rivals if found.evidence >= Evidence.HINT)
    for chosen in sorted(named, key=lambda found: found.column != "default_date"):
        if all(found.repeats(chosen) for found in rivals):
            return [chosen]
    return rivals


def _each_possible(export: Export) -> Iterator[PossibleOutcome]:
    for source in export.columns:
        name = bare(source.header)
        if re.search(vocabulary.BEFORE_THE_LOAN, name) or re.fullmatch(
            vocabulary.PROTECTED, column_name(source.header)
        ):
            continue
        if source.kind == "date" or name == "defaultdate":
            evidence = _by_name(name, vocabulary.OUTCOME_DATE)
            if evidence > Evidence.SHAPE or source.share_filled < 0.5:
                yield PossibleOutcome(source, "default_date", evidence, [], source.filled)
        elif name == "default" or 0 < len(source.distinct) <= MOST_WORDS:
            words = source.series.value_counts().index.tolist()
            if (found := _by_name_and_words(name, words)) is not None:
                yield PossibleOutcome(source, "default", found, words, source.rows_with(*_bad(words)))


def _by_name(name: str, plain: str) -> Evidence:
    if re.fullmatch(plain, name):
        return Evidence.PLAIN
    return Evidence.HINT if re.fullmatch(vocabulary.OUTCOME_HINT, name) else Evidence.SHAPE


def _by_name_and_words(name: str, words: list[str]) -> Evidence | None:
    plain = [bare(word) for word in words]
    has_bad, has_good = (
        any(re.fullmatch(kind, word) for word in plain) for kind in (vocabulary.BAD, vocabulary.GOOD)
    )
    named = _by_name(name, vocabulary.OUTCOME_FLAG)
    is_flag = all(word in FLAG_WORDS for word in plain)
    is_status = bool(re.fullmatch(vocabulary.LOAN_STATUS, name) or statuses.OWN_STATUS.fullmatch(name))
    if name == "default" or (has_bad and (has_good or named or could_be_status(name))):
        return Evidence.PLAIN
    if any(is_unbooked(word) for word in words) or statuses.DECISION.fullmatch(name):
        return None
    # A count of past defaults, or a class of assets, has more than two values.
    if named and len(words) <= 2:
        return named
    if name.endswith("status") and is_flag:
        return Evidence.PLAIN if is_status else Evidence.HINT
    if is_status or (named and not all(word.isdecimal() for word in plain)) or named == Evidence.PLAIN:
        return Evidence.STATUS
    return Evidence.SHAPE if is_flag and len(words) > 1 else None


def _bad(words: list[str]) -> list[str]:
    """The words that mean a default or, where none says so, the rarest."""
    if all(bare(word) in FLAG_WORDS for word in words):
        return [word for word in words if FLAG_WORDS[bare(word)]]
    return [word for word in words if re.fullmatch(vocabulary.BAD, bare(word))] or words[-1:]
