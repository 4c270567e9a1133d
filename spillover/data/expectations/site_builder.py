"""Lets `context.build_data_docs()` and a checkpoint's action write the same site as Spillover does."""

from pathlib import Path
from typing import Any

from great_expectations.render.renderer.site_builder import SiteBuilder

from spillover.core.project import Project
from spillover.data.expectations.context import Context
from spillover.data.expectations.data_docs import write_site


class OfflineSiteBuilder(SiteBuilder):
    """Every project's `gx/great_expectations.yml` names this class and its module."""

    def build(self, resource_identifiers: Any = None, build_index: bool = True) -> tuple[Any, Any]:
        context = Context(Project(Path(self.data_context.root_directory).parent))
        with context.writing():
            write_site(context)
        return self.get_resource_url(only_if_exists=False), {}
