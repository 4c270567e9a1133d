"""Loads versions and online stores, and keeps the latest few in memory."""

from contextlib import suppress
from functools import lru_cache

import torch

from book.errors import InputError
from book.files import read_json
from book.progress import say
from book.project import Project
from book.services import ServiceError
from book.tables import Schema
from features.archive import Archive
from features.generation import Generation
from features.store.online import Online
from features.store.places import Place
from models.bundle import MANIFEST, Bundle
from models.registry import Registry
from serving.scorer import Scorer


class Shelf:
    def __init__(self, project: Project) -> None:
        self.project, self.registry = project, Registry(project)
        self.bundle = lru_cache(3)(self._bundle)
        self._online = lru_cache(2)(self._online)  # type: ignore[method-assign]
        # One thread is the fastest for a few rows, and sums in the same order in a replay on any machine.
        torch.set_num_threads(1)

    def scorer(self, version: str, generation: str) -> Scorer:
        bundle, online = self.bundle(version), self._online(generation)
        return Scorer(self.project, version, bundle, online.generation, online)

    def columns(self, generation: Generation) -> list[str]:
        """Every column of the book, or of any version's. So a caller's fields outlive a promotion or a rollback."""
        schemas = [generation.schema]
        for version in self.registry.versions():
            # A damaged version that is not in service must not stop the one that is.
            with suppress(OSError, ValueError, KeyError, TypeError, InputError, ServiceError):
                schemas.append(
                    Schema.from_json(read_json(self.registry.bundle_folder(version) / MANIFEST)["schema"])
                )
        tables = [schema.of(table) for schema in schemas for table in ("applications", "firms")]
        return sorted({name for of in tables for name in (*of.features, *of.protected, *of.ignored)})

    def _bundle(self, version: str) -> Bundle:
        return self.registry.load(self.registry.get(version))

    def _online(self, name: str) -> Online | Archive:
        try:
            generation = Generation.open(self.project, name)
        except FileNotFoundError as error:
            raise InputError(
                f"The features in {error.filename} are gone. Restore them from a backup."
            ) from None
        if Place(self.project, generation).was_loaded():
            return Online(self.project, generation)
        # `clean` removes the online stores of old generations. The files give the same rows.
        if generation.online_folder.exists():
            say(
                "These features were loaded under other [services] settings, so scores come from the snapshot's "
                "files. `spillover refresh` loads the current ones again."
            )
        return Archive(self.project, generation)
