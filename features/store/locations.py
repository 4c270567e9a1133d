"""Where a feature version's online rows and Feast's registry of them lie: in its folder, or in Redis and PostgreSQL."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spillover.core.databases.database import postgres_schema
from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.core.services import Tenancy, failure, require_extra
from spillover.features.store.feature_version import FeatureVersion

if TYPE_CHECKING:
    from feast import FeatureStore
    from redis import Redis

# Paths are relative, so that a moved project still opens.
CONFIG: dict[str, Any] = {
    "project": "spillover",
    "provider": "local",
    "registry": {"path": "registry.db", "cache_ttl_seconds": 0},
    "offline_store": {"type": "duckdb"},
    "online_store": {"type": "sqlite", "path": "online.db"},
    "entity_key_serialization_version": 3,
}
RECEIPT = "servers.json"
# For each view, the sorted keys that were loaded, and the CRC-32 of each one's row.
KEYS, ROW_CHECKSUMS = "{}.npy", "{}.checksums.npy"
RELOAD = "Run `spillover refresh` to load the online store again."
SCAN = 10_000


class OnlineLocation:
    """Where the settings put one feature version's online store."""

    def __init__(self, project: Project, feature_version: FeatureVersion) -> None:
        self.project, self.folder = project, feature_version.online_folder
        self.in_redis, self.schema = bool(project.settings.services.redis), postgres_schema(project)
        # Feast ends each of its keys in Redis with its project's name.
        self.name = (
            f"{Tenancy.of(project).name}_{feature_version.id}" if self.in_redis or self.schema else None
        )
        self._receipt = {"name": self.name, "redis": self.in_redis, "postgres": bool(self.schema)}

    def was_loaded(self) -> bool:
        """Whether its rows were written where today's settings look for them."""
        if (self.folder / RECEIPT).exists():
            return read_json(self.folder / RECEIPT) == self._receipt
        return self.folder.exists() and not self.name

    def sign(self, folder: Path) -> None:
        if self.name:
            write_json(folder / RECEIPT, self._receipt)

    def open(self, folder: Path, seconds: float = 60) -> "FeatureStore":
        """Feast is handed connections and never an address, so it has no password to store or print."""
        from feast import FeatureStore, RepoConfig

        config = CONFIG | {"project": self.name or CONFIG["project"], "repo_path": folder}
        if self.schema:
            config["registry"] = _sql_registry(self.project, self.schema)
        if self.in_redis:
            config["online_store"] = {"type": "redis", "skip_dedup": True}
        client = redis_client(self.project, seconds) if self.in_redis else None
        store = FeatureStore(str(folder), RepoConfig(**config))
        if client:
            # Feast's own connection string cannot hold a password with a comma, or one of digits alone.
            store.provider.online_store._client = client
        return store

    def loaded(self, what: str = KEYS) -> dict[str, np.ndarray]:
        """By view, the `KEYS` or the `ROW_CHECKSUMS`. Release 0.1.0 kept only the keys, and only for Redis."""
        paths = {kind: self.folder / what.format(kind) for kind in ("snapshots", "firms")}
        return {kind: np.load(path) for kind, path in paths.items() if path.exists()}

    def count_in_redis(self) -> int:
        with self.reported(), redis_client(self.project) as client:
            return len(set(client.scan_iter(f"*{self.name}", SCAN)))

    @contextmanager
    def reported(self) -> Iterator[None]:
        if not self.in_redis:
            yield
            return
        with redis_reported(self.project):
            yield


def redis_client(project: Project, seconds: float = 60) -> "Redis":
    require_extra("redis")
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    # One retry replaces a connection that a restart has closed.
    return Redis.from_url(
        project.settings.services.address("redis"),
        socket_timeout=seconds,
        socket_connect_timeout=min(seconds, 10),
        retry=Retry(NoBackoff(), 1),
    )


@contextmanager
def redis_reported(project: Project) -> Iterator[None]:
    require_extra("redis")
    from redis import RedisError

    try:
        yield
    except RedisError as error:
        # A failed batch quotes its command, which holds a firm's figures.
        raise failure(project, "redis", str(error).split("caused error:")[-1]) from None


def free(project: Project, keep: Collection[str]) -> None:
    """Remove from the servers what this project's other feature versions left there, interrupted loads included."""
    if project.settings.services.redis:
        prefix = f"{Tenancy.of(project).name}_"
        kept = tuple(f"{prefix}{feature_version}".encode() for feature_version in keep)
        with redis_reported(project), redis_client(project) as client:
            unneeded = [key for key in client.scan_iter(f"*{prefix}*", SCAN) if not key.endswith(kept)]
            for start in range(0, len(unneeded), SCAN):
                client.unlink(*unneeded[start : start + SCAN])
    if schema := postgres_schema(project):
        from feast.infra.registry.sql import SqlRegistry, SqlRegistryConfig

        registry = SqlRegistry(SqlRegistryConfig(**_sql_registry(project, schema)), schema, None)
        for found in registry.list_projects():
            if found.name.rpartition("_")[2] not in keep:
                registry.delete_project(found.name)


def _sql_registry(project: Project, schema: str) -> dict[str, Any]:
    from sqlalchemy import NullPool

    from spillover.core.databases.postgres import connect

    engine = {"creator": lambda: connect(project, schema, autocommit=False), "poolclass": NullPool}
    return {
        "registry_type": "sql",
        "path": "postgresql+psycopg://",
        "cache_ttl_seconds": 0,
        "sqlalchemy_config_kwargs": engine,
    }
