"""The lender's own wording of reasons: a TOML file for each language. Its templates are only ever data."""

import json
import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from string import Formatter
from typing import Annotated, Self

from pydantic import Field, StringConstraints, ValidationError, model_validator

from spillover.core.contracts import nearest
from spillover.core.errors import InputError
from spillover.core.project import CATALOGUES, Project
from spillover.core.settings import describe
from spillover.core.settings.base import Section
from spillover.features import names
from spillover.serving.reasons.findings import GENERAL, PLAIN

ENGLISH = "en"
LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8}){0,3}")
# What a template may hold, by the end of its code.
NUMBERS = ("high", "low", "none")
FIELDS = dict.fromkeys((*NUMBERS, "value"), ("value", "usual")) | {"missing": ()}
STYLE = re.compile(r"(,?)\.(\d)([f%])")
# Decimals are added, up to this many, while a value would read the same as the usual one.
MORE_DECIMALS = 6

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class Catalogue(Section):
    decimal: str = Field(".", min_length=1, max_length=1)
    thousands: str = Field(",", max_length=1)
    # Templates, by code.
    reasons: dict[str, Words] = Field(default_factory=dict)
    # By column, the words for a category's values.
    values: dict[str, dict[str, Words]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_sound_templates(self) -> Self:
        if self.decimal == self.thousands:
            raise ValueError("`decimal` and `thousands` are the same mark.")
        if faults := [
            f"`{code}` {fault}" for code, text in self.reasons.items() for fault in _faults(code, text)
        ]:
            raise ValueError("\n".join(faults))
        return self

    def filled(self, template: str, column: str | None, value: object, usual: object) -> str:
        text = ""
        for words, field, style in _parts(template):
            text += words
            if not field:
                continue
            shown, other = (value, usual) if field == "value" else (usual, value)
            if isinstance(shown, float):
                text += _number(shown, other, style, self.thousands, self.decimal)
            else:
                text += self.values.get(str(column), {}).get(str(shown), str(shown))
        return text

    def as_toml(self, built_in: Mapping[str, str]) -> str:
        """Above each reworded template is its built-in wording."""
        lines = [
            "# A reason may hold {value} and {usual}. For numbers, {value:.0%} is a percentage, {value:.1f} has one",
            "# decimal, and {value:,.0f} has none, and marks thousands. Write {{ for a brace.",
            *(f"{mark} = {_quoted(getattr(self, mark))}" for mark in ("decimal", "thousands")),
            "\n[reasons]",
        ]
        for code, template in self.reasons.items():
            if built_in.get(code, template) != template:
                lines.append(f"# {_quoted(built_in[code])}")
            lines.append(f"{_quoted(code)} = {_quoted(template)}")
        for column, words in self.values.items():
            lines.append(f"\n[values.{_quoted(column)}]")
            lines += [f"{_quoted(value)} = {_quoted(text)}" for value, text in words.items()]
        return "\n".join([*lines, ""])


BUILT_IN = Catalogue()


def read_catalogues(project: Project) -> dict[str, Catalogue]:
    """By language. English needs no file."""
    found = {ENGLISH: BUILT_IN}
    for name, content in project.catalogue_files.items():
        where = f"{CATALOGUES}/{name}.toml"
        if not LANGUAGE.fullmatch(name.lower()):
            raise InputError(
                f"{where} is not named after a language. Use a tag such as de.toml or pt-br.toml."
            )
        try:
            found[name.lower()] = Catalogue.model_validate(tomllib.loads(content.decode("utf-8-sig")))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{where} is not valid TOML in UTF-8: {error}") from None
        except ValidationError as error:
            dotted = any(isinstance(fault["input"], dict) and fault["loc"][1:] for fault in error.errors())
            hint = '\nA code goes in quotes, as in "amount.high" = "...".' * dotted
            raise InputError(describe(error, where) + hint) from None
    return found


def _faults(code: str, template: str) -> Iterator[str]:
    subject, _, ending = code.rpartition(".")
    if code not in GENERAL | PLAIN and not (subject and ending in FIELDS):
        known = [f"{subject}.{end}" for end in FIELDS] if subject else [*GENERAL, *PLAIN]
        yield f"is no code. Did you mean `{nearest(code, known)}`?"
        return
    try:
        parts = list(Formatter().parse(template))
    except ValueError:
        yield "has a brace that is not paired. Write {{ or }} for a brace itself."
        return
    allowed = () if subject.startswith(names.NEIGHBOURS) else FIELDS.get(ending, ())
    for _, field, style, conversion in parts:
        if field is not None and (field not in allowed or conversion):
            written = field + f"!{conversion}" * bool(conversion)
            yield f"holds {{{written}}}. " + (
                "Use {value} or {usual}." if allowed else "It has no value to give."
            )
        elif style and not (ending in NUMBERS and STYLE.fullmatch(style)):
            yield f"has the format `{style}`. Only a number takes one, such as .0%, .1f or ,.0f."


@lru_cache(10_000)
def _parts(template: str) -> list[tuple[str, str | None, str]]:
    return [(words, field, style or "") for words, field, style, _ in Formatter().parse(template)]


def _number(number: float, other: object, style: str, thousands: str, decimal: str) -> str:
    """Without a `style`, to three significant digits or a whole number, less any zeros at the end."""
    if given := style and STYLE.fullmatch(style):
        grouping, decimals, kind = given[1], int(given[2]), given[3]
    else:
        grouping, decimals, kind = ",", max(2 - math.floor(math.log10(abs(number) or 1)), 0), "f"
    text = format(number, spec := f"z{grouping}.{decimals}{kind}")
    if isinstance(other, float) and 0 < abs(number - other) <= 10**-decimals:
        for more in range(1, MORE_DECIMALS + 1):
            if format(other, spec) == text:
                text = format(number, spec := f"z{grouping}.{decimals + more}{kind}")
    whole, _, fraction = text.partition(".")
    fraction = fraction if given else fraction.rstrip("0")
    return whole.replace(",", thousands) + (fraction and decimal + fraction)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
