"""Imports a model that is named as `package.module:Class`, and says which of those a project trusts."""

import inspect
import re
import sys
from dataclasses import is_dataclass
from functools import cache
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name

from spillover.core.errors import InputError
from spillover.core.files import checksum, digest, read_json, write_json
from spillover.core.project import Project
from spillover.models.base import Model

# In the project's own folder, and never in the ledger or a bundle, which other machines may write to.
TRAINED_HERE = "own-models.json"


def is_own(name: str) -> bool:
    return ":" in name


def own_class(name: str) -> type[Model]:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise InputError(f"`{name}` is no import path. Write it as package.module:Class, with no .py.")
    if name.startswith("__main__:"):
        raise InputError(f"`{name}` could not be imported for scoring. Move the class into a module.")
    try:
        found = resolve_name(name)
    except Exception as error:
        # The module is the user's, and may fail in any way.
        raise InputError(
            f"Cannot import the model `{name}`: {type(error).__name__}: {error}. Its module must lie in the "
            "project's folder, or be installed in Spillover's environment, with all that it imports."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"`{name}` is not a subclass of `spillover.Model`.")
    if lacking := sorted(found.__abstractmethods__):
        raise InputError(f"`{name}` lacks {', '.join(f'`{method}`' for method in lacking)}.")
    if not is_dataclass(found.Options):
        raise InputError(f"The `Options` of `{name}` must be a dataclass.")
    return found


def search_project(project: Project) -> None:
    """Let modules in the project's folder be imported. It comes last, so that it hides no installed package."""
    if str(project.root) not in sys.path:
        sys.path.append(str(project.root))
    invalidate_caches()


@cache
def code_checksum(model: type[Model]) -> str:
    """Of the files that define it and its bases. It is kept, as the class is, when they are edited."""
    theirs = (base for base in model.__mro__ if issubclass(base, Model))
    return digest([checksum(Path(inspect.getfile(base))) for base in theirs])


def trusted(project: Project) -> set[str]:
    """The models that a stored version may have imported: those of the settings, and those trained in this folder."""
    return {*project.settings.training.candidates, *project.settings.models, *_trained_here(project)}


def trust(project: Project, name: str) -> None:
    """Remember a model that only `retrain --model` has named. Hold the project's lock."""
    if is_own(name):
        write_json(project.state / TRAINED_HERE, sorted({*_trained_here(project), name}))


def _trained_here(project: Project) -> list[str]:
    path = project.state / TRAINED_HERE
    return read_json(path) if path.exists() else []
