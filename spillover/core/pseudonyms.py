"""Puts pseudonyms in the place of parties' ids, wherever a text can be told to mean the party.

How far that goes depends on the id. Any id is replaced in a field that holds parties. One that could be nothing
else, such as `F0001`, is also replaced inside any text. One such as `20417733` or `OLDCO` is replaced in sentences,
but not in other fields, where it may be a loan's number or a status.
"""

import html
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from markupsafe import escape

from spillover.core.contracts import CONTRACTS

# The columns of each table that name parties.
PARTY_COLUMNS = [{*contract.parties} for contract in CONTRACTS.values()] + [{"alias_id", "firm_id"}]
ANY_PARTY_COLUMN = set().union(*PARTY_COLUMNS)
# What Spillover's own results call a party, or a list of them.
OWN_FIELDS = {"party", "parties", "neighbour", "members", "defaulted"}
SENTENCE_FIELDS = re.compile(
    r"(^|_)(reason|message|error|note|remarks|warning|problem|description|summary|scenario)(_\d+)?$"
)
# How the watchlist's notes and the analyst's reasons bring in a party, whose id may then be as short as it likes.
INTRODUCED = re.compile(
    r"(\b(?:customer|supplier|party|Risk from) |\), )((?:(?!, |; ).)+?)(?= \(| defaulted)"
)
# An id stands alone unless a letter or digit touches it, an escape's aside, or it is part of a decimal number.
ALONE = r"(?:(?<![^\W_])|(?<=%[0-9A-F]{2})|(?<=\\[nt]))(?!(?<=\d\.)\d)(?:%s)(?![^\W_]|(?<=\d)\.\d)"


def party_fields(fields: Collection[str]) -> set[str]:
    """A lender's own column may be called `source_id`, so that names a party only beside a `target_id`."""
    present = set(fields)
    return (OWN_FIELDS & present).union(*(columns for columns in PARTY_COLUMNS if columns <= present))


def is_unmistakable(name: str) -> bool:
    """Whether the id could be no number, word or code."""
    with suppress(ValueError):
        float(name)
        return False
    marked = re.search(r"[\d@]", name) or (re.search(r"\W", name) and name != name.lower())
    return len(name) >= 5 and any(map(str.isalpha, name)) and bool(marked or len(name) >= 20)


def stands_out(name: str) -> bool:
    """Whether the id could be nothing else in a sentence."""
    return is_unmistakable(name) or len(name) >= (5 if name.isupper() else 7 if name.isdecimal() else 20)


def spellings(name: str) -> set[str]:
    """As pages, addresses, JSON and file names have it."""
    escaped = html.escape(name), html.escape(name, False), str(escape(name)), json.dumps(name)[1:-1]
    return {name, *escaped, quote(name), quote(name, ""), quote_plus(name)}


def alone(names: Iterable[str]) -> re.Pattern[str]:
    """Finds the longest of these that stands alone."""
    return re.compile(ALONE.replace("%s", "|".join(map(re.escape, sorted(names, key=len)[::-1])) or "(?!)"))


class Pseudonyms:
    def __init__(self, names: Mapping[str, str], spared: Collection[str] = ()) -> None:
        """`names` gives each id's pseudonym. `spared` are other parties' ids, which have one of those inside."""
        self.names = dict(names)
        self.spellings = {spelled for name in names for spelled in spellings(name)}
        self.in_any_text = self._replacing(is_unmistakable, spared)
        self._standing_out = self._replacing(stands_out, spared)
        # Whether a field that holds parties has had one of the ids.
        self.met_a_party = False

    def may_be_in(self, content: str | bytes) -> bool:
        if isinstance(content, bytes):
            return any(spelled.encode() in content for spelled in self.spellings)
        return any(spelled in content for spelled in self.spellings)

    def in_sentence(self, text: str) -> str:
        if self.may_be_in(text):
            text = INTRODUCED.sub(lambda found: found[1] + self.names.get(found[2], found[2]), text)
        return self._standing_out(text)

    def cell(self, text: str, field: str = "", is_party: bool = False) -> str:
        if is_party and text in self.names:
            self.met_a_party = True
            return self.names[text]
        if is_party and field in ANY_PARTY_COLUMN:
            return text
        # The portfolio model's rows are named after a firm and a month.
        if field == "application_id" and (firm := re.sub(r"@\d{4}-\d\d$", "", text)) != text:
            return self.cell(firm, "firm_id", True) + text[len(firm) :]
        return self.in_sentence(text) if SENTENCE_FIELDS.search(field) else self.in_any_text(text)

    def value(self, value: Any, field: str = "", is_party: bool = False) -> Any:
        """Anything that JSON can hold. What has no id comes back equal."""
        if isinstance(value, str):
            return self.cell(value, field, is_party)
        if isinstance(value, list):
            return [self.value(item, field, is_party) for item in value]
        if not isinstance(value, dict):
            return value
        parties = party_fields(value) | ({"result"} if _expects_of_parties(value) else set())
        if field in OWN_FIELDS:
            parties.add("id")
        # Under `members` may lie records, whose other fields are no parties.
        inherited = is_party and field in ("result", "partial_unexpected_counts")
        return {
            self.value(key): self.value(item, str(key), inherited or key in parties)
            for key, item in value.items()
        }

    def json(self, text: str) -> str:
        """A text that has no id keeps every byte."""
        before = json.loads(text)
        return text if (after := json.dumps(self.value(before))) == json.dumps(before) else after

    def stored(self, cell: Any, column: str) -> Any:
        """A cell of a database, which may hold JSON or MessagePack."""
        if not isinstance(cell, str | bytes) or not self.may_be_in(cell):
            return cell
        if isinstance(cell, bytes):
            try:
                return self.stored(cell.decode(), column).encode()
            except UnicodeDecodeError:
                return self._packed(cell)
        if cell.startswith(("{", "[")) and column != "firm_id":
            with suppress(ValueError, RecursionError):
                return self.json(cell)
        return self.cell(cell, column, column == "firm_id")

    def _packed(self, cell: bytes) -> bytes:
        import msgpack

        try:
            before = msgpack.unpackb(cell)
        except ValueError:
            return cell
        return cell if (after := self.value(before)) == before else msgpack.packb(after)

    def _replacing(self, may: Callable[[str], bool], spared: Collection[str]) -> Callable[[str], str]:
        # In a file's name, a hyphen stands for whatever lies between an id's words.
        forms = {
            form: pseudonym
            for name, pseudonym in self.names.items()
            if may(name)
            for form in (*spellings(name), *filter(may, ["-".join(re.findall(r"\w+", name))]))
        }
        if not forms:
            return str
        forms = {form: form for name in spared for form in spellings(name)} | forms
        pattern = alone(forms)
        return lambda text: (
            pattern.sub(lambda found: forms[found[0]], text) if any(form in text for form in forms) else text
        )


def _expects_of_parties(result: dict[str, Any]) -> bool:
    """Whether this is Great Expectations' result about a column of parties, and so quotes its cells."""
    try:
        return result["expectation_config"]["kwargs"]["column"] in ANY_PARTY_COLUMN
    except (KeyError, TypeError):
        return False
