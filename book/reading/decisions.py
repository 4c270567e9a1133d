"""Finds a column that tells booked loans from declined applications, which must never count as good loans."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

import pandas as pd
import pyarrow.compute as pc

from book.contracts import nearest, squashed
from book.findings import Finding
from book.reading.conversion import Part
from book.reading.text import YES_NO, as_text, parse_text
from book.settings.tables import Booked, Target

MOST_WORDS = 30
# These match squashed names and words.
_OF_A_LOAN = "(application|app|loan|credit|facility|deal|final|underwriting)"
_STATUS = re.compile("status|decision|outcome|result|stage|disposition|actiontaken|^state$")
_PLAIN_STATUS = re.compile(f"{_OF_A_LOAN}?(status|outcome|result|stage|state)")
_DECISION = re.compile(
    f"{_OF_A_LOAN}?decision(code|status)?|(application|app|approval|booking)(status|outcome)"
)
_YES = re.compile(f"(is|was)?{_OF_A_LOAN}?(approved|accepted|granted|booked|drawn|funded|disbursed)(flag)?")
_NO = re.compile(f"(is|was)?{_OF_A_LOAN}?(declined|rejected|refused|denied)(flag)?")
_ANOTHER = re.compile("prev|prior|last|past|earlier|histor|other")
_DECLINED = re.compile(".*(declined|reject|refused|denied|turneddown).*|decline|not(approved|booked|granted)")
_UNUSED = re.compile("withdrawn|cancell?ed|lapsed|expired|abandoned|ntu|not(takenup|drawn)|undrawn|pending")
_DRAWN = re.compile("drawn(down)?|booked|funded|disbursed|originated")
_APPROVED = re.compile("approved?|accept(ed)?|granted")
_LATER = re.compile(
    "active|live|open|current|closed|performing|settled|(fully)?(re)?paid.*|pif|default(ed)?|charged?off|chgoff|writtenoff"
)


def could_be_status(column: str) -> bool:
    """By its name alone. Such a column is looked at even when it is ignored."""
    name = squashed(column)
    return bool(_STATUS.search(name) or _YES.fullmatch(name) or _NO.fullmatch(name))


def unasked_decisions(parts: Sequence[Part], columns: Collection[str], target: Target) -> Iterator[Finding]:
    for column in sorted(columns):
        rows = _one_of_each(parts, column)
        words = {squashed(word) for word in rows["value"]}
        if column == "default":
            # An outcome that is left open does no harm.
            words &= {squashed(word) for word in (*target.good, *target.bad)}
        if column != "booked" and not _decides("status" if column == "default" else squashed(column), words):
            continue
        values = json.dumps(booked_words(column, rows["value"].tolist()) or ["..."], ensure_ascii=False)
        yield Finding(
            "applications",
            "decision_status",
            "it looks like the lending decision, and a declined application would count as a good loan.",
            f'Say which applications became loans, as in `booked = {{ column = "{column}", values = {values} }}` '
            f"under [target]{', or else rename the column' if column == 'booked' else ''}.",
            column,
            rows=rows,
            key="" if column == "booked" else f"decision_status:{column}",
        )


def booked_words(column: str, words: Sequence[str]) -> list[str]:
    """The words that mean a loan was made, or none if the meaning of any word is in doubt."""
    name, plain = squashed(column), {word: squashed(word) for word in words}
    if _are_answers(plain.values()):
        wanted = 1 if _YES.fullmatch(name) else 0 if _NO.fullmatch(name) else None
        return [word for word in words if _answer(plain[word]) == wanted]
    # Beside "drawn", "approved" is an offer that was not taken up.
    made = _DRAWN if any(map(_DRAWN.fullmatch, plain.values())) else _APPROVED
    known = (_DECLINED, _UNUSED, _DRAWN, _APPROVED, _LATER)
    if not all(any(kind.fullmatch(word) for kind in known) for word in plain.values()):
        return []
    return [word for word in words if made.fullmatch(plain[word]) or _LATER.fullmatch(plain[word])]


def is_unbooked(word: str) -> bool:
    return bool(_DECLINED.fullmatch(squashed(word)) or _UNUSED.fullmatch(squashed(word)))


def misnamed_values(parts: Sequence[Part], booked: Booked) -> Iterator[Finding]:
    """A misspelt value would quietly take the outcomes from loans that have them."""
    rows = _one_of_each(parts, "booked")
    found, listed = set(map(squashed, rows["value"])), set(map(squashed, booked.values))
    for word in booked.values if found else ():
        like = nearest(squashed(word), found - listed, 0.75)
        if squashed(word) not in found and (like or not found & listed):
            yield Finding(
                "applications",
                "unknown_status",
                f"`booked` lists {word!r}, and the column has only {', '.join(map(repr, rows['value']))}.",
                "Correct `values` under [target].",
                booked.column,
                key=f"unknown_status:{word}" if found & listed else "",
            )


def _decides(name: str, words: set[str]) -> bool:
    if _ANOTHER.search(name):
        return False
    if _YES.fullmatch(name) or _NO.fullmatch(name):
        if _are_answers(words):
            return len(set(map(_answer, words))) > 1
    elif _DECISION.fullmatch(name) and len(words) > 1:
        return True
    declined, made = (
        any(kind.fullmatch(word) for kind in kinds for word in words)
        for kinds in ([_DECLINED], [_DRAWN, _APPROVED])
    )
    unused = any(map(_UNUSED.fullmatch, words)) and _PLAIN_STATUS.fullmatch(name)
    return bool(unused or (declined and (made or could_be_status(name))))


def _answer(word: str) -> float | None:
    return (YES_NO | {"1": 1.0, "0": 0.0}).get(word)


def _are_answers(words: Collection[str]) -> bool:
    return all(_answer(word) is not None for word in words)


def _one_of_each(parts: Sequence[Part], column: str) -> pd.DataFrame:
    """A row for each word of a column, or none if it has too many to be a status."""
    found: dict[str, tuple[str, int]] = {}
    for part in parts:
        cells = as_text(part.column(column))
        if len(distinct := cells.unique().drop_null()) > 10 * MOST_WORDS:
            found = {}
            break
        for cell, at in zip(distinct.to_pylist(), pc.index_in(distinct, cells).to_pylist(), strict=True):
            if word := parse_text(cell):
                found.setdefault(word, (part.file, int(part.rows[at])))
    rows = [(*found[word], word) for word in sorted(found) if len(found) <= MOST_WORDS]
    return pd.DataFrame(rows, columns=["file", "row", "value"])
