"""The servers that take the place of the embedded stores. The environment overrides the file."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from spillover.core.settings.base import Section

VARIABLES = {
    "postgres": "SPILLOVER_POSTGRES_URL",
    "redis": "SPILLOVER_REDIS_URL",
    "mlflow": "SPILLOVER_MLFLOW_URL",
    "ray": "SPILLOVER_RAY_ADDRESS",
}
FORMS = {
    "postgres": (r"postgres(ql)?://\S+", "postgresql://USER:PASSWORD@HOST:5432/DATABASE"),
    "redis": (r"rediss?://\S+", "redis://:PASSWORD@HOST:6379/0"),
    "mlflow": (r"https?://[^\s?#]+", "https://HOST:5000"),
    # Given "auto" or "local", Ray would start a cluster of its own, open to the network.
    "ray": (r"(ray://)?[\w.:\[\]-]+:\d{1,5}", "ray://HOST:10001, or HOST:6379 on one of its nodes"),
}


class Services(Section):
    postgres: SecretStr | None = Field(
        None,
        description="PostgreSQL's address, for the ledger and the decision log. `SPILLOVER_POSTGRES_URL` wins over "
        "it.",
    )
    redis: SecretStr | None = Field(
        None, description="Redis's address, for the online store. `SPILLOVER_REDIS_URL` wins over it."
    )
    mlflow: SecretStr | None = Field(
        None, description="A remote MLflow's address. `SPILLOVER_MLFLOW_URL` wins over it."
    )
    ray: SecretStr | None = Field(
        None, description="A Ray cluster's address. `SPILLOVER_RAY_ADDRESS` wins over it."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_environment(cls, given: Any) -> Any:
        found = {key: value for key, name in VARIABLES.items() if (value := os.environ.get(name, "").strip())}
        return given | found if isinstance(given, dict) else given

    @field_validator(*VARIABLES)
    @classmethod
    def _well_formed(cls, given: SecretStr | None, field: ValidationInfo) -> SecretStr | None:
        key, address = str(field.field_name), given.get_secret_value() if given else ""
        if not address:
            return None
        pattern, example = FORMS[key]
        if not re.fullmatch(pattern, address) or not _splits_cleanly(address):
            raise ValueError(
                f"write it as {example}, here or in {VARIABLES[key]}. Percent-encode a password's punctuation."
            )
        return given

    def address(self, key: str) -> str:
        """The address with its password. Give it only to a client library, and never print it."""
        return getattr(self, key).get_secret_value()

    def shown(self, key: str) -> str:
        """The address without its user, password and options."""
        return re.sub(r"(?<=//).*@|\?.*", "", self.address(key)).rstrip("/")


def _splits_cleanly(address: str) -> bool:
    """A client would take a part of a password with a bare `@` or `/` for the host, and print it."""
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        # Reading the port checks it. PostgreSQL may list several hosts, and checks its own.
        _ = parts.scheme.startswith("postgres") or parts.port
    except ValueError:
        return False
    return address.count("@") == parts.netloc.count("@") <= 1
