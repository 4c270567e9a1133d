"""A remote MLflow server, which several projects may share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from spillover.core.project import Project
from spillover.core.services import failure


def address(project: Project) -> str:
    """MLflow records and prints its address, so a password in it goes to MLflow's own variables instead."""
    services = project.settings.services
    given = urlsplit(services.address("mlflow"))
    if given.password:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(given.username or "")
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(given.password)
    # MLflow's default takes four minutes to say that a server is down.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    # Standard output holds only results.
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    return services.shown("mlflow")


@contextmanager
def reported(project: Project) -> Iterator[None]:
    from mlflow import MlflowException
    from requests import RequestException

    try:
        yield
    except (MlflowException, RequestException) as error:
        if not project.settings.services.mlflow:
            raise
        reason = "it does not answer" if "Max retries exceeded" in str(error) else str(error)[:300]
        raise failure(project, "mlflow", reason) from None
