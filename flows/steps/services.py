"""Checks the servers, and moves a project's records to and from them."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from spillover.core.databases.base import Connection, Store
from spillover.core.databases.database import postgres_schema
from spillover.core.databases.sqlite import Sqlite
from spillover.core.errors import InputError
from spillover.core.files import atomic
from spillover.core.ledger import LEDGER, Ledger
from spillover.core.project import Project
from spillover.core.services import Tenancy, require_extra
from spillover.features.store import locations
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.registry import mlflow_process
from spillover.models.registry.versions import Registry
from spillover.serving.decision_log.decisions import DECISIONS

STORES = (LEDGER, DECISIONS)
BATCH = 1000


def check(project: Project, *services: str) -> None:
    """Fail now, and not after hours of training, if one of these cannot be used."""
    Ledger(project).state()
    if "redis" in services and project.settings.services.redis:
        Tenancy.of(project)
        with locations.redis_reported(project), locations.redis_client(project) as client:
            client.ping()
    # The embedded MLflow too, whose database may need migrating.
    if "mlflow" in services:
        mlflow_process.check(project)()


def join(project: Project) -> None:
    """Move the ledger and the decisions into PostgreSQL if it is set, and fill the other servers."""
    with project.lock():
        tenancy = Tenancy.of(project)
        if project.settings.services.postgres and not tenancy.in_postgres:
            _to_postgres(project, tenancy)
        _fill(project)


def leave(project: Project) -> None:
    """Bring everything back into the folder, and free Redis and PostgreSQL of it."""
    from spillover.models.registry.tracking import Tracking

    with project.lock():
        tenancy = Tenancy.of(project)
        _fetch_models(project)
        # This is the last time that the project talks to its MLflow server.
        Tracking(project).update_uploads()
        locations.free(project, ())
        if postgres_schema(project):
            with _from_postgres(project, tenancy) as server:
                replace(tenancy, in_postgres=False).save(project)
                server.run(f"DROP SCHEMA {tenancy.name} CASCADE")
        _fill(_embedded(project))


def moved(project: Project) -> None:
    """Let this folder act as the project that the servers know under another path."""
    with project.lock():
        if tenancy := Tenancy.stored(project):
            Tenancy.here(project, tenancy.name, tenancy.in_postgres).save(project)


def copied(project: Project) -> None:
    """Make this folder a project of its own, with the original's records so far. The original is only read."""
    with project.lock():
        tenancy = Tenancy.stored(project)
        if tenancy and not tenancy.is_elsewhere(project):
            raise InputError(f"{project.root} is no copy: the servers know the project as this very folder.")
        if tenancy and tenancy.in_postgres:
            if not project.settings.services.postgres:
                raise InputError("The original's ledger is in PostgreSQL. Set SPILLOVER_POSTGRES_URL.")
            with _from_postgres(project, tenancy):
                pass
        Tenancy.here(project).save(project)
    join(project)


def _to_postgres(project: Project, tenancy: Tenancy) -> None:
    require_extra("postgres")
    from spillover.core.databases.postgres import Postgres, create_schema

    create_schema(project, tenancy.name)
    with ExitStack() as stack:
        files = [stack.enter_context(closing(Sqlite(store.path(project), store))) for store in STORES]
        for store, file in zip(STORES, files, strict=True):
            # A server that is still running waits from here on, and then finds no table to write to.
            file.begin()
            with closing(Postgres(project, tenancy.name, store)) as server:
                server.begin()
                _copy(store, file, server)
                for table in store.tables:
                    sequence = f"pg_get_serial_sequence('{table}', 'number')"
                    server.run(f"SELECT setval({sequence}, max(number)) FROM {table}")
                server.run("COMMIT")
        replace(tenancy, in_postgres=True).save(project)
        for store, file in zip(STORES, files, strict=True):
            for table in store.tables:
                file.run(f"DROP TABLE {table}")
            file.run("COMMIT")
    for store in STORES:
        _remove_file(project, store)


@contextmanager
def _from_postgres(project: Project, tenancy: Tenancy) -> Iterator[Connection]:
    """Write the files. No replica can log a decision until the block ends."""
    require_extra("postgres")
    from spillover.core.databases.postgres import Postgres

    # Opening a store makes its tables, if it has none yet.
    Postgres(project, tenancy.name, DECISIONS).close()
    with closing(Postgres(project, tenancy.name, LEDGER)) as server:
        server.begin()
        server.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        server.run(f"LOCK {', '.join(table for store in STORES for table in store.tables)} IN SHARE MODE")
        for store in STORES:
            _remove_file(project, store)
            with atomic(store.path(project)) as partial, closing(Sqlite(partial, store)) as file:
                file.begin()
                _copy(store, server, file)
                file.run("COMMIT")
        yield server
        server.run("COMMIT")


def _copy(store: Store, source: Connection, target: Connection) -> None:
    """Carries on from where an interrupted move stopped."""
    for table in store.tables:
        newest = target.run(f"SELECT * FROM {table} ORDER BY number DESC LIMIT 1")
        last = newest[0][0] if newest else 0
        if newest != source.run(f"SELECT * FROM {table} WHERE number = ?", last):
            raise InputError(
                f"PostgreSQL already has records in {store.title} that this folder lacks, so the folder is an "
                "old backup or a copy. Restore a newer one, or run `spillover services copied` on a copy."
            )
        while rows := source.run(
            f"SELECT * FROM {table} WHERE number > ? ORDER BY number LIMIT ?", last, BATCH
        ):
            target.run_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
            last = rows[-1][0]


def _remove_file(project: Project, store: Store) -> None:
    for path in project.state.glob(f"{store.file}*"):
        path.unlink(missing_ok=True)


def _fetch_models(project: Project) -> None:
    registry = Registry(project)
    for version in registry.all_versions():
        registry.bundle_folder(version)
        registry.evidence(version)


def _fill(project: Project) -> None:
    from spillover.features.store.publishing import publish
    from spillover.models.registry.mirror import mirror
    from spillover.models.registry.tracking import Tracking

    state = Ledger(project).state()
    if state.generation:
        publish(project, FeatureVersion.open(project, state.generation))
    mirror(Tracking(project))


def _embedded(project: Project) -> Project:
    """The project as it will be once the settings name no server."""
    embedded, settings = Project(project.root), project.settings
    none = settings.services.model_copy(update=dict.fromkeys(type(settings.services).model_fields))
    vars(embedded)["settings"] = settings.model_copy(update={"services": none})
    return embedded
