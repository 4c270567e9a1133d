"""Finds a column that tells booked loans from declined applications, which must never count as good loans."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher

import pandas as pd
import pyarrow.compute as pc

from spillover.core.contracts import bare, nearest, squashed
from spillover.core.settings.target import Booked, Target
from spillover.data import limits
from spillover.data.findings import Finding, as_toml
from spillover.data.parsing.conversion import Part
from spillover.data.parsing.text import YES_NO, as_text, parse_text, read_text
from spillover.data.reading import statuses

MOST_WORDS = 30
MOST_CODES = 12
# The share of rows in which a status must follow the outcome to be taken for it.
MIRRORS = 0.95


def could_be_status(column: str) -> bool:
    """By its name alone. Such a column is looked at even when it is ignored."""
    name = bare(column)
    whole = (statuses.OWN_STATUS, statuses.YES, statuses.NO)
    return bool(statuses.STATUS.search(name)) or any(kind.fullmatch(name) for kind in whole)


def unasked_decisions(parts: Sequence[Part], columns: Collection[str], target: Target) -> Iterator[Finding]:
    for column in sorted(columns):
        rows = _one_of_each(parts, column)
        words = {bare(word) for word in rows["value"]}
        if column == "default":
            # An outcome that is left open does no harm.
            words &= {bare(word) for word in (*target.good, *target.bad)}
        name = "status" if column == "default" else bare(column)
        plain = column == "booked" or _decides(name, words)
        if not plain and (column == "default" or not _is_coded(name, words) or _is_harmless(parts, column)):
            continue
        values = as_toml(booked_words(column, rows["value"].tolist()) or ["..."])
        yield Finding(
            "applications",
            "decision_status",
            f"it {'looks like' if plain else 'may be'} the lending decision ({', '.join(rows['value'].str[:40])}), "
            "and a declined application would count as a good loan.",
            f'Say which applications became loans, as in `booked = {{ column = "{column}", values = {values} }}` '
            f"under [target]{', or else rename the column' if column == 'booked' else ''}.",
            column,
            rows=rows,
            key="" if column == "booked" else f"decision_status:{column}",
        )


def few_words(parts: Sequence[Part], columns: Collection[str]) -> dict[str, frozenset[str]]:
    """The words of each of these columns that has no more than a status could."""
    found = {column: frozenset(_one_of_each(parts, column)["value"]) for column in columns}
    blank = (
        column
        for column, words in found.items()
        if not words and all(read_text(part.column(column)).null_count == len(part.rows) for part in parts)
    )
    return {column: words for column, words in found.items() if words} | dict.fromkeys(blank, frozenset())


def booked_words(column: str, words: Sequence[str]) -> list[str]:
    """The words that mean a loan was made, or none if the meaning of any word is in doubt."""
    name, plain = bare(column), {word: bare(word) for word in words}
    if _are_answers(plain.values()):
        wanted = 1 if statuses.YES.fullmatch(name) else 0 if statuses.NO.fullmatch(name) else None
        return [word for word in words if _answer(plain[word]) == wanted]
    # Beside "drawn", "approved" is an offer that was not taken up.
    made = statuses.DRAWN if any(map(statuses.DRAWN.fullmatch, plain.values())) else statuses.APPROVED
    if not all(is_unbooked(word) or _is_loan(word) for word in plain.values()):
        return []
    return [word for word in words if made.fullmatch(plain[word]) or statuses.LATER.fullmatch(plain[word])]


def is_unbooked(word: str) -> bool:
    return bool(statuses.DECLINED.fullmatch(bare(word)) or statuses.UNUSED.fullmatch(bare(word)))


def misnamed_values(parts: Sequence[Part], booked: Booked) -> Iterator[Finding]:
    """A misspelt value would quietly take the outcomes from loans that have them."""
    rows = _one_of_each(parts, "booked", limits.CATEGORIES)
    found, listed = set(map(squashed, rows["value"])), set(map(squashed, booked.values))
    variants = [
        word
        for word in rows["value"]
        if squashed(word) not in listed and any(_is_variant(word, value) for value in booked.values)
    ]
    for word in variants:
        yield Finding(
            "applications",
            "unknown_status",
            f"{word!r} looks like a value of `booked` but is none, so these applications would not count as loans.",
            f"If they are loans, set `values = {as_toml([*booked.values, *variants])}` "
            "in `booked` under [target].",
            booked.column,
            rows=rows[rows["value"] == word],
            key=f"unknown_status:{word}",
        )
    for word in booked.values if found else ():
        like = nearest(squashed(word), found - listed, 0.75)
        if squashed(word) not in found and (like or not found & listed):
            yield Finding(
                "applications",
                "unknown_status",
                f"`booked` lists {word!r}, and the column has only {', '.join(map(repr, rows['value'][:MOST_WORDS]))}.",
                "Correct `values` under [target].",
                booked.column,
                key=f"unknown_status:{word}" if found & listed else "",
            )


def _is_variant(word: str, value: str) -> bool:
    """Whether a status is `value` with other punctuation, a slip of the keys, or a remark after it."""
    ours, theirs = bare(value), bare(word)
    if ours.isdigit():
        return word.rstrip(".,;").lstrip("0") == value.lstrip("0")
    if ours == theirs:
        return True
    own, given = ([bare(token) for token in re.findall(r"[^\W_]+", text)] for text in (value, word))
    if any(is_unbooked(token) or statuses.NEGATION.fullmatch(token) for token in {theirs, *given} - set(own)):
        return False
    if len(ours) > 3 and given[: len(own)] == own:
        return True
    # "Stage 2" is not "stage 1" mistyped, and a prefix makes another word, as in "unfunded".
    marks = [re.findall(r"\d+|\b\w\b", text.casefold().replace("_", " ")) for text in (value, word)]
    another = marks[0] != marks[1] or theirs[2:].endswith(ours)
    return len(ours) > 3 and not another and SequenceMatcher(None, ours, theirs).ratio() >= 0.8


def _decides(name: str, words: set[str]) -> bool:
    if statuses.ANOTHER.search(name):
        return False
    if statuses.YES.fullmatch(name) or statuses.NO.fullmatch(name):
        if _are_answers(words):
            return len(set(map(_answer, words))) > 1
    elif statuses.DECISION.fullmatch(name) and len(words) > 1:
        return True
    declined, made = (
        any(kind.fullmatch(word) for kind in kinds for word in words)
        for kinds in ([statuses.DECLINED], [statuses.DRAWN, statuses.APPROVED])
    )
    unused = any(map(statuses.UNUSED.fullmatch, words)) and statuses.PLAIN_STATUS.fullmatch(name)
    return bool(unused or (declined and (made or could_be_status(name))))


def _is_loan(word: str) -> bool:
    return any(kind.fullmatch(word) for kind in (statuses.DRAWN, statuses.APPROVED, statuses.LATER))


def _is_coded(name: str, words: set[str]) -> bool:
    """The application's own status, in codes or words of which any might mean declined."""
    return (
        bool(statuses.OWN_STATUS.fullmatch(name))
        and 1 < len(words) <= MOST_CODES
        and not all(map(_is_loan, words))
    )


def _is_harmless(parts: Sequence[Part], column: str) -> bool:
    """Whether each status has both outcomes, as no declined application has, or merely repeats the outcome."""
    pairs = []
    for part in parts:
        if "default_date" in part.cells:
            outcomes = read_text(part.column("default_date")).is_valid()
        else:
            outcomes = read_text(part.column("default"))
        pairs.append(pd.DataFrame({"status": read_text(part.column(column)), "outcome": outcomes}))
    counts = pd.concat(pairs).value_counts().unstack(fill_value=0)
    if counts.shape[1] < 2:
        return False
    mirrors = counts.idxmax().is_unique and counts.max().sum() >= MIRRORS * counts.sum().sum()
    return bool(mirrors or counts.all(axis=None))


def _answer(word: str) -> float | None:
    return (YES_NO | {"1": 1.0, "0": 0.0}).get(word)


def _are_answers(words: Collection[str]) -> bool:
    return all(_answer(word) is not None for word in words)


def _one_of_each(parts: Sequence[Part], column: str, most: int = MOST_WORDS) -> pd.DataFrame:
    """A row for each word of a column, or none if it has more than `most`."""
    found: dict[str, tuple[str, int]] = {}
    for part in parts:
        cells = as_text(part.column(column))
        if len(distinct := cells.unique().drop_null()) > 10 * most:
            found = {}
            break
        for cell, at in zip(distinct.to_pylist(), pc.index_in(distinct, cells).to_pylist(), strict=True):
            if word := parse_text(cell):
                found.setdefault(word, (part.file, int(part.rows[at])))
    rows = [(*found[word], word) for word in sorted(found) if len(found) <= most]
    return pd.DataFrame(rows, columns=["file", "row", "value"])
