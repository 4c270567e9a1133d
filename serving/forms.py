"""A JSON object whose fields depend on the book, as a pydantic type whose faults are worded for the caller."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NotRequired

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from spillover.core.contracts import nearest
from spillover.serving import limits

Fields = dict[str, Any]
# Each faulty field's name, and what is wrong with it.
Wrong = list[tuple[str | None, str]]


class Pairs(tuple):
    """A JSON object that keeps repeated names, which a dict would silently drop."""


@dataclass(frozen=True)
class FieldType:
    annotation: Any
    # What a value must be, for a refusal.
    expected: str
    description: str | None = None
    nullable: bool = True
    # Of a list of objects, the form of each.
    items: "Form | None" = None


class Faulty(ValueError):
    def __init__(self, wrong: Wrong) -> None:
        self.wrong = wrong


@dataclass(frozen=True)
class Form:
    title: str
    kinds: Mapping[str, FieldType]
    required: Collection[str]
    # From a name as it was sent to the field's own.
    name_of: Callable[[str], str]
    # What a name should have been, such as "a column of the book".
    what: str
    labels: Mapping[str, str] | None = None

    @cached_property
    def annotation(self) -> Any:
        fields: dict[str, Any] = {}
        for name, kind in self.kinds.items():
            about = Field(title=(self.labels or {}).get(name, name), description=kind.description)
            field: Any = Annotated[kind.annotation | None if kind.nullable else kind.annotation, about]
            fields[name] = field if name in self.required else NotRequired[field]
        typed = with_config(ConfigDict(strict=True, extra="forbid"))(TypedDict(self.title, fields))  # type: ignore[operator]
        return Annotated[typed, BeforeValidator(self._named)]

    @cached_property
    def adapter(self) -> TypeAdapter:
        return TypeAdapter(self.annotation)

    def read(self, sent: Any) -> Fields:
        """From `Pairs` to the fields that were sent, in the book's types. It raises `Faulty`."""
        try:
            return self.adapter.validate_python(sent)
        except ValidationError as error:
            # Missing fields come last, since a misspelt name is the likelier fault.
            faults = sorted(error.errors(include_url=False), key=lambda fault: fault["type"] == "missing")
            # A union fails once for each of its types.
            places = dict.fromkeys(self._place(fault["loc"]) for fault in faults)
            raise Faulty([self._fault(sent, place) for place in list(places)[: limits.FAULTS]]) from None

    def salvage(self, sent: Any, name: str) -> Any:
        """One field of a faulty object, or None."""
        try:
            field = TypeAdapter(self.kinds[name].annotation)
            return field.validate_python((self._named(sent) or {})[name], strict=True)
        except (ValidationError, KeyError):
            return None

    def _named(self, sent: Any) -> Fields | None:
        """A field that is unknown or repeated goes under its position, which pydantic then refuses."""
        if not isinstance(sent, Pairs):
            return None
        fields: Fields = {}
        for at, (key, value) in enumerate(sent[: len(self.kinds) + limits.FAULTS]):
            name = self._name(key)
            fields[name if name in self.kinds and name not in fields else f"\0{at}"] = value
        return fields

    def _name(self, key: str) -> str:
        return self.name_of(key) if len(key) <= limits.TEXT_CHARACTERS else ""

    def _place(self, location: tuple) -> tuple:
        """As far as it names fields and items."""
        kind = self.kinds.get(location[0]) if location else None
        if kind and kind.items and len(location) > 1:
            return (*location[:2], *kind.items._place(location[2:]))
        return location[:1]

    def _fault(self, sent: Any, place: tuple) -> tuple[str | None, str]:
        if not place:
            return None, "must be an object of fields."
        name, names = place[0], list(self._named(sent) or ())
        if name not in names:
            return name, "is missing." + " Send null when there is no value." * self.kinds[name].nullable
        key, value = sent[names.index(name)]
        if (kind := self.kinds.get(name)) is None:
            if self._name(key) in self.kinds:
                return key, "is given twice."
            like = nearest(self._name(key), self.kinds, 0.6)
            return key[:100], f"is not {self.what}. " + (
                f"Did you mean `{like}`?" if like else "See /openapi.json."
            )
        if kind.items and len(place) > 1:
            inner, why = kind.items._fault(value[place[1]], place[2:])
            return f"{name}[{place[1]}]" + f".{inner}" * (inner is not None), why
        return key, f"must be {kind.expected}, " + ("or null." if kind.nullable else "and not blank.")
