"""What it would take: the smallest change in the changeable columns that gives an application a grade.

Trees move in steps and not always one way, so nothing is extrapolated: every answer is one that the scorer gave.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Literal

import numpy as np
from typing_extensions import TypedDict

from spillover.core.contracts import column_name, nearest
from spillover.core.errors import InputError
from spillover.core.settings.reasons import Changeable
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.examples import Examples
from spillover.models.predict import examples_of
from spillover.serving.scorer import Scorer

# Of one application. Where the columns allow more, each tries evenly spaced values and is then refined.
MOST_COMBINATIONS = 2048
# Scored at a time, the smallest changes first.
TRIED_TOGETHER = 256
# Of each column, in a round of refining.
NEARER = 64
# Keeps an answer inside its grade, whatever batch or processor scores it again.
MARGIN = 1e-5


class Change(TypedDict):
    column: str
    value: float | str | None
    new_value: float | str


class Answer(TypedDict):
    status: Literal["already", "reachable", "out_of_reach"]
    changes: list[Change]
    # After the changes. Out of reach, they are the best that any allowed change gave.
    pd: float
    grade: str


@dataclass(frozen=True)
class _Choices:
    """One column's allowed values for one application. They are numbered from `first` to `last`."""

    column: str
    current: Any
    # Where the current value lies among those numbers.
    place: float
    first: int
    last: int
    value: Callable[[int], Any]
    size: Callable[[int], float]

    def spaced(self, most: int) -> list[int]:
        """Evenly, with both limits."""
        count = min(most, max(self.last - self.first + 1, 0))
        # As floats, since an amount may be more steps than NumPy's integers hold.
        return self._allowed(np.linspace(float(self.first), float(self.last), count))

    def nearer(self, number: int) -> list[int]:
        """Towards the current value, ever more sparsely, so that a few rounds find the last step that will do."""
        gap = self.place - number
        return self._allowed(number + np.sign(gap) * np.geomspace(1, max(abs(gap), 1), NEARER))

    def _allowed(self, places: np.ndarray) -> list[int]:
        numbers = dict.fromkeys(map(round, places.tolist()))
        return [number for number in numbers if self.first <= number <= self.last and number != self.place]


# For each column, the number of its new value, or None.
Trial = tuple[int | None, ...]


class WhatIf:
    def __init__(self, scorer: Scorer, grade: str) -> None:
        self.scorer, grades = scorer, scorer.bundle.calibration.grades
        if grade not in grades:
            raise InputError(
                f"There is no grade {grade[:40]!r}. Version {scorer.version} has {', '.join(grades)}."
            )
        self.highest, self.rules = grades[grade], _rules(scorer)

    def __call__(self, applications: Applications) -> list[Answer]:
        scorer = self.scorer
        pds = scorer.pds(applications).tolist()
        inputs = examples_of(applications, scorer.source, scorer.bundle.spec.underived)
        answers = []
        for row, pd in enumerate(pds):
            if pd == 1 or pd <= self.highest:
                answers.append(self._answer("out_of_reach" if pd == 1 else "already", [], pd))
                continue
            columns = [
                _choices(name, rule, current)
                for name, rule in self.rules.items()
                # A blank number has no direction to change in.
                if (current := _current(applications, inputs, row, name)) is not None or rule.values
            ]
            answers.append(self._search(applications.take(np.array([row])), columns, pd))
        return answers

    def _search(self, application: Applications, columns: list[_Choices], pd: float) -> Answer:
        def size(trial: Trial) -> float:
            return sum(
                of.size(number) for of, number in zip(columns, trial, strict=True) if number is not None
            )

        def smallest(trials: list[Trial]) -> tuple[Trial | None, float]:
            """The first that reaches the grade and its PD, or else the lowest PD."""
            trials, lowest = sorted(trials, key=size), pd
            for start in range(0, len(trials), TRIED_TOGETHER):
                pds = self._pds(application, columns, trials[start : start + TRIED_TOGETHER])
                if len(reaching := np.flatnonzero(pds <= self.highest * (1 - MARGIN))):
                    return trials[start + reaching[0]], float(pds[reaching[0]])
                lowest = min(lowest, float(pds.min()))
            return None, lowest

        best, reached = smallest(_grid(columns))
        if best is None:
            return self._answer("out_of_reach", [], reached)
        while True:
            nearer = [
                (*best[:at], number, *best[at + 1 :])
                for at, (of, now) in enumerate(zip(columns, best, strict=True))
                if now is not None
                for number in (None, *of.nearer(now))
            ]
            better, its_pd = smallest([trial for trial in nearer if size(trial) < size(best)])
            if better is None:
                break
            best, reached = better, its_pd
        changes = [
            Change(column=of.column, value=of.current, new_value=of.value(number))
            for of, number in zip(columns, best, strict=True)
            if number is not None
        ]
        return self._answer("reachable", changes, reached)

    def _pds(self, application: Applications, columns: list[_Choices], trials: Sequence[Trial]) -> np.ndarray:
        """The changes go on the form, so derived features and the caution about blanks follow them."""
        copies = application.take(np.zeros(len(trials), int))
        values = dict(copies.values)
        for of, numbers in zip(columns, zip(*trials, strict=True), strict=True):
            kind = object if self.scorer.types[of.column] == "category" else float
            values[of.column] = np.array([of.current if at is None else of.value(at) for at in numbers], kind)
        return self.scorer.bundle.pds(self.scorer.examples(replace(copies, values=values)))

    def _answer(self, status: Any, changes: list[Change], pd: float) -> Answer:
        grade = self.scorer.bundle.calibration.grade(np.array([pd]))[0]
        return Answer(status=status, changes=changes, pd=pd, grade=grade)


def _grid(columns: list[_Choices]) -> list[Trial]:
    """Every combination, or as many as there may be. The columns with the fewest values keep all of theirs."""
    tried: dict[str, list[int | None]] = {}
    room = float(MOST_COMBINATIONS)
    for of in sorted(columns, key=lambda of: of.last - of.first):
        most = max(int(room ** (1 / (len(columns) - len(tried)))) - 1, 2)
        tried[of.column] = [None, *of.spaced(most)]
        room /= len(tried[of.column])
    return list(product(*(tried[of.column] for of in columns)))[1:]


def _choices(column: str, rule: Changeable, current: Any) -> _Choices:
    value: Callable[[int], Any]
    if step := rule.step:
        place, reach = round(current / step, 9), rule.within * abs(current) if rule.within else math.inf
        low = max(current - reach, -math.inf if rule.min is None else rule.min) / step
        high = min(current + reach, math.inf if rule.max is None else rule.max) / step
        value = partial(_multiple, step)
    else:
        listed: list[Any] = list(rule.values if isinstance(rule.values[0], str) else sorted(rule.values))
        low, high, value = 0, len(listed) - 1, lambda number: listed[number]
        # A category that is not listed comes before those that are.
        below = sum(known < current for known in listed) if isinstance(current, float) else 0
        place = listed.index(current) if current in listed else below - 0.5

    def size(number: int) -> float:
        """From 0 to about 1, before its weight."""
        if isinstance(new := value(number), float) and current is not None:
            return rule.weight * abs(new - current) / (max(abs(new), abs(current)) or 1)
        return rule.weight * math.ceil(abs(number - place)) / len(rule.values)

    low = max(low, place) if rule.direction == "up" else low
    high = min(high, place) if rule.direction == "down" else high
    return _Choices(column, current, place, math.ceil(round(low, 9)), math.floor(round(high, 9)), value, size)


def _multiple(step: float, number: int) -> float:
    """Three steps of 0.1 are 0.3, and not 0.30000000000000004."""
    return float(f"{number * step:.15g}")


def _current(applications: Applications, inputs: Examples, row: int, column: str) -> float | str | None:
    """The form's value, or else the stored one."""
    given = applications.values[column].item(row) if column in applications.values else None
    if given is not None and given == given:
        return given
    if (at := inputs.spec.places[column]) >= (width := inputs.table.shape[1]):
        return inputs.categories[row, at - width]
    return None if np.isnan(stored := inputs.table[row, at]) else float(str(stored))


def _rules(scorer: Scorer) -> dict[str, Changeable]:
    """Those of the columns that this version reads. Another version may read the others."""
    settings, bundle, rules = scorer.project.settings, scorer.bundle, {}
    theirs = {column_name(header): name for name, header in scorer.input_settings.columns.items()}
    for written, rule in settings.changeable.items():
        name, where = theirs.get(column_name(written), column_name(written)), f"[changeable] `{written}`"
        if name in settings.features.derive:
            raise InputError(
                f"{where} is a derived feature. Name the columns that it reads, and it follows them."
            )
        if (kind := bundle.inputs.types.get(name)) is None:
            raise InputError(
                f"{where} is no column of the book. Did you mean `{nearest(name, bundle.inputs.types)}`?"
            )
        if kind in ("id", "date", "day"):
            raise InputError(f"{where} is an id or a date. Only numbers and categories can be changed.")
        if (kind == "category") != any(isinstance(value, str) for value in rule.values):
            needs = (
                "a category, and needs `values` in quotes"
                if kind == "category"
                else "a number, and takes no text"
            )
            raise InputError(f"{where} is {needs}.")
        if name in bundle.seen and (
            unseen := [value for value in rule.values if value not in bundle.seen[name]]
        ):
            raise InputError(
                f"{where}: version {scorer.version} never saw the value {unseen[0]!r}. "
                f"Did you mean {nearest(str(unseen[0]), bundle.seen[name])!r}?"
            )
        if name in scorer.types:
            rules[name] = rule
    if not rules:
        raise InputError(
            f"Version {scorer.version} reads no column that is marked as changeable. Mark one in spillover.toml:\n"
            '[changeable]\namount = { direction = "down", min = 5000, step = 500 }'
        )
    return rules
