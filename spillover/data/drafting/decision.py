"""The lending decision in the applications: which became loans, and the score on which it was taken."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from spillover.core.contracts import column_name
from spillover.core.settings.target import Target
from spillover.data.checks.leaks import rank_auc
from spillover.data.drafting import vocabulary
from spillover.data.drafting.tables.table_draft import TableDraft, listed
from spillover.data.drafting.values.exports import Column
from spillover.data.parsing.conversion import Part
from spillover.data.parsing.text import YES_NO
from spillover.data.reading.booking import booked_words, could_be_status, is_unbooked, unasked_decisions

# Fewer rows with one value may share anything by chance.
FEWEST_ROWS = 20
# A figure that tells the declined from the booked this well is what the decision was taken on.
DECIDES = 0.8


@dataclass(frozen=True)
class Decision:
    column: Column
    values: list[str]

    @property
    def booked(self) -> np.ndarray:
        return self.column.rows_with(*self.values)

    @property
    def unbooked(self) -> list[np.ndarray]:
        """The rows of each other value that has enough of them. A lapsed offer is unlike a refusal."""
        rows = (self.column.rows_with(word) for word in self.column.words if word not in self.values)
        return [marks for marks in rows if marks.sum() >= FEWEST_ROWS]


def find_decision(loans: TableDraft, tape: TableDraft | None, target: dict[str, Any]) -> Decision | None:
    """By its words if each is plain, or else by which applications are on the tape. Otherwise `validate` asks."""
    on_tape = _on_tape(loans, tape)
    decision = _by_words(loans, target) or (None if on_tape is None else _by_tape(loans, on_tape))
    if decision:
        others = [word for word in decision.column.words if word not in decision.values]
        loans.ask(
            f"which applications became loans? Drafted as `booked`: those where {decision.column.header} is "
            f"{' or '.join(decision.values)}, and not {listed(others)}."
        )
    elif on_tape is not None and on_tape.mean() < 0.9:
        loans.ask(
            f"{1 - on_tape.mean():.0%} of its rows are not on the tape. Were they declined or never drawn? "
            "They count as loans until `booked` under [target] says otherwise."
        )
    return decision


def _by_words(loans: TableDraft, target: dict[str, Any]) -> Decision | None:
    if (outcome := loans.found.get("default")) and (
        labels := [*target.get("bad", ()), *target.get("good", ())]
    ):
        others = [word for word in outcome.words if word not in labels and word.casefold() not in YES_NO]
        # One column holds both: the loans are the rows that have an outcome.
        if others and all(map(is_unbooked, others)):
            return Decision(outcome, labels)
    named = {column_name(c.header): c for c in loans.free() if c.words}
    named = {name: c for name, c in named.items() if c.kind == "text" or could_be_status(name)}
    cells = {name: column.cells for name, column in (named | loans.found).items()}
    rows = np.arange(max(map(len, cells.values()), default=0))
    asked = [finding.column for finding in unasked_decisions([Part("", rows, cells)], named, Target())]
    values = booked_words(asked[0], named[asked[0]].words) if len(asked) == 1 else []
    return Decision(named[asked[0]], values) if values else None


def _on_tape(loans: TableDraft, tape: TableDraft | None) -> np.ndarray | None:
    if not (tape and loans.has("application_id")):
        return None
    marks = np.asarray(pc.is_in(loans.found["application_id"].text, tape.found["facility_id"].distinct))
    return marks if marks.mean() > 0.1 else None


def _by_tape(loans: TableDraft, on_tape: np.ndarray) -> Decision | None:
    """Of the columns in which a value is either never on the tape or usually, the one that explains most."""
    found = []
    for column in (column for column in loans.codes if column.words and column.is_full):
        shares = {word: on_tape[column.rows_with(word)].mean() for word in column.words}
        decision = Decision(column, [word for word, share in shares.items() if share > 0.02])
        if decision.unbooked and on_tape[decision.booked].mean() > 0.5:
            found.append(decision)
    return min(found, key=lambda decision: decision.booked.sum(), default=None)


def find_benchmark(loans: TableDraft, decision: Decision | None) -> tuple[Column, str] | None:
    """The lender's own score, and what a higher one is: `safer` or `riskier`."""
    figures = [column for column in loans.numbers if len(column.distinct) > 2]
    inside = [column for column in figures if not column.is_named(vocabulary.OUTSIDE_SCORE)]
    aucs = {column: _booked_auc(column, decision) for column in inside} if decision else {}
    decisive = sorted(
        (c for c in aucs if abs(aucs[c] - 0.5) >= DECIDES - 0.5), key=lambda c: -abs(aucs[c] - 0.5)
    )
    # A header that we can read and that names no score is what it says, however much the decision leaned on it.
    unreadable = "date" in loans.by_values or "firm_id" in loans.by_values
    scores = [column for column in inside if column.is_named(vocabulary.OWN_SCORE)]
    scores += [column for column in decisive if unreadable or column.is_named(vocabulary.SCORE)]
    if not scores:
        if doubtful := decisive or [column for column in inside if column.is_named(vocabulary.SCORE)]:
            loans.ask(f"is {doubtful[0].header} your own score? It is a feature until [benchmark] names it.")
        return None
    score = max(scores, key=lambda column: abs(aucs.get(column, 0.5) - 0.5))
    if abs(aucs.get(score, 0.5) - 0.5) > 0.1:
        higher_is, why = "safer" if aucs[score] > 0.5 else "riskier", "as the decisions suggest"
    else:
        is_risk = score.is_named(".*(pd|rating|grade|note).*") or score.known.max() <= 1
        higher_is, why = "riskier" if is_risk else "safer", "by its name alone"
    loans.ask(
        f"is {score.header} your own score, and is higher {higher_is}, {why}? It is drafted as the [benchmark], "
        "which models are compared with and never read. If it is a bureau's, remove that section."
    )
    return score, higher_is


def overrides(loans: TableDraft, decision: Decision, score: Column) -> list[Column]:
    """The flags under which the decision goes against the score."""
    flags = [column for column in loans.codes if len(column.words) == 2]
    aucs = {c: [_booked_auc(score, decision, c.rows_with(word)) for word in c.words] for c in flags}
    return [column for column, pair in aucs.items() if min(pair) < 1 - DECIDES and max(pair) > DECIDES]


def _booked_auc(figure: Column, decision: Decision, among: np.ndarray | bool = True) -> float:
    """How well a figure ranks loans above the kind of other application that it tells from them best."""
    aucs, known, booked = [0.5], ~np.isnan(figure.figures) & among, decision.booked
    for others in decision.unbooked:
        if min((known & others).sum(), (known & booked).sum()) >= FEWEST_ROWS // 4:
            rows = known & (booked | others)
            aucs.append(rank_auc(figure.figures[rows], booked[rows]))
    return max(aucs, key=lambda auc: abs(auc - 0.5))
