"""The models by name. To add one, write a `Model` and add its line here."""

from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

from pydantic import TypeAdapter, ValidationError

from book.contracts import nearest
from book.errors import InputError
from book.settings import describe
from features.layout import Layout
from models.base import Model

MODELS = {
    "logistic": "models.logistic:Logistic",
    "scorecard": "models.scorecard:Scorecard",
    "random-forest": "models.trees:RandomForest",
    "xgboost": "models.trees:Boosted",
    "dnn": "models.neural.dnn:Dnn",
    "xgboost-graph": "models.trees:BoostedGraph",
    "rgcn": "models.neural.rgcn:Rgcn",
    "fusion": "models.neural.fusion:Fusion",
    "homophily-gat": "models.neural.homophily:HomophilyGat",
    "mixr": "models.neural.mixr:Mixr",
    "hg-dra": "models.neural.hg_dra:HgDra",
    "blend": "models.blend:Blend",
}
# Simplest first, since a tie on validation goes to the earlier.
DEFAULT_CANDIDATES = ("logistic", "xgboost", "xgboost-graph", "fusion", "blend")


def model_class(name: str) -> type[Model]:
    return resolve_name(MODELS[check_name(name)])


def check_name(name: str) -> str:
    if name not in MODELS:
        raise InputError(
            f"There is no model `{name}`. Did you mean `{nearest(name, MODELS)}`? Models: {', '.join(MODELS)}."
        )
    return name


def parse_options(name: str, given: dict[str, Any]) -> Any:
    options = model_class(name).Options
    _refuse_unknown_keys(options, given, f"models.{name}")
    try:
        return TypeAdapter(options).validate_python(given)
    except ValidationError as error:
        raise InputError(describe(error, f"[models.{name}]")) from None


def _refuse_unknown_keys(options: Any, given: dict[str, Any], section: str) -> None:
    known = {field.name: field.type for field in fields(options)}
    for key, value in given.items():
        if key not in known:
            raise InputError(f"[{section}]: unknown key `{key}`. Did you mean `{nearest(key, known)}`?")
        if is_dataclass(known[key]) and isinstance(value, dict):
            _refuse_unknown_keys(known[key], value, f"{section}.{key}")


def make_model(name: str, layout: Layout, options: dict[str, Any] | None = None) -> Model:
    return model_class(name)(layout, parse_options(name, options or {}))
