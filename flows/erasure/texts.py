"""Pseudonyms in each format of text: JSON, CSV, pages with their pictures and downloads, and plain text."""

import base64
import csv
import html
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import unquote_plus

from spillover.core.pseudonyms import ANY_PARTY_COLUMN, OWN_FIELDS, Pseudonyms, spellings

# The heading of a column of parties.
PARTY_HEADING = re.compile(
    r"\b(firm|part(y|ies)|counterparty|payer|payee|owner|borrower|customer|supplier|neighbour)s?\b|"
    rf"^({'|'.join(ANY_PARTY_COLUMN)})\b",
    re.IGNORECASE,
)
EMBEDDED = re.compile(r"(data:(?:image/(svg)\+xml|text/(csv));base64,)([A-Za-z0-9+/]+=*)")
MARKUP = re.compile(r"(<(?:script|style)\b.*?</(?:script|style)>|<[^>]*>)", re.DOTALL)
WORDED_ATTRIBUTE = re.compile(r'(\s(?:aria-label|alt|title|href)=")([^"]*)')
ASKED_FIRM = re.compile(r"((?:firm\?id|[?&;]firm_id)=)([^&#]*)")
JSON_PARTY = re.compile(rf'("(?:{"|".join(ANY_PARTY_COLUMN | OWN_FIELDS)})":\s*")([^"]*)')

# What `chart_label` puts in the middle of a long text, and the fewest letters that it keeps on each side.
CUT, FEWEST_KEPT = "…", 3


def in_json(text: str, names: Pseudonyms) -> str:
    with suppress(ValueError):
        return names.json(text) if names.may_be_in(text) else text
    return in_plain(text, names)


def in_plain(text: str, names: Pseudonyms) -> str:
    return names.in_sentence(text)


def in_csv(text: str, names: Pseudonyms) -> str:
    if not names.may_be_in(text):
        return text
    body = text.removeprefix("\ufeff")
    header, *rows = csv.reader(io.StringIO(body, newline=""))
    parties = ANY_PARTY_COLUMN | OWN_FIELDS
    fields = dict(enumerate(header))
    now = [
        [names.cell(cell, (field := fields.get(at, "")), field in parties) for at, cell in enumerate(row)]
        for row in rows
    ]
    if now == rows:
        return text
    csv.writer(written := io.StringIO(), lineterminator="\n").writerows([header, *now])
    return text.removesuffix(body) + written.getvalue()


def in_page(text: str, names: Pseudonyms) -> str:
    """HTML or SVG."""

    def embedded(found: re.Match[str]) -> str:
        before = _decoded(found[4])
        now = (in_page if found[2] else in_csv)(before, names)
        return found[0] if now == before else found[1] + base64.b64encode(encoded(now)).decode()

    if names.may_be_in(text):
        text = "".join(_parts(text, names))
    for name in names.names if CUT in text else ():
        text = _shortened(name).sub(CUT, text)
    return EMBEDDED.sub(embedded, text)


def readable(page: str) -> str:
    """The words of a page and of its pictures."""
    pictures = [readable(_decoded(found[4])) for found in EMBEDDED.finditer(page) if found[2]]
    return html.unescape(" ".join([*MARKUP.split(page)[::2], *pictures]))


def decoded(content: bytes) -> str:
    """`encoded` gives the same bytes back, even those that are no UTF-8."""
    return content.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


REWRITERS: dict[str, Callable[[str, Pseudonyms], str]] = {
    ".json": in_json,
    ".csv": in_csv,
    ".html": in_page,
    ".svg": in_page,
    ".txt": in_plain,
    ".md": in_plain,
}


def _shortened(name: str) -> re.Pattern[str]:
    """A long id as a chart's label has it. Another party's may read the same, so no pseudonym takes its place."""
    sizes = range(FEWEST_KEPT, len(name) // 2 + 1)
    heads, tails = (
        "|".join(re.escape(form) for end in ends for form in spellings(end)) or "(?!)"
        for ends in ([name[:size] for size in sizes], [name[-size:] for size in sizes])
    )
    return re.compile(rf"(?<!\w)(?:{heads}){CUT}(?:{tails})(?!\w)")


def _decoded(embedded: str) -> str:
    with suppress(ValueError):
        return decoded(base64.b64decode(embedded))
    return ""


def _parts(page: str, names: Pseudonyms) -> Iterator[str]:
    """Its tags and the words between them. A table's headings show which of its cells hold parties."""
    headings: dict[int, str] = {}
    column, cell = -1, ""
    for at, part in enumerate(MARKUP.split(page)):
        if at % 2:
            tag = re.split(r"[\s>]", part[1:20])[0]
            if tag == "table":
                headings = {}
            elif tag == "tr":
                column = -1
            elif tag in ("th", "td"):
                column, cell = column + 1, "" if 'class="number' in part else tag
            elif tag in ("/th", "/td"):
                cell = ""
            yield _in_tag(part, names) if names.may_be_in(part) else part
        elif cell == "td" and PARTY_HEADING.search(headings.get(column, "")):
            yield names.in_sentence(_in_list(part, names))
        else:
            if cell == "th":
                headings.setdefault(column, part.strip())
            yield names.in_sentence(part)


def _in_list(words: str, names: Pseudonyms) -> str:
    """One party, or several as in `7, 12 and 3 more`."""
    items = re.split(r"(^\s+|, | and [\d,]+ more|\s+$)", words)
    return "".join(names.names.get(html.unescape(item), item) for item in items)


def _in_tag(tag: str, names: Pseudonyms) -> str:
    def exactly(pattern: re.Pattern[str], text: str) -> str:
        return pattern.sub(lambda found: found[1] + names.names.get(unquote_plus(found[2]), found[2]), text)

    def worded(found: re.Match[str]) -> str:
        is_data = found[2].startswith("data:")
        return found[0] if is_data else found[1] + names.in_sentence(exactly(ASKED_FIRM, found[2]))

    if tag.startswith("<script"):
        return names.in_any_text(exactly(JSON_PARTY, tag))
    return (
        WORDED_ATTRIBUTE.sub(worded, tag)
        if "base64," in tag
        else names.in_any_text(WORDED_ATTRIBUTE.sub(worded, tag))
    )
