"""From `[features] monotone` to the direction of every column that a model reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from spillover.core.contracts import column_name, nearest
from spillover.core.errors import InputError
from spillover.core.progress import say
from spillover.core.settings.features import Features
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Schema
from spillover.features import names
from spillover.features.dataset.derived_effects import BOTH_WAYS, effects
from spillover.features.dataset.exclusions import is_excluded
from spillover.features.dataset.feature_selection import columns_of
from spillover.features.dataset.feature_spec import DERIVED, Column, Derived, FeatureSpec

SIGNS = {"up": 1, "down": -1}
WAYS = {sign: way for way, sign in SIGNS.items()}
FIGURE_PREFIXES = (names.HISTORY, names.NETWORK)


@dataclass(frozen=True)
class Bindings:
    # By name: the columns that the lender binds, and those that must be bound with them.
    directions: dict[str, int]
    # A sentence for each input by way of which a bound derived feature's direction cannot be guaranteed.
    gaps: list[str]


def with_directions(
    spec: FeatureSpec, book: StoredBook, settings: Features, last_month: str | None
) -> FeatureSpec:
    """The spec with `monotone` filled. A neighbour's column, and the mean of it, go the way of the applicant's."""
    bound = bindings(book, settings, spec.derived, last_month)
    figures = {*spec.underived.columns, *spec.profile}
    for name in bound.directions:
        if name.startswith(FIGURE_PREFIXES) and name not in figures and not names.counts_defaults(name):
            raise InputError(
                f"[features] monotone: the model reads no figure `{name}`.{_hint(name, figures)}"
            )
    found = {
        name: 1 for name in (*spec.columns, *spec.profile) if names.counts_defaults(name)
    } | bound.directions
    for family in spec.families:
        found |= {names.neighbours(family, name): found[name] for name in spec.profile if name in found}
    return replace(spec, monotone=found)


def bindings(
    book: StoredBook,
    settings: Features,
    derived: Sequence[Derived],
    last_month: str | None = None,
) -> Bindings:
    """It warns of the gaps. Months after `last_month` have no say in which way a derived feature moves."""
    columns = [Column(of.name, DERIVED, of.name) for of in derived]
    columns += [of for feature in derived for of in feature.inputs if of.kind != "date"]
    read = {column.name for column in columns if not is_excluded(settings.exclude, column)}
    asked = asked_directions(book.schema, settings, derived)
    asked |= {of.name: 1 for feature in derived for of in feature.inputs if names.counts_defaults(of.name)}
    moved = effects(derived, book, last_month) if asked else {}
    found, gaps = dict(asked), []

    def bind(source: str, sign: int) -> str | None:
        """Bind an input and all that the model reads of it, or else say why that cannot be."""
        wanted = {name: sign * way for name, way in moved[source].items() if name in read}
        for name, direction in (wanted | {source: sign}).items():
            if direction == BOTH_WAYS:
                return f"`{name}` does not keep to one direction as `{source}` rises"
            if found.get(name, direction) != direction:
                return f"`{name}` would have to be bound {WAYS[direction]}, and is bound {WAYS[-direction]}"
        found.update(wanted | {source: sign})
        return None

    for source in (name for name in asked if name in moved):
        if why := bind(source, asked[source]):
            raise InputError(
                f"[features] monotone: `{source}` cannot be bound {WAYS[asked[source]]}, because {why}. "
                "Exclude that feature, or derive it so that it keeps to the direction, "
                "as `CASE WHEN x < 0 THEN 0 ELSE x END` can."
            )
    for source, features in moved.items():
        paths = [name for name in (source, *features) if name in read]
        for name in (name for name in features if name in asked and set(paths) - {name}):
            if way := features[name]:
                why = bind(source, asked[name] * way)
            else:
                why = f"`{name}` does not keep to one direction as `{source}` rises"
            if why:
                gaps.append(
                    f"[features] monotone: `{name}` is bound, but not when it changes by way of `{source}`, because "
                    f"{why}. To bind that too, exclude {', '.join(f'`{path}`' for path in paths if path != name)}."
                )
    for gap in gaps:
        say(f"Warning: {gap}")
    return Bindings(found, gaps)


def asked_directions(schema: Schema, settings: Features, derived: Sequence[Derived]) -> dict[str, int]:
    """The setting, by the names that models use. A column that several tables have is bound in all of them."""
    numbers, categories = (
        columns_of(schema, schema.record_tables, part)
        + [Column(of.name, DERIVED, of.name) for of in derived if of.kind == kind]
        for part, kind in (("numbers", "number"), ("categories", "category"))
    )
    found = {}
    for written, way in settings.monotone.items():
        name = ".".join(map(column_name, written.split(".")))
        if written.startswith(FIGURE_PREFIXES):
            if names.counts_defaults(written) and way == "down":
                raise InputError(
                    f"[features] monotone: `{written}` counts defaults, so it is always bound up."
                )
            found[written] = SIGNS[way]
        elif matches := [column.name for column in numbers if name in (column.name, column.column)]:
            # A table's name before the column's wins over the bare name.
            found |= {match: SIGNS[way] for match in matches if match == name or match not in found}
        else:
            raise InputError(
                f"[features] monotone: `{written}` {_why_not(name, schema, numbers, categories)}"
            )
    return found


def _why_not(name: str, schema: Schema, numbers: list[Column], categories: list[Column]) -> str:
    if any(name in (column.name, column.column) for column in categories):
        return "is a category, whose values have no order. Derive a number from it and bind that."
    if any(name in (*columns.protected, *columns.ignored) for columns in schema.tables.values()):
        return "is ignored or protected, so no model reads it."
    return (
        f"is not a numeric feature of the applications or the firms.{_hint(name, [c.name for c in numbers])}"
    )


def _hint(name: str, known: Collection[str]) -> str:
    like = nearest(name, known, 0.6)
    return f" Did you mean `{like}`?" if like else ""
