"""Writes `feature_repo/`. Its files only lead Feast to the project, whose ledger says which features are current."""

from spillover.core.files import write_text
from spillover.core.progress import say
from spillover.core.project import Project

FOLDER, SETTINGS = "feature_repo", "feature_store.yaml"
PROJECT = "spillover"
DESCRIPTION = "Firms' own columns and their place in the network, as Spillover's models read them."
FILES = {
    SETTINGS: f"""\
# Spillover keeps this file as it is here. The views and their rows come from the project in the folder above.
project: {PROJECT}
project_description: {DESCRIPTION}
provider: local
registry:
  registry_store_type: spillover.features.repository.registry.SpilloverRegistryStore
  path: registry.db
  cache_ttl_seconds: 60
offline_store:
  type: spillover.features.repository.offline.SpilloverOfflineStore
online_store:
  type: spillover.features.repository.online.SpilloverSqliteOnlineStore
entity_key_serialization_version: 3
""",
    "definitions.py": '''\
"""Spillover keeps this file as it is here. Put your own definitions beside it: `from definitions import firm`."""

from pathlib import Path

from spillover.features.repository.registry import current_definitions

globals().update(current_definitions(Path(__file__).parent))
''',
}


def write_feature_repo(project: Project) -> None:
    folder = project.root / FOLDER
    held = {name: (folder / name).read_bytes() for name in FILES if (folder / name).exists()}
    if b"registry" in (settings := held.get(SETTINGS, b"")) and b"spillover.features" not in settings:
        say(
            f"Warning: {folder} is a Feast repository of your own. Move it, and Spillover will keep one there."
        )
        return
    folder.mkdir(mode=0o700, exist_ok=True)
    # A copy or a restore may have widened it.
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    for name, text in FILES.items():
        if held.get(name) != text.encode():
            write_text(folder / name, text)
