"""The models by name. To add one, write a `Model` and add its line here. A user's own goes by its import path."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

from pydantic import TypeAdapter, ValidationError

from spillover.core.contracts import nearest
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.settings import describe
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import Model
from spillover.models.own.importing import is_own, own_class, search_project

MODELS = {
    "logistic": "spillover.models.estimators.logistic:Logistic",
    "scorecard": "spillover.models.estimators.scorecard:Scorecard",
    "random-forest": "spillover.models.estimators.trees:RandomForest",
    "xgboost": "spillover.models.estimators.trees:Boosted",
    "dnn": "spillover.models.neural.architectures.dnn:Dnn",
    "xgboost-graph": "spillover.models.estimators.trees:BoostedGraph",
    "rgcn": "spillover.models.neural.architectures.rgcn:Rgcn",
    "fusion": "spillover.models.neural.architectures.fusion:Fusion",
    "homophily-gat": "spillover.models.neural.architectures.homophily:HomophilyGat",
    "mixr": "spillover.models.neural.architectures.mixr:Mixr",
    "hg-dra": "spillover.models.neural.architectures.hg_dra:HgDra",
    "blend": "spillover.models.estimators.blend:Blend",
    "ensemble": "spillover.models.ensemble.model:Ensemble",
}
# Simplest first, since a tie on validation goes to the earlier.
DEFAULT_CANDIDATES = ("logistic", "xgboost", "xgboost-graph", "fusion", "ensemble")
# The same learner on the firm's own features. Only a gain over this one is the network's.
WITHOUT_NETWORK = {"xgboost-graph": "xgboost"}


def model_class(name: str) -> type[Model]:
    return own_class(name) if is_own(name) else resolve_name(MODELS[check_name(name)])


def check_name(name: str) -> str:
    if is_own(name):
        own_class(name)
    elif name not in MODELS:
        raise InputError(
            f"There is no model `{name}`. Did you mean `{nearest(name, MODELS)}`? Models: {', '.join(MODELS)}, "
            "or your own as package.module:Class."
        )
    return name


def check_settings(project: Project, asked: Sequence[str] = ()) -> None:
    """Check these models, and those of the settings. A built-in one is imported only if it has options to check."""
    settings = project.settings
    names = [*asked, *settings.training.candidates, *settings.models]
    if any(map(is_own, names)):
        search_project(project)
    for name in names:
        check_name(name)
        if options := settings.models.get(name):
            parse_options(name, options)


def parse_options(name: str, given: dict[str, Any]) -> Any:
    return options_of(model_class(name), given, f'models."{name}"' if is_own(name) else f"models.{name}")


def options_of(model: type[Model], given: dict[str, Any], section: str) -> Any:
    _refuse_unknown_keys(model.Options, given, section)
    try:
        return TypeAdapter(model.Options).validate_python(given)
    except ValidationError as error:
        raise InputError(describe(error, f"[{section}]")) from None


def _refuse_unknown_keys(options: Any, given: dict[str, Any], section: str) -> None:
    known = {field.name: field.type for field in fields(options)}
    for key, value in given.items():
        if key not in known:
            hint = f"Did you mean `{nearest(key, known)}`?" if known else "The model has no options."
            raise InputError(f"[{section}]: unknown key `{key}`. {hint}")
        if is_dataclass(known[key]) and isinstance(value, dict):
            _refuse_unknown_keys(known[key], value, f"{section}.{key}")


def make_model(name: str, spec: FeatureSpec, options: dict[str, Any] | None = None) -> Model:
    return model_class(name)(spec, parse_options(name, options or {}))
